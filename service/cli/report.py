"""What a command found, and whether that passes. Built from the API's bodies, local or remote."""

import posixpath
from dataclasses import dataclass, field
from typing import Any, Literal

from service.verdict.model import UNVERIFIED_CODES

PASSED, FAILED, USAGE, NOT_CHECKED = 0, 1, 2, 3

Level = Literal["error", "warning", "notice"]


@dataclass(frozen=True)
class Entry:
    level: Level  # an error is what makes the report fail
    code: str
    message: str
    advice: str = ""
    details: list[str] = field(default_factory=list)
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Report:
    name: str
    headline: str
    entries: list[Entry]
    body: dict[str, Any]
    problem_exit: int | None = None

    @property
    def exit_code(self) -> int:
        return self.problem_exit or (
            FAILED if any(entry.level == "error" for entry in self.entries) else PASSED
        )


def _validation_entries(validation: dict[str, Any], file: str | None, fails: set[str]) -> list[Entry]:
    """`fails` holds severities and codes."""
    return [
        Entry(
            "error" if {finding["severity"], finding["code"]} & fails else "warning",
            finding["code"],
            finding["message"],
            finding["fix"],
            file=file,
            line=finding["line"],
        )
        for finding in validation["findings"]
    ]


def validation_report(file: str, validation: dict[str, Any], *, strict: bool) -> Report:
    entries = _validation_entries(validation, file, {"error", "warning"} if strict else {"error"})
    headline = "valid" if validation["valid"] else "not valid"
    return Report(file, headline, entries, {"file": file, "validation": validation})


def check_report(body: dict[str, Any], folder: str, *, fail_on: str, allow_unverified: bool) -> Report:
    """`folder` is the workspace as the user named it, which makes file names that a CI service can link."""

    def located(path: str | None) -> str | None:
        return path and posixpath.normpath(posixpath.join(folder, path))

    drift, handoff = body["drift"], body["handoff"]
    entries = []
    for finding in drift["findings"]:
        if finding["code"] in UNVERIFIED_CODES:
            level: Level = "warning" if allow_unverified else "error"
        elif finding["impact"] == "none":
            level = "notice"
        else:
            level = "warning" if fail_on == "relevant" and finding["impact"] == "unrelated" else "error"
        details = [f"{commit['hash'][:7]} {commit['subject']}" for commit in finding["commits"][:10]]
        details += finding["paths"][:20] if finding["paths_total"] > 3 else []
        if finding["paths_total"] > 20:
            details.append(f"and {finding['paths_total'] - 20} more paths")
        file = located(finding["paths"][0] if finding["paths"] else handoff["path"])
        entries.append(Entry(level, finding["code"], finding["message"], finding["remedy"], details, file))
    entries += _validation_entries(
        body["validation"], located(handoff["path"]), {"error", "handoff_incomplete"}
    )
    headline = drift["status"].replace("_", " ")
    if drift["status"] == "drifted":
        headline += f", impact {drift['impact']}"
    if not body["validation"]["valid"]:
        headline += "; the handoff is not valid"
    return Report(located(handoff["path"]) or "uploaded handoff", headline, entries, body)


def problem_report(name: str, problem: dict[str, Any], exit_code: int) -> Report:
    names = [snapshot["name"] for snapshot in problem.get("snapshots", [])] + problem.get(
        "other_handoffs", []
    )
    entry = Entry("error", problem["code"], problem["detail"], details=names[:20])
    return Report(name, problem["title"].lower(), [entry], problem, exit_code)
