"""Turns a look at a workspace into a verdict, by adding what the clock and the store say.

A single verdict, a fleet row and a claim are all judged here, so that they cannot disagree.
"""

import os
import secrets
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from service.errors import Problem
from service.facts.git import GitState
from service.facts.observation import Observation
from service.pickup.attempts import Attempts, reason_after
from service.pickup.looks import Looks
from service.store.model import Activity, Approval, Claim, attempts_so_far, latest_among
from service.verdict.decision import is_too_old, judge, too_old_at
from service.verdict.model import Holder, LastClaim, Options, Standing, Verdict, state_id_after
from service.watching.grounds import grounds_being_collected
from service.workspace.resolve import Target

if TYPE_CHECKING:
    from service.store.claims import Store


def judge_now(
    seen: Observation, options: Options, store: "Store | None", looks: Looks | None = None
) -> Verdict:
    """With no `store`, as on the command line, claims and approvals play no part. A store needs `looks`."""
    if store is None:
        return judge(seen, options, _standing_by_itself(seen, options))
    assert looks is not None
    return Judge(looks, store).verdict(seen, options)


class Judge:
    """Judges with the store. Each request has its own."""

    def __init__(self, looks: Looks, store: "Store") -> None:
        self._looks = looks
        self._store = store
        self._attempts = Attempts(looks, store)
        self._read_ahead: Mapping[str, Activity] | None = {}  # None if that found the store down

    def read_ahead(self, trees: Collection[str]) -> None:
        """Read these trees' activity at once, so that a page does not ask the store for each row."""
        try:
            self._read_ahead = self._store.activity.of_trees(trees)
        except Problem:
            self._read_ahead = None

    def verdict(self, seen: Observation, options: Options) -> Verdict:
        """Judge the look. While the store is down, the verdict says so."""
        standing = _standing_by_itself(seen, options)
        try:
            verdict = judge(seen, options, self._with_claims(seen, options, standing))
            if verdict.decision == "proceed":
                self._store.check_writable()  # the caller's next step is to take a claim
        except Problem:
            if grounds := grounds_being_collected():
                grounds.needs_polling = True
            return judge(seen, options, replace(standing, claims_unavailable=True))
        return verdict

    def verdict_to_act_on(self, seen: Observation, options: Options) -> Verdict:
        """Judge the look for a claim or an approval. Raise if the store is down."""
        return judge(seen, options, self._with_claims(seen, options, _standing_by_itself(seen, options)))

    def holder_of(self, tree: str) -> Holder | None:
        self._check_store_was_up()
        latest = latest_among(map(self._activity_on, self._attempts.names_of(tree)))
        return _as_holder(latest) if latest and latest.status == "active" else None

    def _check_store_was_up(self) -> None:
        if self._read_ahead is None:
            raise Problem("store_unavailable", "The claims could not be read.")

    def _activity_on(self, tree: str) -> Activity:
        activity = (self._read_ahead or {}).get(tree) or self._store.activity.of_tree(tree)
        if grounds := grounds_being_collected():
            grounds.stored[tree] = activity
        return activity

    def _with_claims(self, seen: Observation, options: Options, standing: Standing) -> Standing:
        self._check_store_was_up()
        # A folder gets another name only by being moved, which ends this look.
        names = seen.derive("names", lambda: self._attempts.names_of(seen.tree))
        activities = [self._activity_on(name) for name in names]
        latest = latest_among(activities)
        attempts = attempts_so_far(latest)
        self._end_outdated_approvals(seen, activities[0])
        approval = approval_for(seen, attempts, activities[0])
        approved_by = approval.approved_by if approval else None
        if latest is None:
            return replace(standing, approved_by=approved_by) if approved_by else standing
        claimed_by = None
        if latest.status == "active":
            if not _is_own(latest, options.claim):
                claimed_by = _as_holder(latest)
            elif (latest.workspace, latest.state_id) == (
                seen.workspace,
                state_id_after(attempts, seen.state_id),
            ):
                approved_by = latest.confirmed_by or approved_by
        last = self._attempts.last_on(seen, names, latest)
        return Standing(
            standing.too_old,
            claimed_by,
            approved_by=approved_by,
            last_claim=_as_last_claim(last) if last else None,
            attempt_reason=reason_after(last),
            attempts=attempts,
        )

    def _end_outdated_approvals(self, seen: Observation, activity: Activity) -> None:
        """End the approvals of another state, so that none comes back to life if the change is undone."""
        for approval in activity.approvals:
            is_about_it = (approval.workspace, approval.handoff_file) == (seen.workspace, seen.handoff_file)
            # `seen` may be older than the approval. A look that starts now cannot be.
            if (
                is_about_it
                and approval.state_id != seen.state_id
                and approval.state_id != self._state_now(seen)
            ):
                self._store.approvals.end(approval.id, "outdated")

    def _state_now(self, seen: Observation) -> str | None:
        workspace = self._looks.mount.path(seen.workspace)
        if seen.path is None:
            target = Target(workspace, "content", content=seen.handoff.text)
        else:
            target = Target(workspace, seen.source, os.path.join(workspace, seen.path))
        with suppress(Problem):
            return self._looks.observe(target, fresh=True).state_id
        return None


def approval_for(seen: Observation, attempts: str | None, activity: Activity) -> Approval | None:
    """Find the latest yes to exactly this state, after exactly these attempts."""
    for approval in reversed(activity.approvals):
        if (approval.workspace, approval.state_id, approval.attempts) == (
            seen.workspace,
            seen.state_id,
            attempts,
        ):
            return approval
    return None


def _standing_by_itself(seen: Observation, options: Options) -> Standing:
    check_head(seen.facts.git, options.expect_head)
    too_old = is_too_old(seen, options.max_age, time.time())
    if not too_old and (grounds := grounds_being_collected()):
        grounds.ends_at = min(grounds.ends_at, too_old_at(seen, options.max_age))
    return Standing(too_old)


def _as_holder(claim: Claim) -> Holder:
    return Holder(claim.holder, claim.fence, claim.expires_at)


def _as_last_claim(claim: Claim) -> LastClaim:
    return LastClaim(claim.holder, claim.fence, claim.status, claim.outcome, claim.taken_at, claim.ended_at)


def check_head(git: GitState | None, expected: str | None) -> None:
    head = git.head if git else None
    if expected and not (head and head.startswith(expected.lower())):
        found = f"it is on {head}" if head else "it has no commit that Git can read"
        raise Problem("state_changed", f"The workspace was expected on {expected}, but {found}.")


def _is_own(claim: Claim, own_id: str | None) -> bool:
    """The id is a secret, so it is compared in constant time."""
    return secrets.compare_digest(claim.id.encode(), (own_id or "").encode())
