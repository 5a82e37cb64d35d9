"""Define `pickup hook`, which briefs a coding agent when its session starts."""

import json
import os
import select
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar

import click

from handoff_pickup.backend.nearest import nearest_workspace, top_of
from handoff_pickup.cli.commands import is_root_set
from handoff_pickup.errors import Problem
from handoff_pickup.redaction import printable
from handoff_pickup.settings import SettingsError, load_settings
from handoff_pickup.verdict.decision import concerns_in
from handoff_pickup.verdict.session_start import (
    CONTINUING_SOURCES,
    MAX_AGE,
    Announcement,
    Checked,
    announce,
    not_checked,
)
from handoff_pickup.workspace.resolve import AUTO

if TYPE_CHECKING:
    from handoff_pickup.backend.backend import Backend

T = TypeVar("T")

# The hook ends within 5 s. What the check leaves of that is for starting Python and for stopping Git.
_CHECK_SECONDS = 3.8
_STOP_SECONDS = 0.3
_SERVICE_SECONDS = 1.5  # leaves time to check here instead
_INPUT_SECONDS = 1.0
_INPUT_BYTES = 1024 * 1024


# No argument may be a usage error, since agents take the exit code 2 as an order to stop.
@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("ignored", nargs=-1, type=click.UNPROCESSED, metavar="")
def hook(ignored: tuple[str, ...]) -> None:
    """Brief a coding agent as its session starts.

    `pickup setup` adds this command to the agent's settings. It reads the agent's JSON on standard input,
    prints one JSON object or nothing, and always exits with 0. With PICKUP_URL it asks that service.
    """
    if ignored in (("-h",), ("--help",)):
        click.echo(click.get_current_context().get_help())
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a hook that is ended stops its Git
    with suppress(OSError, KeyboardInterrupt):
        click.echo(answer(descriptor=0), nl=False)
    os._exit(0)  # an ordinary exit could wait for a thread that is stuck


def answer(descriptor: int) -> str:
    """Read the agent's event, and return the hook's output in time, whatever goes wrong."""
    try:
        announcement = _run_within(_CHECK_SECONDS, lambda stops: _announce(_read_event(descriptor), stops))
    except TimeoutError:
        announcement = not_checked(
            "The check took too long. Run `pickup brief --handoff auto` to wait for it."
        )
    except (Problem, SettingsError) as error:
        announcement = not_checked(printable(str(error)))
    except Exception as error:  # its message is left out, since it could quote the handoff or a secret
        name = type(error).__name__
        announcement = not_checked(f"It met an unexpected {name}. Try `pickup brief --handoff auto`.")
    if announcement is None:
        return ""
    output: dict[str, object] = {"systemMessage": announcement.for_user}
    if context := announcement.for_model:
        output["hookSpecificOutput"] = {"hookEventName": "SessionStart", "additionalContext": context}
    return json.dumps(output) + "\n"


def _run_within(seconds: float, work: Callable[[ExitStack], T]) -> T:
    """Run `work` in a thread, and raise TimeoutError if it takes longer, whatever it is stuck in.

    `work` puts on the stack what must be stopped afterwards.
    """
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work(stops))
        except Exception as error:
            result.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    with ExitStack() as stops:
        stops.callback(thread.join, _STOP_SECONDS)  # last, so that it can end a Git that it has just started
        thread.start()
        return result.result(seconds)


def _read_event(descriptor: int) -> object:
    """Read up to the end of the JSON, since the agent may leave standard input open."""
    data, deadline = b"", time.monotonic() + _INPUT_SECONDS
    while len(data) < _INPUT_BYTES:
        is_ready = select.select([descriptor], [], [], max(deadline - time.monotonic(), 0))[0]
        if not (is_ready and (chunk := os.read(descriptor, _INPUT_BYTES))):
            break
        data += chunk
        with suppress(ValueError):
            return json.loads(data)
    return None


def _announce(event: object, stops: ExitStack) -> Announcement | None:
    if not isinstance(event, dict):
        return not_checked("The hook's standard input was not a JSON object.")
    if event.get("source") in CONTINUING_SOURCES:
        return None
    folder = event.get("cwd") or "."
    if not isinstance(folder, str) or not os.path.isdir(folder):
        return not_checked("The `cwd` in the hook's input is not a folder.")
    folder, settings = os.path.realpath(folder), load_settings(os.environ)
    workspace = nearest_workspace(folder, top_of(folder), settings.handoff_globs)
    if workspace is None:
        return None
    from handoff_pickup.backend.backend import Backend  # most sessions have no handoff, and need not wait

    service_failure = None
    if url := os.environ.get("PICKUP_URL", "").strip():
        try:
            return _ask_in_time(Backend(settings, url, timeout_seconds=_SERVICE_SECONDS), folder, workspace)
        except Problem as problem:
            service_failure = printable(f"It was checked without the service. {problem.detail}")
    if not is_root_set():
        settings = replace(settings, root=workspace, host_root=None)
    backend = stops.enter_context(closing(Backend(settings)))
    try:
        checked = _check(backend, folder, workspace)
    except Problem as problem:
        if problem.extra.get("no_handoff"):  # only the other worktrees have tasks
            return None
        raise
    return announce(checked, datetime.now().astimezone(), service_failure)


def _ask_in_time(service: "Backend", folder: str, workspace: str) -> Announcement | None:
    """Ask a service within a deadline. The client's own timeout is only for each read."""
    from handoff_pickup.backend.client import Unreachable

    def ask(_: ExitStack) -> Announcement | None:
        checked = _check(service, folder, workspace)
        if checked.git_failure:  # Git may still work here, as when its folder is outside the service's root
            raise Problem("git_unreadable", checked.git_failure)
        return announce(checked, datetime.now().astimezone())

    url = str(service.url)
    if not url.lower().startswith(("http://", "https://")):
        raise Unreachable(url, "PICKUP_URL must start with http:// or https://")
    try:
        return _run_within(_SERVICE_SECONDS, ask)
    except TimeoutError:
        raise Unreachable(url, f"it took over {_SERVICE_SECONDS} s") from None
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Unreachable(url, "the answer is not Pickup's") from None


def _check(backend: "Backend", folder: str, workspace: str) -> Checked:
    """Get the verdict, with its paths as seen from the session's `folder`."""
    inputs = {"workspace": workspace, "handoff": AUTO, "max_age": int(MAX_AGE.total_seconds())}
    briefing = backend.briefing(inputs)
    body, findings = briefing.verdict, briefing.verdict["drift"]["findings"]
    later_commits = [
        each["commits_total"] for each in findings if each["code"] in ("head_ahead", "head_diverged")
    ]
    failures = [each["message"] for each in findings if each["code"] == "git_unreadable"]
    return Checked(
        file=os.path.relpath(os.path.join(workspace, body["handoff"]["path"]), folder),
        workspace=os.path.relpath(workspace, folder),
        reasons=concerns_in(body),
        stated_date=briefing.created,
        commits_behind=max(later_commits, default=0),
        git_failure=failures[0] if failures and body["drift"]["current"] is None else None,
        brief=body["summary"]["brief"],
        other_tasks=tuple(each["task"] for each in body.get("other_tasks", ())),
        context=briefing.context,
    )
