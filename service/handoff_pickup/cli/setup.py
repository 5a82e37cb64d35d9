"""`pickup setup`: adds `pickup hook` to a coding agent's settings, or takes it out."""

import json
import os
import shlex
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import click

import handoff_pickup
from handoff_pickup.cli.hook_entry import Entry
from handoff_pickup.cli.output import fail, safe_text
from handoff_pickup.cli.report import FAILED
from handoff_pickup.cli.settings_file import add_hook, remove_hook
from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.mount import Mount
from handoff_pickup.git.checkout import find_top
from handoff_pickup.pathnames import is_within

_PLAIN_COMMAND = "pickup hook"
_TIMEOUT_SECONDS = 10  # twice what the hook allows itself


@dataclass(frozen=True)
class _Agent:
    folder: str
    file: str
    timeout: int  # in the agent's own unit
    folder_variable: str | None = None  # moves the user's folder
    last_step: str | None = None  # a consent that only the user may give


_AGENTS = {
    "claude": _Agent(".claude", "settings.json", _TIMEOUT_SECONDS, "CLAUDE_CONFIG_DIR"),
    "codex": _Agent(
        ".codex",
        "hooks.json",
        _TIMEOUT_SECONDS,
        "CODEX_HOME",
        last_step="Codex skips the hook until you approve it: start Codex and run /hooks.",
    ),
    "gemini": _Agent(
        ".gemini",
        "settings.json",
        _TIMEOUT_SECONDS * 1000,
        last_step="Gemini CLI runs the hook only in a folder that you trust: trust it when Gemini CLI asks.",
    ),
}


@click.command()
@click.argument("agent_name", type=click.Choice(list(_AGENTS)))
@click.option("--project", is_flag=True, help="Use the settings at the top of this working tree, not yours.")
@click.option("--remove", is_flag=True, help="Take the hook out again.")
def setup(agent_name: str, project: bool, remove: bool) -> None:
    """Add `pickup hook` to a coding agent's settings."""
    agent = _AGENTS[agent_name]
    top = (find_top(os.getcwd(), Disk(Mount("/"))) or os.getcwd()) if project else None
    path = os.path.join(os.path.join(top, agent.folder) if top else _user_folder(agent), agent.file)
    entry = Entry(_hook_command(is_shared=project), agent.timeout)
    try:
        if top:
            _check_stays_in_project(path, top)
        lines = _remove(path) if remove else _add(path, entry, agent, is_shared=project)
    except (OSError, ValueError, RecursionError) as error:
        by_hand = (
            "If it has a hook that runs `pickup hook`, take that out by hand."
            if remove
            else f"Add this to it by hand:\n{entry.as_whole_settings}"
        )
        fail(f"{path} was not changed: {_cause(error)}. {by_hand}", FAILED)
    click.echo(safe_text("\n".join(lines)))


def _add(path: str, entry: Entry, agent: _Agent, *, is_shared: bool) -> list[str]:
    has_changed = add_hook(path, entry)
    lines = [f"{path} {'now' if has_changed else 'already'} runs this as a session starts: {entry.command}"]
    if is_shared and entry.command != _PLAIN_COMMAND:
        lines.append("That path is this machine's. Others who use the file must run this setup themselves.")
    return [*lines, agent.last_step] if agent.last_step else lines


def _remove(path: str) -> list[str]:
    return [f"Removed the hook from {path}." if remove_hook(path) else f"{path} has no hook of Pickup's."]


def _user_folder(agent: _Agent) -> str:
    chosen = os.environ.get(agent.folder_variable) if agent.folder_variable else None
    return os.path.abspath(os.path.expanduser(chosen or f"~/{agent.folder}"))


def _check_stays_in_project(path: str, top: str) -> None:
    """A cloned repository chooses its own links, so they must not decide what else gets written."""
    target = os.path.realpath(path)
    if not is_within(target, top) or is_within(target, os.path.join(top, ".git")):
        raise ValueError(f"a link leads out of the project's files, to {target}")


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not plain JSON, with no comments (line {error.lineno}: {error.msg})"
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8"
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return (error.strerror if isinstance(error, OSError) else None) or str(error)


def _hook_command(*, is_shared: bool) -> str:
    """For the agent's shell, whose PATH may not be this one's."""
    program = _this_program()
    if program is None:
        # -P keeps Python from importing a folder named `service` in the user's project instead.
        checkout = Path(handoff_pickup.__file__).parent.parent
        return shlex.join(["env", f"PYTHONPATH={checkout}", sys.executable, "-P", "-m", "service", "hook"])
    return _PLAIN_COMMAND if is_shared and _is_always_on_the_path(program) else shlex.join([program, "hook"])


def _this_program() -> str | None:
    """The `pickup` script. Under `python -m service`, the one that was installed for this Python."""
    for path in (sys.argv[0], os.path.join(sysconfig.get_path("scripts"), "pickup")):
        if os.path.basename(path) == "pickup" and os.path.isfile(path) and os.access(path, os.X_OK):
            return os.path.abspath(path)
    return None


def _is_always_on_the_path(program: str) -> bool:
    """A virtual environment is on the PATH only while it is active. A link into one, as pipx makes, stays."""
    found = shutil.which("pickup")
    if not (found and os.path.isabs(found) and os.path.samefile(found, program)):
        return False
    prefix = Path(found).parent.parent
    return not any((prefix / marker).exists() for marker in ("pyvenv.cfg", "conda-meta"))
