"""The subcommands of `pickup`. Each has a module of its own."""

import os
import sys
from importlib import import_module

import click

from handoff_pickup import __version__

# Each is the function of that name in the module of that name.
_COMMANDS = ["brief", "check", "hook", "mcp", "release", "serve", "setup", "validate", "write"]


class _LazyGroup(click.Group):
    """Imports a command only when it is run, so that none waits for what another needs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"handoff_pickup.cli.{cmd_name}"), cmd_name)
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="pickup")
def commands() -> None:
    """Find a coding agent's handoff, check it against Git and brief the next agent."""
    # In any other encoding, a handoff's paths would not match the files' names. So start again in UTF-8.
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
