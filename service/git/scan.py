"""What a scan found in a working tree: its own checkout, its submodules and any repository nested in it."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from service.digests import digest_of
from service.facts.git import Change, GitState, Trouble
from service.git.checkout import Checkout
from service.git.listing import Listing
from service.git.status import Status
from service.pathnames import Rebase, is_within


@dataclass(frozen=True)
class Part:
    """One checkout as Git sees it, and the parts for the checkouts inside it. Paths are relative to it."""

    checkout: Checkout
    index_copy: str | None
    listing: Listing
    status: Status
    inner: dict[str, "Part | Trouble"] = field(default_factory=dict)
    head_moved_ns: int = 0  # only for an inner checkout

    def with_all_inner(self) -> Iterator["Part"]:
        yield self
        for each in self.inner.values():
            if isinstance(each, Part):
                yield from each.with_all_inner()


@dataclass(frozen=True)
class Scan:
    """All that Git says about a working tree, whatever the handoff. Paths are relative to its top."""

    outer: Part
    status: Status  # with the changes of the inner checkouts
    listings: dict[str, Listing]  # by the folder of each checkout, inner ones included
    checkouts: dict[str, Checkout]  # likewise
    head_moved_ns: dict[str, int]  # by the folder of each inner checkout
    made_at: float = field(compare=False)  # when Git last began to look at every file

    @classmethod
    def of(cls, outer: Part, made_at: float) -> "Scan":
        parts = {part.checkout.top: part for part in outer.with_all_inner()}
        return cls(
            outer,
            _status_with_inner(outer),
            listings={top: part.listing for top, part in parts.items()},
            checkouts={top: part.checkout for top, part in parts.items()},
            head_moved_ns={top: part.head_moved_ns for top, part in parts.items() if part is not outer},
            made_at=made_at,
        )

    @property
    def checkout(self) -> Checkout:
        return self.outer.checkout

    @property
    def top(self) -> str:
        return self.checkout.top

    def tracks_anything_in(self, workspace: str) -> bool:
        own = os.path.relpath(workspace, self.top)
        return any(is_within(folder, own) for folder in self.listings[self.top].folders)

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
            fingerprint=fingerprint_of(changes) if is_whole else None,
            other_fingerprint=self._other_fingerprint(changes),
        )

    def _other_fingerprint(self, changes: list[Change]) -> str | None:
        """Handoffs exist whose fingerprint took a filtered file for staged apart. They must still match."""
        seeming = self.status.seemingly_staged
        if not seeming:
            return None
        return fingerprint_of([replace(each, staged=seeming.get(each.path, each.staged)) for each in changes])


def fingerprint_of(changes: list[Change]) -> str:
    return digest_of((change.path, change.digest) for change in changes)


# Gives the scan, perhaps a kept one, of the working tree with this top.
ScanOf = Callable[[str], Scan | Trouble]


def _status_with_inner(part: Part) -> Status:
    if not part.inner:
        return part.status
    own = part.status
    status = replace(
        own,
        changes=dict(own.changes),
        operations=list(own.operations),
        troubles=list(own.troubles),
        seemingly_staged=dict(own.seemingly_staged),
    )
    for path, inner in part.inner.items():
        if isinstance(inner, Trouble):
            status.troubles.append(replace(inner, paths=(path,)))
        else:
            rebase = Rebase(inner.checkout.top, part.checkout.top)
            _absorb(status, _status_with_inner(inner), rebase, path, part.listing.submodules.get(path))
    return status


def _absorb(outer: Status, inner: Status, rebase: Rebase, path: str, indexed_commit: str | None) -> None:
    """Adds an inner checkout's changes to the outer's. Its HEAD counts as the content of its folder."""
    own = outer.changes.pop(f"{path}/", None) or outer.changes.get(path)
    if own or inner.head != indexed_commit:
        own = own or Change(path, "modified", content="folder")
        outer.changes[path] = replace(own, path=path, content=f"{own.content}@{inner.head}")
    for change in inner.changes.values():
        outer.changes[rebase(change.path)] = _rebased(change, rebase)
    outer.operations.extend(inner.operations)
    outer.troubles.extend(_rebased_troubles(inner.troubles, rebase))
    for inner_path, blob in inner.seemingly_staged.items():
        outer.seemingly_staged[rebase(inner_path)] = blob


def _rebased(change: Change, rebase: Rebase) -> Change:
    path = rebase(change.path)
    if path == change.path:
        return change
    return replace(change, path=path, renamed_from=change.renamed_from and rebase(change.renamed_from))


def _rebased_troubles(troubles: list[Trouble], rebase: Rebase) -> list[Trouble]:
    return [replace(trouble, paths=tuple(map(rebase, trouble.paths))) for trouble in troubles]
