"""What `pickup check` does alike, whether it checks here or asks a service."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from handoff_pickup.cli.report import (
    Report,
    no_handoff_report,
)
from handoff_pickup.errors import Problem
from handoff_pickup.redaction import printable
from handoff_pickup.settings import Settings
from handoff_pickup.verdict.decision import Gate
from handoff_pickup.verdict.model import Options
from handoff_pickup.workspace.resolve import AUTO


@dataclass(frozen=True)
class Checker(ABC):
    """Each method raises a Problem if nothing could be checked."""

    settings: Settings
    workspace: str | None
    handoff: str | None
    options: Options
    gate: Gate

    @property
    def name(self) -> str:
        return printable(self.workspace or ".")

    @abstractmethod
    def report(self) -> Report: ...

    @abstractmethod
    def head(self) -> str | None: ...

    def allowing_missing(self) -> Report:
        try:
            return self.report()
        except Problem as problem:
            if self.handoff not in (None, AUTO) or not _says_there_is_none(problem):
                raise
        return self._no_handoff("The workspace has no handoff.")

    def _no_handoff(self, cause: str) -> Report:
        """A copy that is on another commit may only be behind, so its lack of a handoff proves nothing."""
        if expected := self.options.expect_head:
            head = self.head()
            if not (head or "").startswith(expected.lower()):
                detail = f"The workspace was expected on {expected}, but it is on {head or 'no commit'}."
                raise Problem("state_changed", detail)
        return no_handoff_report(self.name, cause)


def _says_there_is_none(problem: Problem) -> bool:
    """False if the problem points to a handoff, or if `latest.md` is there and is not a usable file."""
    has_choices = problem.extra.get("snapshots") or problem.extra.get("other_handoffs")
    if problem.code != "handoff_not_found" or has_choices:
        return False
    # Only the text tells these cases apart, in a service's answer too.
    return "` does not exist." in problem.detail and "A folder above it has a handoff" not in problem.detail
