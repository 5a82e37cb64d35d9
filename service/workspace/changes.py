"""The uncommitted work, file by file and as a diff (R13)."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from service import limits
from service.facts.git import Change, ChangeStatus
from service.facts.observation import Observation
from service.files import is_behind_link, open_regular
from service.git.checkout import find_top
from service.git.runner import GitFailure
from service.git.scan import Scanner
from service.handoff.model import Role
from service.redaction import printable
from service.watching.watch import NO_WATCH
from service.workspace.task_files import locate

# Plumbing, because `git diff` rewrites the index even with optional locks off.
_DIFF = ("diff-index", "-p", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")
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


def read_changes(observation: Observation, workspace: str, scanner: Scanner) -> Changes:
    git = observation.facts.git
    changes = [change for change in (git.changes if git else ()) if change.kind != "doubtful"]
    roles: dict[str, Role] = {}
    for role in get_args(Role)[:-1]:
        mentions = [mention for mention in observation.handoff.body.mentions if mention.role == role]
        for path in locate(mentions, workspace, scanner.mount, NO_WATCH).task.select(
            each.path for each in changes
        ):
            roles.setdefault(path, role)
    for change in changes:
        if change.renamed_from in roles:
            roles.setdefault(change.path, roles[change.renamed_from or ""])
    old_names = {change.renamed_from for change in changes}
    # The half-done work first, so that it is what a cut leaves.
    changes.sort(key=lambda change: get_args(Role).index(roles.get(change.path, "unlisted")))
    files = [
        ChangedFile(change.path, change.status, roles.get(change.path, "unlisted"), change.renamed_from)
        for change in changes
        if change.path not in old_names
    ]
    data, truncated = bytearray(), len(changes) > limits.LISTED_PATHS
    try:
        for piece in _diffs(changes[: limits.LISTED_PATHS], workspace, bool(git and git.head), scanner):
            data += piece
            if len(data) >= _READ_BYTES:
                break
    except (GitFailure, OSError):
        truncated = True
    diff = printable(data[:_READ_BYTES].decode("utf-8", "replace")).encode()
    truncated = truncated or len(data) >= _READ_BYTES or len(diff) > limits.DIFF_BYTES
    shown = diff[: limits.DIFF_BYTES].decode("utf-8", "ignore")
    return Changes(files[: limits.LISTED_PATHS], len(files), shown, truncated)


def _diffs(changes: list[Change], workspace: str, has_commits: bool, scanner: Scanner) -> Iterator[bytes]:
    by_checkout: dict[str, list[str]] = {}
    new_files = []
    for change in changes:
        path = os.path.normpath(os.path.join(workspace, change.path))
        if change.status == "untracked" or not has_commits:
            if change.status != "deleted" and not is_behind_link(path):
                new_files.append((path, change.path))
        elif top := find_top(os.path.dirname(path), NO_WATCH):
            by_checkout.setdefault(top, []).append(os.path.relpath(path, top))
    for top, paths in by_checkout.items():
        prefix = os.path.relpath(top, workspace).removeprefix(".") and f"{os.path.relpath(top, workspace)}/"
        names = [f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}"] if top.startswith(workspace) else []
        with scanner.open(top, NO_WATCH) as checkout:
            yield checkout.git(
                "--literal-pathspecs", *_DIFF, *names, "HEAD", "--", *paths, cut_at=_READ_BYTES
            ).stdout
    for path, name in new_files:
        yield _new_file(path, os.fsencode(name))


def _new_file(path: str, name: bytes) -> bytes:
    header = b"diff --git a/%s b/%s\nnew file\n" % (name, name)
    if not os.path.lexists(path) or not stat.S_ISREG(os.lstat(path).st_mode):
        return header
    with open_regular(path) as file:
        data = file.read(_READ_BYTES)
    if b"\0" in data:
        return header + b"Binary files /dev/null and b/%s differ\n" % name
    lines = data.removesuffix(b"\n").split(b"\n") if data else []
    hunk = b"--- /dev/null\n+++ b/%s\n@@ -0,0 +1,%d @@\n" % (name, len(lines))
    return header + hunk + b"".join(b"+%s\n" % line for line in lines)
