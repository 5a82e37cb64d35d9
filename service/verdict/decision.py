"""Whether an agent may be dispatched: only when there is no reason to hold it back."""

import math

from service.facts.observation import Observation
from service.verdict.drift import judge_drift
from service.verdict.model import Decision, Drift, Options, Reason, Standing, Tolerance, Verdict

# A person's yes would not help with these.
BLOCKING: tuple[Reason, ...] = ("handoff_empty", "workspace_claimed")


def judge(seen: Observation, options: Options, standing: Standing) -> Verdict:
    # The key must hold every option that `judge_drift` reads.
    drift = seen.derive(("drift", options.branch, options.lang), lambda: judge_drift(seen, options))
    reasons = _reasons(seen, drift, options, standing)
    decision = _decision(reasons)
    if decision == "confirm" and standing.approved_by:
        return Verdict(seen, options, standing, drift, "proceed", (), approved_reasons=reasons)
    return Verdict(seen, options, standing, drift, decision, reasons)


def is_tolerated(impact: str, tolerate: Tolerance) -> bool:
    """Only drift that is known to miss the task can be tolerated. The impact `unknown` may hit it."""
    return tolerate == "unrelated" and impact == "unrelated"


def _reasons(seen: Observation, drift: Drift, options: Options, standing: Standing) -> tuple[Reason, ...]:
    validation, handoff = seen.validation, seen.handoff
    is_empty = validation.has("body_empty")
    causes: dict[Reason, bool] = {
        "confirmation_required": not options.immediate,
        "workspace_drifted": drift.status == "drifted" and not is_tolerated(drift.impact, options.tolerate),
        "drift_unverified": any(finding.is_unverified for finding in drift.findings),
        "baseline_inferred": seen.facts.baseline.rests_on_the_commit,
        "handoff_invalid": not validation.valid,
        "handoff_empty": is_empty,
        "handoff_incomplete": validation.has("handoff_incomplete"),
        "handoff_unstructured": handoff.mode == "plain_text" and not handoff.later_version and not is_empty,
        "handoff_guessed": seen.is_guess,
        "version_unsupported": handoff.later_version,
        "superseded": validation.has("superseded"),
        "task_finished": handoff.task_state.is_finished,
        "task_blocked": bool(handoff.task_state.open_blockers),
        "attempt_done": standing.attempt_reason == "attempt_done",
        "attempt_failed": standing.attempt_reason == "attempt_failed",
        "attempt_unknown": standing.attempt_reason == "attempt_unknown",
        "too_old": standing.too_old,
        "other_workspace": validation.has("other_workspace"),
        "workspace_claimed": standing.claimed_by is not None,
        "claims_unavailable": standing.claims_unavailable,
    }
    return tuple(reason for reason, applies in causes.items() if applies)


def _decision(reasons: tuple[Reason, ...]) -> Decision:
    if any(reason in BLOCKING for reason in reasons):
        return "blocked"
    return "confirm" if reasons else "proceed"


def too_old_at(seen: Observation, max_age: int | None) -> float:
    """When a handoff's file becomes too old, in seconds since 1970."""
    if max_age is None or seen.written_ns is None:
        return math.inf
    return seen.written_ns / 1e9 + max_age


def is_too_old(seen: Observation, max_age: int | None, now: float) -> bool:
    """Goes by the file's time, or for uploaded text by `created`.

    An age that cannot be told is too old: there is no date, or it lies that far in the future.
    """
    if max_age is None:
        return False
    if seen.written_ns is not None:
        return now > too_old_at(seen, max_age)
    created = seen.handoff.metadata.created
    return created is None or abs(now - created.timestamp()) > max_age
