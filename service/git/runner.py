"""The only module that runs Git. It takes no lock and runs nothing that a repository configures."""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast

from service import limits
from service.errors import Problem
from service.facts.git import Cause, Trouble

# Unless told to be quiet, GitPython fails at import when Git is missing. We report that ourselves.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
from git.cmd import Git
from git.exc import GitCommandNotFound

_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",  # stops a lazy fetch where Git is too old for the line above
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_TERMINAL_PROMPT": "0",
}
_CONFIG = {
    "core.fsmonitor": "",
    "core.hooksPath": os.devnull,
    "core.splitIndex": "false",  # a split index writes its shared half into the repository
    "core.safecrlf": "false",
    "core.quotePath": "false",
    # Each of these could hide an edit.
    "core.untrackedCache": "false",
    "core.ignoreStat": "false",
    "core.trustctime": "true",
    "core.checkStat": "default",
    "sparse.expectFilesOutsideOfPatterns": "false",
}
# Any other inherited GIT_ variable, such as a hook's GIT_DIR, would redirect Git.
_INHERITED = {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_PYTHON_REFRESH"}
_SLOT_WAIT_SECONDS = 5.0
_STDERR_BYTES = 64 * 1024


class GitFailure(Exception):
    def __init__(self, cause: Cause, detail: str = "") -> None:
        super().__init__(detail)
        self.trouble = Trouble(cause, detail)


@dataclass(frozen=True)
class Output:
    stdout: bytes
    stderr: str
    cut: bool = False

    @property
    def text(self) -> str:
        return os.fsdecode(self.stdout).strip()

    @property
    def fields(self) -> list[str]:
        """The output of a `-z` command."""
        return os.fsdecode(self.stdout).split("\0")[:-1]


@dataclass
class GitRunner:
    timeout_seconds: float
    on_finished: Callable[[float], None] = lambda seconds: None
    slots: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(limits.GIT_PROCESSES))
    _running: set[int] = field(default_factory=set)

    def stop(self) -> None:
        """At shutdown, so that a hung Git does not outlive the server."""
        self.timeout_seconds = 0
        for pid in self._running.copy():
            _kill(pid)

    def run(
        self,
        folder: str,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        config: Mapping[str, str],
        *,
        stdin: bytes = b"",
        may_fail: bool = False,
        cut_at: int | None = None,
    ) -> Output:
        """`may_fail` allows exit status 1, Git's "no". Past `cut_at` bytes, Git is stopped."""
        environment = {**_ENVIRONMENT, **environment, **_config_variables({**_CONFIG, **config})}
        # GitPython can add to the inherited environment but not take from it.
        strays = [name for name in os.environ if name.startswith("GIT_")]
        unset = [f"-u{name}" for name in strays if name not in _INHERITED and name not in environment]
        command = [*(["env", *unset] if unset else []), "git", *arguments]
        if not self.slots.acquire(timeout=_SLOT_WAIT_SECONDS):
            raise Problem("overloaded", "Too many Git processes are running. Try again shortly.")
        started = time.monotonic()
        try:
            handle = Git(folder).execute(
                command, as_process=True, istream=subprocess.PIPE, env=environment, start_new_session=True
            )
            process = cast("subprocess.Popen[bytes]", handle.proc)
            limit = cut_at or limits.GIT_OUTPUT_BYTES
            self._running.add(process.pid)
            try:
                output = _collect(process, stdin, limit, started + self.timeout_seconds)
            finally:
                self._running.discard(process.pid)
        except TimeoutError:
            raise GitFailure("timeout", str(self.timeout_seconds)) from None
        except (GitCommandNotFound, OSError) as error:
            raise GitFailure("broken", f"Git could not be started: {error.__cause__ or error}") from None
        finally:
            self.slots.release()
            self.on_finished(time.monotonic() - started)
        if output.cut and not cut_at:
            raise GitFailure("too_many_files")
        if not output.cut and process.returncode not in ((0, 1) if may_fail else (0,)):
            lines = output.stderr.strip().split("\n")
            raise GitFailure("broken", next((line for line in lines if "fatal" in line), lines[0])[:300])
        return output


def _config_variables(config: Mapping[str, str]) -> dict[str, str]:
    # Unlike `-c`, these can carry a key that has `=` in it.
    variables = {"GIT_CONFIG_COUNT": str(len(config))}
    for index, (key, value) in enumerate(config.items()):
        variables[f"GIT_CONFIG_KEY_{index}"] = key
        variables[f"GIT_CONFIG_VALUE_{index}"] = value
    return variables


def _collect(process: "subprocess.Popen[bytes]", stdin: bytes, limit: int, deadline: float) -> Output:
    """`communicate`, with a bound on the output. The process is always reaped."""
    assert process.stdin
    assert process.stdout
    assert process.stderr
    stdout, stderr, pending = bytearray(), bytearray(), memoryview(stdin)
    os.set_blocking(process.stdin.fileno(), False)
    try:
        with selectors.PollSelector() as selector:
            selector.register(process.stdin, selectors.EVENT_WRITE)
            selector.register(process.stdout, selectors.EVENT_READ, stdout)
            selector.register(process.stderr, selectors.EVENT_READ, stderr)
            while selector.get_map() and len(stdout) <= limit:
                if (remaining := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                for key, _ in selector.select(remaining):
                    if key.data is None:
                        try:
                            pending = pending[os.write(key.fd, pending) :]
                        except BrokenPipeError:
                            pending = pending[:0]
                        if not pending:
                            selector.unregister(key.fileobj)
                            process.stdin.close()
                    elif chunk := os.read(key.fd, 1 << 16):
                        key.data.extend(chunk)
                        del stderr[_STDERR_BYTES:]
                    else:
                        selector.unregister(key.fileobj)
        return Output(bytes(stdout[:limit]), os.fsdecode(bytes(stderr)), len(stdout) > limit)
    finally:
        if len(stdout) > limit or time.monotonic() >= deadline:
            _kill(process.pid)
        process.wait()


def _kill(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
