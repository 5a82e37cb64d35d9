"""Read YAML with every scalar left a string, and refuse what could expand without bound.

YAML's own typing would turn the hash `0123456` into 42798 and the branch `1.10` into 1.1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from handoff_pickup import limits
from handoff_pickup.handoff.model import Finding

Value = str | list["Value"] | dict[str, "Value"]


@dataclass(frozen=True)
class Entry:
    value: Value
    line: int
    readable: bool = True  # if not, `value` is the raw text after the colon


class Refused(Exception):
    """None of the entries is read."""

    def __init__(self, cause: str, fix: str, line: int) -> None:
        self._cause, self._fix, self._line = cause, fix, line

    def finding(self, subject: str) -> Finding:
        return Finding("frontmatter_refused", f"The {subject} {self._cause}.", self._fix, self._line)


def too_deep(line: int) -> Refused:
    return Refused("is nested more than 20 levels deep", "Flatten it.", line)


def is_too_deep(error: yaml.YAMLError) -> bool:
    """Recognise the scanner's own limit, which it may meet first because it reads ahead."""
    return "nesting depth" in str(error)


def refuse_repeat(key: str, seen: dict[str, Any], line: int) -> None:
    if key in seen:
        raise Refused(f"has the key `{key[:60]}` twice", "Keep one of the two.", line)


class YamlReader:
    """Builds values from YAML's event stream, so that nothing is expanded before it is checked."""

    def __init__(self, source: str, first_line: int) -> None:
        self._events: Iterator[Any] = iter(yaml.parse(source, Loader=yaml.CBaseLoader))
        self._first_line = first_line

    def entries(self) -> dict[str, Entry]:
        """Read the entries. Raise `yaml.YAMLError` unless the source is empty or one mapping."""
        entries: dict[str, Entry] = {}
        for event in self._events:
            if isinstance(event, yaml.MappingStartEvent) and not entries:
                entries = self._mapping(depth=1)
            elif isinstance(event, yaml.NodeEvent):
                raise yaml.YAMLError("not a mapping")
        return entries

    def _mapping(self, depth: int) -> dict[str, Entry]:
        entries: dict[str, Entry] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._key(event, depth)
            line = self._first_line + event.start_mark.line
            refuse_repeat(key, entries, line)
            entries[key] = Entry(self._value(next(self._events), depth), line)
        return entries

    def _key(self, event: Any, depth: int) -> str:
        return str(self._value(event, depth)).lower()

    def _sequence(self, depth: int) -> list[Value]:
        items = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(event, depth))
        return items

    def _value(self, event: Any, depth: int) -> Value:
        line = self._first_line + event.start_mark.line
        if isinstance(event, yaml.AliasEvent):
            fix = "Write the value out, or quote it if it starts with `*`."
            raise Refused("uses a YAML alias", fix, line)
        if isinstance(event, yaml.ScalarEvent):
            return self._scalar(event)
        if depth >= limits.FRONTMATTER_DEPTH:
            raise too_deep(line)
        if isinstance(event, yaml.MappingStartEvent):
            return {key: entry.value for key, entry in self._mapping(depth + 1).items()}
        return self._sequence(depth + 1)

    def _scalar(self, event: Any) -> str:
        return str(event.value).strip().strip("“”‘’")
