"""Splits off the frontmatter and reads it with every scalar left a string.

YAML's own typing would turn the hash `0123456` into 42798 and the branch `1.10` into 1.1.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from service import limits
from service.handoff.model import Finding

Value = str | list["Value"] | dict[str, "Value"]

_OPENING = re.compile(r"\s*^[ \t]*-{3,}[ \t]*$\n?", re.MULTILINE)
_CLOSING = re.compile(r"^(?: ?-{3,}|\.{3})[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"""["']?([^\W\d][\w -]{0,60}?)["']? {0,8}:""")
_LOOSE_COLON = re.compile(r"(^ *|[{,] {0,8})([A-Za-z_]{1,40}) {0,8}(?:：|:(?=[^\s/\\]{2}|\d))")
# The writer leaves the branch unquoted, though Git allows `@me/x` and `a,b`.
_BRANCH = re.compile(
    r"""(^ +branch: |[{,] ?branch: )([\w@%](?:[^\s'":{}]|\{[\w-]*\}){0,250}?)"""
    r"(?=, ?(?:head|dirty|fingerprint):|(?<!,)$| ?\}$)"
)
_VERSION = re.compile(r"""^["']?handoff_version["']? {0,8}: *["']?([0-9]{1,18})["']?(?: +#.*)?$""", re.M)
_TOO_DEEP = ("is nested more than 20 levels deep", "Flatten it.")


class _Refused(Exception):
    def __init__(self, cause: str, fix: str, line: int) -> None:
        self.finding = Finding("frontmatter_refused", f"The frontmatter {cause}.", fix, line)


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


def read_frontmatter(text: str) -> Frontmatter:
    start = text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1
    opening = _OPENING.match(text, start)
    if not opening:
        return Frontmatter(text)
    first_line = text.count("\n", 0, opening.end()) + 1
    closing = _CLOSING.search(text, opening.end())
    end = closing.start() if closing else len(text)
    lines = [_tidy(line) for line in text[opening.end() : end].split("\n")]
    content = [line.strip() for line in lines if line and not line.lstrip().startswith("#")]
    if content and not any(_KEY.match(line) for line in content[:3]):
        return Frontmatter(text)  # the dashes were a horizontal rule
    source = "\n".join(lines)
    if closing:
        body_start = closing.end()
    else:
        heading = re.compile(r"^#+ ", re.MULTILINE).search(text, opening.end())
        body_start = heading.start() if heading else len(text)
    body, body_line = text[body_start:], text.count("\n", 0, body_start) + 1
    try:
        if not closing:
            raise _Refused("is never closed", "End it with a line of `---`.", first_line - 1)
        if len(source.encode()) > limits.FRONTMATTER_BYTES:
            raise _Refused("is larger than 16 KiB", "Move long text into the body.", first_line)
        entries, findings = _read_entries(lines, first_line)
    except _Refused as refusal:
        return Frontmatter(body, body_line, source, findings=(refusal.finding,), refused=True)
    return Frontmatter(body, body_line, source, entries, tuple(findings))


def _tidy(line: str) -> str:
    line = re.sub(r"[\t\xa0\u3000]", " ", line).rstrip()
    if "{" in line:
        line = line.replace("，", ",")
    line = _LOOSE_COLON.sub(r"\1\2: ", line)
    return _BRANCH.sub(lambda match: f"{match[1]}'{match[2]}'", line)


def _read_entries(lines: list[str], first_line: int) -> tuple[dict[str, Entry], list[Finding]]:
    entries: dict[str, Entry] = {}
    try:
        _load("\n".join(lines), first_line, entries)
        return entries, []
    except yaml.YAMLError:
        entries.clear()
    # One bad entry must not lose the others, so read them one at a time.
    findings = []
    starts = sorted({0} | {index for index, line in enumerate(lines) if re.match(r"[^\s#}\]-]", line)})
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        source, line = "\n".join(lines[start:end]), first_line + start
        loaded: dict[str, Entry] = {}
        try:
            _load(source, line, loaded)
        except yaml.YAMLError as error:
            if "nesting depth" in str(error):  # the scanner reads ahead, and meets its own limit first
                raise _Refused(*_TOO_DEEP, line) from None
            key = _KEY.match(source)
            loaded = {key[1].lower(): Entry(source[key.end() :].strip(), line, False)} if key else {}
            message = f"The entry `{key[1]}` is not valid YAML." if key else "This line is not valid YAML."
            fix = "Write it as `key: 'value'`, with the value in single quotes."
            findings.append(Finding("key_unreadable", message, fix, line))
        for name, entry in loaded.items():
            _refuse_repeat(name, entries, line)
            entries[name] = entry
    return entries, findings


def _refuse_repeat(key: str, seen: dict[str, Any], line: int) -> None:
    if key in seen:
        raise _Refused(f"has the key `{key[:60]}` twice", "Keep one of the two.", line)


def _load(source: str, first_line: int, entries: dict[str, Entry]) -> None:
    """Builds values from the event stream, so that nothing is expanded before it is checked."""
    events: Iterator[Any] = iter(yaml.parse(source, Loader=yaml.CBaseLoader))

    def pairs(depth: int) -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        while not isinstance(event := next(events), yaml.MappingEndEvent):
            key, line = str(value(event, depth)).lower(), first_line + event.start_mark.line
            _refuse_repeat(key, found, line)
            found[key] = Entry(value(next(events), depth), line)
        return found

    def value(event: Any, depth: int) -> Value:
        line = first_line + event.start_mark.line
        if isinstance(event, yaml.AliasEvent):
            raise _Refused(
                "uses a YAML alias", "Write the value out, or quote it if it starts with `*`.", line
            )
        if isinstance(event, yaml.ScalarEvent):
            return event.value.strip().strip("“”‘’")
        if depth >= limits.FRONTMATTER_DEPTH:
            raise _Refused(*_TOO_DEEP, line)
        if isinstance(event, yaml.MappingStartEvent):
            return {key: entry.value for key, entry in pairs(depth + 1).items()}
        items = []
        while not isinstance(event := next(events), yaml.SequenceEndEvent):
            items.append(value(event, depth + 1))
        return items

    for event in events:
        if isinstance(event, yaml.MappingStartEvent) and not entries:
            entries.update(pairs(1))
        elif isinstance(event, yaml.NodeEvent):
            raise yaml.YAMLError("not a mapping")
