"""Define `pickup write`, for which the agent writes the body and Pickup adds the facts."""

import os
import sys

import click

from handoff_pickup.app.writing import WriteRequest, write_handoff
from handoff_pickup.cli.commands import STANDARD_INPUT, read_settings, read_text, workspace_argument
from handoff_pickup.cli.output import fail, safe_text
from handoff_pickup.cli.report import FAILED
from handoff_pickup.errors import Problem
from handoff_pickup.handoff.writing import TEMPLATE, NotWritten, task_name


@click.command()
@workspace_argument
@click.option("--task", metavar="NAME", help="Two to five words, the same for each handoff of the task.")
@click.option("--agent", metavar="NAME", help="Who writes it, such as claude-code. [default: unknown]")
@click.option("--model", metavar="NAME", help="The agent's model.")
@click.option("--spec", metavar="TEXT", help="The path, link or ticket number of the requirements.")
@click.option("--transcript", metavar="FILE", help="The agent's raw log. It is named, and not read.")
@click.option("--template", is_flag=True, help="Print a body to fill in, and write nothing.")
def write(
    workspace: str | None,
    task: str | None,
    agent: str | None,
    model: str | None,
    spec: str | None,
    transcript: str | None,
    template: bool,
) -> None:
    """Write a handoff from the body on standard input, and print the prompt for the next agent.

    Exits with 0 if it was written; 1 if it was not, and nothing has changed; 2 on wrong usage.
    """
    if template:
        click.echo(TEMPLATE, nl=False)
        return
    task = _checked_task(task)
    if sys.stdin is None or sys.stdin.isatty():
        raise click.UsageError("Give the body on standard input: pickup write --task NAME < body.md")
    transcript = transcript and os.path.abspath(os.path.expanduser(transcript))
    options = {"source_agent": agent, "source_model": model, "spec": spec, "transcript": transcript}
    stated = {key: value.strip() for key, value in options.items() if value}
    try:
        request = WriteRequest(workspace or ".", task, read_text(STANDARD_INPUT), stated)
        written = write_handoff(request, read_settings())
    except (NotWritten, Problem) as error:
        fail(f"Nothing was written. {error}", FAILED)
    for warning in written.warnings:
        click.echo(safe_text(f"pickup: warning: {warning}"), err=True)
    click.echo(os.fsencode(written.prompt))  # not redacted, since its paths must stay exact


def _checked_task(task: str | None) -> str:
    if task is None:
        raise click.UsageError("Name the task, as in --task cart-totals.")
    try:
        return task_name(task)
    except NotWritten as error:
        raise click.BadParameter(safe_text(str(error)), param_hint="--task") from None
