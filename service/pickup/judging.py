"""Turns a look at a workspace into a verdict, by adding what the clock and the store say.

A single verdict, a fleet row and a claim are all judged here, so that they cannot disagree.
"""

import secrets
import time
from typing import Protocol

from service.errors import Problem
from service.facts.git import GitState
from service.facts.observation import Observation
from service.pickup.attempts import has_failed_attempt, last_claim_since
from service.store.model import Activity, Approval, AttemptedHandoff, Claim
from service.verdict.decision import is_too_old, judge, too_old_at
from service.verdict.model import Holder, Options, Standing, Verdict
from service.watching.grounds import Grounds, grounds_being_collected


class ClaimSource(Protocol):
    """What a verdict needs of the store. Each method raises a Problem if the store is down."""

    def activity_on(self, tree: str) -> Activity: ...

    def last_claim_on(self, tree: str, handoff: AttemptedHandoff) -> Claim | None: ...

    def outdate(self, approval: Approval) -> None: ...

    def check_writable(self) -> None: ...


def judge_now(seen: Observation, options: Options, claims: ClaimSource | None) -> Verdict:
    """With `claims` None, as on the command line, claims and approvals play no part in the verdict."""
    check_head(seen.facts.git, options.expect_head)
    too_old = is_too_old(seen, options.max_age, time.time())
    if claims is None:
        return judge(seen, options, Standing(too_old))
    grounds = grounds_being_collected()
    try:
        activity = claims.activity_on(seen.tree)
        _end_outdated_approvals(seen, activity, claims)
        verdict = judge(seen, options, _standing(seen, options, too_old, activity, claims))
        if verdict.decision == "proceed":
            claims.check_writable()  # the caller's next step is to take a claim
    except Problem:
        if grounds:
            grounds.needs_polling = True
        return judge(seen, options, Standing(too_old, claims_unavailable=True))
    if grounds:
        _add_grounds(grounds, verdict, activity)
    return verdict


def approval_for(seen: Observation, activity: Activity) -> Approval | None:
    """The latest yes to exactly this state."""
    for approval in reversed(activity.approvals):
        if approval.workspace == seen.workspace and approval.state_id == seen.state_id:
            return approval
    return None


def _standing(
    seen: Observation, options: Options, too_old: bool, activity: Activity, claims: ClaimSource
) -> Standing:
    approval = approval_for(seen, activity)
    approved_by = approval.approved_by if approval else None
    latest = activity.latest_claim
    if latest is None:
        return Standing(too_old, approved_by=approved_by)
    claimed_by = None
    if latest.status == "active":
        if not _is_own(latest, options.claim):
            claimed_by = holder_of(latest)
        elif latest.workspace == seen.workspace and latest.state_id == seen.state_id:
            approved_by = latest.confirmed_by or approved_by
    return Standing(
        too_old,
        claimed_by,
        approved_by=approved_by,
        last_claim=last_claim_since(seen, latest),
        attempt_failed=has_failed_attempt(seen, latest, claims.last_claim_on),
    )


def holder_of(claim: Claim) -> Holder:
    return Holder(claim.holder, claim.fence, claim.expires_at)


def _end_outdated_approvals(seen: Observation, activity: Activity, claims: ClaimSource) -> None:
    """So that an approval does not come back to life if the change is undone."""
    for approval in activity.approvals:
        is_about_it = (approval.workspace, approval.handoff_file) == (seen.workspace, seen.handoff_file)
        # A look from before the approval shows an older state, not a newer one.
        is_later = seen.looked_at > approval.approved_at.timestamp()
        if is_about_it and is_later and approval.state_id != seen.state_id:
            claims.outdate(approval)


def _add_grounds(grounds: Grounds, verdict: Verdict, activity: Activity) -> None:
    grounds.stored[verdict.seen.tree] = activity
    if not verdict.standing.too_old:
        grounds.ends_at = min(grounds.ends_at, too_old_at(verdict.seen, verdict.options.max_age))


def check_head(git: GitState | None, expected: str | None) -> None:
    head = git.head if git else None
    if expected and not (head and head.startswith(expected.lower())):
        found = f"it is on {head}" if head else "it has no commit that Git can read"
        raise Problem("state_changed", f"The workspace was expected on {expected}, but {found}.")


def _is_own(claim: Claim, own_id: str | None) -> bool:
    """The id is a secret, so it is compared in constant time."""
    return secrets.compare_digest(claim.id.encode(), (own_id or "").encode())
