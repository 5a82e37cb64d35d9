"""Runs work in a child process, which can be ended at a deadline whatever it is stuck in."""

import os
import select
import signal
import time
from collections.abc import Callable
from typing import NoReturn

from handoff_pickup.git.runner import kill_group

_CLEAN_UP_SECONDS = 0.3
_CHUNK_BYTES = 64 * 1024


def run_within(seconds: float, work: Callable[[], bytes]) -> bytes:
    """Raises TimeoutError, or ChildProcessError if the child dies.

    At the deadline the child gets SIGTERM, and a moment to end the processes that it has started.
    """
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is inherited as ignored, exit codes are lost
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        _be_the_child(work, writer)
    os.close(writer)
    try:
        result = _read_to_the_end(reader, seconds)
        if result is None:
            os.kill(child, signal.SIGTERM)
            _read_to_the_end(reader, _CLEAN_UP_SECONDS)
            kill_group(child)  # not waited for: a dead network disk can delay even this
            raise TimeoutError
    finally:
        os.close(reader)
    if os.waitpid(child, 0)[1] != 0:
        raise ChildProcessError("The process that checks it ended early")
    return result


def _be_the_child(work: Callable[[], bytes], writer: int) -> NoReturn:
    try:
        os.setsid()  # what it starts then ends with it
        # Our caller reads standard output and error until every process has closed them.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, 1)
        os.dup2(nowhere, 2)
        with open(writer, "wb", closefd=False) as pipe:
            pipe.write(work())
        os._exit(0)
    finally:
        os._exit(1)


def _read_to_the_end(reader: int, seconds: float) -> bytes | None:
    """None if the pipe is still open after that time."""
    data, deadline = b"", time.monotonic() + seconds
    while select.select([reader], [], [], max(deadline - time.monotonic(), 0))[0]:
        if not (chunk := os.read(reader, _CHUNK_BYTES)):
            return data
        data += chunk
    return None
