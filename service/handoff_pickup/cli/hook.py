"""`pickup hook`: briefs a coding agent when its session starts."""

import json
import os
import select
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import click

from handoff_pickup.cli.deadline import run_within

# The hook ends within 5 s. The rest is for starting Python and for stopping Git.
_CHECK_SECONDS = 3.8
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
    try:
        output = run_within(_CHECK_SECONDS, _check)
    except TimeoutError:
        output = _failure("The check took too long. Run `pickup brief --handoff auto` to wait for it.")
    except OSError as error:
        output = _failure(f"{error}.")
    with suppress(OSError), open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
        stdout.write(output)


def _check() -> bytes:
    """Runs in a child process. The slow imports are here, so that the deadline covers them."""
    try:
        event = _read_event()
        if event is None:
            return _failure("The hook's standard input was not a JSON object.")
        from handoff_pickup.cli.hook_check import check_at_session_start

        announcement = check_at_session_start(event)
        return _output(**asdict(announcement)) if announcement else b""
    except Exception as error:  # its message is left out, since it could quote the handoff or a secret
        return _failure(f"It met an unexpected {type(error).__name__}. Try `pickup brief --handoff auto`.")


def _read_event() -> dict[str, Any] | None:
    """Stops at the end of the JSON, since the agent may leave standard input open."""
    data, deadline = b"", time.monotonic() + _INPUT_SECONDS
    while len(data) < _INPUT_BYTES and select.select([0], [], [], max(deadline - time.monotonic(), 0))[0]:
        if not (chunk := os.read(0, _INPUT_BYTES)):
            break
        data += chunk
        with suppress(ValueError):
            event = json.loads(data)
            return event if isinstance(event, dict) else None
    return None


def _failure(cause: str) -> bytes:
    return _output(f"Pickup could not check for a handoff, so the agent was given none. {cause}")


def _output(for_user: str, for_model: str | None = None) -> bytes:
    output: dict[str, object] = {"systemMessage": for_user}
    if for_model:
        output["hookSpecificOutput"] = {"hookEventName": "SessionStart", "additionalContext": for_model}
    return json.dumps(output).encode() + b"\n"
