"""The use cases. HTTP and the command line are thin callers of these."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from service.claims.model import Claim, ClaimRequest, claimed
from service.errors import Problem
from service.settings import Settings
from service.verdict.decision import is_too_old, judge
from service.verdict.model import Holder, Options, Standing, Verdict
from service.workspace import transcripts
from service.workspace.changes import Changes, read_changes
from service.workspace.checkout import find_top
from service.workspace.discovery import discover
from service.workspace.git import GitRunner
from service.workspace.index import Indexes
from service.workspace.inotify import Inotify
from service.workspace.keeper import Keeper
from service.workspace.model import GitFailure, GitState, Observation, digest_of
from service.workspace.observe import observe, tree_name
from service.workspace.paths import Mount
from service.workspace.resolve import (
    Selection,
    Snapshot,
    Target,
    find_workspace,
    latest_of,
    list_snapshots,
    read_document,
    resolve,
)
from service.workspace.scan import Scanner
from service.workspace.watch import NO_WATCH, Watch

if TYPE_CHECKING:  # `pickup check` needs no store, and starts faster without SQLAlchemy
    from service.claims.store import Store


@dataclass(frozen=True)
class Meters:
    git_finished: Callable[[float], None] = lambda seconds: None
    answered: Callable[[bool], None] = lambda kept: None


@dataclass(frozen=True)
class State:
    workspace: str
    git: GitState | None


class Pickup:
    def __init__(
        self,
        settings: Settings,
        store: "Store | None" = None,
        meters: Meters | None = None,
        *,
        confined: bool = True,
    ) -> None:
        meters = meters or Meters()
        self.settings = settings
        self.store = store
        self.mount = Mount(settings.root, settings.host_root, confined)
        runner = GitRunner(settings.git_timeout_seconds, meters.git_finished)
        self._scanner = Scanner(runner, self.mount, Indexes(settings.state_dir), settings.git_excludes)
        self._inotify = None
        if settings.watch:
            with suppress(OSError):  # then every request scans
                self._inotify = Inotify()
        self._keeper = Keeper(self._inotify, 2 * settings.git_timeout_seconds + 5, meters.answered)

    @property
    def is_watching(self) -> bool:
        return self._inotify is not None

    def stop_git(self) -> None:
        self._scanner.runner.stop()

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
        if self.store:
            self.store.close()

    def observe(self, target: Target, *, fresh: bool = False, patience: float | None = None) -> Observation:
        return self._keeper.get(
            target.workspace,
            target,
            lambda watch: observe(target, self._scanner, watch),
            size=_size,
            # A failure may pass by itself, with no event to say so.
            keep=lambda seen: not any(each.cause in ("timeout", "broken") for each in seen.facts.troubles),
            fresh=fresh,
            patience=patience,
        )

    def kept(self, workspace: str) -> Observation | None:
        """Only a real path inside the root is ever kept, so a name that finds one needs no resolving."""
        target = latest_of(self.mount.path(workspace))
        seen: Observation | None = self._keeper.kept(target.workspace, target)
        return seen

    def verdict(self, selection: Selection, options: Options) -> Verdict:
        is_latest = selection.handoff is None and selection.prompt is None and selection.content is None
        seen = self.kept(selection.workspace or ".") if is_latest else None
        seen = seen or self.observe(resolve(selection, self.mount))
        _check_head(seen, options)
        too_old = is_too_old(seen, options.max_age, time.time())
        try:
            claim = self.store.active(seen.tree) if self.store else None
            verdict = judge(seen, options, Standing(too_old, someone_else(claim, options.claim)))
            if self.store and verdict.decision == "proceed":
                self.store.check_writable()
        except Problem:
            return judge(seen, options, Standing(too_old, claims_unavailable=True))
        return verdict

    def changes(self, verdict: Verdict) -> Changes:
        return read_changes(verdict.seen, self.mount.path(verdict.seen.workspace), self._scanner)

    def snapshots(self, workspace: str | None) -> list[Snapshot]:
        return list_snapshots(find_workspace(workspace, self.mount), self.mount)

    def transcript(self, selection: Selection, lookup: transcripts.Lookup) -> transcripts.Excerpt:
        root, host_root = self.settings.transcript_root, self.settings.host_transcript_root
        mount = Mount(root, host_root, setting="PICKUP_HOST_TRANSCRIPT_ROOT") if root else None
        handoff = read_document(resolve(selection, self.mount), self.mount, NO_WATCH).handoff
        return transcripts.look_up(handoff.metadata.transcript, lookup, mount)

    def state(self, name: str | None) -> State:
        workspace = find_workspace(name, self.mount)

        def scan(watch: Watch) -> State:
            watch.file(workspace)
            if (top := find_top(workspace, watch)) is None:
                return State(self.mount.name(workspace), None)
            try:
                with self._scanner.open(top, watch) as checkout:
                    return State(
                        self.mount.name(workspace), self._scanner.scan(checkout, watch).state(workspace)[0]
                    )
            except GitFailure as failure:
                cause = ": ".join(filter(None, [failure.trouble.cause, failure.trouble.detail]))
                raise Problem("git_unreadable", f"Git cannot read this workspace ({cause}).") from None

        return self._keeper.get(
            workspace,
            "state",
            scan,
            size=lambda state: 4096 + 400 * len(state.git.changes if state.git else ()),
        )

    def workspaces(self) -> tuple[str, ...]:
        return self._keeper.get(
            "discovery",
            None,
            lambda watch: discover(self.mount, self.settings.discovery_depth, watch),
            size=lambda names: 100 * len(names),
            layout_only=True,
        )

    def tree_of(self, name: str | None, *, must_exist: bool = True) -> str:
        """The working tree that a claim on this workspace covers."""
        workspace = find_workspace(name, self.mount) if must_exist else self.mount.locate(name or ".")
        return tree_name(workspace, find_top(workspace, NO_WATCH), self.mount)

    def take_claim(
        self, store: "Store", selection: Selection, options: Options, request: ClaimRequest
    ) -> Claim:
        target = resolve(selection, self.mount)
        tree = tree_name(target.workspace, find_top(target.workspace, NO_WATCH), self.mount)
        digest = digest_of([self.mount.name(target.workspace), request.holder, request.state_id])

        def settled() -> Claim | None:
            # Read in this order, a claim that our own first try has just taken is found as ours.
            held = store.active(tree)
            if (own := store.retried(tree, request, digest)) or not held:
                return own
            raise claimed(held)

        if claim := settled():
            return claim
        seen = self.observe(target, fresh=True)
        try:
            _check_confirmed(
                judge(seen, options, Standing(is_too_old(seen, options.max_age, time.time()))), request
            )
        except Problem:
            if claim := settled():  # a rival may have won during the scan, and already be editing
                return claim
            raise
        return store.take(tree, seen.workspace, request, digest)


def someone_else(claim: Claim | None, own_id: str | None) -> Holder | None:
    if claim is None or secrets.compare_digest(claim.id.encode(), (own_id or "").encode()):
        return None
    return Holder(claim.holder, claim.fence, claim.expires_at)


def _size(seen: Observation) -> int:
    """Roughly its bytes in memory."""
    git, history = seen.facts.git, seen.facts.history
    paths = len(git.changes) if git else 0
    if history:
        paths += len(history.paths or ()) + sum(len(commit.paths) + 1 for commit in history.commits)
    return 16_384 + 30 * len(seen.handoff.text) + 400 * paths


def _check_head(seen: Observation, options: Options) -> None:
    head = seen.facts.git.head if seen.facts.git else None
    if options.expect_head and not (head or "").startswith(options.expect_head.lower()):
        found = f"it is on {head}" if head else "it has no commit that Git can read"
        raise Problem("state_changed", f"The workspace was expected on {options.expect_head}, but {found}.")


def _check_confirmed(verdict: Verdict, request: ClaimRequest) -> None:
    _check_head(verdict.seen, verdict.options)
    if verdict.seen.state_id != request.state_id:
        raise Problem(
            "state_changed", "The workspace or its handoff has changed since that verdict. Ask again."
        )
    if "handoff_empty" in verdict.reasons:
        raise Problem("handoff_empty", "The handoff is empty, so there is nothing to take over.")
    if verdict.decision != "proceed" and not request.confirmed_by:
        detail = "Show the brief to a person, and pass their name as `confirmed_by`."
        raise Problem("confirmation_required", detail, reasons=list(verdict.reasons))
