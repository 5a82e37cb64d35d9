"""Prepare the process for the `pickup` command, and then run it."""

import gc
import os
import signal
import sys

_NOT_ON_WINDOWS = "Pickup does not run on Windows, except for `pickup check --url`. Use WSL or Docker."


def main() -> None:
    _search_pythonpath_last()
    if sys.platform == "win32":
        _exit_unless_portable(sys.argv[1:])
    else:
        _prepare_posix()
    if sys.argv[1:2] not in (["serve"], ["mcp"]):
        gc.set_threshold(100_000)  # a short command spends its time on imports, which leave no garbage
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    from handoff_pickup.cli.commands import commands  # only now, when no project can stand in for a library

    commands(prog_name="pickup")


def _search_pythonpath_last() -> None:
    """Keep a project's own `git/`, `mcp/` or `yaml.py` from being imported in place of Pickup's libraries.

    An agent passes the user's PYTHONPATH on to its hook. A folder that holds Pickup keeps its place.
    """
    folders = {os.path.abspath(each) for each in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    sys.path.sort(key=lambda each: each in folders and not os.path.isdir(f"{each}/handoff_pickup"))


def _exit_unless_portable(arguments: list[str]) -> None:
    """Say in one line that Windows is not supported, unless the command needs neither Git nor file locks."""
    asks_a_service = arguments[:1] == ["check"] and any(each.split("=")[0] == "--url" for each in arguments)
    if asks_a_service or arguments == ["--version"]:
        return
    if arguments[:1] == ["hook"]:  # an agent takes the exit code 2 as an order to stop
        print(f'{{"systemMessage": "{_NOT_ON_WINDOWS}"}}')
        sys.exit(0)
    print(_NOT_ON_WINDOWS, file=sys.stderr)
    sys.exit(2)


def _prepare_posix() -> None:
    # In any other encoding, a handoff's paths would not match the files' names. So start again in UTF-8.
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is inherited as ignored, Git's exit codes are lost
