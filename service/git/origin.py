"""The commit that a tracked, unmodified file comes from."""

import os
import threading
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import LRUCache, cached

from service.files import read_small, signature
from service.git import refs
from service.git.checkout import Checkout
from service.git.history import PLAIN_LOG
from service.git.reflog import Entry
from service.git.runner import none_if_git_fails
from service.git.scan import Scan
from service.pathnames import is_agent_path

_MOST_MOVES = 10
_SHALLOW_FILE_BYTES = 16 * 1024 * 1024


@dataclass(frozen=True)
class Origin:
    commit: str
    committed_ns: int
    is_made_here: bool  # the file was committed in this working tree, and did not arrive by clone or pull
    is_history_cut: bool  # the true origin may be older, in history that this clone lacks


class _Change(NamedTuple):
    commit: str
    seconds: int


def is_committed(scan: Scan, path: str) -> bool:
    """True if the file is tracked and is as HEAD has it. `path` is relative to the top."""
    if not scan.status.head or path in scan.status.changes or path not in scan.listings[scan.top].paths:
        return False
    if not is_agent_path(path):
        return True
    # The scan leaves out `.agent/`.
    (in_head,) = _blobs_at(scan.checkout, [scan.status.head], path)
    return in_head == scan.checkout.git("hash-object", "--", path).text


def read_origin(checkout: Checkout, head: str, path: str, reflog: list[Entry]) -> Origin:
    """An amend, a squash or a rebase gives the file a later commit. The reflog still has the first one."""
    first = _first_entry_with_the_file(checkout, head, path, reflog)
    if first and first.is_commit:
        change = _last_change(checkout, first.commit, path)
        if change and change.commit == first.commit:
            made_ns = refs.made_ns(checkout.folders, change.commit) or (change.seconds + 1) * 10**9
            return Origin(change.commit, made_ns, is_made_here=True, is_history_cut=False)
    change = _last_change(checkout, head, path)
    if change is None:  # a partial clone lacks the trees
        seconds = int(checkout.git("log", "-1", "--format=%ct", *PLAIN_LOG, head, "--").text)
        return Origin(head, seconds * 10**9, is_made_here=False, is_history_cut=True)
    first_commits = (read_small(_shallow_file(checkout), _SHALLOW_FILE_BYTES) or "").split()
    return Origin(change.commit, change.seconds * 10**9, False, is_history_cut=change.commit in first_commits)


def _first_entry_with_the_file(checkout: Checkout, head: str, path: str, reflog: list[Entry]) -> Entry | None:
    blobs = none_if_git_fails(lambda: _blobs_at(checkout, [head, *(entry.commit for entry in reflog)], path))
    if not blobs or blobs[0] is None:
        return None
    with_the_file = [entry for entry, blob in zip(reflog, blobs[1:], strict=True) if blob == blobs[0]]
    return with_the_file[-1] if with_the_file else None


def _blobs_at(checkout: Checkout, commits: list[str], path: str) -> list[str | None]:
    if "\n" in path:  # `cat-file` reads lines
        return [None] * len(commits)
    names = b"".join(os.fsencode(f"{commit}:{path}\n") for commit in commits)
    lines = checkout.git("cat-file", "--batch-check=%(objectname)", stdin=names).text.split("\n")
    return [None if line.endswith(" missing") else line for line in lines]


def _last_change(checkout: Checkout, start: str, path: str) -> _Change | None:
    return none_if_git_fails(lambda: _last_change_of_content(checkout, start, path))


def _history_key(checkout: Checkout, start: str, path: str) -> Hashable:
    """A commit's history changes only when a shallow clone is deepened."""
    return checkout.folders.common_dir, signature(_shallow_file(checkout)), start, path


@cached(LRUCache(4096), key=_history_key, lock=threading.Lock())  # it may walk a long history
def _last_change_of_content(checkout: Checkout, start: str, path: str) -> _Change | None:
    """Goes on past a commit that only moved the file or changed its mode, and left its text alone."""
    for _ in range(_MOST_MOVES):
        log = ("--literal-pathspecs", "log", "-1", "--no-follow", "--format=%H %ct %P", *PLAIN_LOG)
        found = checkout.git(*log, start, "--", path).text.split()
        if not found:
            return None
        commit, seconds, *parents = found
        earlier_path = _path_with_same_content(checkout, parents[0], commit, path) if parents else None
        if earlier_path is None:
            return _Change(commit, int(seconds))
        start, path = parents[0], earlier_path
    return None


def _path_with_same_content(checkout: Checkout, parent: str, commit: str, path: str) -> str | None:
    """Where the parent had the content that the commit has at `path`, if the commit changed that place."""
    fields = checkout.git("diff-tree", "-r", "-z", "--raw", "--no-renames", parent, commit, "--").fields
    # Each file has two fields: ":<old mode> <new mode> <old blob> <new blob> <status>", and its path.
    changes = {name: header.split() for header, name in zip(fields[::2], fields[1::2], strict=True)}
    if path not in changes:
        return None
    blob = changes[path][3]
    return next((name for name, (_, _, old_blob, _, _) in changes.items() if old_blob == blob), None)


def _shallow_file(checkout: Checkout) -> str:
    return os.path.join(checkout.folders.common_dir, "shallow")
