"""Where a session starts, and a verdict as it is seen from there."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from handoff_pickup.cli.report import Body
from handoff_pickup.verdict.decision import concerns_in
from handoff_pickup.verdict.session_start import (
    MAX_AGE,
    Checked,
)

MAX_AGE_SECONDS = int(MAX_AGE.total_seconds())


@dataclass(frozen=True)
class Place:
    session_folder: str
    workspace: str

    def relative(self, path: str) -> str:
        """A path in the workspace, as seen from the session's folder."""
        return os.path.relpath(os.path.join(self.workspace, path), self.session_folder)


def checked_from(
    place: Place, body: Body, created: datetime | None, context: Callable[[int], str]
) -> Checked:
    findings = body["drift"]["findings"]
    later_commits = [
        each["commits_total"] for each in findings if each["code"] in ("head_ahead", "head_diverged")
    ]
    failures = [each["message"] for each in findings if each["code"] == "git_unreadable"]
    return Checked(
        file=place.relative(body["handoff"]["path"]),
        workspace=place.relative("."),
        reasons=concerns_in(body),
        stated_date=created,
        commits_behind=max(later_commits, default=0),
        git_failure=failures[0] if failures and body["drift"]["current"] is None else None,
        brief=body["summary"]["brief"],
        context=context,
    )
