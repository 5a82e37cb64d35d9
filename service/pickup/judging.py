"""Turns a look at a workspace into a verdict, by adding what the clock and the claim store say.

A single verdict, a fleet row and a claim are all judged here, so that they cannot disagree.
"""

import secrets
import time
from typing import Protocol

from service.errors import Problem
from service.facts.observation import Observation
from service.store.model import Claim
from service.verdict.decision import is_too_old, judge
from service.verdict.model import Holder, Options, Standing, Verdict


class ClaimSource(Protocol):
    """What a verdict needs of the claim store. Both methods raise a Problem if the store is down."""

    def active(self, tree: str) -> Claim | None: ...

    def check_writable(self) -> None: ...


def judge_now(seen: Observation, options: Options, claims: ClaimSource | None) -> Verdict:
    """With `claims` None, as on the command line, claims play no part in the verdict."""
    _check_expected_head(seen, options.expect_head)
    too_old = is_too_old(seen, options.max_age, time.time())
    if claims is None:
        return judge(seen, options, Standing(too_old))
    try:
        claimed_by = _other_holder(claims.active(seen.tree), own_id=options.claim)
        verdict = judge(seen, options, Standing(too_old, claimed_by))
        if verdict.decision == "proceed":
            claims.check_writable()  # the caller's next step is to take a claim
    except Problem:
        return judge(seen, options, Standing(too_old, claims_unavailable=True))
    return verdict


def _check_expected_head(seen: Observation, expected: str | None) -> None:
    if not expected:
        return
    head = seen.facts.git.head if seen.facts.git else None
    if not (head and head.startswith(expected.lower())):
        found = f"it is on {head}" if head else "it has no commit that Git can read"
        raise Problem("state_changed", f"The workspace was expected on {expected}, but {found}.")


def _other_holder(claim: Claim | None, own_id: str | None) -> Holder | None:
    """Who holds the claim, unless the caller does. The id is a secret, so it is compared in constant time."""
    if claim is None or secrets.compare_digest(claim.id.encode(), (own_id or "").encode()):
        return None
    return Holder(claim.holder, claim.fence, claim.expires_at)
