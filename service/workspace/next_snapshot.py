"""Chooses a new snapshot's name and time, so that every reader puts it after all the others."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from service.files import read_small
from service.handoff.frontmatter import read_frontmatter
from service.pathnames import HANDOFF_FOLDER, LATEST
from service.watching.watch import NO_WATCH
from service.workspace.paths import Mount
from service.workspace.remembered import Remembered
from service.workspace.snapshots import (
    TEMPORARY_PREFIX,
    TEMPORARY_SUFFIX,
    Position,
    Timeline,
    created_as_written,
    describe,
    snapshot_files,
)

_TICK = timedelta(milliseconds=1)
_MINUTE = timedelta(minutes=1)
_END_OF_NAMES = datetime(2099, 1, 1, tzinfo=UTC)  # a name has only two digits for the year
_MOST_DATES_READ = 200

_dates = Remembered(created_as_written)


@dataclass(frozen=True)
class NextSnapshot:
    name: str
    created: datetime
    follows_future: str | None  # a snapshot that is dated in the future, which `created` had to pass


def next_snapshot(task: str, now: datetime, workspace: str, mount: Mount) -> NextSnapshot:
    """Some readers go by `created` and others by the name, which has only minutes. Both must be the last."""
    files = snapshot_files(workspace, mount, NO_WATCH)
    created, follows_future = now, None
    if newest := _newest(files):
        newest_time = datetime.fromtimestamp(newest.seconds, UTC).astimezone()
        created = max(now, newest_time + _TICK)
        follows_future = newest.name if newest_time > now + _MINUTE else None
    used = _names_in_use(workspace)
    in_names = (datetime.fromisoformat(time) for name in used if (time := describe(name).local_time))
    taken = (time for time in in_names if time.year < _END_OF_NAMES.year)
    minute = max([created.replace(tzinfo=None), *(time + _MINUTE for time in taken)])
    return NextSnapshot(f"{minute:%y%m%d-%H%M}-{task}.md", created, follows_future)


def _names_in_use(workspace: str) -> set[str]:
    """Lists the snapshots of which there is any trace.

    Git takes a committed snapshot away with its branch. Its record and `latest.md` stay, and still name it.
    """
    folder = os.path.join(workspace, HANDOFF_FOLDER)
    if not os.path.isdir(folder):
        return set()
    names = {
        name.removeprefix(TEMPORARY_PREFIX).removesuffix(TEMPORARY_SUFFIX) for name in os.listdir(folder)
    }
    if entry := read_frontmatter(read_small(os.path.join(folder, LATEST)) or "").entries.get("snapshot"):
        names.add(str(entry.value))
    return {f"{os.path.splitext(name)[0]}.md" for name in names}


def _newest(files: dict[str, str | None]) -> Position | None:
    """Readers distrust a `created` in the future, but only until that time comes. So it counts here."""
    positions = Timeline(files).newest_first()
    for position in positions[:_MOST_DATES_READ]:
        created = _dates.of(files[position.name])
        if created and created.tzinfo:
            positions.append(Position(created.timestamp(), position.name))
    usable = (each for each in positions if 0 < each.seconds < _END_OF_NAMES.timestamp())
    return max(usable, default=None)
