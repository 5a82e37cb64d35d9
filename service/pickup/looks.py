"""Looks at the disk for the use cases, and keeps what is still true.

Three things are kept apart, so that none is redone because another changed: a handoff's parsed text, Git's
scan of a working tree, and the observation that joins the two.
"""

import os
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from service import limits
from service.digests import digest_of
from service.errors import Problem
from service.facts.git import GitState, Trouble
from service.facts.observation import Observation
from service.files import FileVersion, signature
from service.git.config import HostSettings
from service.git.folders import find_top
from service.git.index import IndexCopies
from service.git.process import Start, start_directly
from service.git.runner import GitRunner
from service.git.scan import Scan
from service.git.scan_update import ignored_files, updated_scan
from service.git.scanner import Scanner
from service.handoff.model import Handoff, Mention, Validation
from service.handoff.validation import validate
from service.pickup.head_start import HeadStart
from service.pickup.records import observe_with_records
from service.pickup.right_of_way import RightOfWay
from service.pickup.workspace_lists import WorkspaceLists
from service.settings import Settings
from service.watching.cache import Policy, ScanCache, open_inotify
from service.watching.watch import NO_WATCH, Watch
from service.workspace.changes import Changes, read_changes
from service.workspace.document import Document, DocumentReader
from service.workspace.finding import choose
from service.workspace.observe import Look, tree_name
from service.workspace.parsed import KeptParses, size_of_handoff
from service.workspace.paths import Mount
from service.workspace.resolve import Target, auto_of, latest_of

if TYPE_CHECKING:
    from service.store.records import RecordStore

_KEPT_OBSERVATION_BYTES = 192 * 1024 * 1024
_BYTES_PER_CHANGE = 400
_BYTES_PER_NAME = 100
_SHOWN_BYTE = re.compile(r"\\x([0-9a-f]{2})")


@dataclass(frozen=True)
class Meters:
    git_finished: Callable[[float], None] = lambda seconds: None
    answered: Callable[[bool], None] = lambda was_kept: None


@dataclass(frozen=True)
class State:
    workspace: str
    git: GitState | None
    state_id: str  # for the claim of a task's first agent


class _MountOfShownNames(Mount):
    """Also takes a name as an answer shows it, with each byte that is not UTF-8 or not printable in hex."""

    def find(self, path: str, base: str | None = None) -> str | None:
        found = super().find(path, base)
        if "\\x" not in path or (found and os.path.lexists(found)):
            return found
        return super().find(_SHOWN_BYTE.sub(lambda byte: os.fsdecode(bytes.fromhex(byte[1])), path), base)


class Looks:
    def __init__(
        self,
        settings: Settings,
        meters: Meters,
        records: "RecordStore | None",
        *,
        confined: bool,
        git_may_leave_root: bool = False,
        start_git: Start = start_directly,
        is_one_off: bool = False,
    ) -> None:
        self._is_one_off = is_one_off
        self._records = records
        self._uses_records = settings.records
        self.mount = _MountOfShownNames(
            settings.root, settings.host_root, confined, handoff_globs=settings.handoff_globs
        )
        self.runner = GitRunner(settings.git_timeout_seconds, meters.git_finished, start=start_git)
        self._scanner = Scanner(
            self.runner,
            replace(self.mount, confined=False) if git_may_leave_root else self.mount,
            IndexCopies(settings.state_dir),
            HostSettings.of(settings),
        )
        self._parse = KeptParses().parse
        self.inotify = open_inotify() if settings.watch else None
        wait_seconds = 2 * settings.git_timeout_seconds + 5
        self._scans: ScanCache[str, Scan | Trouble] = ScanCache(
            self.inotify,
            wait_seconds,
            Policy(_size_of_scan, _may_keep_scan, update=updated_scan, ignored_files=ignored_files),
        )
        self._observations: ScanCache[Target, Observation] = ScanCache(
            self.inotify,
            wait_seconds,
            Policy(
                _size_of_observation,
                _may_keep_observation,
                queue_of=lambda target: target.workspace,
                on_answer=meters.answered,
                keep_seconds=limits.KEEP_ROW_SECONDS,
                kept_bytes=_KEPT_OBSERVATION_BYTES,
            ),
        )
        self.workspace_lists = WorkspaceLists(settings, self.mount, self.inotify, wait_seconds)
        self.right_of_way = RightOfWay(settings.state_dir)
        self._on_answer = meters.answered

    @property
    def is_watching(self) -> bool:
        return self.inotify is not None

    def take_in_events(self) -> None:
        """Afterwards, each proof knows of every change that has been finished."""
        if self.inotify:
            self.inotify.drain()
        self.workspace_lists.take_in_events()

    def stop_git(self) -> None:
        self.runner.stop()

    def close(self) -> None:
        if self.inotify:
            self.inotify.close()
        self.workspace_lists.close()

    def observe(self, target: Target, *, fresh: bool = False, patience: float | None = None) -> Observation:
        """`fresh` trusts nothing that was kept. `patience` bounds the wait for another caller's scan."""
        if fresh:
            self._observations.distrust(target)
            if top := find_top(target.workspace, NO_WATCH):
                self._scans.distrust(top)

        if target.content is not None:  # each upload would hold watches of its own, and its text as a key
            self._on_answer(False)
            return self.look_once(target, patience=patience)
        return self._observations.get(
            target, partial(self.look_once, target, patience=patience), patience=patience
        )

    def look_once(
        self, target: Target, watch: Watch = NO_WATCH, patience: float | None = None
    ) -> Observation:
        """Neither kept nor counted as an answer. The parse and Git's scan that it uses are kept as usual."""
        scan_of = partial(self._scan, outer=watch, patience=patience)
        started = time.time()
        if self._is_one_off:
            ahead = HeadStart(target.workspace, self._parse, scan_of)
            look = Look(target, self.mount, ahead.parse, ahead.scan_of, watch)
        else:
            look = Look(target, self.mount, self._parse, scan_of, watch)
        if self.is_watching and (outdated := look.outdated_scan()):
            self._scans.distrust(outdated.top)  # which also ends every look that rests on it
            if outdated.made_at < started:
                look = Look(target, self.mount, self._parse, scan_of, watch)
        return observe_with_records(look, self._records) if self._uses_records else look.observation()

    def kept_for_rows(self, targets: Iterable[Target]) -> dict[Target, Observation]:
        """The looks that the kernel's events have kept true. They may be older than `observe` accepts."""
        return self._observations.all_kept(targets)

    def auto_target(self, name: str) -> Target:
        """Where `auto` would choose `latest.md`, both kinds of listing share the one look."""
        workspace = self.mount.path(name)
        latest = latest_of(workspace)
        return latest if os.path.lexists(latest.path or "") else auto_of(workspace)

    def prepare_row(self, target: Target) -> Observation:
        """Looks ahead of any request, unless a look is kept. It is not counted as an answer."""
        if kept := self._observations.kept(target, is_answer=False):
            return kept
        self.right_of_way.give_way()
        return self.renew_row(target)

    def renew_row(self, target: Target) -> Observation:
        return self._observations.get(target, partial(self.look_once, target), is_answer=False)

    def last_scanned_at(self, target: Target) -> float | None:
        seen = self._observations.last_value(target)
        return seen.scanned_at if seen else None

    def _scan(self, top: str, outer: Watch = NO_WATCH, patience: float | None = None) -> Scan | Trouble:
        return self._scans.get(top, partial(self._scanner.scan, top), outer=outer, patience=patience)

    def state(self, workspace: str, *, fresh: bool = False) -> State:
        top = find_top(workspace, NO_WATCH)
        if top and fresh:
            self._scans.distrust(top)
        scan = self._scan(top) if top else None
        if isinstance(scan, Trouble):
            cause = ": ".join(filter(None, [scan.cause, scan.detail]))
            raise Problem("git_unreadable", f"Git cannot read this workspace ({cause}).")
        name, git = self.mount.name(workspace), scan.state(workspace) if scan else None
        return State(name, git, _state_id_without_handoff(workspace, name, git))

    def changes(self, workspace: str, git: GitState | None, mentions: tuple[Mention, ...] = ()) -> Changes:
        return read_changes(self.mount.path(workspace), git, mentions, self.mount, self._scanner)

    def handoff(self, target: Target) -> Handoff:
        return self._document(target).handoff

    def validation(self, target: Target) -> Validation:
        """Of the file and its folder alone. Git is asked only which of several handoffs is newer."""
        document = self._document(target)
        return validate(document.handoff, document.around)

    def _document(self, target: Target) -> Document:
        chosen = choose(target, self.mount, self._scan, NO_WATCH).target
        return DocumentReader(target.workspace, self.mount, self._parse, self._scan, NO_WATCH).read(chosen)

    def tree_of(self, workspace: str) -> str:
        return tree_name(workspace, find_top(workspace, NO_WATCH), self.mount)


def _state_id_without_handoff(workspace: str, name: str, git: GitState | None) -> str:
    """It changes with `latest.md` too, so that a late claim fails once another first agent has handed off."""
    latest = signature(latest_of(workspace).path or "")
    changes = git.changes if git else ()
    return digest_of(
        [
            name,
            git and (git.branch, git.head, git.operations),
            *((change.path, change.status, change.digest, change.kind) for change in changes),
            (latest.size, latest.mtime_ns) if isinstance(latest, FileVersion) else None,
        ]
    )[:32]


def _may_keep_scan(scan: Scan | Trouble) -> bool:
    troubles = [scan] if isinstance(scan, Trouble) else scan.status.troubles
    return not any(trouble.may_pass_unnoticed for trouble in troubles)


def _may_keep_observation(seen: Observation) -> bool:
    has_passing_trouble = any(trouble.may_pass_unnoticed for trouble in seen.facts.troubles)
    return not has_passing_trouble and not seen.facts.baseline.record_unavailable


def _size_of_scan(scan: Scan | Trouble) -> int:
    if isinstance(scan, Trouble):
        return 4096
    tracked = sum(len(listing.paths) for listing in scan.listings.values())
    return 8192 + _BYTES_PER_CHANGE * len(scan.status.changes) + _BYTES_PER_NAME * tracked


def _size_of_observation(seen: Observation) -> int:
    git, history = seen.facts.git, seen.facts.history
    paths = len(git.changes) if git else 0
    if history:
        paths += len(history.paths or ()) + sum(len(commit.paths) + 1 for commit in history.commits)
    inherited = sum(_BYTES_PER_NAME + len(each.text) for each in seen.inherited)
    return 12_288 + size_of_handoff(seen.handoff) + inherited + _BYTES_PER_CHANGE * paths
