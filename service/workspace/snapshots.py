"""The dbk snapshots in a workspace's handoff folder."""

import os
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from service.handoff.validation import LATEST, SNAPSHOT_NAME
from service.pathnames import HANDOFF_FOLDER
from service.workspace.paths import Mount, unreadable


@dataclass(frozen=True)
class Snapshot:
    name: str
    task: str | None
    local_time: str | None


class SnapshotOrder(NamedTuple):
    is_dated: bool
    name: str


def snapshot_order(name: str) -> SnapshotOrder:
    return SnapshotOrder(SNAPSHOT_NAME.fullmatch(name) is not None, name)


def list_snapshots(workspace: str, mount: Mount) -> list[Snapshot]:
    """Newest first, by the time in the name. Files named otherwise come last."""
    folder = mount.locate(HANDOFF_FOLDER, workspace)
    try:
        names = [name for name in os.listdir(folder) if name.endswith(".md") and name != LATEST]
    except PermissionError:
        raise unreadable(HANDOFF_FOLDER) from None
    except OSError:
        return []
    files = [name for name in names if os.path.isfile(os.path.join(folder, name))]
    return [_snapshot(name) for name in sorted(files, key=snapshot_order, reverse=True)]


def _snapshot(name: str) -> Snapshot:
    match = SNAPSHOT_NAME.fullmatch(name)
    if not match:
        return Snapshot(name, None, None)
    stamp, task = match.groups()
    try:
        time = datetime.fromisoformat(f"20{stamp.replace('-', 'T')}").isoformat(timespec="minutes")
    except ValueError:
        time = None
    return Snapshot(name, task, time)
