"""The content of the files that a record covers, as they are now."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from service.facts.git import GitState
from service.facts.record import FileState
from service.files import content_digest, is_behind_link, status_of
from service.watching.watch import Watch
from service.workspace.task_files import TaskFiles

DELETED = "deleted"


@dataclass
class FileStates:
    by_path: dict[str, FileState] = field(default_factory=dict)
    unread: set[str] = field(default_factory=set)  # unreadable, filtered, or left when the time ran out


def read_file_states(
    workspace: str, git: GitState, files: TaskFiles, seconds: float, watch: Watch, also: Iterable[str] = ()
) -> FileStates:
    """Of every uncommitted path, every ignored task file, and the paths in `also`."""
    states = FileStates(unread=git.paths("doubtful"))
    staged = {change.path: change.staged for change in git.changes}
    for change in git.changes:
        # Git calls a file deleted that was taken out of the index and ignored, though it is still there.
        if change.content != DELETED and change.path not in states.unread:
            states.by_path[change.path] = FileState(change.content, change.staged)
    ignored = files.ignored - files.walked  # a workspace that Git ignores whole goes by time
    deadline = time.monotonic() + seconds
    for path in {*staged, *ignored, *also} - states.by_path.keys() - states.unread:
        content = _on_disk(workspace, path, path in ignored, watch) if time.monotonic() < deadline else None
        if content is None:
            states.unread.add(path)
        else:
            states.by_path[path] = FileState(content, staged.get(path), is_ignored=path in ignored)
    return states


def _on_disk(workspace: str, path: str, is_known_inside: bool, watch: Watch) -> str | None:
    """A path is followed through a linked folder only if that is known to stay inside the root."""
    full = os.path.normpath(os.path.join(workspace, path))
    if not is_known_inside and is_behind_link(full):
        return DELETED
    watch.route(workspace, full)  # Git may ignore it by now, and then its scan does not cover it
    try:
        status = status_of(full)
        return content_digest(full, status) if status else DELETED
    except OSError:
        return None
