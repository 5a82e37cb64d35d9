"""Each reason to hold an agent back, and the decision that follows."""

from dataclasses import replace
from datetime import UTC, datetime
from math import inf

import pytest

from handoff_pickup.handoff.model import TaskState
from handoff_pickup.schemas import outputs
from handoff_pickup.schemas.bodies import verdict_body
from handoff_pickup.verdict.decision import Gate, is_too_old, judge, too_old_at
from handoff_pickup.verdict.model import DispatchState, Holder, Options
from tests.verdict.on_values.builder import OTHER_FILE, TASK_FILE, change, checkout, observation, recorded

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
UNCLAIMED = DispatchState()


def verdict_on(seen, state=UNCLAIMED, **options):
    return judge(seen, Options(**{"immediate": True} | options), state)


def outcome(seen, state=UNCLAIMED, **options):
    verdict = verdict_on(seen, state, **options)
    return verdict.decision, *verdict.reasons


def test_an_agent_proceeds_only_if_the_user_said_not_to_wait():
    assert outcome(observation()) == ("proceed",)
    assert outcome(observation(), immediate=False) == ("confirm", "confirmation_required")


def test_a_verdict_carries_what_it_was_made_from():
    seen, options, state = observation(), Options(), DispatchState(too_old=True)
    verdict = judge(seen, options, state)
    assert (verdict.observation, verdict.options, verdict.dispatch_state) == (seen, options, state)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({"faults": ["secret"]}, ("proceed",)),
        ({"faults": ["git_malformed"]}, ("confirm", "handoff_invalid")),
        ({"faults": ["handoff_incomplete"]}, ("confirm", "handoff_incomplete")),
        ({"faults": ["superseded"]}, ("confirm", "superseded")),
        ({"faults": ["other_workspace"]}, ("confirm", "other_workspace")),
        ({"mode": "plain_text"}, ("confirm", "handoff_unstructured")),
        ({"mode": "plain_text", "version": 2}, ("confirm", "drift_unverified", "version_unsupported")),
        ({"mode": "plain_text", "faults": ["body_empty"]}, ("blocked", "handoff_invalid", "handoff_empty")),
    ],
)
def test_each_fault_of_the_handoff_has_its_reason(inputs, expected):
    assert outcome(observation(**inputs)) == expected


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        (DispatchState(too_old=True), ("confirm", "too_old")),
        (DispatchState(claims_unavailable=True), ("confirm", "claims_unavailable")),
        (DispatchState(claimed_by=Holder("other", 1, NOON)), ("blocked", "workspace_claimed")),
    ],
)
def test_the_clock_and_the_claims_have_their_reasons(state, expected):
    assert outcome(observation(), state) == expected


@pytest.mark.parametrize(
    ("path", "anchored", "tolerate", "expected"),
    [
        (OTHER_FILE, True, "unrelated", ("proceed",)),
        (OTHER_FILE, True, "none", ("confirm", "workspace_drifted")),
        (OTHER_FILE, False, "unrelated", ("confirm", "workspace_drifted")),
        (TASK_FILE, True, "unrelated", ("confirm", "workspace_drifted")),
    ],
)
def test_only_drift_known_to_miss_the_task_is_tolerated(path, anchored, tolerate, expected):
    seen = observation(git=checkout(change(path)), anchored=anchored)
    assert outcome(seen, tolerate=tolerate) == expected


def test_tolerance_does_not_cover_what_is_unverified():
    assert outcome(observation(was=None), tolerate="unrelated") == ("confirm", "drift_unverified")


def test_a_remembered_drift_serves_only_the_same_branch_and_language():
    seen = observation(git=checkout(branch=None))
    assert [outcome(seen, branch=branch)[0] for branch in ("main", "other")] == ["proceed", "confirm"]
    messages = [verdict_on(seen, lang=lang).drift.findings[0].message for lang in ("en", "zh")]
    assert [message.isascii() for message in messages] == [True, False]


@pytest.mark.parametrize(("max_age", "too_old"), [(None, False), (60, False), (59, True), (0, True)])
@pytest.mark.parametrize(
    "dated",
    [{"created": NOON}, {"written_ns": int(NOON.timestamp()) * 10**9, "created": NOON.replace(year=2000)}],
    ids=["an upload, by its date", "a file, by its time"],
)
def test_a_handoff_is_too_old_once_it_is_past_max_age(dated, max_age, too_old):
    assert is_too_old(observation(**dated), max_age, now=NOON.timestamp() + 60) is too_old


def test_a_handoff_of_unknown_age_is_too_old():
    assert is_too_old(observation(), 2**31, now=0)


@pytest.mark.parametrize(
    ("inputs", "passed", "levels"),
    [
        ({"git": checkout(change(OTHER_FILE))}, True, ("warning",)),
        ({"git": checkout(change(TASK_FILE))}, False, ("error",)),
        ({"git": checkout(change(OTHER_FILE)), "was": None}, True, ("warning",)),
        ({"git": checkout(change(OTHER_FILE)), "was": recorded(head=None)}, True, ("warning", "warning")),
    ],
)
def test_the_gate_judges_a_verdict_by_its_findings(inputs, passed, levels):
    gate = Gate(tolerate="unrelated", allow_unverified=True)
    result = gate.judge_body(verdict_body(outputs.Verdict, verdict_on(observation(**inputs))))
    assert (result.passed, result.drift_levels) == (passed, levels)


def test_the_gate_makes_an_error_of_a_warning_that_fails_it():
    result = Gate().judge_body(verdict_body(outputs.Verdict, verdict_on(observation(faults=["superseded"]))))
    findings = [("superseded", "warning"), ("git_malformed", "error"), ("secret", "warning")]
    assert [result.validation_level(*finding) for finding in findings] == ["error", "error", "warning"]


@pytest.mark.parametrize("reason", ["attempt_done", "attempt_failed", "attempt_unknown"])
def test_an_earlier_attempt_needs_a_person(reason):
    assert outcome(observation(), DispatchState(attempt_reason=reason)) == ("confirm", reason)


def test_a_guessed_handoff_needs_a_person():
    assert outcome(replace(observation(), is_guess=True)) == ("confirm", "handoff_guessed")


@pytest.mark.parametrize(
    ("task_state", "reason"),
    [(TaskState(is_finished=True), "task_finished"), (TaskState(open_blockers=("No key",)), "task_blocked")],
)
def test_a_finished_or_blocked_task_needs_a_person(task_state, reason):
    seen = observation()
    assert outcome(replace(seen, handoff=replace(seen.handoff, task_state=task_state))) == ("confirm", reason)


def test_a_persons_yes_lifts_the_reasons_unless_one_blocks():
    seen, approved = observation(faults=["superseded"]), DispatchState(approved_by="ana")
    lifted = {"decision": "proceed", "reasons": (), "approved_reasons": ("superseded",)}
    assert verdict_on(seen, approved) == replace(verdict_on(seen), dispatch_state=approved, **lifted)
    assert outcome(observation(faults=["body_empty"]), approved)[0] == "blocked"


@pytest.mark.parametrize(
    ("written_ns", "max_age", "moment"), [(5 * 10**9, 60, 65), (None, 60, inf), (5 * 10**9, None, inf)]
)
def test_only_a_file_with_a_max_age_becomes_too_old_at_a_known_time(written_ns, max_age, moment):
    assert too_old_at(observation(written_ns=written_ns), max_age) == moment
