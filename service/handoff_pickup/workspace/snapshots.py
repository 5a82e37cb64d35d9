"""List a workspace's snapshots in order, and tell which replace a handoff and what it inherits."""

import hashlib
import math
import os
import re
import threading
import time
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Generic, NamedTuple, TypeVar

from cachetools import LRUCache

from handoff_pickup import limits
from handoff_pickup.disk.disk import NO_WATCH, Watch
from handoff_pickup.disk.files import FileVersion, open_regular, signature
from handoff_pickup.disk.mount import Mount, unreadable
from handoff_pickup.errors import Problem
from handoff_pickup.handoff.decoding import decode
from handoff_pickup.handoff.frontmatter import read_frontmatter
from handoff_pickup.handoff.model import Handoff, Inherited, InheritedKind
from handoff_pickup.handoff.parse import normalized
from handoff_pickup.handoff.times import read_time
from handoff_pickup.handoff.validation import is_of_the_same_task
from handoff_pickup.pathnames import HANDOFF_FOLDER, LATEST, SNAPSHOT_NAME
from handoff_pickup.workspace.parsed import parse_in_turn
from handoff_pickup.workspace.places import may_be_read

T = TypeVar("T")

_KEPT_BYTES = 16 * 1024 * 1024
_BYTES_PER_ENTRY = 768
# The coarsest file system clock ticks every 2 s. Until then, a write may leave the signature as it was.
_SETTLED_NS = 2 * 10**9


def text_digest(text: str) -> bytes:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()


@dataclass(frozen=True, slots=True)
class _Reading(Generic[T]):
    value: T
    digest: bytes  # of the text
    version: FileVersion | None  # None while it is too new to vouch for the text


class Remembered(Generic[T]):
    """The result of `read` for the last text of each file. A rewrite replaces it, and so costs no memory."""

    def __init__(self, read: Callable[[str], T]) -> None:
        self._read = read
        self._lock = threading.Lock()
        self._by_path: LRUCache[str, _Reading[T]] = LRUCache(
            _KEPT_BYTES, getsizeof=lambda reading: _BYTES_PER_ENTRY + len(repr(reading.value))
        )

    def of(self, real_path: str | None) -> T | None:
        """None for a file that cannot be read as text. The caller must be watching its folder."""
        version = signature(real_path) if real_path else None
        if not real_path or not isinstance(version, FileVersion):
            return None
        with self._lock:
            last = self._by_path.get(real_path)
        if last and last.version == version:
            return last.value
        is_settled = time.time_ns() - version.ctime_ns > _SETTLED_NS
        text = _text_of(real_path)
        if text is None:
            return None
        digest = text_digest(text)
        value = last.value if last and last.digest == digest else self._read(text)
        with self._lock:
            self._by_path[real_path] = _Reading(value, digest, version if is_settled else None)
        return value


def _text_of(real_path: str) -> str | None:
    try:
        with open_regular(real_path) as file:
            return normalized(decode(file.read(limits.HANDOFF_BYTES + 1)))
    except (OSError, Problem):
        return None


def markdown_files(folder: str, workspace: str, mount: Mount, watch: Watch) -> dict[str, str | None]:
    """The real path for each name in a real folder, all watched. None for a link that may not be followed."""
    watch.route(workspace, folder)
    watch.names_in(folder)
    files: dict[str, str | None] = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.endswith(".md"):
                continue
            watch.entry(folder, entry.name)
            real_path = (
                _behind_link(entry.path, workspace, mount, watch) if entry.is_symlink() else entry.path
            )
            if os.path.isfile(entry.path):
                files[entry.name] = real_path
    return files


def _behind_link(path: str, workspace: str, mount: Mount, watch: Watch) -> str | None:
    watch.file(path)
    real_path = mount.find(path)
    if not real_path or not may_be_read(real_path, mount):
        return None
    watch.route(workspace, real_path)
    return real_path


MOST_DATES_READ = 2000  # snapshots with earlier names go by the time in the name
_CLOCK_SKEW_SECONDS = 300
TEMPORARY_PREFIX, TEMPORARY_SUFFIX = ".pickup-", ".tmp"


@dataclass(frozen=True)
class Snapshot:
    name: str
    task: str | None
    local_time: str | None


class Position(NamedTuple):
    """The greatest is the newest."""

    seconds: float  # minus infinity if the time is not known
    name: str

    @property
    def bookmark(self) -> str:
        """Holds the time too, so that it marks the same place after the file is gone."""
        return f"{self.name}/{self.seconds:.6f}"


class SnapshotHeader(NamedTuple):
    created: datetime | None
    digest: bytes


def created_as_written(text: str) -> datetime | None:
    """Unlike the handoff's metadata, this adds no offset to a time that has none."""
    entry = read_frontmatter(text).entries.get("created")
    return read_time(str(entry.value)) if entry else None


def _read_cover(text: str) -> SnapshotHeader:
    return SnapshotHeader(created_as_written(text), text_digest(text))


_covers = Remembered(_read_cover)


def pending_name(snapshot: str) -> str:
    """Names the snapshot's copy that will become `latest.md`. While that is there, the snapshot is not."""
    return f"{TEMPORARY_PREFIX}{snapshot}{TEMPORARY_SUFFIX}"


def snapshot_files(workspace: str, mount: Mount, watch: Watch) -> dict[str, str | None]:
    """Maps each name to its real path, or to None where the file may not be read."""
    folder = mount.locate(HANDOFF_FOLDER, workspace)
    try:
        files = markdown_files(folder, workspace, mount, watch)
        present = set(os.listdir(folder))
    except PermissionError:
        raise unreadable(HANDOFF_FOLDER) from None
    except OSError:
        return {}
    files.pop(LATEST, None)
    return {name: path for name, path in files.items() if pending_name(name) not in present}


class Timeline:
    """A snapshot's time is its `created`, or else the time in its name, read in a neighbour's offset."""

    def __init__(self, files: dict[str, str | None]) -> None:
        self.files = files
        dated = sorted(filter(SNAPSHOT_NAME.fullmatch, files))[-MOST_DATES_READ:]
        self._covers = {name: cover for name in dated if (cover := _covers.of(files[name]))}
        self._created = {
            name: cover.created for name, cover in self._covers.items() if _is_trusted(cover.created)
        }

    def newest_first(self) -> list[Position]:
        return sorted((self.position(name, self._created.get(name)) for name in self.files), reverse=True)

    def position(self, name: str, created: datetime | None = None) -> Position:
        if created and _is_trusted(created):
            return Position(created.timestamp(), name)
        local = _time_in(name)
        return Position(
            local.replace(tzinfo=self._offset_near(name)).timestamp() if local else -math.inf, name
        )

    def position_of_bookmark(self, bookmark: str) -> Position:
        """A name alone is a bookmark too."""
        name, _, seconds = bookmark.partition("/")
        if re.fullmatch(r"-inf|-?[0-9]+\.[0-9]+", seconds):
            return Position(float(seconds), name)
        return self.position(name, self._created.get(name))

    def name_of_copy(self, text: str) -> str | None:
        """The last snapshot that holds this very text."""
        digest = text_digest(text)
        return max((name for name, cover in self._covers.items() if cover.digest == digest), default=None)

    def _offset_near(self, name: str) -> tzinfo | None:
        """That of the snapshot before it by name, or else of the one after it."""
        before = max((other for other in self._created if other < name), default=None)
        created = self._created.get(before or min(self._created, default=""))
        return created.tzinfo if created else UTC


def _is_trusted(created: datetime | None) -> bool:
    if created is None or created.tzinfo is None:
        return False
    return created.timestamp() <= time.time() + _CLOCK_SKEW_SECONDS


def list_snapshots(workspace: str, mount: Mount, watch: Watch = NO_WATCH) -> list[Snapshot]:
    """Newest first. Files that are not named as snapshots come last."""
    return [describe(each.name) for each in Timeline(snapshot_files(workspace, mount, watch)).newest_first()]


def describe(name: str) -> Snapshot:
    match, local = SNAPSHOT_NAME.fullmatch(name), _time_in(name)
    return Snapshot(name, match and match["task"], local.isoformat(timespec="minutes") if local else None)


def _time_in(name: str) -> datetime | None:
    match = SNAPSHOT_NAME.fullmatch(name)
    try:
        return datetime.fromisoformat(f"20{match['time'].replace('-', 'T')}") if match else None
    except ValueError:
        return None


MOST_SNAPSHOTS_INHERITED_FROM = 200
_UNREAD = "Pickup did not read {} and the snapshots before it. Older rules and dead ends are there."
# Chinese and Japanese put no space between words, so each of their characters counts as one.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")


class _Lesson(NamedTuple):
    kind: InheritedKind
    text: str
    words: str  # with a space on both sides of each, so that only whole words match


class _Gist(NamedTuple):
    is_handoff: bool
    lessons: tuple[_Lesson, ...]


def _lessons(handoff: Handoff) -> tuple[_Lesson, ...]:
    by_kind: dict[InheritedKind, tuple[str, ...]] = {
        "constraint": handoff.body.constraints,
        "dead_end": handoff.body.dead_ends,
    }
    return tuple(_Lesson(kind, text, _words(text)) for kind, texts in by_kind.items() for text in texts)


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(unicodedata.normalize('NFKC', text).casefold()))} "


def _read_gist(text: str) -> _Gist:
    handoff = parse_in_turn(text, in_handoff_folder=True)
    is_handoff = handoff.metadata.handoff_version is not None or handoff.mode == "structured"
    return _Gist(is_handoff, _lessons(handoff))


_gists = Remembered(_read_gist)


class Series:
    """`file_name` is the handoff's, if it lies in the handoff folder."""

    def __init__(self, handoff: Handoff, file_name: str | None, timeline: Timeline) -> None:
        self._handoff = handoff
        self._files = timeline.files
        self._is_latest = file_name == LATEST
        names = (file_name, handoff.metadata.snapshot, timeline.name_of_copy(handoff.text))
        self.own_name = next((name for name in names if name and SNAPSHOT_NAME.fullmatch(name)), "")
        created = created_as_written(handoff.text) if handoff.format == "dbk" or self._is_latest else None
        self._own = timeline.position(self.own_name, created)
        has_a_place = math.isfinite(self._own.seconds) and not handoff.later_version
        self._others = [
            each
            for each in (timeline.newest_first() if has_a_place else ())
            if each.name != self.own_name and math.isfinite(each.seconds)
        ]

    def replaced_by(self) -> tuple[str, ...]:
        """The newest snapshot that replaces the handoff, if any does. Any task's replaces `latest.md`."""
        for other in self._others:
            if self._is_newer(other) and (self._is_same_task(other) or self._replaces_latest(other)):
                return (other.name,)
        return ()

    def inherited(self) -> tuple[Inherited, ...]:
        """Newest first, each with the snapshot that last stated it."""
        earlier = [each.name for each in self._others if each < self._own and self._is_same_task(each)]
        stated = "\n".join(lesson.words for lesson in _lessons(self._handoff)) if earlier else ""
        last_stated: dict[str, Inherited] = {}
        for name in earlier[:MOST_SNAPSHOTS_INHERITED_FROM]:
            gist = _gists.of(self._files[name])
            for lesson in gist.lessons if gist else ():
                last_stated.setdefault(lesson.words, Inherited(lesson.kind, lesson.text, name))
        lessons = [each for words, each in last_stated.items() if words.strip() and words not in stated]
        if unread := earlier[MOST_SNAPSHOTS_INHERITED_FROM:]:
            lessons.append(Inherited("constraint", _UNREAD.format(unread[0]), unread[0]))
        return tuple(lessons)

    def _is_newer(self, other: Position) -> bool:
        """In a tie, a later time in the name counts, but the task's place in the alphabet does not."""
        if other.seconds != self._own.seconds:
            return other.seconds > self._own.seconds
        return bool(self.own_name) and _stamp(other.name) > _stamp(self.own_name)

    def _is_same_task(self, other: Position) -> bool:
        return is_of_the_same_task(other.name, self._handoff, self.own_name)

    def _replaces_latest(self, other: Position) -> bool:
        gist = _gists.of(self._files[other.name]) if self._is_latest else None
        return gist is not None and gist.is_handoff


def _stamp(snapshot_name: str) -> str:
    return snapshot_name[: len("261224-1730")]
