"""Where the `pickup` command starts. What it imports depends on the first argument, so it imports late."""

import sys

from handoff_pickup import __version__

# The commands that a person, an agent or a CI job waits for.
_SHORT_COMMANDS = ("brief", "check", "hook", "validate", "write")


def main(prog_name: str | None = None) -> None:
    arguments = sys.argv[1:]
    if arguments == ["--version"]:  # importing click would take longer than all the rest
        print(f"pickup, version {__version__}")
        return
    if arguments and arguments[0] in _SHORT_COMMANDS:
        from handoff_pickup.cli.startup import tune_for_a_short_run

        tune_for_a_short_run()
    if arguments and arguments[0] == "serve":
        from handoff_pickup.cli.heap import restart_with_heap_settings

        restart_with_heap_settings()
    from handoff_pickup.cli.commands import commands

    commands(prog_name=prog_name)
