"""Make the diff of uncommitted work against HEAD, with every path relative to the workspace."""

import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from handoff_pickup.disk.disk import Disk
from handoff_pickup.git.checkout import Checkout, find_top
from handoff_pickup.git.scan import Scanner
from handoff_pickup.pathnames import is_within
from handoff_pickup.verdict.facts import Change

# Plumbing, because `git diff` rewrites the index even with optional locks off.
_DIFF = ("diff-index", "-p", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")


class _Base(NamedTuple):
    """What one call of Git can print: paths below one folder of one checkout, behind one prefix."""

    top: str
    folder: str


def diff_pieces(
    changes: list[Change], workspace: str, scanner: Scanner, disk: Disk, *, has_commits: bool, limit: int
) -> Iterator[bytes]:
    """Yield the diff in pieces. None of them is read past `limit` bytes."""
    tracked: dict[_Base, list[str]] = {}
    new_files = []
    for change in changes:
        path = os.path.normpath(os.path.join(workspace, change.path))
        if change.status in ("untracked", "added") or not has_commits:
            if change.status != "deleted" and not disk.is_behind_link(path):
                new_files.append(_NewFile(path, change.path))
        elif top := find_top(os.path.dirname(path), disk):
            shared = os.path.commonpath([workspace, os.path.dirname(path)])
            base = _Base(top, shared if is_within(shared, top) else top)
            name = os.path.relpath(path, top)
            tracked.setdefault(base, []).append(f":(literal){name}")
            if change.status == "deleted" and disk.is_folder(path):  # its files are changes of their own
                tracked[base].append(f":(literal,exclude){name}/")
    for base, paths in tracked.items():
        yield _tracked_diff(scanner.open(base.top, disk), base, paths, workspace, limit)
    for file in new_files:
        yield _new_file_diff(file, limit, disk)


def _tracked_diff(checkout: Checkout, base: _Base, paths: list[str], workspace: str, limit: int) -> bytes:
    prefix = _as_prefix(os.path.relpath(base.folder, workspace))
    names = [f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}"]
    if base.folder != base.top:
        names.append(f"--relative={_as_prefix(os.path.relpath(base.folder, base.top))}")
    return checkout.git(*_DIFF, *names, "HEAD", "--", *paths, cut_at=limit).stdout


def _as_prefix(folder: str) -> str:
    return "" if folder == "." else f"{folder}/"


class _NewFile(NamedTuple):
    path: str
    shown_as: str


def _new_file_diff(file: _NewFile, limit: int, disk: Disk) -> bytes:
    """Write a new file's diff by hand, since Git shows only files that are in the index."""
    name = os.fsencode(file.shown_as)
    header = b"diff --git a/%s b/%s\nnew file\n" % (name, name)
    status = disk.status(file.path)
    if status is None or not stat.S_ISREG(status.st_mode):
        return header
    with disk.open(file.path) as stream:
        data = stream.read(limit)
    if b"\0" in data:
        return header + b"Binary files /dev/null and b/%s differ\n" % name
    lines = data.removesuffix(b"\n").split(b"\n") if data else []
    hunk = b"--- /dev/null\n+++ b/%s\n@@ -0,0 +1,%d @@\n" % (name, len(lines))
    return header + hunk + b"".join(b"+%s\n" % line for line in lines)
