"""Splits off the frontmatter, repairs common slips in it, and reads its entries."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import yaml

from handoff_pickup import limits
from handoff_pickup.handoff.model import Finding
from handoff_pickup.handoff.yaml_values import (
    Entry,
    Refused,
    YamlReader,
    is_too_deep,
    refuse_repeat,
    too_deep,
)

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
_VERSION = re.compile(
    r"""^["']?handoff_version["']? {0,8}: *["']?([0-9]{1,18})["']?(?: +#.*)?$""", re.M | re.I
)
_TITLE_ABOVE = re.compile(r"\s*#{1,6} +(.+)\n")
# Below a title, the dashes may be a rule. They open a frontmatter only if one of its usual keys follows.
_USUAL_KEY = re.compile(r"(?i:handoff_version)\W*:|[a-z]+_[a-z_]+:|(?:date|status|branch|created|topic):")


@dataclass(frozen=True)
class Frontmatter:
    body: str
    body_line: int = 1
    source: str | None = None  # None when there is no frontmatter
    entries: dict[str, Entry] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    refused: bool = False
    title: str | None = None  # a heading that an editor or a tool put above the frontmatter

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
    title = _TITLE_ABOVE.match(text)
    header = _find_header(text, title.end() if title else 0)
    if header is None or (title and not _is_surely_frontmatter(header)):
        return Frontmatter(text)
    body, body_line = text[header.body_start :], _line_at(text, header.body_start)
    found = Frontmatter(body, body_line, "\n".join(header.lines), title=title[1] if title else None)
    try:
        parsed = _read_entries(header)
    except Refused as refusal:
        return replace(found, findings=(refusal.finding("frontmatter"),), refused=True)
    return replace(found, entries=parsed.entries, findings=tuple(parsed.findings))


def _is_surely_frontmatter(header: _Header) -> bool:
    unindented = [line for line in header.lines if line[:1] not in ("", " ", "-")]
    return header.closed and all(map(_KEY.match, unindented)) and any(map(_USUAL_KEY.match, unindented))


def _line_at(text: str, index: int) -> int:
    return text.count("\n", 0, index) + 1


def _find_header(text: str, start: int) -> _Header | None:
    leading_space = len(text) - len(text[start:].lstrip())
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
        raise Refused("is never closed", "End it with a line of `---`.", header.first_line - 1)
    if len(source.encode()) > limits.FRONTMATTER_BYTES:
        raise Refused("is larger than 16 KiB", "Move long text into the body.", header.first_line)
    try:
        return _ParsedEntries(YamlReader(source, header.first_line).entries(), [])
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
            refuse_repeat(key, result.entries, line)
            result.entries[key] = entry
    return result


def _read_entry(source: str, line: int) -> _ParsedEntries:
    """An entry that is not valid YAML keeps its raw text, and gets a finding."""
    try:
        return _ParsedEntries(YamlReader(source, line).entries(), [])
    except yaml.YAMLError as error:
        if is_too_deep(error):
            raise too_deep(line) from None
    key = _KEY.match(source)
    entries = {key[1].lower(): Entry(source[key.end() :].strip(), line, readable=False)} if key else {}
    message = f"The entry `{key[1]}` is not valid YAML." if key else "This line is not valid YAML."
    fix = "Write it as `key: 'value'`, with the value in single quotes."
    return _ParsedEntries(entries, [Finding("key_unreadable", message, fix, line)])
