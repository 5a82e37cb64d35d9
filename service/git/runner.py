"""The only module that runs Git. It takes no lock and runs nothing that a repository configures."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from service import limits
from service.errors import Problem
from service.facts.git import Cause, Trouble
from service.git.process import Output, Start, communicate, kill_group, start_directly
from service.git.versions import unknown_format

T = TypeVar("T")

_ENVIRONMENT = {
    "LANGUAGE": "C",  # Git's messages are parsed
    "LC_ALL": "C",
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
    "diff.orderFile": os.devnull,  # Git fails if the file is missing, as a host's is in a container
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
_SLOT_TRIES = 20
_STUCK_SECONDS = 1.0
_PATHS_PER_CALL = 300


class GitFailure(Exception):
    """Git could not answer. A verdict reports the `trouble` as something that was not checked."""

    def __init__(self, cause: Cause, detail: str = "") -> None:
        super().__init__(detail)
        self.trouble = Trouble(cause, detail)


@dataclass
class GitRunner:
    timeout_seconds: float
    on_finished: Callable[[float], None] = lambda seconds: None
    slots: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(limits.GIT_PROCESSES))
    start: Start = start_directly
    _spare_slots: threading.Semaphore = field(
        default_factory=lambda: threading.Semaphore(limits.SPARE_GIT_PROCESSES)
    )
    _running: dict[int, float] = field(default_factory=dict)  # when each process was started

    def stop(self) -> None:
        """Called at shutdown, so that a hung Git does not outlive the server."""
        self.timeout_seconds = 0
        for pid in self._running.copy():
            kill_group(pid)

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
        """`may_fail` allows exit status 1, Git's "no". Past `cut_at` bytes of output, Git is stopped."""
        environment = {**_ENVIRONMENT, **environment, **_config_variables({**_CONFIG, **config})}
        with self._process(folder, arguments, environment) as process:
            deadline = time.monotonic() + self.timeout_seconds
            output = communicate(process, stdin, cut_at or limits.GIT_OUTPUT_BYTES, deadline)
        if output.cut and not cut_at:
            raise GitFailure("too_many_files")
        has_answered = process.returncode == 0 or (may_fail and process.returncode == 1)
        if not has_answered and not output.cut:
            if needed := unknown_format(output.stderr):
                raise GitFailure("git_too_old", needed)
            raise GitFailure("broken", _main_error(output.stderr))
        return output

    def version_text(self) -> str:
        return self.run("/", ["version"], {}, {}).text

    @contextmanager
    def _process(
        self, folder: str, arguments: Sequence[str], environment: Mapping[str, str]
    ) -> Iterator["subprocess.Popen[bytes]"]:
        slots = self._take_a_slot()
        started, pid = time.monotonic(), 0
        try:
            with self.start(_command(arguments, environment), folder, environment) as process:
                pid = process.pid
                self._running[pid] = started
                yield process
        except TimeoutError:
            raise GitFailure("timeout", str(self.timeout_seconds)) from None
        except OSError as error:
            raise GitFailure("broken", f"Git could not be started: {error}") from None
        finally:
            self._running.pop(pid, None)
            slots.release()
            self.on_finished(time.monotonic() - started)

    def _take_a_slot(self) -> threading.Semaphore:
        """Returns the semaphore to release."""
        for _ in range(_SLOT_TRIES):
            if self.slots.acquire(blocking=False):
                return self.slots
            slots = self._spare_slots if self._many_are_stuck() else self.slots
            if slots.acquire(timeout=_SLOT_WAIT_SECONDS / _SLOT_TRIES):
                return slots
        raise Problem("overloaded", "Too many Git processes are running. Try again shortly.")

    def _many_are_stuck(self) -> bool:
        long_ago = time.monotonic() - _STUCK_SECONDS
        stuck = sum(started < long_ago for started in self._running.copy().values())
        return stuck >= limits.GIT_PROCESSES // 2


def none_if_git_fails(question: Callable[[], T]) -> T | None:
    """For a question that a partial clone may lack the objects for. A time-out is still raised."""
    try:
        return question()
    except GitFailure as failure:
        if failure.trouble.cause == "timeout":
            raise
        return None


def batches(paths: Sequence[str]) -> Iterator[Sequence[str]]:
    """Few enough paths at a time for one command line."""
    for start in range(0, len(paths), _PATHS_PER_CALL):
        yield paths[start : start + _PATHS_PER_CALL]


def drop_unwanted_variables() -> None:
    """For a process that is Pickup's own. It saves starting `env` before each call to Git."""
    for name in _unwanted_variables():
        del os.environ[name]


def _unwanted_variables() -> list[str]:
    return [name for name in os.environ if name.startswith("GIT_") and name not in _INHERITED]


def _command(arguments: Sequence[str], environment: Mapping[str, str]) -> list[str]:
    # GitPython can add to the inherited environment but not take from it, so `env -u` does that.
    unset = [f"-u{name}" for name in _unwanted_variables() if name not in environment]
    return ["env", *unset, "git", *arguments] if unset else ["git", *arguments]


def _config_variables(config: Mapping[str, str]) -> dict[str, str]:
    # Unlike `-c`, these can carry a key that has `=` in it.
    variables = {"GIT_CONFIG_COUNT": str(len(config))}
    for index, (key, value) in enumerate(config.items()):
        variables[f"GIT_CONFIG_KEY_{index}"] = key
        variables[f"GIT_CONFIG_VALUE_{index}"] = value
    return variables


def _main_error(stderr: str) -> str:
    lines = stderr.strip().split("\n")
    return next((line for line in lines if "fatal" in line), lines[0])[:300]
