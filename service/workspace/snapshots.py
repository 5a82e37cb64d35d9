"""The dbk snapshots in a workspace's handoff folder, and their order."""

import math
import os
import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

from service.handoff.frontmatter import read_frontmatter
from service.handoff.times import read_time
from service.pathnames import HANDOFF_FOLDER, LATEST, SNAPSHOT_NAME
from service.watching.watch import NO_WATCH, Watch
from service.workspace.paths import Mount, unreadable
from service.workspace.remembered import Remembered, markdown_files, text_digest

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


class _Cover(NamedTuple):
    created: datetime | None
    digest: bytes


def created_as_written(text: str) -> datetime | None:
    """Unlike the handoff's metadata, this adds no offset to a time that has none."""
    entry = read_frontmatter(text).entries.get("created")
    return read_time(str(entry.value)) if entry else None


def _read_cover(text: str) -> _Cover:
    return _Cover(created_as_written(text), text_digest(text))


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
