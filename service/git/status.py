"""What is uncommitted in one checkout, including what `git status` is told to overlook."""

import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from service.facts.git import Change, Trouble
from service.files import content_digest, is_behind_link, status_of
from service.git.checkout import Checkout
from service.git.filters import filtered_among, untouched_among
from service.git.hidden import read_hidden
from service.git.listing import Flagged
from service.git.porcelain import Porcelain, parse_porcelain, unreadable_paths
from service.git.runner import GitFailure
from service.pathnames import is_agent_path

_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--untracked-files=all"),
    "--ignored=matching",  # so that a later write to an ignored file is known to be no change
    "--no-renames",  # both names count, and finding renames needs blobs that a partial clone lacks
    "--ignore-submodules=dirty",  # Git would enter them with their filters on, so Pickup enters them itself
)
# The threads that preload the index cost more than they save for a few paths.
_FOR_A_FEW_PATHS = ("--literal-pathspecs", "-c", "core.preloadIndex=false")
_MOST_IGNORED_FILES = 1000  # any other is learnt when it is first written
_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


@dataclass(frozen=True)
class Status:
    branch: str | None  # None when detached
    head: str | None  # None before the first commit
    changes: dict[str, Change]
    operations: list[str]
    troubles: list[Trouble]
    seemingly_staged: dict[str, str]  # the blobs of filtered files that only seem to be staged apart
    halves_of_renames: frozenset[str]
    ignored_files: frozenset[str]  # some of them


def read_status(
    checkout: Checkout, index: str | None, flagged: tuple[Flagged, ...], only: Sequence[str] = ()
) -> Status:
    """Of the whole checkout, or of `only` these paths."""
    if only:
        output = checkout.git(*_FOR_A_FEW_PATHS, *_STATUS, "--", *only, index=index)
    else:
        output = checkout.git(*_STATUS, index=index)
    porcelain = parse_porcelain(output.fields)
    _check_head(porcelain)
    hidden = read_hidden(checkout, flagged)
    changes = {
        path: change
        for path, change in (hidden.changes | porcelain.changes).items()
        if not is_agent_path(path)
    }
    filtered = _settle_filtered(checkout, changes, porcelain)
    seemingly_staged = _settle_staged_filtered(checkout, changes)
    undigested = _add_digests(checkout, changes)
    # Git calls a file that it cannot read modified.
    for path in filtered | (undigested & porcelain.changed_content_only):
        changes[path] = replace(changes[path], kind="doubtful")
    unreadable = {*unreadable_paths(output.stderr), *hidden.unreadable, *undigested}
    return Status(
        branch=None if porcelain.branch == "(detached)" else porcelain.branch,
        head=None if porcelain.head == "(initial)" else porcelain.head,
        changes=changes,
        operations=_operations(checkout, changes.values()),
        troubles=_troubles(unreadable, filtered),
        seemingly_staged=seemingly_staged,
        halves_of_renames=porcelain.halves_of_renames,
        ignored_files=frozenset(porcelain.ignored_files[:_MOST_IGNORED_FILES]),
    )


def _check_head(porcelain: Porcelain) -> None:
    """With a broken HEAD, `git status` still exits with 0."""
    has_nothing = porcelain.head == "(initial)" and porcelain.branch.startswith("(")
    if porcelain.branch == "(unknown)" or has_nothing:
        raise GitFailure("broken", "HEAD cannot be resolved")


def _settle_filtered(checkout: Checkout, changes: dict[str, Change], porcelain: Porcelain) -> set[str]:
    """Drops from `changes` the filtered files that were not touched. Returns those that were."""
    by_content = [
        path
        for path, change in changes.items()
        if change.kind == "hidden" or path in porcelain.changed_content_only
    ]
    filtered = filtered_among(checkout, by_content)
    untouched = untouched_among(checkout, filtered)
    for path in untouched:
        del changes[path]
    return filtered - untouched


def _settle_staged_filtered(checkout: Checkout, changes: dict[str, Change]) -> dict[str, str]:
    """Git re-reads a file that was staged in the second it was written. Without its filter, it differs."""
    staged = {path: change.staged for path, change in changes.items() if change.staged}
    untouched = untouched_among(checkout, filtered_among(checkout, list(staged)))
    for path in untouched:
        changes[path] = replace(changes[path], staged=None)
    return {path: staged[path] for path in untouched}


def _add_digests(checkout: Checkout, changes: dict[str, Change]) -> set[str]:
    """Gives each change the digest of its content. Returns the paths that could not be read."""
    deadline = time.monotonic() + checkout.runner.timeout_seconds
    unreadable = set()
    for path, change in changes.items():
        if time.monotonic() > deadline:
            raise GitFailure("too_many_files")
        try:
            changes[path] = replace(change, content=_content(checkout.top, change))
        except OSError:
            unreadable.add(path)
    return unreadable


def _content(top: str, change: Change) -> str:
    path = os.path.join(top, change.path)
    is_gone = change.status == "deleted" or (change.status != "untracked" and is_behind_link(path))
    status = None if is_gone else status_of(path)
    return content_digest(path, status) if status else "deleted"


def _troubles(unreadable: set[str], filtered: set[str]) -> list[Trouble]:
    troubles = []
    if work := sorted(path for path in unreadable if not is_agent_path(path)):
        troubles.append(Trouble("unreadable_files", paths=tuple(work)))
    if filtered:
        troubles.append(Trouble("filtered_files", paths=tuple(sorted(filtered))))
    return troubles


def _operations(checkout: Checkout, changes: Iterable[Change]) -> list[str]:
    git_dir = checkout.folders.git_dir
    found = [name for file, name in _OPERATIONS.items() if os.path.lexists(f"{git_dir}/{file}")]
    if os.path.lexists(f"{git_dir}/rebase-apply/applying"):  # `git am` uses the folder of a rebase
        found = ["git am" if name == "rebase" else name for name in found]
    if checkout.config.get("extensions.refstorage") == "reftable":  # there, these two are not files
        for ref in ("CHERRY_PICK_HEAD", "REVERT_HEAD"):
            if checkout.git("rev-parse", "-q", "--verify", ref, may_fail=True).stdout:
                found.append(_OPERATIONS[ref])
    if not found and os.path.lexists(f"{git_dir}/sequencer"):  # between the commits of a series
        found.append("cherry-pick/revert")
    if any(change.status == "conflicted" for change in changes):
        found.append("conflicts")
    return found
