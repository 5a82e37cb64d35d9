"""What the claims on a working tree say about one handoff: who worked after it, and whether they failed."""

from collections.abc import Callable

from service.facts.observation import Observation
from service.store.model import AttemptedHandoff, Claim
from service.verdict.model import LastClaim

_FILE_CLOCK_LAG_SECONDS = 0.01  # a file's time can be this much earlier than the moment it was written


def last_claim_since(seen: Observation, latest: Claim) -> LastClaim | None:
    """None if the tree's latest claim came before this handoff."""
    is_since = (
        latest.handoff == seen.handoff_key
        or _was_written_before(seen, latest.taken_at.timestamp())
        or _left_it_and_failed(seen, latest)
        or _was_cut_off_after_it(seen, latest)
    )
    if not is_since:
        return None
    return LastClaim(
        latest.holder, latest.fence, latest.status, latest.outcome, latest.taken_at, latest.ended_at
    )


def has_failed_attempt(
    seen: Observation, latest: Claim, last_claim_on: Callable[[str, AttemptedHandoff], Claim | None]
) -> bool:
    """A later claim on another handoff in the same tree does not clear a failure."""
    if _left_it_and_failed(seen, latest):
        return True
    if latest.handoff == seen.handoff_key:
        return latest.outcome == "failed"
    if latest.fence == 1:
        return False

    def failed_earlier() -> bool:
        earlier = last_claim_on(seen.tree, _as_attempted(seen))
        return earlier is not None and earlier.outcome == "failed"

    return seen.derive(("failed before", latest.id), failed_earlier)  # earlier claims never change


def _as_attempted(seen: Observation) -> AttemptedHandoff:
    lag_ms = round(_FILE_CLOCK_LAG_SECONDS * 1000)
    written_ms = None if seen.written_ns is None else seen.written_ns // 10**6 + lag_ms
    return AttemptedHandoff(seen.handoff_key, seen.workspace, written_ms)


def _left_it_and_failed(seen: Observation, claim: Claim) -> bool:
    """An agent that wrote a new handoff and then failed has left that handoff in doubt too."""
    if claim.outcome != "failed" or claim.workspace != seen.workspace or claim.ended_at is None:
        return False
    if claim.handoff and _was_written_before(seen, claim.taken_at.timestamp()):
        return False  # the claim names the handoff that it took over, so the times need not tell
    return _was_written_before(seen, claim.ended_at.timestamp())


def _was_cut_off_after_it(seen: Observation, claim: Claim) -> bool:
    """An agent that never released its claim may have gone on working after it wrote the handoff."""
    if claim.status not in ("expired", "freed") or claim.outcome or claim.ended_at is None:
        return False
    return _was_written_before(seen, claim.ended_at.timestamp())


def _was_written_before(seen: Observation, moment: float) -> bool:
    return seen.written_ns is not None and seen.written_ns / 1e9 + _FILE_CLOCK_LAG_SECONDS < moment
