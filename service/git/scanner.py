"""Scans a working tree in full."""

import os
import time
from dataclasses import dataclass, field, replace

from service.facts.git import Trouble
from service.files import is_behind_link
from service.git.checkout import Checkout, open_checkout
from service.git.config import HostSettings
from service.git.folders import Boundary, watch_commit
from service.git.index import IndexCopies
from service.git.listing import Listings
from service.git.refs import head_moved_ns
from service.git.runner import GitFailure, GitRunner
from service.git.scan import Part, Scan
from service.git.status import read_status
from service.git.tree_folders import watch_working_tree
from service.pathnames import is_agent_path
from service.watching.watch import Watch

_DEEPEST_NESTING = 8


@dataclass(frozen=True)
class Scanner:
    runner: GitRunner
    boundary: Boundary
    index_copies: IndexCopies
    host: HostSettings = field(default_factory=HostSettings)
    listings: Listings = field(default_factory=Listings)

    def open(self, top: str, watch: Watch) -> Checkout:
        return open_checkout(top, self.runner, self.boundary, self.host, watch)

    def scan(self, top: str, watch: Watch) -> Scan | Trouble:
        started = time.time()
        try:
            return Scan.of(self._with_inner_checkouts(top, watch, depth=0), made_at=started)
        except GitFailure as failure:
            return failure.trouble

    def _with_inner_checkouts(self, top: str, watch: Watch, depth: int) -> Part:
        part = self._one_checkout(self.open(top, watch), watch)
        # Git lists a nested repository as one untracked folder.
        nested = [path.rstrip("/") for path in part.status.changes if path.endswith("/")]
        for path in dict.fromkeys([*nested, *part.listing.submodules]):
            try:
                if inner := self._inner(top, path, watch, depth + 1):
                    part.inner[path] = replace(inner, head_moved_ns=head_moved_ns(inner.checkout.folders))
            except GitFailure as failure:
                if failure.trouble.cause == "timeout":
                    raise
                part.inner[path] = failure.trouble
        return part

    def _inner(self, top: str, path: str, watch: Watch, depth: int) -> Part | None:
        folder = os.path.join(top, path)
        dot_git = os.path.join(folder, ".git")
        if is_agent_path(f"{path}/") or is_behind_link(dot_git):
            return None
        if depth > _DEEPEST_NESTING:
            raise GitFailure("too_many_files")
        if os.path.isdir(folder) and not os.access(folder, os.R_OK | os.X_OK):
            raise GitFailure("unreadable_files")
        return self._with_inner_checkouts(folder, watch, depth) if os.path.lexists(dot_git) else None

    def _one_checkout(self, checkout: Checkout, watch: Watch) -> Part:
        index_copy = self.index_copies.copy_for(checkout)
        part = self._with_index(checkout, index_copy, watch)
        if index_copy and not os.path.exists(index_copy):  # it was evicted, and Git took it for empty
            part = self._with_index(checkout, None, watch)
        if part.status.head:
            watch_commit(checkout.folders, part.status.head, watch)
        return part

    def _with_index(self, checkout: Checkout, index_copy: str | None, watch: Watch) -> Part:
        listing = self.listings.of(checkout, index_copy)
        watch_working_tree(checkout, listing, watch)
        return Part(checkout, index_copy, listing, read_status(checkout, index_copy, listing.flagged))
