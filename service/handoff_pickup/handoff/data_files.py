"""Recognise a handoff in JSON or YAML by its content, and turn it into the nodes that Markdown gives."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import yaml

from handoff_pickup import limits
from handoff_pickup.handoff import lexicon, names
from handoff_pickup.handoff.frontmatter import Frontmatter
from handoff_pickup.handoff.model import Finding
from handoff_pickup.handoff.tree import TAG_LEVEL, Node
from handoff_pickup.handoff.yaml_values import Entry, Refused, Value, YamlReader, is_too_deep, too_deep
from handoff_pickup.redaction import MARK, redact, secret_values

Entries = list[tuple[str, Entry]]  # in the file's order. Two YAML documents may have the same key.

_JSON_START = re.compile(r'\s*\{\s*"')
_YAML_KEY = re.compile(r"([a-z][a-z0-9_-]{0,60}):(?:\s|$)")
# A Markdown heading above prose or a list. YAML would take it for a comment, and lose the section.
_MARKDOWN_SECTION = re.compile(r"^#{1,6} .*\n\n*+(?![\s#]|[\w-]{1,60}:|---|\Z)", re.MULTILINE)
_TELLING_SECTIONS = ("goal", "next_steps", "later_steps", "completed")
# "#12 and ship it" in "now: fix #12 and ship it", which YAML takes for a comment.
_FALSE_COMMENT = re.compile(r" +#\S.*")
# An escape can give these, and no path or Markdown text holds them.
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")


class DataFile(NamedTuple):
    entries: Entries
    fault: Finding | None = None  # why there are no entries


def read_data_file(text: str, frontmatter: Frontmatter) -> DataFile | None:
    """Read the top-level entries. Return None if the text is neither JSON nor YAML."""
    try:
        if _JSON_START.match(text):
            return _read_json(text)
        return _read_yaml(text) if _is_yaml(text, frontmatter) else None
    except Refused as refusal:
        return DataFile([], refusal.finding("handoff"))


def _unreadable(language: str, line: int, fix: str) -> DataFile:
    message = f"Line {line} is not valid {language}, so the handoff is given as plain text."
    return DataFile([], Finding("key_unreadable", message, fix, line))


def _read_json(text: str) -> DataFile:
    try:
        data = json.loads(
            text,
            object_pairs_hook=_json_object,
            parse_int=str,
            parse_float=str,
            parse_constant=str,
            strict=False,
        )
    except json.JSONDecodeError as error:
        return _unreadable(
            "JSON", error.lineno, "Check the quotes, commas and brackets on it and just above it."
        )
    except RecursionError:
        raise too_deep(1) from None
    return DataFile([(key, Entry(_json_value(value, depth=1), 1)) for key, value in data.items()])


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Give a repeated key the list of its values, where JSON would keep only the last."""
    values: dict[str, list[Any]] = {}
    for key, value in pairs:
        values.setdefault(_as_text(key), []).append(value)
    return {key: each[0] if len(each) == 1 else each for key, each in values.items()}


def _json_value(value: Any, depth: int) -> Value:
    if not isinstance(value, dict | list):
        return _as_text(value if isinstance(value, str) else json.dumps(value))
    if depth >= limits.FRONTMATTER_DEPTH:
        raise too_deep(1)
    if isinstance(value, list):
        return [_json_value(each, depth + 1) for each in value]
    return {key: _json_value(each, depth + 1) for key, each in value.items()}


def _as_text(scalar: str) -> str:
    return _NOT_TEXT.sub("\ufffd", scalar).strip()


def _is_yaml(text: str, frontmatter: Frontmatter) -> bool:
    """Tell whether it starts with a key, most unindented lines do, and a key names a part of a handoff."""
    has_body = frontmatter.body.strip() and not frontmatter.refused
    document = frontmatter.body if has_body else text
    lines = [line for line in document.split("\n") if re.match(r"[^\s#-]", line)]
    keys = [match[1] for line in lines if (match := _YAML_KEY.match(line))]
    if len(keys) < 2 or 2 * len(keys) <= len(lines) or not _YAML_KEY.match(lines[0]):
        return False
    if _MARKDOWN_SECTION.search(document):
        return False
    return any(names.heading_section(key) in _TELLING_SECTIONS for key in set(keys))


def _read_yaml(text: str) -> DataFile:
    fix = "Put the value in quotes if it holds a colon or starts with a symbol, and check its indent."
    try:
        return DataFile(list(_DocumentsReader(text).all_entries()))
    except yaml.MarkedYAMLError as error:
        # The scanner's context is where the bad key or open quote starts. The parser's is the whole block.
        mark = error.context_mark if isinstance(error, yaml.scanner.ScannerError) else None
        mark = mark or error.problem_mark
        line = mark.line + 1 if mark else 1
        if is_too_deep(error):
            raise too_deep(line) from None
        return _unreadable("YAML", line, fix)
    except yaml.reader.ReaderError as error:
        line = text.encode(errors="replace").count(b"\n", 0, error.position) + 1
        return _unreadable("YAML", line, "Remove the control character from it.")


class _DocumentsReader(YamlReader):
    """Reads every document of a file. Keys and values are the writer's sentences, so they stay as typed."""

    def __init__(self, text: str) -> None:
        text = _NOT_TEXT.sub("\ufffd", text)
        super().__init__(text, first_line=1)
        self._lines = text.splitlines()

    def all_entries(self) -> Iterator[tuple[str, Entry]]:
        for event in self._events:
            if isinstance(event, yaml.MappingStartEvent):
                yield from self._mapping(depth=1).items()
            elif isinstance(event, yaml.NodeEvent) and self._value(event, depth=1):
                start: Any = event.start_mark
                raise yaml.MarkedYAMLError(problem="not a mapping", problem_mark=start)

    def _key(self, event: Any, depth: int) -> str:
        return str(self._value(event, depth))

    def _scalar(self, event: Any) -> str:
        end = event.end_mark
        is_unquoted = event.value and not event.style
        rest = _FALSE_COMMENT.match(self._lines[end.line], end.column) if is_unquoted else None
        return _as_text(event.value + (rest[0] if rest else ""))


def redacted_entries(entries: Entries, source: str) -> Entries:
    """Redact each value, also by the place that it has in `source`, from which it was parsed."""
    known = secret_values(source)
    return [(redact(key), replace(entry, value=_redacted(key, entry.value, known))) for key, entry in entries]


def _redacted(key: str, value: Value, known: set[str]) -> Value:
    if isinstance(value, list):
        return [_redacted(key, each, known) for each in value]
    if isinstance(value, dict):
        return {redact(name): _redacted(name, each, known) for name, each in value.items()}
    if value in known:
        return MARK
    # Some secrets are known only by their key, such as `api_key`. Its last word is enough for that.
    label = re.sub(r"[^\w-]|\d", " ", redact(key)[-16:]) + ": "
    return redact(label + redact(value))[len(label) :]


# From values to nodes.

_NOTHING: tuple[Value, ...] = ("", "~", "null", [], {})
_COMMENT = re.compile(r"(?m)(?:^| )# +(\S.*)")
# Keys that would not be understood as headings, each with the label that it stands for.
_KEY_LABELS = {
    "now": "Stop point",
    "context notes": "Stop point",
    "failed": "Dead ends",
    "phase name": "Goal",
}
# The keys that hold the subject of a record, such as a task. The first that is there counts.
_SUBJECT_KEYS = ("name", "task", "title", "decision", "action", "description", "path", "file")
_BOXES = {None: "", True: "[x] ", False: "[ ] "}


def data_nodes(entries: Iterable[tuple[str, Entry]]) -> list[Node]:
    """Make a heading of each top-level key, items of a list, and nested items of a nested value."""
    return [node for key, entry in entries for node in _section(_spaced(key), entry.value, entry.line)]


def yaml_comments(text: str) -> list[Node]:
    """YAML's parser skips comments, but an agent who reads the file does not."""
    comments = [_item(found[1], 1) for found in _COMMENT.finditer(redact(text))]
    return [_heading("Comments", 1), *comments] if comments and not text.lstrip().startswith("{") else []


def _spaced(key: str) -> str:
    """Turn "next_action" and "nextAction" into words."""
    return re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", key)


def _section(name: str, value: Value, line: int) -> list[Node]:
    section = names.heading_section(name)
    items = tuple(_items(value, line))
    if isinstance(value, str) and re.fullmatch(r"[\d.-]+", value):  # `task: 3` is a counter, and no goal
        return [_heading("Notes", line), _item(f"{name}: {value}", line)]
    if section == "goal" and any(item.checked is not None for item in items):  # `tasks`, each with a status
        name = "To do"
    heading = _heading(name, line)
    if section == "verification" and isinstance(value, str) and "\n" in value:
        return [heading, Node("code", tuple(value.split("\n")), line)]
    if items and (label := _KEY_LABELS.get(names.words(name))):
        return [heading, _item(f"{label}:", line, items)]
    return [heading, *items]


def _heading(name: str, line: int) -> Node:
    return Node("heading", (name,), line, level=TAG_LEVEL)


def _item(text: str, line: int, children: Iterable[Node] = (), checked: bool | None = None) -> Node:
    lines = tuple(part.strip() for part in text.split("\n"))
    return Node("item", lines, line, list(children), checked=checked)


def _items(value: Value, line: int) -> Iterator[Node]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _pair(key, each, line)
    elif isinstance(value, list):
        for each in value:
            yield from _record(each, line) if isinstance(each, dict) else _items(each, line)
    elif value not in _NOTHING:
        yield _item(value, line)


def _pair(key: str, value: Value, line: int) -> Iterator[Node]:
    if value == "":  # a sentence that ends in a colon or stands in braces is all key
        yield _item(key + ":", line)
    elif isinstance(value, str):
        if value not in _NOTHING:
            yield _item(f"{key}: {value}", line)
    elif value:
        yield _item(f"{key}:", line, _items(value, line))


def _record(record: dict[str, Value], line: int) -> Iterator[Node]:
    """Make one item of a mapping in a list: its subject, with the other keys nested below it."""
    subject = next((key for key in _SUBJECT_KEYS if _is_text(record.get(key))), None)
    details = list(_items({key: value for key, value in record.items() if key != subject}, line))
    if subject:
        yield _item(str(record[subject]), line, details, _is_done(record))
    elif details:
        first, *others = details
        yield _item(first.text, line, [*first.children, *others], _is_done(record))


def _is_text(value: Value | None) -> bool:
    return isinstance(value, str) and value not in _NOTHING and not value.isdecimal()


def _is_done(record: dict[str, Value]) -> bool | None:
    """Read a record's status. Return None if it has none."""
    status = record.get("status")
    return lexicon.state_of(str(status)) == "done" if _is_text(status) else None


def write_out(nodes: Iterable[Node], lines: list[str], indent: str = "") -> None:
    """Append the nodes to `lines` as Markdown, and number them by their place there."""
    for node in nodes:
        node.line = len(lines) + 1
        if node.kind == "heading":
            lines.append(f"## {node.text}")
        elif node.kind == "code":
            lines += ["```", *node.lines, "```"]
        else:
            first, *rest = node.lines
            lines += [f"{indent}- {_BOXES[node.checked]}{first}", *(f"{indent}  {text}" for text in rest)]
            write_out(node.children, lines, f"{indent}  ")
