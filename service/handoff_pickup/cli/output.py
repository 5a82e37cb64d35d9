"""How a command prints and exits."""

import sys
from typing import NoReturn

import click

from handoff_pickup.cli.formats import disarm_ci_commands, render
from handoff_pickup.cli.report import Report
from handoff_pickup.redaction import printable


def safe_text(text: str) -> str:
    """Without secrets, terminal escapes, or anything that a CI runner would obey."""
    return disarm_ci_commands(printable(text))


def fail(message: object, exit_code: int) -> NoReturn:
    click.echo(safe_text(f"pickup: {message}"), err=True)
    sys.exit(exit_code)


def finish(format_name: str, reports: list[Report], *, as_list: bool = False) -> NoReturn:
    """Prints the reports, and exits with the worst one's code."""
    click.echo(render(format_name, reports, as_list=as_list))
    sys.exit(max(report.exit_code for report in reports))
