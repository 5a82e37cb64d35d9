"""`pickup check`, in this process."""

from dataclasses import dataclass

from handoff_pickup.app.pickup import Check
from handoff_pickup.app.since import Since, check_since
from handoff_pickup.cli.checker import Checker
from handoff_pickup.cli.local import Local, local_workspace
from handoff_pickup.cli.report import (
    Report,
    check_report,
    with_passed_over,
)
from handoff_pickup.redaction import printable
from handoff_pickup.schemas import outputs
from handoff_pickup.schemas.bodies import verdict_body


@dataclass(frozen=True)
class LocalChecker(Checker):
    since: str | None
    own_branch: bool

    def report(self) -> Report:
        local = self._local()
        if self.since is not None:
            return self._report_since(local, Since(self.since, self.own_branch))
        return self._report_of(local.pickup.check(local.selection, self.options, self.gate))

    def head(self) -> str | None:
        local = self._local()
        git = local.pickup.state(local.selection.workspace).git
        return git.head if git else None

    def _report_since(self, local: Local, since: Since) -> Report:
        found = check_since(local.pickup, local.selection.workspace, since, self.options, self.gate)
        if found.check:
            report = self._report_of(found.check)
        else:
            whose = " of this branch" if found.of_other_branches else ""
            cause = f"The commits since `{since.ref}` add or change no handoff{whose} in this folder."
            report = self._no_handoff(printable(cause))
        return with_passed_over(report, list(map(printable, found.of_other_branches)))

    def _local(self) -> Local:
        return local_workspace(self.settings, self.workspace, self.handoff)

    def _report_of(self, checked: Check) -> Report:
        return check_report(verdict_body(outputs.Verdict, checked.verdict), checked.result, folder=self.name)
