"""Tells which claims bear on a working tree and on a handoff. It goes by digests, and compares no clocks.

A claim notes the handoff that it is taken on, and the workspace's handoff files as they are then. When it
ends it is settled: the files that have changed since hold the handoffs that its agent left. Nobody is there
when a claim expires, so the next look at its workspace settles that one.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from service.digests import digest_of
from service.errors import Problem
from service.facts.observation import Observation
from service.files import FileVersion, FolderId, signature, status_of
from service.handoff.model import Handoff
from service.pathnames import HANDOFF_FOLDER, LATEST
from service.pickup.looks import Looks
from service.store.model import Claim, Folder, HandoffDigests, Takeover, latest_among
from service.verdict.model import Reason
from service.watching.watch import NO_WATCH
from service.workspace.places import candidates
from service.workspace.resolve import Target
from service.workspace.snapshots import snapshot_files

if TYPE_CHECKING:
    from service.store.claims import Store

_STAMPS_PER_FOLDER = 16
_MOST_LEFT = 50  # the newest of the handoff files that changed under one claim


def reason_after(attempt: Claim | None) -> Reason | None:
    """Name the reason that a handoff's last attempt gives for asking a person before the next."""
    if attempt is None or attempt.status == "active":
        return None
    if attempt.outcome is None:
        return "attempt_unknown"
    return "attempt_done" if attempt.outcome == "done" else "attempt_failed"


class Attempts:
    """`names` are a working tree's present name, and then its former ones."""

    def __init__(self, looks: Looks, store: "Store") -> None:
        self._looks = looks
        self._mount = looks.mount
        self._store = store

    def folder_of(self, tree: str) -> Folder | None:
        """Describe the tree's folder by what a move keeps. Return None if it is gone."""
        top = self._mount.path(tree)
        if not isinstance(own := signature(top), FolderId):
            return None
        stamps = set()
        for folder in (top, os.path.join(top, ".git")):
            with suppress(OSError):
                for name in sorted(os.listdir(folder))[:_STAMPS_PER_FOLDER]:
                    if entry := status_of(os.path.join(folder, name)):
                        stamps.add(f"{entry.st_ino}:{entry.st_ctime_ns}")
        return Folder(str(own.inode), frozenset(stamps))

    def note_folder(self, tree: str) -> None:
        if folder := self.folder_of(tree):
            with suppress(Problem):
                self._store.note_folder(tree, folder)

    def names_of(self, tree: str) -> tuple[str, ...]:
        return self._store.activity.names_of(tree, self.folder_of(tree))

    def latest_on(self, names: Iterable[str]) -> Claim | None:
        return latest_among(map(self._store.activity.of_tree, names))

    def last_on(self, seen: Observation, names: tuple[str, ...], latest: Claim) -> Claim | None:
        """Find the last claim that was taken on this handoff, or that left it in doubt."""
        key = ("attempt", latest.id, latest.status, latest.outcome)  # earlier claims never change
        linked = seen.derive(key, partial(self._linked_to, seen, names, latest))
        last = max(linked, key=lambda claim: claim.fence, default=None)
        return latest if last and last.id == latest.id else last

    def _linked_to(self, seen: Observation, names: tuple[str, ...], latest: Claim) -> list[Claim]:
        if latest.identity is None:  # an earlier version of Pickup may have taken it, and noted no folder
            self.note_folder(latest.tree)
        linked = []
        for name in names:
            workspace = _moved(seen.workspace, seen.tree, name)
            if self.settle_last(name, workspace, seen.tree):
                digests = _digests(workspace, seen.handoff)
                for claim in self._store.attempts.linked_to(name, digests):
                    linked.append(claim)
                    if claim.handoff == digests.text and claim.identity != digests.identity:
                        with suppress(Problem):  # another version of Pickup took this claim
                            self._store.attempts.note_identity(claim, digests.identity)
        return linked

    def settle_last(self, name: str, workspace: str, tree: str) -> Claim | None:
        """Return the workspace's last claim under `name`, and settle it if it has ended unseen."""
        last = self._store.attempts.last_in(name, workspace)
        if last and last.status != "active" and not last.is_settled:
            self._store.attempts.settle(last, self.left_by(last, tree) or ())
        return last

    def takeover(self, tree: str, attempts: str | None, seen: Observation | None) -> Takeover:
        """Note what a claim starts from. A first agent has no `seen`, and answers for every handoff."""
        if seen is None:
            return Takeover(attempts, self.folder_of(tree))
        files = self._handoff_files(self._mount.path(seen.workspace), [seen.path] if seen.path else [])
        found = {path: _stamp(version) for path, version in files.items()}
        return Takeover(attempts, self.folder_of(tree), _digests(seen.workspace, seen.handoff), found)

    def left_by(self, claim: Claim, tree: str) -> list[HandoffDigests] | None:
        """Read the handoffs that have changed since the claim was taken. Return None if the tree is gone."""
        workspace = self._mount.find(_moved(claim.workspace, claim.tree, tree))
        if not workspace or not os.path.isdir(workspace):
            return None
        found = self._store.attempts.files_found_by(claim)
        files = self._handoff_files(workspace, found)
        changed = [path for path, version in files.items() if found.get(path) != _stamp(version)]
        left = []
        for path in sorted(changed, key=lambda path: files[path].mtime_ns)[-_MOST_LEFT:]:
            with suppress(Problem):  # what cannot be read gets no verdict either
                handoff = self._looks.handoff(Target(workspace, "explicit", os.path.join(workspace, path)))
                left.append(_digests(claim.workspace, handoff))
        return left

    def _handoff_files(self, workspace: str, also: Iterable[str]) -> dict[str, FileVersion]:
        paths = {f"{HANDOFF_FOLDER}/{LATEST}", *also, *candidates(workspace, self._mount, NO_WATCH)}
        with suppress(Problem):
            paths |= {f"{HANDOFF_FOLDER}/{name}" for name in snapshot_files(workspace, self._mount, NO_WATCH)}
        files = {path: signature(os.path.join(workspace, path)) for path in paths}
        return {path: file for path, file in files.items() if isinstance(file, FileVersion)}


def _digests(workspace: str, handoff: Handoff) -> HandoffDigests:
    return HandoffDigests(digest_of([workspace, handoff.text]), digest_of([workspace, handoff.identity]))


def _stamp(file: FileVersion) -> str:
    return f"{file.size} {file.mtime_ns} {file.ctime_ns}"


def _moved(workspace: str, tree: str, other_name: str) -> str:
    """Name a workspace as it is called when its working tree has `other_name`."""
    return os.path.normpath(os.path.join(other_name, os.path.relpath(workspace, tree)))
