"""The `pickup` command. Each subcommand has a module of its own."""

import os
import sys

import click

from service import __version__
from service.cli.brief import brief
from service.cli.check import check
from service.cli.release import release
from service.cli.serve import serve
from service.cli.validate import validate


@click.group(
    commands=[brief, check, release, serve, validate],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="pickup")
def main() -> None:
    """Find a coding agent's handoff, check it against Git and brief the next agent."""
    # In any other encoding, a handoff's paths would not match the files' names. So start again in UTF-8.
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
