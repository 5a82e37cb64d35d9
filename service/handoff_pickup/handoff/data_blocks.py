"""Turns JSON or YAML values into the blocks that Markdown gives, so that one reader sorts both.

A top-level key is a heading, a list is items, and a nested value is nested items.
"""

import re
from collections.abc import Iterable, Iterator

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.outline import TAG_LEVEL, Block, Code, Heading, Item
from handoff_pickup.handoff.yaml_values import Entry, Value
from handoff_pickup.redaction import redact

_NOTHING: tuple[Value, ...] = ("", "~", "null", [], {})
_COMMENT = re.compile(r"(?m)(?:^| )# +(\S.*)")
_DONE = re.compile(r"(?:done|completed?|finished)\b|已?完成")


def data_blocks(entries: Iterable[tuple[str, Entry]]) -> list[Block]:
    return [block for key, entry in entries for block in _section(_spaced(key), entry.value, entry.line)]


def yaml_comments(text: str) -> list[Block]:
    """YAML's parser skips comments, but an agent who reads the file does not."""
    comments = [_item(found[1], 1) for found in _COMMENT.finditer(redact(text))]
    return (
        [Heading(TAG_LEVEL, "Comments", 1), *comments]
        if comments and not text.lstrip().startswith("{")
        else []
    )


def _spaced(key: str) -> str:
    """Examples: "next_action" and "nextAction" become "next action" and "next Action"."""
    return re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", key)


def _section(name: str, value: Value, line: int) -> list[Block]:
    kind = vocabulary.heading_kind(name)
    items = tuple(_items(value, line))
    if isinstance(value, str) and re.fullmatch(r"[\d.-]+", value):  # `task: 3` is a counter, and no goal
        return [Heading(TAG_LEVEL, "Notes", line), _item(f"{name}: {value}", line)]
    if kind == "goal" and any(item.checked is not None for item in items):  # `tasks`, each with a status
        name = "To do"
    heading = Heading(TAG_LEVEL, name, line)
    if kind == "verification" and isinstance(value, str) and "\n" in value:
        return [heading, Code(value, line)]
    if items and (label := vocabulary.KEY_LABELS.get(vocabulary.words(name))):
        return [heading, _item(f"{label}:", line, items)]
    return [heading, *items]


def _item(text: str, line: int, children: Iterable[Block] = (), checked: bool | None = None) -> Item:
    lines = tuple(part.strip() for part in text.split("\n"))
    return Item(lines, line, listed=True, checked=checked, children=tuple(children))


def _items(value: Value, line: int) -> Iterator[Item]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _pair(key, each, line)
    elif isinstance(value, list):
        for each in value:
            yield from _record(each, line) if isinstance(each, dict) else _items(each, line)
    elif value not in _NOTHING:
        yield _item(value, line)


def _pair(key: str, value: Value, line: int) -> Iterator[Item]:
    if value == "":  # a sentence that ends in a colon or stands in braces is all key
        yield _item(key + ":", line)
    elif isinstance(value, str):
        if value not in _NOTHING:
            yield _item(f"{key}: {value}", line)
    elif value:
        yield _item(f"{key}:", line, _items(value, line))


def _record(record: dict[str, Value], line: int) -> Iterator[Item]:
    """A mapping in a list is one item: its subject, with the other keys nested below it."""
    subject = next((key for key in vocabulary.SUBJECT_KEYS if _is_text(record.get(key))), None)
    details = list(_items({key: value for key, value in record.items() if key != subject}, line))
    if subject:
        yield _item(str(record[subject]), line, details, _is_done(record))
    elif details:
        first, *others = details
        yield _item(first.text, line, [*first.children, *others], _is_done(record))


def _is_text(value: Value | None) -> bool:
    return isinstance(value, str) and value not in _NOTHING and not value.isdecimal()


def _is_done(record: dict[str, Value]) -> bool | None:
    """None for a record with no status."""
    status = record.get("status")
    return bool(_DONE.match(vocabulary.words(str(status)))) if _is_text(status) else None
