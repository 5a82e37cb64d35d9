"""Scans a working tree: its own checkout, its submodules and any repository nested in it."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from service.digests import digest_of
from service.facts.git import Change, GitState, Trouble
from service.files import is_behind_link
from service.git.checkout import Checkout, open_checkout
from service.git.folders import Boundary, watch_commit
from service.git.index import IndexCopies
from service.git.listing import Listing, Listings
from service.git.refs import head_moved_ns
from service.git.runner import GitFailure, GitRunner
from service.git.status import Status, read_status
from service.git.tree_folders import watch_working_tree
from service.pathnames import Rebase, is_agent_path, is_within
from service.watching.watch import Watch

_DEEPEST_NESTING = 8


@dataclass(frozen=True)
class Scan:
    """All that Git says about a working tree, whatever the handoff. Paths are relative to its top."""

    checkout: Checkout
    status: Status
    listings: dict[str, Listing]  # by the folder of each checkout, inner ones included
    checkouts: dict[str, Checkout]  # likewise
    head_moved_ns: dict[str, int] = field(default_factory=dict)  # by the folder of each inner checkout
    made_at: float = field(default_factory=time.time, compare=False)

    @property
    def top(self) -> str:
        return self.checkout.top

    def folders(self, workspace: str) -> Iterator[str]:
        """The folders that hold tracked files, relative to `workspace`."""
        for top, listing in self.listings.items():
            rebase = Rebase(top, workspace)
            yield from (os.path.dirname(rebase(os.path.join(folder, "_"))) for folder in listing.folders)

    def tracks_anything_in(self, workspace: str) -> bool:
        own = os.path.relpath(workspace, self.top)
        return any(is_within(folder, own) for folder in self.listings[self.top].folders)

    def with_changes(self, more: Iterable[Change]) -> "Scan":
        added = {change.path: change for change in more}
        return (
            replace(self, status=replace(self.status, changes=self.status.changes | added)) if added else self
        )

    def troubles(self, workspace: str) -> list[Trouble]:
        return _rebased_troubles(self.status.troubles, Rebase(self.top, workspace))

    def state(self, workspace: str, without: str | None = None) -> GitState:
        """With paths relative to `workspace`. `without` is the handoff's own file, which is not work."""
        rebase = Rebase(self.top, workspace)
        changes = [change for path, change in sorted(self.status.changes.items()) if rebase(path) != without]
        is_dirty = any(change.kind == "seen" for change in changes)
        is_whole = not self.status.troubles
        return GitState(
            branch=self.status.branch,
            head=self.status.head,
            changes=tuple(_rebased(change, rebase) for change in changes),
            operations=tuple(dict.fromkeys(self.status.operations)),
            dirty=is_dirty if is_whole or is_dirty else None,
            fingerprint=_fingerprint(changes) if is_whole else None,
            other_fingerprint=self._other_fingerprint(changes),
        )

    def _other_fingerprint(self, changes: list[Change]) -> str | None:
        """Handoffs exist whose fingerprint took a filtered file for staged apart. They must still match."""
        seeming = self.status.seemingly_staged
        if not seeming:
            return None
        return _fingerprint([replace(each, staged=seeming.get(each.path, each.staged)) for each in changes])


def _fingerprint(changes: list[Change]) -> str:
    return digest_of((change.path, change.digest) for change in changes)


# Gives the scan, perhaps a kept one, of the working tree with this top.
ScanOf = Callable[[str], Scan | Trouble]


@dataclass(frozen=True)
class Scanner:
    runner: GitRunner
    boundary: Boundary
    index_copies: IndexCopies
    excludes: str | None = None
    listings: Listings = field(default_factory=Listings)

    def open(self, top: str, watch: Watch) -> Checkout:
        return open_checkout(top, self.runner, self.boundary, self.excludes, watch)

    def scan(self, top: str, watch: Watch) -> Scan | Trouble:
        try:
            return self._with_inner_checkouts(top, watch, depth=0)
        except GitFailure as failure:
            return failure.trouble

    def _with_inner_checkouts(self, top: str, watch: Watch, depth: int) -> Scan:
        scan = self._one_checkout(self.open(top, watch), watch)
        # Git lists a nested repository as one untracked folder.
        nested = {path.rstrip("/"): None for path in scan.status.changes if path.endswith("/")}
        for path, indexed_commit in (nested | scan.listings[top].submodules).items():
            try:
                if inner := self._inner(top, path, watch, depth + 1):
                    _absorb(scan, inner, path, indexed_commit)
            except GitFailure as failure:
                if failure.trouble.cause == "timeout":
                    raise
                scan.status.troubles.append(replace(failure.trouble, paths=(path,)))
        return scan

    def _inner(self, top: str, path: str, watch: Watch, depth: int) -> Scan | None:
        folder = os.path.join(top, path)
        dot_git = os.path.join(folder, ".git")
        if is_agent_path(f"{path}/") or is_behind_link(dot_git):
            return None
        if depth > _DEEPEST_NESTING:
            raise GitFailure("too_many_files")
        if os.path.isdir(folder) and not os.access(folder, os.R_OK | os.X_OK):
            raise GitFailure("unreadable_files")
        return self._with_inner_checkouts(folder, watch, depth) if os.path.lexists(dot_git) else None

    def _one_checkout(self, checkout: Checkout, watch: Watch) -> Scan:
        index_copy = self.index_copies.copy_for(checkout)
        scan = self._with_index(checkout, index_copy, watch)
        if index_copy and not os.path.exists(index_copy):  # it was evicted, and Git took it for empty
            scan = self._with_index(checkout, None, watch)
        if scan.status.head:
            watch_commit(checkout.folders, scan.status.head, watch)
        return scan

    def _with_index(self, checkout: Checkout, index_copy: str | None, watch: Watch) -> Scan:
        listing = self.listings.of(checkout, index_copy)
        watch_working_tree(checkout, listing, watch)
        return Scan(
            checkout,
            read_status(checkout, index_copy, listing),
            {checkout.top: listing},
            {checkout.top: checkout},
        )


def _absorb(outer: Scan, inner: Scan, path: str, indexed_commit: str | None) -> None:
    """Adds an inner checkout's changes to the outer's. Its HEAD counts as the content of its folder."""
    changes, rebase = outer.status.changes, Rebase(inner.top, outer.top)
    own = changes.pop(f"{path}/", None) or changes.get(path)
    if own or inner.status.head != indexed_commit:
        own = own or Change(path, "modified", content="folder")
        changes[path] = replace(own, path=path, content=f"{own.content}@{inner.status.head}")
    for change in inner.status.changes.values():
        changes[rebase(change.path)] = _rebased(change, rebase)
    outer.status.operations.extend(inner.status.operations)
    outer.status.troubles.extend(_rebased_troubles(inner.status.troubles, rebase))
    outer.listings.update(inner.listings)
    outer.head_moved_ns.update(inner.head_moved_ns)
    outer.head_moved_ns[inner.top] = head_moved_ns(inner.checkout.folders)
    outer.checkouts.update(inner.checkouts)
    for inner_path, blob in inner.status.seemingly_staged.items():
        outer.status.seemingly_staged[rebase(inner_path)] = blob


def _rebased(change: Change, rebase: Rebase) -> Change:
    path = rebase(change.path)
    if path == change.path:
        return change
    return replace(change, path=path, renamed_from=change.renamed_from and rebase(change.renamed_from))


def _rebased_troubles(troubles: list[Trouble], rebase: Rebase) -> list[Trouble]:
    return [replace(trouble, paths=tuple(map(rebase, trouble.paths))) for trouble in troubles]
