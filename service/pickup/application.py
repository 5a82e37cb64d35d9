"""The use cases. HTTP and the command line are thin callers of these."""

import os
import time
from typing import TYPE_CHECKING

from service.digests import digest_of
from service.errors import Problem
from service.facts.observation import Observation
from service.pickup.claims import someone_else
from service.pickup.fleet import Fleet
from service.pickup.looks import Looks, Meters, State
from service.settings import Settings
from service.store.model import Claim, ClaimRequest, claimed
from service.verdict.decision import is_too_old, judge
from service.verdict.model import Options, Standing, Verdict
from service.workspace import transcripts
from service.workspace.changes import Changes
from service.workspace.paths import Mount
from service.workspace.resolve import (
    Selection,
    Snapshot,
    find_workspace,
    list_snapshots,
    resolve,
)

if TYPE_CHECKING:  # `pickup check` needs no store, and starts faster without SQLAlchemy
    from service.store.claims import Store


class Pickup:
    def __init__(
        self,
        settings: Settings,
        store: "Store | None" = None,
        meters: Meters | None = None,
        *,
        confined: bool = True,
    ) -> None:
        self.settings = settings
        self.store = store
        self.looks = Looks(settings, meters or Meters(), confined=confined)
        self.mount = self.looks.mount
        self.fleet = Fleet(self.looks, store)

    def stop_git(self) -> None:
        self.looks.stop_git()

    def close(self) -> None:
        self.fleet.close()
        self.looks.close()
        if self.store:
            self.store.close()

    def check_ready(self) -> None:
        """Raises unless the root can be read and the claim store takes a write."""
        if not os.access(self.mount.root, os.R_OK | os.X_OK):
            detail = "The root is missing, or the user that Pickup runs as may not read it."
            raise Problem("not_ready", detail)
        if self.store:
            self.store.check_writable(now=True)

    def verdict(self, selection: Selection, options: Options) -> Verdict:
        seen = self.looks.observe(resolve(selection, self.mount))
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
        return self.looks.changes(verdict.seen)

    def snapshots(self, workspace: str | None) -> list[Snapshot]:
        return list_snapshots(find_workspace(workspace, self.mount), self.mount)

    def transcript(self, selection: Selection, lookup: transcripts.Lookup) -> transcripts.Excerpt:
        root, host_root = self.settings.transcript_root, self.settings.host_transcript_root
        mount = Mount(root, host_root, setting="PICKUP_HOST_TRANSCRIPT_ROOT") if root else None
        handoff = self.looks.handoff(resolve(selection, self.mount))
        return transcripts.look_up(handoff.metadata.transcript, lookup, mount)

    def state(self, name: str | None) -> State:
        return self.looks.state(find_workspace(name, self.mount))

    def tree_of(self, name: str | None, *, must_exist: bool = True) -> str:
        """The working tree that a claim on this workspace covers."""
        workspace = find_workspace(name, self.mount) if must_exist else self.mount.locate(name or ".")
        return self.looks.tree_of(workspace)

    def take_claim(
        self, store: "Store", selection: Selection, options: Options, request: ClaimRequest
    ) -> Claim:
        target = resolve(selection, self.mount)
        tree = self.looks.tree_of(target.workspace)
        digest = digest_of([self.mount.name(target.workspace), request.holder, request.state_id])

        def settled() -> Claim | None:
            # Read in this order, a claim that our own first try has just taken is found as ours.
            held = store.active(tree)
            if (own := store.retried(tree, request, digest)) or not held:
                return own
            raise claimed(held)

        if claim := settled():
            return claim
        seen = self.looks.observe(target, fresh=True)
        try:
            _check_confirmed(
                judge(seen, options, Standing(is_too_old(seen, options.max_age, time.time()))), request
            )
        except Problem:
            if claim := settled():  # a rival may have won during the scan, and already be editing
                return claim
            raise
        return store.take(tree, seen.workspace, request, digest)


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
