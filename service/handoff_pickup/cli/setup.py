"""Define `pickup setup`, which adds `pickup hook` to a coding agent's settings or takes it out."""

import codecs
import json
import os
import re
import secrets
import shlex
import shutil
import stat
import sys
import sysconfig
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import click

from handoff_pickup.backend.nearest import top_of
from handoff_pickup.cli.output import fail, safe_text
from handoff_pickup.cli.report import FAILED
from handoff_pickup.disk.files import open_regular
from handoff_pickup.pathnames import is_within

JsonObject = dict[str, Any]

_PLAIN_COMMAND = "pickup hook"
_TIMEOUT_SECONDS = 10  # twice what the hook allows itself
# The commands that `pickup setup` has ever written, with a NUL between their words.
_OWN_COMMAND = re.compile(
    r"""
    (?: (?:[^\0]*/)? pickup                                      # pickup, /opt/venv/bin/pickup
      | env \0 PYTHONPATH=[^\0]* \0 [^\0]* \0 -P \0 -m \0 service  # see service/__main__.py
    ) \0 hook
    """,
    re.VERBOSE,
)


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
@click.option("--project", is_flag=True, help="Use the settings at the top of this repository, not yours.")
@click.option("--remove", is_flag=True, help="Take the hook out again.")
def setup(agent_name: str, project: bool, remove: bool) -> None:
    """Add `pickup hook` to a coding agent's settings."""
    agent = _AGENTS[agent_name]
    top = top_of(os.getcwd()) if project else None
    path = os.path.join(os.path.join(top, agent.folder) if top else _user_folder(agent), agent.file)
    if remove:
        handler = None
    else:
        handler = {"type": "command", "command": _hook_command(is_shared=project), "timeout": agent.timeout}
    try:
        if top:
            _check_stays_in_project(path, top)
        lines = _add(path, handler, agent, is_shared=project) if handler else _remove(path, agent)
    except (OSError, ValueError, RecursionError) as error:
        if handler:
            entry = {"hooks": {"SessionStart": [{"hooks": [handler]}]}}
            by_hand = f"Add this to it by hand:\n{_as_text(entry)}"
        else:
            by_hand = "If it has a hook that runs `pickup hook`, take that out by hand."
        fail(f"{path} was not changed: {_cause(error)}. {by_hand}", FAILED)
    click.echo(safe_text("\n".join(lines)))


def _user_folder(agent: _Agent) -> str:
    chosen = os.environ.get(agent.folder_variable) if agent.folder_variable else None
    return os.path.abspath(os.path.expanduser(chosen or f"~/{agent.folder}"))


def _check_stays_in_project(path: str, top: str) -> None:
    """Refuse a link out of the project. A cloned repository must not decide what else gets written."""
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


# The command


def _hook_command(*, is_shared: bool) -> str:
    """Write the command for the agent's shell, whose PATH may not be this one's."""
    program = _this_program()
    return _PLAIN_COMMAND if is_shared and _is_always_on_the_path(program) else shlex.join([program, "hook"])


def _this_program() -> str:
    """Find the `pickup` script: the one that is running, or else the one installed for this Python."""
    installed = os.path.join(sysconfig.get_path("scripts"), "pickup")
    for path in (sys.argv[0], os.path.realpath(sys.argv[0]), installed):
        if os.path.basename(path) == "pickup" and os.path.isfile(path) and os.access(path, os.X_OK):
            return os.path.abspath(path)
    raise click.ClickException("The hook needs the `pickup` program. Install Pickup, and run this again.")


def _is_always_on_the_path(program: str) -> bool:
    found = shutil.which("pickup")
    if not (found and os.path.isabs(found) and os.path.samefile(found, program)):
        return False
    # A virtual environment is on the PATH only while it is active. A link into one, as pipx makes, stays.
    prefix = Path(found).parent.parent
    return not any((prefix / marker).exists() for marker in ("pyvenv.cfg", "conda-meta"))


def _is_own(handler: object) -> bool:
    command = handler.get("command") if isinstance(handler, dict) else None
    try:
        return isinstance(command, str) and bool(_OWN_COMMAND.fullmatch("\0".join(shlex.split(command))))
    except ValueError:  # a quote that is never closed
        return False


# The entry, which has the same shape for all three agents


def _add(path: str, handler: JsonObject, agent: _Agent, *, is_shared: bool) -> list[str]:
    settings, encoding = _read(path)
    own, command = _own_handlers(settings), handler["command"]
    has_changed = not own or any(each["command"] != command for each in own)
    for each in own:
        each["command"] = command
    if not own:
        settings.setdefault("hooks", {}).setdefault("SessionStart", []).append({"hooks": [handler]})
    if has_changed:
        _write(path, settings, encoding)
    lines = [f"{path} {'now' if has_changed else 'already'} runs this as a session starts: {command}"]
    if is_shared and command != _PLAIN_COMMAND:
        lines.append("That path is this machine's. Others who use the file must run this setup themselves.")
    return [*lines, agent.last_step] if agent.last_step else lines


def _remove(path: str, agent: _Agent) -> list[str]:
    """Take out the hook, and each list, object, file and folder that this leaves empty."""
    settings, encoding = _read(path)
    if not _own_handlers(settings):
        return [f"{path} has no hook of Pickup's."]
    kept = []
    for group in settings["hooks"]["SessionStart"]:
        handlers = group.get("hooks", [])
        others = [handler for handler in handlers if not _is_own(handler)]
        if others == handlers:
            kept.append(group)
        elif others:
            kept.append(group | {"hooks": others})
    settings["hooks"]["SessionStart"] = kept
    if not kept:
        del settings["hooks"]["SessionStart"]
    if not settings["hooks"]:
        del settings["hooks"]
    if settings or os.path.islink(path):  # a link is the user's, and must still lead to settings
        _write(path, settings, encoding)
    else:
        _delete(path, agent)
    return [f"Removed the hook from {path}."]


def _own_handlers(settings: JsonObject) -> list[JsonObject]:
    """List Pickup's hooks. Raise ValueError if the settings do not have the expected shape."""
    _expect(settings, dict, "the top level")
    hooks = _expect(settings.get("hooks", {}), dict, "`hooks`")
    handlers = []
    for group in _expect(hooks.get("SessionStart", []), list, "`hooks.SessionStart`"):
        _expect(group, dict, "an item of `hooks.SessionStart`")
        handlers += _expect(group.get("hooks", []), list, "`hooks` in an item of `hooks.SessionStart`")
    return list(filter(_is_own, handlers))


def _expect(value: object, kind: type, name: str) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"{name} is not {'an object' if kind is dict else 'a list'}")
    return value


# The file


def _read(path: str) -> tuple[JsonObject, str]:
    """Return the settings and their encoding. Refuse JSON that could not be written back whole."""
    try:
        with open_regular(os.path.realpath(path)) as file:
            data = file.read()
    except FileNotFoundError:
        if os.path.islink(path):
            raise ValueError("it is a link to a file that does not exist") from None
        data = b""
    encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
    text = data.decode(encoding).rstrip() or "{}"
    return json.loads(text, object_pairs_hook=_with_unique_keys, parse_constant=_refuse_constant), encoding


def _with_unique_keys(pairs: list[tuple[str, object]]) -> JsonObject:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {json.dumps(key)} is repeated")
    return dict(pairs)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _as_text(settings: JsonObject) -> str:
    return json.dumps(settings, indent=2, ensure_ascii=False, allow_nan=False)


def _write(path: str, settings: JsonObject, encoding: str) -> None:
    """Write all or nothing, through a link, and keep the file's owner and permissions."""
    # Half a surrogate pair cannot be encoded, so it goes back as the JSON escape that it came from.
    data = f"{_as_text(settings)}\n".encode(encoding, "backslashreplace")
    target = os.path.realpath(path)
    _check_writable(target)
    before = os.stat(target) if os.path.exists(target) else None
    Path(path).parent.mkdir(exist_ok=True)
    temporary = f"{target}.{secrets.token_hex(4)}.tmp"
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if before else 0o666)
    try:
        with open(descriptor, "wb") as file:
            if before:
                with suppress(PermissionError):  # only root may give a file to another user
                    os.fchown(descriptor, before.st_uid, before.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(before.st_mode))
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)


def _delete(path: str, agent: _Agent) -> None:
    _check_writable(path)
    os.unlink(path)
    folder = os.path.dirname(path)
    if not (agent.folder_variable and os.environ.get(agent.folder_variable)):  # one that the user chose stays
        with suppress(OSError):  # it holds other files, or is a link
            os.rmdir(folder)


def _check_writable(path: str) -> None:
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise ValueError("it is read-only")
