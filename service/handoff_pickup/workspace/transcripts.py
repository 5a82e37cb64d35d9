"""Look up a few lines of a transcript, in constant memory however long the file or a line is."""

import json
import os
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from handoff_pickup import limits
from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.mount import unreadable
from handoff_pickup.errors import Problem
from handoff_pickup.redaction import printable
from handoff_pickup.redaction.escapes import json_spellings

_CHUNK_BYTES = 1 << 20
_WINDOW_BYTES = 8192  # read around what is shown, so that a secret at its edge is seen whole
_ABOVE_BYTES = 2048
_SHOWN_CHARACTERS = 1000
_ENVELOPE_BYTES = 1024


@dataclass(frozen=True)
class Lookup:
    query: str | None = None
    start: int | None = None
    end: int | None = None


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    cut: bool


@dataclass(frozen=True)
class Excerpt:
    lines: list[Line]
    stopped_by: Literal["lines", "bytes", "time"] | None
    lines_total: int | None = None  # counted only in a short log

    @property
    def truncated(self) -> bool:
        return self.stopped_by is not None


def look_up(recorded: str | None, lookup: Lookup, disk: Disk | None) -> Excerpt:
    if disk is None:
        raise Problem("outside_root", "No transcript is opened unless PICKUP_TRANSCRIPT_ROOT is set.")
    if not recorded:
        raise Problem("transcript_not_found", "The handoff names no transcript.")
    try:
        with disk.open(disk.locate(recorded)) as file:
            reader = _Reader(file.fileno())
            excerpt = _bounded(reader.search(lookup.query) if lookup.query else reader.between(lookup))
            return replace(excerpt, lines_total=_count_lines(file.read(_CHUNK_BYTES + 1)))
    except PermissionError:
        raise unreadable(recorded) from None
    except OSError as error:
        raise Problem("transcript_not_found", f"The transcript cannot be opened: {error.strerror}.") from None


def _count_lines(start: bytes) -> int | None:
    if len(start) > _CHUNK_BYTES:
        return None
    return start.removesuffix(b"\n").count(b"\n") + 1 if start else 0


def _bounded(found: Iterator[Line]) -> Excerpt:
    lines: list[Line] = []
    size = _ENVELOPE_BYTES
    try:
        for line in found:
            size += len(json.dumps(vars(line), ensure_ascii=False).encode())
            if len(lines) == limits.TRANSCRIPT_LINES or size > limits.TRANSCRIPT_BYTES:
                return Excerpt(lines, "bytes" if size > limits.TRANSCRIPT_BYTES else "lines")
            lines.append(line)
    except TimeoutError:
        return Excerpt(lines, "time")
    return Excerpt(lines, None)


def _first_of(needles: Collection[bytes], data: bytes) -> int | None:
    first = None
    for needle in needles:
        found = data.find(needle, 0, None if first is None else first + len(needle))
        if found >= 0:
            first = found
    return first


def _around_first(spellings: Collection[str], text: str) -> str | None:
    """Cut out the part of the text that is shown, with the first match in its middle."""
    matches = [(text.find(each), len(each)) for each in spellings if each in text]
    if not matches:
        return None
    found, length = min(matches)
    margin = max(_SHOWN_CHARACTERS - length, 0) // 2
    start = max(min(found - margin, len(text) - _SHOWN_CHARACTERS), 0)
    return text[start : start + _SHOWN_CHARACTERS]


class _Reader:
    """A position in the file and its line number, moving forward only."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._deadline = time.monotonic() + limits.TRANSCRIPT_SECONDS
        self._position = 0
        self._number = 1

    def _read(self, size: int, position: int) -> bytes:
        if time.monotonic() > self._deadline:
            raise TimeoutError
        return os.pread(self._descriptor, size, position)

    def _advance_to(self, needles: Collection[bytes]) -> bool:
        overlap = max(map(len, needles)) - 1
        while chunk := self._read(_CHUNK_BYTES, self._position):
            found = _first_of(needles, chunk)
            if found is None and len(chunk) < _CHUNK_BYTES:
                break
            passed = len(chunk) - overlap if found is None else found
            self._number += chunk.count(b"\n", 0, passed)
            self._position += passed
            if found is not None:
                return True
        return False

    def _next_line(self) -> bool:
        if not self._advance_to([b"\n"]):
            return False
        self._position += 1
        self._number += 1
        return True

    def _window(self) -> tuple[str, bool]:
        """Read the current line near the position, and tell whether there is more of it."""
        start = max(self._position - _WINDOW_BYTES, 0)
        data = self._read(self._position - start + 2 * _WINDOW_BYTES, start)
        above, opened, before = data[: self._position - start].rpartition(b"\n")
        after, closed, _ = data[self._position - start :].partition(b"\n")
        is_cut = (start > 0 and not opened) or (not closed and len(after) == 2 * _WINDOW_BYTES)
        # A line above may name the secret that this one holds. Redaction keeps line breaks.
        lines = (above[-_ABOVE_BYTES:] + opened + before + after).decode("utf-8-sig", "replace")
        return printable(lines.rstrip("\r")).rpartition("\n")[2], is_cut

    def search(self, query: str) -> Iterator[Line]:
        spellings = json_spellings(query)
        needles = sorted((spelling.encode() for spelling in spellings), key=len)
        while self._advance_to(needles):
            text, is_cut = self._window()
            # Only a match in the redacted text counts, or queries could spell a secret out.
            if shown := _around_first(spellings, text):
                yield Line(self._number, shown, is_cut or shown != text)
            if not self._next_line():
                break

    def between(self, lookup: Lookup) -> Iterator[Line]:
        start, end = lookup.start or 1, lookup.end or 1
        while self._number < start:
            chunk = self._read(_CHUNK_BYTES, self._position)
            wanted, present = start - self._number, chunk.count(b"\n")
            if not chunk:
                return
            self._position += len(chunk) - (len(chunk.split(b"\n", wanted)[-1]) if present >= wanted else 0)
            self._number += min(wanted, present)
        while self._number <= end and self._read(1, self._position):
            text, is_cut = self._window()
            yield Line(self._number, text[:_SHOWN_CHARACTERS], is_cut or len(text) > _SHOWN_CHARACTERS)
            if self._number == end or not self._next_line():
                break
