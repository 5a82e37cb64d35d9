"""Finds the edits that `git status` overlooks.

Git compares a file's times in whole seconds. So it misses other bytes of the same size and mtime, as `cp -p`
writes them, if they arrive within the second in which the file was indexed. Checking every file for that
would cost as much as Git's own scan, so only the task's files are checked.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from service.facts.git import Change, ChangeKind
from service.facts.task_paths import TaskPaths
from service.files import content_digest, is_behind_link
from service.git.checkout import Checkout
from service.git.filters import filtered_among
from service.git.runner import batches
from service.git.scan import Scan
from service.pathnames import Rebase, is_agent_path


class OverlookedEdit(NamedTuple):
    path: str  # relative to the scan's top
    content: str
    ctime_ns: int

    def as_change(self, since_ns: int) -> Change:
        """An edit from before `since_ns` is `hidden`, as it was then too."""
        kind: ChangeKind = "seen" if self.ctime_ns > since_ns else "hidden"
        return Change(self.path, "modified", self.content, kind=kind)


def overlooked_edits(scan: Scan, task: TaskPaths, workspace: str) -> Iterator[OverlookedEdit]:
    for top, listing in scan.listings.items():
        from_workspace, to_scan = Rebase(workspace, top), Rebase(top, scan.top)
        tracked = map(from_workspace, listing.of_task(task, top, workspace))
        clean = (
            path for path in tracked if to_scan(path) not in scan.status.changes and not is_agent_path(path)
        )
        suspects = [path for path in clean if _got_an_old_mtime(os.path.join(top, path))]
        for path in _unlike_the_index(scan.checkouts[top], suspects):
            file = os.path.join(top, path)
            with suppress(OSError):  # it has changed again, which the next scan will see
                status = os.lstat(file)
                yield OverlookedEdit(to_scan(path), content_digest(file, status), status.st_ctime_ns)


def _got_an_old_mtime(path: str) -> bool:
    """An ordinary write leaves both times in the same second, and Git has its own guard for that."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    is_suspect = int(status.st_ctime) != int(status.st_mtime)
    return (
        is_suspect and stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK) and not is_behind_link(path)
    )


def _unlike_the_index(checkout: Checkout, paths: list[str]) -> Iterator[str]:
    comparable = sorted(set(paths) - filtered_among(checkout, paths))
    for batch in batches(comparable):
        # An entry is "<mode> <blob> <stage>\t<path>".
        entries = checkout.git("--literal-pathspecs", "ls-files", "-z", "--stage", "--", *batch).fields
        indexed = {entry.partition("\t")[2]: entry.split()[1] for entry in entries}
        converted = checkout.git("hash-object", "--", *batch).text.split()
        differing = [path for path, blob in zip(batch, converted, strict=True) if blob != indexed.get(path)]
        if differing:
            # A blob that was committed with CRLF is left so by Git, though `hash-object` would convert it.
            as_is = checkout.git("hash-object", "--no-filters", "--", *differing).text.split()
            yield from (
                path for path, blob in zip(differing, as_is, strict=True) if blob != indexed.get(path)
            )
