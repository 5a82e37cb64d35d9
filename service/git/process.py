"""Starts a child process, and talks to it within a deadline and a bound on its output."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass

_STDERR_BYTES = 64 * 1024
_CHUNK_BYTES = 64 * 1024


@dataclass(frozen=True)
class Output:
    stdout: bytes
    stderr: str
    cut: bool = False  # the process wrote more than was allowed, and was stopped

    @property
    def text(self) -> str:
        return os.fsdecode(self.stdout).strip()

    @property
    def fields(self) -> list[str]:
        """The output of a `-z` command."""
        return os.fsdecode(self.stdout).split("\0")[:-1]


# Starts a command in a folder, with variables added to the environment, or raises an OSError.
# The process has three pipes, and leads a process group of its own.
Start = Callable[[list[str], str, Mapping[str, str]], AbstractContextManager["subprocess.Popen[bytes]"]]


def start_directly(
    command: list[str], folder: str, variables: Mapping[str, str]
) -> "subprocess.Popen[bytes]":
    """For the command line, where importing GitPython would take longer than all the calls to Git."""
    return subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, **variables},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )


def communicate(process: "subprocess.Popen[bytes]", stdin: bytes, limit: int, deadline: float) -> Output:
    """Like `Popen.communicate`, which has no bound on the output. The process is always reaped."""
    stdout, stderr = bytearray(), bytearray()
    try:
        with selectors.PollSelector() as selector:
            _register(selector, process, stdout, stderr)
            unsent = memoryview(stdin)
            while selector.get_map() and len(stdout) <= limit:
                remaining = deadline - time.monotonic()
                if remaining <= 0:
                    raise TimeoutError
                for key, _ in selector.select(remaining):
                    if key.fileobj is process.stdin:
                        unsent = _send(selector, key, unsent)
                    else:
                        _receive(selector, key)
                del stderr[_STDERR_BYTES:]
        return Output(bytes(stdout[:limit]), os.fsdecode(bytes(stderr)), cut=len(stdout) > limit)
    finally:
        if len(stdout) > limit or time.monotonic() >= deadline:
            kill_group(process.pid)
        process.wait()


def _register(
    selector: selectors.BaseSelector, process: "subprocess.Popen[bytes]", stdout: bytearray, stderr: bytearray
) -> None:
    assert process.stdin
    assert process.stdout
    assert process.stderr
    os.set_blocking(process.stdin.fileno(), False)
    selector.register(process.stdin, selectors.EVENT_WRITE, process.stdin)
    selector.register(process.stdout, selectors.EVENT_READ, stdout)
    selector.register(process.stderr, selectors.EVENT_READ, stderr)


def _send(selector: selectors.BaseSelector, key: selectors.SelectorKey, unsent: memoryview) -> memoryview:
    """Returns what is still to be sent, and closes the pipe when that is nothing."""
    try:
        unsent = unsent[os.write(key.fd, unsent) :]
    except BrokenPipeError:
        unsent = unsent[:0]
    if not unsent:
        selector.unregister(key.fileobj)
        key.data.close()
    return unsent


def _receive(selector: selectors.BaseSelector, key: selectors.SelectorKey) -> None:
    if chunk := os.read(key.fd, _CHUNK_BYTES):
        key.data.extend(chunk)
    else:
        selector.unregister(key.fileobj)


def kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
