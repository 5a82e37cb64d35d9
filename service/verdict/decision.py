"""Whether an agent may be dispatched (R12)."""

from service.facts.observation import Observation
from service.verdict.drift import judge_drift
from service.verdict.model import Decision, Options, Reason, Standing, Verdict

# Confirming would not help with these.
BLOCKING: tuple[Reason, ...] = ("handoff_empty", "workspace_claimed")


def judge(seen: Observation, options: Options, standing: Standing) -> Verdict:
    drift = seen.derive(("drift", options.branch, options.lang), lambda: judge_drift(seen, options))
    validation, handoff = seen.validation, seen.handoff
    is_tolerated = options.tolerate == "unrelated" and drift.impact == "unrelated"
    is_empty = validation.has("body_empty")
    causes: dict[Reason, bool] = {
        "confirmation_required": not options.immediate,
        "workspace_drifted": drift.status == "drifted" and not is_tolerated,
        "drift_unverified": any(finding.is_unverified for finding in drift.findings),
        "handoff_invalid": not validation.valid,
        "handoff_empty": is_empty,
        "handoff_incomplete": validation.has("handoff_incomplete"),
        "handoff_unstructured": handoff.mode == "plain_text" and not handoff.later_version and not is_empty,
        "version_unsupported": handoff.later_version,
        "superseded": validation.has("superseded"),
        "too_old": standing.too_old,
        "other_workspace": validation.has("other_workspace"),
        "workspace_claimed": standing.claimed_by is not None,
        "claims_unavailable": standing.claims_unavailable,
    }
    reasons = tuple(reason for reason, applies in causes.items() if applies)
    decision: Decision = "confirm" if reasons else "proceed"
    if any(reason in BLOCKING for reason in reasons):
        decision = "blocked"
    return Verdict(seen, options, standing, drift, decision, reasons)


def is_too_old(seen: Observation, max_age: int | None, now: float) -> bool:
    """An age that cannot be told is too old."""
    if max_age is None:
        return False
    if seen.written_ns is not None:
        return now - seen.written_ns / 1e9 > max_age
    created = seen.handoff.metadata.created
    return created is None or now - created.timestamp() > max_age
