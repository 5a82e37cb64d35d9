"""`pickup check`: a verdict as an exit code, for CI and hooks."""

import click

from handoff_pickup.cli.checker import Checker
from handoff_pickup.cli.options import (
    branch_option,
    format_option,
    handoff_option,
    lang_option,
    read_settings,
    verdict_options,
    workspace_argument,
)
from handoff_pickup.cli.output import finish
from handoff_pickup.cli.report import (
    NOT_CHECKED,
    USAGE,
    problem_report,
)
from handoff_pickup.errors import Problem
from handoff_pickup.schemas.bodies import problem_body
from handoff_pickup.verdict.decision import Gate
from handoff_pickup.verdict.model import Language
from handoff_pickup.workspace.resolve import AUTO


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
    lang: Language,
) -> None:
    """Check a workspace against its handoff, for CI and hooks.

    Exits with 0 if it passed; 1 if it is drifted or unverified, or the handoff is invalid, superseded or
    another workspace's; 2 on wrong usage; 3 if it could not be checked.
    """
    settings = read_settings()
    options = verdict_options(branch, expect_head=expect_head, lang=lang)
    _refuse_wrong_usage(url, handoff, since, own_branch)
    gate = Gate("unrelated" if fail_on == "relevant" else "none", allow_unverified)
    # Each way imports only what it needs: the HTTP client, or Git and the parser.
    checker: Checker
    if url:
        from handoff_pickup.cli.remote import RemoteChecker

        checker = RemoteChecker(settings, workspace, handoff, options, gate, url)
    else:
        from handoff_pickup.cli.local_checker import LocalChecker

        checker = LocalChecker(settings, workspace, handoff, options, gate, since, own_branch)
    try:
        report = checker.allowing_missing() if allow_missing and since is None else checker.report()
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
