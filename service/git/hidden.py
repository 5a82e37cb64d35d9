"""Compares the files that `git status` does not look at, or may have overlooked."""

import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from service.facts.git import Change
from service.files import status_of
from service.git.checkout import Checkout
from service.git.listing import Flagged
from service.git.runner import batches

_LINK_MODE = "120000"


@dataclass
class Hidden:
    changes: dict[str, Change] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)


def read_hidden(checkout: Checkout, flagged: tuple[Flagged, ...]) -> Hidden:
    hidden = Hidden()
    to_hash: list[Flagged] = []
    is_real_folder = cache(_is_real_folder)  # a sparse checkout flags many files in each folder
    for entry in flagged:
        path = os.path.join(checkout.top, entry.path)
        try:
            status = _status_unless_behind_link(path, is_real_folder)
        except PermissionError:
            hidden.unreadable.append(entry.path)
            continue
        if status and status.st_ctime_ns == entry.ctime_ns:
            continue
        if status is None:
            if not _is_left_out(checkout, entry):
                hidden.changes[entry.path] = Change(entry.path, "deleted", kind="hidden")
        elif stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
            to_hash.append(entry)
        elif not _is_same_link(checkout, entry, status):
            hidden.changes[entry.path] = Change(entry.path, "modified", kind="hidden")
    for path in _with_other_content(checkout, to_hash):
        hidden.changes[path] = Change(path, "modified", kind="hidden")
    return hidden


def _is_real_folder(folder: str) -> bool:
    return os.path.isdir(folder) and os.path.realpath(folder) == folder


def _status_unless_behind_link(path: str, is_real_folder: Callable[[str], bool]) -> os.stat_result | None:
    return status_of(path) if is_real_folder(os.path.dirname(path)) else None


def _is_left_out(checkout: Checkout, entry: Flagged) -> bool:
    """True for a file that a sparse checkout does not put on the disk."""
    return entry.skip_worktree and checkout.is_on("core.sparsecheckout")


def _is_same_link(checkout: Checkout, entry: Flagged, status: os.stat_result) -> bool:
    if not stat.S_ISLNK(status.st_mode) or entry.mode != _LINK_MODE:
        return False
    target = os.fsencode(os.readlink(os.path.join(checkout.top, entry.path)))
    return checkout.git("hash-object", "--stdin", stdin=target).text == entry.blob


def _with_other_content(checkout: Checkout, entries: list[Flagged]) -> list[str]:
    expected = {entry.path: entry.blob for entry in entries}
    differing = list(expected)
    # A blob that was committed with CRLF is left so by Git, though `hash-object` would convert it.
    for options in ((), ("--no-filters",)):
        hashed = (checkout.git("hash-object", *options, "--", *batch).text for batch in batches(differing))
        blobs = " ".join(hashed).split()
        differing = [path for path, blob in zip(differing, blobs, strict=True) if blob != expected[path]]
    return differing
