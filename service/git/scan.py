"""Scans a working tree: its own checkout, its submodules and any repository nested in it."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from service.digests import digest_of
from service.facts.git import Change, GitState, Trouble
from service.files import is_behind_link, signature
from service.git.checkout import Checkout, open_checkout
from service.git.index import Indexes, Listing
from service.git.runner import GitFailure, GitRunner
from service.git.status import Status, read_status
from service.pathnames import Rebase, ancestors, is_agent_path
from service.watching.watch import Watch
from service.workspace.paths import Mount

_DEEPEST_NESTING = 8


@dataclass(frozen=True)
class Scan:
    """Paths are relative to `top`."""

    top: str
    status: Status
    listings: dict[str, Listing] = field(default_factory=dict)  # by each checkout's folder
    moved_ns: dict[str, int] = field(default_factory=dict)  # when each inner checkout's HEAD last moved

    def folders(self, workspace: str) -> Iterator[str]:
        """Those that hold tracked files, seen from `workspace`."""
        for top, listing in self.listings.items():
            rebase = Rebase(top, workspace)
            yield from (os.path.dirname(rebase(os.path.join(folder, "_"))) for folder in listing.folders)

    def state(self, workspace: str, without: str | None = None) -> tuple[GitState, list[Trouble]]:
        """Seen from `workspace`. A handoff kept outside `.agent/` is no change to the work."""
        rebase = Rebase(self.top, workspace)
        found = [change for path, change in sorted(self.status.changes.items()) if rebase(path) != without]
        troubles = [replace(each, paths=tuple(map(rebase, each.paths))) for each in self.status.troubles]
        is_dirty = any(change.kind == "seen" for change in found)
        state = GitState(
            branch=self.status.branch,
            head=self.status.head,
            changes=tuple(_moved(change, rebase) for change in found),
            operations=tuple(dict.fromkeys(self.status.operations)),
            dirty=None if troubles and not is_dirty else is_dirty,
            fingerprint=None if troubles else digest_of((change.path, change.digest) for change in found),
        )
        return state, troubles


def _moved(change: Change, rebase: Rebase) -> Change:
    if (path := rebase(change.path)) == change.path:
        return change
    return replace(change, path=path, renamed_from=change.renamed_from and rebase(change.renamed_from))


@dataclass(frozen=True)
class Scanner:
    runner: GitRunner
    mount: Mount
    indexes: Indexes
    excludes: str | None = None

    def open(self, top: str, watch: Watch) -> AbstractContextManager[Checkout]:
        return open_checkout(top, self.runner, self.mount, self.excludes, watch)

    def scan(self, checkout: Checkout, watch: Watch, depth: int = 0) -> Scan:
        for copy in (self.indexes.private_copy(checkout), None):
            listing = self.indexes.listing(checkout, copy)
            rules = (listing.folders, *map(signature, checkout.ignore_files), checkout.config)
            watch.tree(checkout.top, rules, _folders_that_matter(checkout, listing))
            status = read_status(checkout, copy, listing)
            if copy is None or os.path.exists(copy):  # Git takes an evicted copy for an empty index
                break
        scan = Scan(checkout.top, status, {checkout.top: listing})
        nested = {path.rstrip("/"): None for path in status.changes if path.endswith("/")}
        for path, commit in (nested | dict(listing.submodules)).items():
            folder = os.path.join(checkout.top, path)
            dot_git = os.path.join(folder, ".git")
            if is_agent_path(f"{path}/") or is_behind_link(dot_git):
                continue
            try:
                if depth >= _DEEPEST_NESTING:
                    raise GitFailure("too_many_files")
                if os.path.isdir(folder) and not os.access(folder, os.R_OK | os.X_OK):
                    raise GitFailure("unreadable_files")
                if os.path.lexists(dot_git):
                    with self.open(folder, watch) as inner:
                        inner_scan = self.scan(inner, watch, depth + 1)
                        scan.moved_ns[folder] = _head_moved_ns(inner, inner_scan.status.branch)
                        _absorb(scan, inner_scan, path, commit)
            except GitFailure as failure:
                if failure.trouble.cause == "timeout":
                    raise
                status.troubles.append(replace(failure.trouble, paths=(path,)))
        return scan


def _absorb(outer: Scan, inner: Scan, path: str, expected_commit: str | None) -> None:
    changes, rebase = outer.status.changes, Rebase(inner.top, outer.top)
    own = changes.pop(f"{path}/", None) or changes.get(path)
    if own or inner.status.head != expected_commit:
        own = own or Change(path, "modified", "folder")
        changes[path] = replace(own, path=path, digest=f"{own.digest}@{inner.status.head}")
    changes.update(
        (moved.path, moved) for moved in (_moved(each, rebase) for each in inner.status.changes.values())
    )
    outer.status.operations.extend(inner.status.operations)
    for trouble in inner.status.troubles:
        outer.status.troubles.append(replace(trouble, paths=tuple(map(rebase, trouble.paths))))
    outer.listings.update(inner.listings)
    outer.moved_ns.update(inner.moved_ns)


def _head_moved_ns(checkout: Checkout, branch: str | None) -> int:
    """A commit in a submodule touches no file in it, so the check by time goes by its refs."""
    found = [signature(os.path.join(checkout.git_dir, name)) for name in ("HEAD", "reftable/tables.list")]
    if branch:
        loose = signature(os.path.join(checkout.common_dir, "refs/heads", branch))
        found.append(loose or signature(os.path.join(checkout.common_dir, "packed-refs")))
    return max((each[-1] for each in found if each), default=0)


def _folders_that_matter(checkout: Checkout, listing: Listing) -> Iterator[str]:
    """Unignored folders and those of tracked files. Each is listed only after the caller has watched it."""
    tracked = {parent for folder in listing.folders for parent in ancestors(folder)}
    tracked.update(path for path, _ in listing.submodules)
    level = [""]
    while level:
        children = []
        for folder in level:
            yield (path := os.path.join(checkout.top, folder))
            try:
                with os.scandir(path) as entries:
                    names = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
            except OSError:
                continue
            children += [os.path.join(folder, name) for name in names if name not in (".git", ".agent")]
        unknown = [child for child in children if child not in tracked]
        ignored = set(
            checkout.git_on_paths("check-ignore", "--no-index", paths=unknown).fields if unknown else ()
        )
        level = [child for child in children if f"./{child}" not in ignored]
