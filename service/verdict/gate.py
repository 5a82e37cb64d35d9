"""Whether `pickup check` passes. It follows from the verdict's reasons, so CI and the service agree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal

from service.verdict.decision import is_tolerated
from service.verdict.model import UNVERIFIED_CODES, Tolerance, Verdict

Level = Literal["error", "warning", "notice"]  # an error is a finding that fails the check


class Rule(Enum):
    FAILS = auto()
    FAILS_UNLESS_TOLERATED = auto()  # --fail-on relevant
    FAILS_UNLESS_ALLOWED = auto()  # --allow-unverified
    ONLY_REPORTED = auto()


# Every `Reason` has a row. One that has none comes from a newer server, and fails.
RULES: dict[str, Rule] = {
    "workspace_drifted": Rule.FAILS_UNLESS_TOLERATED,
    "drift_unverified": Rule.FAILS_UNLESS_ALLOWED,
    # The handoff is broken, or is the wrong one.
    "handoff_invalid": Rule.FAILS,
    "handoff_empty": Rule.FAILS,
    "handoff_incomplete": Rule.FAILS,
    "superseded": Rule.FAILS,
    "other_workspace": Rule.FAILS,
    "too_old": Rule.FAILS,
    # These are about dispatching an agent, which a check does not do.
    "confirmation_required": Rule.ONLY_REPORTED,
    "workspace_claimed": Rule.ONLY_REPORTED,
    "task_finished": Rule.ONLY_REPORTED,
    "task_blocked": Rule.ONLY_REPORTED,
    "attempt_done": Rule.ONLY_REPORTED,
    "attempt_failed": Rule.ONLY_REPORTED,
    "attempt_unknown": Rule.ONLY_REPORTED,
    "claims_unavailable": Rule.ONLY_REPORTED,
    # The comparison was made, and a person should know what it rests on before a dispatch.
    "baseline_inferred": Rule.ONLY_REPORTED,
    "handoff_guessed": Rule.ONLY_REPORTED,
    # Such a handoff can still be read. What could not be compared in it counts as `drift_unverified`.
    "handoff_unstructured": Rule.ONLY_REPORTED,
    "version_unsupported": Rule.ONLY_REPORTED,
}


def concerns_in(body: Mapping[str, Any]) -> tuple[str, ...]:
    """`Verdict.concerns`, for the JSON that `/v1/pickup` answers with. An older server lifts no reason."""
    return (*body["reasons"], *body.get("approved_reasons", ()))


@dataclass(frozen=True)
class _Drift:
    """What the gate needs of a drift finding. Both are plain text, since a newer server may know more."""

    code: str
    impact: str

    @property
    def reason(self) -> str | None:
        """The reason that this finding gives rise to."""
        if self.code in UNVERIFIED_CODES:
            return "drift_unverified"
        return None if self.impact == "none" else "workspace_drifted"


@dataclass(frozen=True)
class GateResult:
    failing_reasons: tuple[str, ...]
    drift_levels: tuple[Level, ...]  # one for each drift finding, in their order

    @property
    def passed(self) -> bool:
        return not self.failing_reasons

    def validation_level(self, code: str, severity: str) -> Level:
        """A warning such as `superseded` becomes an error when the reason of the same name fails."""
        return "error" if severity == "error" or code in self.failing_reasons else "warning"


@dataclass(frozen=True)
class Gate:
    tolerate: Tolerance = "none"
    allow_unverified: bool = False

    def judge_verdict(self, verdict: Verdict) -> GateResult:
        findings = [_Drift(finding.code, finding.impact) for finding in verdict.drift.findings]
        return self._judge(verdict.concerns, findings)  # an approval does not make a check pass

    def judge_body(self, body: Mapping[str, Any]) -> GateResult:
        """The same, for the JSON that `/v1/pickup` answers with."""
        findings = [_Drift(finding["code"], finding["impact"]) for finding in body["drift"]["findings"]]
        return self._judge(concerns_in(body), findings)

    def _judge(self, reasons: Sequence[str], findings: list[_Drift]) -> GateResult:
        failing = tuple(reason for reason in reasons if self._fails(reason, findings))
        return GateResult(failing, tuple(self._level(finding, failing) for finding in findings))

    def _fails(self, reason: str, findings: list[_Drift]) -> bool:
        rule = RULES.get(reason, Rule.FAILS)
        if rule is Rule.FAILS_UNLESS_TOLERATED:
            return not self._tolerates_all([finding for finding in findings if finding.reason == reason])
        if rule is Rule.FAILS_UNLESS_ALLOWED:
            return not self.allow_unverified
        return rule is Rule.FAILS

    def _tolerates_all(self, differences: list[_Drift]) -> bool:
        """Goes by each difference. The drift's own impact is `unknown` as soon as anything is unverified."""
        if not differences:
            return False  # drift was reported, and nothing shows that it is harmless
        return all(is_tolerated(finding.impact, self.tolerate) for finding in differences)

    def _level(self, finding: _Drift, failing: tuple[str, ...]) -> Level:
        if finding.reason is None:
            return "notice"
        if finding.reason == "workspace_drifted" and is_tolerated(finding.impact, self.tolerate):
            return "warning"
        return "error" if finding.reason in failing else "warning"
