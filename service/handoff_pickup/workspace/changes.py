"""List the uncommitted work and make its diff, so that finished work can be told from half-done work."""

import os
import posixpath
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, get_args

from handoff_pickup import limits
from handoff_pickup.disk.disk import Disk
from handoff_pickup.git.diff import diff_pieces
from handoff_pickup.git.runner import GitFailure
from handoff_pickup.git.scan import Scanner
from handoff_pickup.handoff.model import Mention, Role
from handoff_pickup.redaction import printable
from handoff_pickup.verdict.facts import Change, ChangeStatus, GitState
from handoff_pickup.verdict.task_paths import TaskPaths, folded
from handoff_pickup.workspace.task_files import locate

_ROLES: tuple[Role, ...] = get_args(Role)  # from half-done work to files that the handoff does not name
_READ_BYTES = limits.DIFF_BYTES + 32 * 1024  # a secret that straddles the cut must be seen whole


@dataclass(frozen=True)
class ChangedFile:
    path: str
    status: ChangeStatus
    role: Role
    renamed_from: str | None
    size: int | None
    withheld: bool


@dataclass(frozen=True)
class Changes:
    files: list[ChangedFile]
    files_total: int
    diff: str
    diff_truncated: bool


class _Diff(NamedTuple):
    text: str
    is_cut: bool


def read_changes(
    workspace: str, git: GitState | None, mentions: tuple[Mention, ...], disk: Disk, scanner: Scanner
) -> Changes:
    if git is None:
        return Changes([], 0, "", diff_truncated=False)
    changes = [change for change in git.changes if change.kind != "doubtful"]
    roles = _roles(changes, mentions, workspace, disk)
    # The half-done work comes first, so that it is what a cut leaves.
    changes.sort(key=lambda change: _ROLES.index(roles[change.path]))
    old_names = {change.renamed_from for change in changes}
    listed = changes[: limits.LISTED_PATHS]
    named = [change for change in changes if change.path not in old_names]
    task = _NamedOutright(mentions)
    files = [
        ChangedFile(
            change.path,
            change.status,
            roles[change.path],
            change.renamed_from,
            size=_size(workspace, change.path, disk),
            withheld=_is_withheld(change, task, workspace, disk),
        )
        for change in named[: limits.LISTED_PATHS]
    ]
    shown = [change for change in listed if not _is_withheld(change, task, workspace, disk)]
    diff = _shown(
        diff_pieces(shown, workspace, scanner, disk, has_commits=git.head is not None, limit=_READ_BYTES)
    )
    return Changes(files, len(named), diff.text, diff.is_cut or len(listed) < len(changes))


class _NamedOutright:
    """Holds the paths that a handoff surely means. Drift errs towards more paths, and this towards fewer."""

    def __init__(self, mentions: tuple[Mention, ...]) -> None:
        sure = (each.path for each in mentions if each.certain and not each.in_passing)
        self._paths = {folded(posixpath.normpath(path)) for path in sure}
        # `.`, `..` and `**/*.json` say nothing about any one file.
        narrow = {
            path for path in self._paths if path.lstrip("./") and "*" not in path.lstrip("./").split("/")[0]
        }
        globs = {path for path in narrow if "*" in path}
        self._below = TaskPaths(fixed=frozenset(narrow - globs), globs=frozenset(globs))

    def __contains__(self, path: str) -> bool:
        """Match as a shell does, where a folder or a glob does not stand for hidden files."""
        is_hidden = any(part.startswith(".") and part != ".." for part in path.split("/"))
        if is_hidden:
            return folded(path) in self._paths or (
                not posixpath.basename(path).startswith(".")
                and folded(posixpath.dirname(path)) in self._paths
            )
        return folded(path) in self._paths or any(self._below.select([path]))


def _is_withheld(change: Change, task: _NamedOutright, workspace: str, disk: Disk) -> bool:
    """Withhold a file that no commit holds, unless it is the task's and its owner lets others read it."""
    is_new = change.status in ("untracked", "added") or (change.status == "renamed" and change.staged)
    return bool(is_new) and not (change.path in task and _is_shared(workspace, change.path, disk))


def _is_shared(workspace: str, path: str, disk: Disk) -> bool:
    """Tell whether the group or others may read this regular file, and enter the folders on the way."""
    mode = _mode(workspace, path, disk)
    parts = path.split("/")
    folders = ["/".join(parts[:end]) for end in range(1, len(parts)) if parts[end - 1] != ".."]
    is_readable = stat.S_ISREG(mode) and bool(mode & (stat.S_IRGRP | stat.S_IROTH))
    return is_readable and all(
        _mode(workspace, each, disk) & (stat.S_IXGRP | stat.S_IXOTH) for each in folders
    )


def _mode(workspace: str, path: str, disk: Disk) -> int:
    with suppress(PermissionError):
        if status := disk.status(os.path.join(workspace, path)):
            return status.st_mode
    return 0


def _size(workspace: str, path: str, disk: Disk) -> int | None:
    full = os.path.normpath(os.path.join(workspace, path))
    with suppress(PermissionError):
        if (status := disk.status(full)) and stat.S_ISREG(status.st_mode) and not disk.is_behind_link(full):
            return status.st_size
    return None


def _roles(
    changes: list[Change], mentions: tuple[Mention, ...], workspace: str, disk: Disk
) -> dict[str, Role]:
    """Find, for each changed path, the first part of the handoff that names it."""
    paths = [change.path for change in changes]
    roles: dict[str, Role] = dict.fromkeys(paths, "unlisted")
    for role in reversed(_ROLES[:-1]):
        task = locate((each for each in mentions if each.role == role), workspace, disk).task
        roles |= dict.fromkeys(task.select(paths), role)
    for change in changes:
        if change.renamed_from and roles[change.path] == "unlisted":
            roles[change.path] = roles.get(change.renamed_from, "unlisted")
    return roles


def _shown(pieces: Iterator[bytes]) -> _Diff:
    data, has_failed = bytearray(), False
    try:
        for piece in pieces:
            data += piece
            if len(data) >= _READ_BYTES:
                break
    except (GitFailure, OSError):
        has_failed = True
    redacted = printable(data[:_READ_BYTES].decode("utf-8", "replace")).encode()
    is_cut = has_failed or len(data) >= _READ_BYTES or len(redacted) > limits.DIFF_BYTES
    return _Diff(redacted[: limits.DIFF_BYTES].decode("utf-8", "ignore"), is_cut)
