"""Splits off the frontmatter and reads it with every scalar left a string.

YAML's own typing would turn the hash `0123456` into 42798 and the branch `1.10` into 1.1.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import yaml

from service import limits
from service.handoff.model import Finding

Value = str | list["Value"] | dict[str, "Value"]

_OPENING = re.compile(r"\s*^[ \t]*-{3,}[ \t]*$\n?", re.MULTILINE)
_CLOSING = re.compile(r"^(?: ?-{3,}|\.{3})[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"""["']?([^\W\d][\w -]{0,60}?)["']? {0,8}:""")
_HEADING = re.compile(r"^#+ ", re.MULTILINE)
# A key whose colon YAML would not accept. Examples: "task：cart", "task:cart".
_LOOSE_COLON = re.compile(r"(^ *|[{,] {0,8})([A-Za-z_]{1,40}) {0,8}(?:：|:(?=[^\s/\\]{2}|\d))")
# The writer leaves the branch unquoted, though Git allows names that YAML misreads: `@me/x` and `a,b`.
_UNQUOTED_BRANCH = re.compile(
    r"""
    (^\ +branch:\ |[{,]\ ?branch:\ )                          # the key, nested or within braces
    ([\w@%] (?:[^\s'":{}]|\{[\w-]*\}){0,250}?)                # the name
    (?= ,\ ?(?:head|dirty|fingerprint): | (?<!,)$ | \ ?\}$)   # the next key, or the end
    """,
    re.VERBOSE,
)
_VERSION = re.compile(r"""^["']?handoff_version["']? {0,8}: *["']?([0-9]{1,18})["']?(?: +#.*)?$""", re.M)


class _Refused(Exception):
    """The frontmatter as a whole is not read."""

    def __init__(self, cause: str, fix: str, line: int) -> None:
        self.finding = Finding("frontmatter_refused", f"The frontmatter {cause}.", fix, line)


def _too_deep(line: int) -> _Refused:
    return _Refused("is nested more than 20 levels deep", "Flatten it.", line)


@dataclass(frozen=True)
class Entry:
    value: Value
    line: int
    readable: bool = True  # if not, `value` is the raw text after the colon


@dataclass(frozen=True)
class Frontmatter:
    body: str
    body_line: int = 1
    source: str | None = None  # None when there is no frontmatter
    entries: dict[str, Entry] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    refused: bool = False

    @property
    def declared_version(self) -> int | None:
        """Read without YAML, because a later version may allow what version 1 refuses."""
        match = _VERSION.search(self.source or "")
        return int(match[1]) if match else None


class _Header(NamedTuple):
    """The lines between the dashes."""

    lines: list[str]
    first_line: int
    closed: bool
    body_start: int  # an index into the whole text


class _ParsedEntries(NamedTuple):
    entries: dict[str, Entry]
    findings: list[Finding]


def read_frontmatter(text: str) -> Frontmatter:
    header = _find_header(text)
    if header is None:
        return Frontmatter(text)
    source = "\n".join(header.lines)
    body, body_line = text[header.body_start :], _line_at(text, header.body_start)
    try:
        parsed = _read_entries(header)
    except _Refused as refusal:
        return Frontmatter(body, body_line, source, findings=(refusal.finding,), refused=True)
    return Frontmatter(body, body_line, source, parsed.entries, tuple(parsed.findings))


def _line_at(text: str, index: int) -> int:
    return text.count("\n", 0, index) + 1


def _find_header(text: str) -> _Header | None:
    leading_space = len(text) - len(text.lstrip())
    opening = _OPENING.match(text, text.rfind("\n", 0, leading_space) + 1)
    if not opening:
        return None
    start = opening.end()
    closing = _CLOSING.search(text, start)
    end = closing.start() if closing else len(text)
    lines = [_as_yaml(line) for line in text[start:end].split("\n")]
    if _is_prose(lines):
        return None  # the dashes were a horizontal rule
    if closing:
        body_start = closing.end()
    else:
        heading = _HEADING.search(text, start)
        body_start = heading.start() if heading else len(text)
    return _Header(lines, _line_at(text, start), closed=bool(closing), body_start=body_start)


def _is_prose(lines: list[str]) -> bool:
    """True if there is text, and none of its first three lines starts with a key."""
    content = [line.strip() for line in lines if line and not line.lstrip().startswith("#")]
    return bool(content) and not any(_KEY.match(line) for line in content[:3])


def _as_yaml(line: str) -> str:
    """Repairs common slips: tabs, full-width punctuation, no space after a colon, an unquoted branch."""
    line = re.sub(r"[\t\xa0\u3000]", " ", line).rstrip()
    if "{" in line:
        line = line.replace("，", ",")
    line = _LOOSE_COLON.sub(r"\1\2: ", line)
    return _UNQUOTED_BRANCH.sub(lambda match: f"{match[1]}'{match[2]}'", line)


def _read_entries(header: _Header) -> _ParsedEntries:
    source = "\n".join(header.lines)
    if not header.closed:
        raise _Refused("is never closed", "End it with a line of `---`.", header.first_line - 1)
    if len(source.encode()) > limits.FRONTMATTER_BYTES:
        raise _Refused("is larger than 16 KiB", "Move long text into the body.", header.first_line)
    try:
        return _ParsedEntries(_YamlReader(source, header.first_line).entries(), [])
    except yaml.YAMLError:
        return _read_entries_one_by_one(header)


def _read_entries_one_by_one(header: _Header) -> _ParsedEntries:
    """Reads each top-level entry alone, so that one bad entry does not lose the others."""
    lines = header.lines
    result = _ParsedEntries({}, [])
    starts = [index for index in range(1, len(lines)) if re.match(r"[^\s#}\]-]", lines[index])]
    for start, end in pairwise([0, *starts, len(lines)]):
        line = header.first_line + start
        parsed = _read_entry("\n".join(lines[start:end]), line)
        result.findings.extend(parsed.findings)
        for key, entry in parsed.entries.items():
            _refuse_repeat(key, result.entries, line)
            result.entries[key] = entry
    return result


def _read_entry(source: str, line: int) -> _ParsedEntries:
    """An entry that is not valid YAML keeps its raw text, and gets a finding."""
    try:
        return _ParsedEntries(_YamlReader(source, line).entries(), [])
    except yaml.YAMLError as error:
        if "nesting depth" in str(error):  # the scanner reads ahead, and meets its own limit first
            raise _too_deep(line) from None
    key = _KEY.match(source)
    entries = {key[1].lower(): Entry(source[key.end() :].strip(), line, readable=False)} if key else {}
    message = f"The entry `{key[1]}` is not valid YAML." if key else "This line is not valid YAML."
    fix = "Write it as `key: 'value'`, with the value in single quotes."
    return _ParsedEntries(entries, [Finding("key_unreadable", message, fix, line)])


def _refuse_repeat(key: str, seen: dict[str, Any], line: int) -> None:
    if key in seen:
        raise _Refused(f"has the key `{key[:60]}` twice", "Keep one of the two.", line)


class _YamlReader:
    """Builds values from YAML's event stream, so that nothing is expanded before it is checked."""

    def __init__(self, source: str, first_line: int) -> None:
        self._events: Iterator[Any] = iter(yaml.parse(source, Loader=yaml.CBaseLoader))
        self._first_line = first_line

    def entries(self) -> dict[str, Entry]:
        """Raises `yaml.YAMLError` unless the source is empty or one mapping."""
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
            key = str(self._value(event, depth)).lower()
            line = self._first_line + event.start_mark.line
            _refuse_repeat(key, entries, line)
            entries[key] = Entry(self._value(next(self._events), depth), line)
        return entries

    def _sequence(self, depth: int) -> list[Value]:
        items = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(event, depth))
        return items

    def _value(self, event: Any, depth: int) -> Value:
        line = self._first_line + event.start_mark.line
        if isinstance(event, yaml.AliasEvent):
            fix = "Write the value out, or quote it if it starts with `*`."
            raise _Refused("uses a YAML alias", fix, line)
        if isinstance(event, yaml.ScalarEvent):
            return event.value.strip().strip("“”‘’")
        if depth >= limits.FRONTMATTER_DEPTH:
            raise _too_deep(line)
        if isinstance(event, yaml.MappingStartEvent):
            return {key: entry.value for key, entry in self._mapping(depth + 1).items()}
        return self._sequence(depth + 1)
