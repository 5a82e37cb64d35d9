"""`pickup check`: a verdict as an exit code, for CI and hooks."""

from dataclasses import dataclass

import click

from service.cli.local import Local, has_broken_link, local_head, local_workspace
from service.cli.options import (
    branch_option,
    format_option,
    handoff_option,
    lang_option,
    read_settings,
    verdict_options,
    workspace_argument,
)
from service.cli.output import finish
from service.cli.remote import remote_head, remote_verdict
from service.cli.report import (
    NOT_CHECKED,
    USAGE,
    Report,
    check_report,
    no_handoff_report,
    problem_report,
    with_passed_over,
)
from service.errors import Problem
from service.pickup.reader import Check
from service.pickup.since import Since, check_since
from service.redaction import printable
from service.schemas import outputs
from service.schemas.bodies import problem_body, verdict_body
from service.settings import Settings
from service.verdict.gate import Gate
from service.verdict.model import Options
from service.workspace.resolve import AUTO


@click.command()
@workspace_argument
@handoff_option
@branch_option
@click.option(
    "--url", metavar="URL", help="Ask this service, with PICKUP_TOKEN. WORKSPACE is then as it knows it."
)
@click.option("--expect-head", metavar="HASH", help="Check nothing unless the workspace is on this commit.")
@click.option(
    "--fail-on",
    type=click.Choice(["any", "relevant"]),
    default="any",
    show_default=True,
    help="With relevant, drift outside the task's paths passes.",
)
@click.option("--allow-unverified", is_flag=True, help="Let pass what could not be compared.")
@click.option("--allow-missing", is_flag=True, help="Pass if the workspace has no handoff at all.")
@click.option(
    "--since",
    metavar="REF",
    help="Check the newest handoff that the commits since REF add or change. Pass if there is none.",
)
@click.option(
    "--own-branch", is_flag=True, help="With --since, pass over handoffs written on another branch."
)
@format_option
@lang_option
def check(
    workspace: str | None,
    handoff: str | None,
    branch: str | None,
    url: str | None,
    expect_head: str | None,
    fail_on: str,
    allow_unverified: bool,
    allow_missing: bool,
    since: str | None,
    own_branch: bool,
    format_name: str,
    lang: str,
) -> None:
    """Check a workspace against its handoff, for CI and hooks.

    Exits with 0 if it passed; 1 if it is drifted or unverified, or the handoff is invalid, superseded or
    another workspace's; 2 on wrong usage; 3 if it could not be checked.
    """
    settings = read_settings()
    options = verdict_options(branch, expect_head=expect_head, lang=lang)
    _refuse_wrong_usage(url, handoff, since, own_branch)
    gate = Gate("unrelated" if fail_on == "relevant" else "none", allow_unverified)
    checker = _Checker(settings, workspace, handoff, url, options, gate)
    try:
        if since is not None:
            report = checker.since(Since(since, own_branch))
        else:
            report = checker.allowing_missing() if allow_missing else checker.report()
    except Problem as problem:
        exit_code = USAGE if problem.code == "invalid_request" else NOT_CHECKED
        report = problem_report(checker.name, problem_body(problem), exit_code)
    finish(format_name, [report])


def _refuse_wrong_usage(url: str | None, handoff: str | None, since: str | None, own_branch: bool) -> None:
    if url is not None and not url.startswith(("http://", "https://")):
        raise click.BadParameter("Must start with http:// or https://.", param_hint="--url")
    if since is None and own_branch:
        raise click.UsageError("--own-branch needs --since.")
    if since is not None and url:
        raise click.UsageError("--since reads this clone's commits, so it cannot be given with --url.")
    if since is not None and handoff not in (None, AUTO):
        raise click.UsageError("--since chooses the handoff, so --handoff cannot name one.")


@dataclass(frozen=True)
class _Checker:
    """Each method raises a Problem if nothing could be checked."""

    settings: Settings
    workspace: str | None
    handoff: str | None
    url: str | None
    options: Options
    gate: Gate

    @property
    def name(self) -> str:
        return printable(self.workspace or ".")

    def report(self) -> Report:
        if self.url:
            body = remote_verdict(self.url, self.settings.token, self.workspace, self.handoff, self.options)
            return check_report(body, self.gate.judge_body(body), folder=".")
        local = self._local()
        return self._report_of(local.pickup.check(local.selection, self.options, self.gate))

    def allowing_missing(self) -> Report:
        try:
            return self.report()
        except Problem as problem:
            if self.handoff not in (None, AUTO) or not _says_there_is_none(problem):
                raise
            if not self.url and has_broken_link(self._local()):
                raise Problem("unreadable", "A link on the way to `latest.md` leads nowhere.") from None
        return self._no_handoff("The workspace has no handoff.")

    def since(self, since: Since) -> Report:
        local = self._local()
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

    def _no_handoff(self, cause: str) -> Report:
        """A copy that is on another commit may only be behind, so its lack of a handoff proves nothing."""
        if expected := self.options.expect_head:
            token = self.settings.token
            head = remote_head(self.url, token, self.workspace) if self.url else local_head(self._local())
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
