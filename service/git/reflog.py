"""Where HEAD was at an earlier time and what Git has done since, by the reflog and the times of its files."""

import os
import re
from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

from service.git import refs
from service.git.checkout import Checkout
from service.git.folders import GitFolders
from service.git.history import PLAIN_LOG
from service.git.runner import none_if_git_fails
from service.watching.watch import Watch

_READ_ENTRIES = 1000
_CHECKOUT = re.compile(r"checkout: moving from (\S+) to ")
_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class Entry(NamedTuple):
    commit: str  # where the ref was afterwards
    seconds: int
    message: str

    @property
    def is_commit(self) -> bool:
        """True if `git commit` made it here, as opposed to a clone, a pull, a rebase or a checkout."""
        return self.message.startswith("commit")


class Moment(NamedTuple):
    """When a file was written."""

    written_ns: int  # its mtime, which a program can set
    changed_ns: int  # its ctime, which no program can set, but which a copy or a rename renews


@dataclass(frozen=True)
class Position:
    commit: str
    branch: str  # empty if detached
    is_complete: bool  # False if HEAD has moved since in a way that the reflog does not show


def read_reflog(checkout: Checkout, ref: str, watch: Watch) -> list[Entry]:
    """Newest first. `ref` is HEAD or starts with `refs/`, so it cannot pass for an option."""
    watch.folder(os.path.join(checkout.folders.git_dir, "logs"))
    arguments = ("log", "-g", "-z", f"--max-count={_READ_ENTRIES}", "--date=unix", *PLAIN_LOG)
    output = none_if_git_fails(lambda: checkout.git(*arguments, "--format=%H %gd %gs", ref, "--"))
    entries = []
    for line in output.fields if output else ():
        commit, selector, message = line.split(" ", 2)  # the selector is `HEAD@{1766570000}`
        entries.append(Entry(commit, int(selector.rpartition("{")[2].rstrip("}")), message))
    return entries


def position_at(moment: Moment, entries: list[Entry], folders: GitFolders, now: Position) -> Position | None:
    """None if the reflog does not reach back so far."""
    later = _later(entries, moment, folders)
    if len(later) == len(entries):
        return None
    has_moved = refs.head_written_ns(folders) > moment.changed_ns
    is_complete = entries[0].commit == now.commit and (bool(later) or not has_moved)
    return Position(entries[len(later)].commit, _branch_before(later, now.branch), is_complete)


def commands_since(checkout: Checkout, since_ns: int, watch: Watch) -> set[str]:
    """Name the commands that have written to HEAD's reflog since, such as "reset" or "commit (amend)"."""
    logged_ns = refs.logged_ns(checkout.folders)
    if logged_ns is not None and logged_ns <= since_ns:
        return set()
    later = _later(read_reflog(checkout, "HEAD", watch), Moment(since_ns, since_ns), checkout.folders)
    return {entry.message.partition(":")[0] for entry in later}


def added_since(checkout: Checkout, since_ns: int, uncommitted: Container[str]) -> list[str]:
    """List the paths that `git add` may have been run on. `git status` writes the index too.

    `git add` writes the blob, or renews the time of the file that has it. So does committing the handoff.
    """
    folders = checkout.folders
    if refs.indexed_ns(folders) <= since_ns:
        return []
    committed_ns = max(since_ns, refs.logged_ns(folders) or 0)
    is_any = refs.was_a_pack_reused(folders, committed_ns)
    written_ns = refs.loose_objects_since(folders, since_ns)
    entries = checkout.git("ls-files", "-z", "--stage").fields if written_ns or is_any else []
    blobs = {entry.partition("\t")[2]: entry.split()[1] for entry in entries}
    return [
        path
        for path, blob in blobs.items()
        if is_any or written_ns.get(blob, 0) > (since_ns if path in uncommitted else committed_ns)
    ]


def _later(entries: list[Entry], moment: Moment, folders: GitFolders) -> list[Entry]:
    # A commit on a detached HEAD writes the file whose time would date the checkout before it.
    is_checkout_dated = not (entries and entries[0].is_commit and refs.is_detached(folders))
    count = 0
    for number, entry in enumerate(entries, 1):
        if (
            _CHECKOUT.match(entry.message)
            and not is_checkout_dated
            and entry.seconds <= moment.written_ns // 10**9
        ):
            continue  # it is later only if an older entry is
        if not _is_later(entry, moment, folders, entry is entries[-1]):
            break
        count = number
    return entries[:count]


def _is_later(entry: Entry, moment: Moment, folders: GitFolders, is_oldest: bool) -> bool:
    """An entry's time has whole seconds, and is whatever the committer's clock said. File times refine it."""
    second = moment.written_ns // 10**9
    if entry.seconds > second:
        return True
    is_same_second = entry.seconds == second
    reference_ns = moment.written_ns if is_same_second else moment.changed_ns
    if entry.is_commit and (made_ns := refs.made_ns(folders, entry.commit)):
        return made_ns > reference_ns
    if not is_same_second or is_oldest:
        return False
    # If it still cannot be told, the entry counts as later, which errs towards drift.
    written = {"checkout": refs.switched_ns, "reset": refs.reset_ns}.get(entry.message.partition(":")[0])
    last_write_ns = (written or refs.logged_ns)(folders)
    return last_write_ns is None or last_write_ns > reference_ns


def _branch_before(later: list[Entry], present_branch: str) -> str:
    """The branch that the first of the later checkouts left."""
    for entry in reversed(later):
        if left := _CHECKOUT.match(entry.message):
            return "" if _HASH.fullmatch(left[1]) else left[1]
    return present_branch
