"""`pickup check`, in this process."""

from dataclasses import dataclass

from handoff_pickup.app.pickup import Check
from handoff_pickup.app.since import Since, check_since
from handoff_pickup.cli.checker import Checker
from handoff_pickup.cli.local import Local, local_workspace
from handoff_pickup.cli.report import (
    Body,
    Report,
    check_report,
    with_passed_over,
)
from handoff_pickup.redaction import printable
from handoff_pickup.schemas.plain_bodies import findings_body
from handoff_pickup.verdict.model import Verdict


@dataclass(frozen=True)
class LocalChecker(Checker):
    since: str | None
    own_branch: bool
    prints_json: bool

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
        return check_report(self._body(checked.verdict), checked.result, folder=self.name)

    def _body(self, verdict: Verdict) -> Body:
        if not self.prints_json:
            return findings_body(verdict)
        from handoff_pickup.schemas import (  # only JSON is worth the time that these take to import
            bodies,
            outputs,
        )

        return bodies.verdict_body(outputs.Verdict, verdict)
