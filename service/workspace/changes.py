"""The uncommitted work, file by file and as a diff, so that finished work can be told from half-done work."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, get_args

from service import limits
from service.facts.git import Change, ChangeStatus, GitState
from service.git.diff import diff_pieces
from service.git.runner import GitFailure
from service.git.scanner import Scanner
from service.handoff.model import Mention, Role
from service.redaction import printable
from service.watching.watch import NO_WATCH
from service.workspace.config_secrets import redact_settings
from service.workspace.locate import locate
from service.workspace.paths import Mount

_ROLES: tuple[Role, ...] = get_args(Role)  # from half-done work to files that the handoff does not name
_READ_BYTES = limits.DIFF_BYTES + 32 * 1024  # a secret that straddles the cut must be seen whole


@dataclass(frozen=True)
class ChangedFile:
    path: str
    status: ChangeStatus
    role: Role
    renamed_from: str | None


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
    workspace: str, git: GitState | None, mentions: tuple[Mention, ...], mount: Mount, scanner: Scanner
) -> Changes:
    if git is None:
        return Changes([], 0, "", diff_truncated=False)
    changes = [change for change in git.changes if change.kind != "doubtful"]
    roles = _roles(changes, mentions, workspace, mount)
    # The half-done work comes first, so that it is what a cut leaves.
    changes.sort(key=lambda change: _ROLES.index(roles[change.path]))
    old_names = {change.renamed_from for change in changes}
    files = [
        ChangedFile(change.path, change.status, roles[change.path], change.renamed_from)
        for change in changes
        if change.path not in old_names
    ]
    listed = changes[: limits.LISTED_PATHS]
    diff = _shown(
        diff_pieces(listed, workspace, scanner, has_commits=git.head is not None, limit=_READ_BYTES)
    )
    return Changes(
        files[: limits.LISTED_PATHS], len(files), diff.text, diff.is_cut or len(listed) < len(changes)
    )


def _roles(
    changes: list[Change], mentions: tuple[Mention, ...], workspace: str, mount: Mount
) -> dict[str, Role]:
    """For each changed path, the first part of the handoff that names it."""
    paths = [change.path for change in changes]
    roles: dict[str, Role] = dict.fromkeys(paths, "unlisted")
    for role in reversed(_ROLES[:-1]):
        task = locate((each for each in mentions if each.role == role), workspace, mount, NO_WATCH).task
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
    redacted = printable(redact_settings(data[:_READ_BYTES].decode("utf-8", "replace"))).encode()
    is_cut = has_failed or len(data) >= _READ_BYTES or len(redacted) > limits.DIFF_BYTES
    return _Diff(redacted[: limits.DIFF_BYTES].decode("utf-8", "ignore"), is_cut)
