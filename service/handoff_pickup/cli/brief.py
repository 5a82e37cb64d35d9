"""`pickup brief`: what to read before saying yes."""

import sys

import click

from handoff_pickup.cli.formats import render
from handoff_pickup.cli.local import local_workspace
from handoff_pickup.cli.options import (
    branch_option,
    handoff_option,
    lang_option,
    read_settings,
    verdict_options,
    workspace_argument,
)
from handoff_pickup.cli.output import safe_text
from handoff_pickup.cli.report import NOT_CHECKED, problem_report
from handoff_pickup.errors import Problem
from handoff_pickup.redaction import printable
from handoff_pickup.schemas.bodies import problem_body
from handoff_pickup.verdict.brief import write_brief
from handoff_pickup.verdict.context import write_context
from handoff_pickup.verdict.model import Language, Options, Verdict


@click.command()
@workspace_argument
@handoff_option
@branch_option
@lang_option
@click.option("--context", is_flag=True, help="Print the next agent's Markdown context instead.")
@click.option("--max-tokens", type=int, help=f"The context's budget. [default: {Options.max_tokens}]")
def brief(
    workspace: str | None,
    handoff: str | None,
    branch: str | None,
    lang: Language,
    context: bool,
    max_tokens: int | None,
) -> None:
    """Print the few sentences to read before saying yes."""
    options = verdict_options(branch, lang=lang, max_tokens=max_tokens)
    try:
        local = local_workspace(read_settings(), workspace, handoff)
        verdict = local.pickup.verdict(local.selection, options)
    except Problem as problem:
        report = problem_report(printable(workspace or "."), problem_body(problem), NOT_CHECKED)
        click.echo(render("text", [report]), err=True)
        sys.exit(NOT_CHECKED)
    text = write_context(verdict) if context else _brief_for_a_person(verdict)
    click.echo(safe_text(text).rstrip())


def _brief_for_a_person(verdict: Verdict) -> str:
    """A handoff without sections has no summary, so its whole text follows the brief."""
    handoff = verdict.observation.handoff
    if handoff.mode == "plain_text":
        return f"{write_brief(verdict)}\n\n{handoff.text}"
    return write_brief(verdict)
