"""The `pickup` command."""

import os
import sys
from typing import NoReturn

import click
from marshmallow import ValidationError

from service import __version__
from service.cli import sources
from service.cli.formats import FORMATS, inert, render
from service.cli.report import (
    FAILED,
    NOT_CHECKED,
    USAGE,
    Report,
    check_report,
    problem_report,
    validation_report,
)
from service.errors import Problem
from service.pickup import Pickup
from service.redaction import printable
from service.schemas import outputs
from service.schemas.bodies import problem_body, verdict_body
from service.settings import Settings, SettingsError, load_settings
from service.verdict.brief import write_brief
from service.verdict.context import write_context
from service.verdict.model import Options

_workspace = click.argument("workspace", required=False)
_handoff = click.option(
    "--handoff",
    metavar="FILE",
    help="A file, a snapshot's name, or - for standard input. [default: latest.md]",
)
_branch = click.option(
    "--branch",
    metavar="NAME",
    help="The branch that a detached checkout stands for. [default: GitHub's or GitLab's]",
)
_lang = click.option("--lang", type=click.Choice(["en", "zh"]), default="en", show_default=True)
_format = click.option(
    "--format", "format_name", type=click.Choice(FORMATS), default="text", show_default=True
)


def _fail(message: object, exit_code: int) -> NoReturn:
    click.echo(inert(printable(f"pickup: {message}")), err=True)
    sys.exit(exit_code)


def _settings() -> Settings:
    try:
        return load_settings(os.environ)
    except SettingsError as error:
        _fail(error, USAGE)


def _options(branch: str | None, **values: object) -> Options:
    try:
        return sources.checked_options(branch=branch or sources.ci_branch(os.environ), **values)
    except ValidationError as error:
        name, messages = next(iter(error.messages_dict.items()))
        raise click.BadParameter(messages[-1], param_hint=f"--{name.replace('_', '-')}") from None


def _finish(format_name: str, reports: list[Report], *, many: bool = False) -> NoReturn:
    click.echo(render(format_name, reports, many=many))
    sys.exit(max(report.exit_code for report in reports))


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="pickup")
def main() -> None:
    """Find a coding agent's handoff, check it against Git and brief the next agent."""
    if sys.getfilesystemencoding() != "utf-8":  # else a handoff's paths would not match the files' names
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]


@main.command()
@click.option("--demo", is_flag=True, help="Serve a few throwaway repositories, and print calls to try.")
def serve(demo: bool) -> None:
    """Run the service. PICKUP_* variables configure it."""
    from service.api import server
    from service.demo import build_demo, calls_to_try
    from service.git.runner import GitFailure

    settings = _settings()
    try:
        if not demo:
            server.serve(settings, lambda url: None)
            return
        with server.scratch_folder("pickup-demo-") as folder:
            server.serve(
                build_demo(folder, settings), lambda url: click.echo(calls_to_try(url, settings.token))
            )
    except (SettingsError, GitFailure) as error:
        _fail(error, USAGE)


@main.command()
@_workspace
@_handoff
@_branch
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
@_format
@_lang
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

    Exits with 0 if it passed; 1 if it is drifted, unverified or invalid; 2 on wrong usage; 3 if it could
    not be checked.
    """
    settings, options = _settings(), _options(branch, expect_head=expect_head, lang=lang)
    if url is not None and not url.startswith(("http://", "https://")):
        raise click.BadParameter("Must start with http:// or https://.", param_hint="--url")
    name = printable(workspace or ".")
    try:
        if url:
            body = sources.remote_verdict(url, settings.token, workspace, handoff, options)
            folder = "."
        else:
            verdict = sources.local_verdict(settings, workspace, handoff, options)
            body, folder = verdict_body(outputs.Verdict, verdict), name
        report = check_report(body, folder, fail_on=fail_on, allow_unverified=allow_unverified)
    except Problem as problem:
        report = problem_report(
            name, problem_body(problem), USAGE if problem.code == "invalid_request" else NOT_CHECKED
        )
    _finish(format_name, [report])


@main.command()
@_workspace
@_handoff
@_branch
@_lang
@click.option("--context", is_flag=True, help="Print the next agent's Markdown context instead.")
@click.option("--max-tokens", type=int, help=f"The context's budget. [default: {Options.max_tokens}]")
def brief(
    workspace: str | None,
    handoff: str | None,
    branch: str | None,
    lang: str,
    context: bool,
    max_tokens: int | None,
) -> None:
    """Print the few sentences to read before saying yes."""
    try:
        options = _options(branch, lang=lang, max_tokens=max_tokens)
        verdict = sources.local_verdict(_settings(), workspace, handoff, options)
    except Problem as problem:
        report = problem_report(printable(workspace or "."), problem_body(problem), NOT_CHECKED)
        click.echo(render("text", [report]), err=True)
        sys.exit(NOT_CHECKED)
    text = write_context(verdict) if context else write_brief(verdict)
    if not context and verdict.seen.handoff.mode == "plain_text":
        text += f"\n\n{verdict.seen.handoff.text}"
    click.echo(inert(printable(text)).rstrip())


@main.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@_format
def validate(files: tuple[str, ...], strict: bool, format_name: str) -> None:
    """Check that handoff files are well formed. Git is not looked at.

    Exits with 0 if all are valid; 1 if one is not; 3 if one could not be read.
    """
    reports = []
    for file in files:
        try:
            reports.append(validation_report(printable(file), sources.local_validation(file), strict=strict))
        except Problem as problem:
            is_faulty = problem.code in ("not_utf8", "too_large")
            body = {"file": printable(file)} | problem_body(problem)
            reports.append(problem_report(printable(file), body, FAILED if is_faulty else NOT_CHECKED))
    _finish(format_name, reports, many=True)


@main.command()
@click.argument("workspace")
def release(workspace: str) -> None:
    """Free a claim whose holder is lost. Run it on the server, with the server's settings."""
    from service.logs import configure_logs
    from service.store.claims import Store
    from service.store.database import Database

    configure_logs()
    settings = _settings()
    try:
        store, pickup = Store(Database(settings)), Pickup(settings)
        claim = store.free(pickup.tree_of(workspace, must_exist=False))
        tree = claim.tree if claim else pickup.tree_of(workspace)
    except SettingsError as error:
        _fail(error, USAGE)
    except Problem as problem:
        _fail(problem.detail, NOT_CHECKED)
    said = (
        f"Freed `{tree}`, which {claim.holder} held with fence {claim.fence}."
        if claim
        else f"`{tree}` is not claimed."
    )
    click.echo(inert(printable(said)))
