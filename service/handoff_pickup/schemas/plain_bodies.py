"""The bodies that are built without marshmallow, which is slow to import. They are redacted too."""

from typing import Any

from handoff_pickup import errors
from handoff_pickup.handoff.model import Validation
from handoff_pickup.redaction import printable_tree
from handoff_pickup.verdict.model import DriftFinding, Verdict


def findings_body(verdict: Verdict) -> dict[str, Any]:
    """The part of `/v1/pickup`'s body that says what was found. It is all that a check or the hook reads."""
    seen, drift = verdict.observation, verdict.drift
    body: dict[str, Any] = printable_tree(
        {
            "handoff": {"path": seen.path, "alternatives": seen.alternatives},
            "drift": {
                **_members(drift, "status", "impact"),
                "current": drift.current and _members(drift.current, "branch", "head", "dirty"),
                "findings": [_drift_finding(finding) for finding in drift.findings],
            },
            **_members(verdict, "reasons", "approved_reasons"),
        }
    )
    return body | {"validation": validation_body(seen.validation)}


def validation_body(validation: Validation) -> dict[str, Any]:
    findings = [_members(each, "code", "severity", "message", "fix", "line") for each in validation.findings]
    return {"valid": validation.valid, "findings": printable_tree(findings)}


def problem_body(problem: errors.Problem, request_id: str = "") -> dict[str, Any]:
    body: dict[str, Any] = printable_tree(
        {
            "type": f"urn:pickup:problem:{problem.code}",
            "title": problem.title,
            "status": problem.status,
            "code": problem.code,
            "detail": problem.detail,
            "request_id": request_id,
            **problem.extra,
        }
    )
    return body


def _drift_finding(finding: DriftFinding) -> dict[str, object]:
    return {
        **_members(finding, "code", "impact", "message", "remedy", "paths", "paths_total", "commits_total"),
        "commits": [_members(commit, "hash", "subject") for commit in finding.commits],
    }


def _members(value: object, *names: str) -> dict[str, object]:
    return {name: getattr(value, name) for name in names}
