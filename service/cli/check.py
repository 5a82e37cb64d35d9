"""`pickup check`: a verdict as an exit code, for CI and hooks."""

import click

from service.cli.local import local_workspace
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
from service.cli.remote import remote_verdict
from service.cli.report import NOT_CHECKED, USAGE, check_report, problem_report
from service.errors import Problem
from service.redaction import printable
from service.schemas import outputs
from service.schemas.bodies import problem_body, verdict_body
from service.verdict.gate import Gate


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
    format_name: str,
    lang: str,
) -> None:
    """Check a workspace against its handoff, for CI and hooks.

    Exits with 0 if it passed; 1 if it is drifted or unverified, or the handoff is invalid, superseded or
    another workspace's; 2 on wrong usage; 3 if it could not be checked.
    """
    settings = read_settings()
    options = verdict_options(branch, expect_head=expect_head, lang=lang)
    if url is not None and not url.startswith(("http://", "https://")):
        raise click.BadParameter("Must start with http:// or https://.", param_hint="--url")
    gate = Gate("unrelated" if fail_on == "relevant" else "none", allow_unverified)
    name = printable(workspace or ".")
    try:
        if url:
            body = remote_verdict(url, settings.token, workspace, handoff, options)
            report = check_report(body, gate.judge_body(body), folder=".")
        else:
            local = local_workspace(settings, workspace, handoff)
            checked = local.pickup.check(local.selection, options, gate)
            report = check_report(verdict_body(outputs.Verdict, checked.verdict), checked.result, folder=name)
    except Problem as problem:
        exit_code = USAGE if problem.code == "invalid_request" else NOT_CHECKED
        report = problem_report(name, problem_body(problem), exit_code)
    finish(format_name, [report])
