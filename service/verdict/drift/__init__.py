"""Compares what the handoff recorded with what the disk showed, and names each difference."""

from collections.abc import Iterable
from typing import get_args

from service.facts.observation import Observation
from service.verdict.drift.checkout import branch_findings, operation_findings
from service.verdict.drift.head import head_findings
from service.verdict.drift.unchecked import unchecked_findings
from service.verdict.drift.uncommitted import doubt_findings, uncommitted_findings
from service.verdict.drift.writer import FindingWriter
from service.verdict.model import CurrentGit, Drift, DriftFinding, DriftStatus, Impact, Options
from service.verdict.wording import Words


def judge_drift(seen: Observation, options: Options) -> Drift:
    git, write = seen.facts.git, FindingWriter(seen, Words(options.lang))
    changes = (
        *operation_findings(write),
        *branch_findings(write, options.branch),
        *head_findings(write),
        *uncommitted_findings(write),
    )
    differences = [finding for finding in changes if finding.is_difference]
    findings = (*changes, *doubt_findings(write, differences), *unchecked_findings(write))
    return Drift(
        status=_status(findings, has_git=git is not None),
        impact=worst(finding.impact for finding in findings),
        basis=seen.facts.uncommitted.basis,
        recorded=seen.handoff.metadata.git,
        current=CurrentGit(git.branch or options.branch, git.head, git.dirty) if git else None,
        findings=findings,
        since=seen.facts.baseline.since,
    )


def worst(impacts: Iterable[Impact]) -> Impact:
    return max(impacts, key=get_args(Impact).index, default="none")


def _status(findings: tuple[DriftFinding, ...], *, has_git: bool) -> DriftStatus:
    if any(finding.is_difference for finding in findings):
        return "drifted"
    if any(finding.is_unverified for finding in findings):
        return "unverified"
    return "consistent" if has_git else "not_applicable"
