"""Read text through its escapes, and spell text as JSON writers do."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

_DEEPEST_NESTING = 4  # JSON in a JSON string is two deep. The bound keeps the cost linear.
_ESCAPE = re.compile(
    r"""
      \\u (?P<wide>[0-9a-fA-F]{4})                 # \u0067
    | (?: \\x | % ) (?P<byte>[0-9a-fA-F]{2})       # \x67, and a URL's %67
    | \\ (?P<octal>0[0-7]{2})                      # \033
    | \\ (?P<letter>[befnrt"'/\\])                 # \n, \"
    """,
    re.VERBOSE,
)
_CONTROL_LETTERS = {"b": "\b", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
# What a terminal obeys and does not print, by ECMA-48. Examples: ESC [ 3 2 m, and ESC ( B.
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[ -/]*[0-~])")


class Span(NamedTuple):
    start: int
    end: int


class Reading:
    """A text as it is written."""

    def __init__(self, text: str) -> None:
        self.text = text

    def as_written(self, span: Span) -> Span:
        """Find where a part of this reading stands in the original text."""
        return span


class _Replacements(NamedTuple):
    starts: list[int]  # in the new text
    ends: list[int]
    shortened_by: list[int]  # how much shorter the first 0, 1, 2... replacements made the text


class _Decoded(Reading):
    """Another reading, with each match of a pattern replaced."""

    def __init__(
        self, source: Reading, pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str]
    ) -> None:
        super().__init__(pattern.sub(replace, source.text))
        self._source = source
        self._pattern = pattern
        self._replace = replace

    @cached_property
    def _replacements(self) -> _Replacements:
        found = _Replacements([], [], [0])
        for match in self._pattern.finditer(self._source.text):
            start = match.start() - found.shortened_by[-1]
            end = start + len(self._replace(match))
            found.starts.append(start)
            found.ends.append(end)
            found.shortened_by.append(match.end() - end)
        return found

    def as_written(self, span: Span) -> Span:
        starts, ends, shortened_by = self._replacements
        start = span.start + shortened_by[bisect_right(ends, span.start)]
        end = span.end + shortened_by[bisect_left(starts, span.end)]
        return self._source.as_written(Span(start, end))


def _unescaped(escape: re.Match[str]) -> str:
    if letter := escape["letter"]:
        return _CONTROL_LETTERS.get(letter, letter)
    if escape["octal"]:
        return chr(int(escape["octal"], 8))
    return chr(int(escape["wide"] or escape["byte"], 16))


def readings(text: str) -> Iterator[Reading]:
    """Yield the text as it is, then with each layer of escapes decoded, then without a terminal's codes.

    Every layer counts, since nothing tells whether `C:\\token` holds a tab.
    """
    reading = Reading(text)
    yield reading
    for _ in range(_DEEPEST_NESTING):
        if not _ESCAPE.search(reading.text):
            break
        reading = _Decoded(reading, _ESCAPE, _unescaped)
        yield reading
    if "\x1b" in reading.text:
        # A change of colour may stand inside a word, or be all that parts two words.
        yield _Decoded(reading, _TERMINAL_CODE, lambda _: "")
        yield _Decoded(reading, _TERMINAL_CODE, lambda _: " ")


def _in_json_string(text: str) -> set[str]:
    """Spell text as each JSON writer would. They differ in what they escape."""
    plain = json.dumps(text, ensure_ascii=False)[1:-1]
    ascii_only = json.dumps(text)[1:-1]
    upper_case = re.sub(r"(\\\\)|\\u(....)", lambda found: found[1] or f"\\u{found[2].upper()}", ascii_only)
    safe_in_html = re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", plain)
    return {plain, ascii_only, upper_case, safe_in_html, ascii_only.replace("/", "\\/")}


def json_spellings(text: str) -> set[str]:
    """Spell the text as it is, in a JSON string, and in JSON within a JSON string."""
    once = _in_json_string(text)
    return {text}.union(once, *map(_in_json_string, once))
