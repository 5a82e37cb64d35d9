"""Recognises a handoff in JSON or YAML by its content, and reads its top-level entries."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import yaml

from handoff_pickup import limits
from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.frontmatter import Frontmatter
from handoff_pickup.handoff.model import Finding
from handoff_pickup.handoff.yaml_values import Entry, Refused, Value, YamlReader, is_too_deep, too_deep
from handoff_pickup.redaction import MARK, redact, secret_values

Entries = list[tuple[str, Entry]]  # in the file's order. Two YAML documents may have the same key.

_JSON_START = re.compile(r'\s*\{\s*"')
_YAML_KEY = re.compile(r"([a-z][a-z0-9_-]{0,60}):(?:\s|$)")
# A Markdown heading above prose or a list. YAML would take it for a comment, and lose the section.
_MARKDOWN_SECTION = re.compile(r"^#{1,6} .*\n\n*+(?![\s#]|[\w-]{1,60}:|---|\Z)", re.MULTILINE)
_TELLING_KINDS = ("goal", "next_steps", "later_steps", "completed")
# "#12 and ship it" in "now: fix #12 and ship it", which YAML takes for a comment.
_FALSE_COMMENT = re.compile(r" +#\S.*")
# An escape can give these, and no path or Markdown text holds them.
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")


class DataFile(NamedTuple):
    entries: Entries
    fault: Finding | None = None  # why there are no entries


def read_data_file(text: str, frontmatter: Frontmatter) -> DataFile | None:
    """None if the text is neither JSON nor YAML."""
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
    """A repeated key gets the list of its values, where JSON would keep only the last."""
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
    """True if it starts with a key, most unindented lines do, and a key names a part of a handoff."""
    has_body = frontmatter.body.strip() and not frontmatter.refused
    document = frontmatter.body if has_body else text
    lines = [line for line in document.split("\n") if re.match(r"[^\s#-]", line)]
    keys = [match[1] for line in lines if (match := _YAML_KEY.match(line))]
    if len(keys) < 2 or 2 * len(keys) <= len(lines) or not _YAML_KEY.match(lines[0]):
        return False
    if _MARKDOWN_SECTION.search(document):
        return False
    return any(vocabulary.heading_kind(key) in _TELLING_KINDS for key in set(keys))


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
