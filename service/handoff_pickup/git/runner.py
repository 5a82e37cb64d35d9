"""Run Git, so that it takes no lock and starts nothing that a repository configures."""

import os
import re
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from types import ModuleType
from typing import TypeVar, cast

from handoff_pickup import limits
from handoff_pickup.errors import Problem
from handoff_pickup.verdict.facts import Cause, CheckFailure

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
        """Split the output of a `-z` command."""
        return os.fsdecode(self.stdout).split("\0")[:-1]


def communicate(process: "subprocess.Popen[bytes]", stdin: bytes, limit: int, deadline: float) -> Output:
    """Do as `Popen.communicate` does, but with a bound on the output. The process is always reaped."""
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
    """Write some input and return the rest. Close the pipe when nothing is left."""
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


# An older Git ignores GIT_CONFIG_COUNT, through which a repository's programs are switched off.
OLDEST_GIT = (2, 31)

# By the names in Git's messages.
_NEEDS = {
    "compatobjectformat": "extensions.compatObjectFormat needs Git 2.45 or later",
    "refstorage": "reftable (extensions.refStorage) needs Git 2.45 or later",
    "relativeworktrees": "extensions.relativeWorktrees needs Git 2.48 or later",
    "submodulepathconfig": "extensions.submodulePathConfig needs Git 2.54 or later",
}
_MOST_NAMED = 5


def version_in(text: str) -> tuple[int, int] | None:
    """Parse the output of `git version`, such as `git version 2.39.5 (Apple Git-154)`."""
    match = re.search(r"(\d+)\.(\d+)", text)
    return (int(match[1]), int(match[2])) if match else None


def too_old(version_text: str) -> Problem:
    """Make an error and not a finding, so that `--allow-unverified` cannot let an old Git pass."""
    return Problem(
        "git_unreadable",
        f"Pickup needs Git {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or later, and PATH has {version_text[:100]}. "
        "It ignores the settings that keep a repository's own programs from running. Upgrade Git.",
    )


def unknown_format(stderr: str) -> str | None:
    """Say which format of the repository Git does not know. Return None for any other failure."""
    if listed := re.search(r"^fatal: unknown repository extensions? found:((?:\n\t.+)+)", stderr, re.M):
        return "; ".join(map(_need_of_extension, listed[1].split()[:_MOST_NAMED]))
    if "invalid value for 'extensions.refstorage': 'reftable'" in stderr:  # Git 2.44 knows only the key
        return _NEEDS["refstorage"]
    if setting := re.search(r"^error: invalid value for '(extensions\.\w+)'", stderr, re.M):
        return f"{setting[1]} needs a Git that knows its value"
    if version := re.search(r"^fatal: Expected git repo version <= \d+, found (\d+)", stderr, re.M):
        return f"core.repositoryFormatVersion={version[1]} needs a Git that knows that format"
    if "index uses sdir extension" in stderr:
        return "a sparse index needs Git 2.32 or later"
    return None


def _need_of_extension(name: str) -> str:
    return _NEEDS.get(name, f"extensions.{name[:100]} needs a Git that knows it")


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
# On import, GitPython runs `git version` with no time limit, and fails if Git is missing. These leave both
# to the runner, whose commands name the program themselves.
_GITPYTHON_SETTINGS = {"GIT_PYTHON_GIT_EXECUTABLE": os.devnull, "GIT_PYTHON_REFRESH": "quiet"}
# Any other inherited GIT_ variable, such as a hook's GIT_DIR, would redirect Git.
_INHERITED = {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", *_GITPYTHON_SETTINGS}
_SLOT_WAIT_SECONDS = 5.0
_SLOT_TRIES = 20
_STUCK_SECONDS = 1.0
_PATHS_PER_CALL = 300


class GitFailure(Exception):
    """Git could not answer. A verdict reports this as something that was not checked."""

    def __init__(self, cause: Cause, detail: str = "") -> None:
        super().__init__(detail)
        self.failure = CheckFailure(cause, detail)


@dataclass
class GitRunner:
    timeout_seconds: float
    on_finished: Callable[[float], None] = lambda seconds: None
    slots: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(limits.GIT_PROCESSES))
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
        """Run one Git command.

        `may_fail` allows exit status 1, which is Git's "no". Past `cut_at` bytes of output, Git is stopped.
        """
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
            with start_with_gitpython(_command(arguments, environment), folder, environment) as process:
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
        """Wait until another process may start, and return the semaphore to release."""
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
    """Ask a question that a partial clone may lack the objects for. A time-out is still raised."""
    try:
        return question()
    except GitFailure as error:
        if error.failure.cause == "timeout":
            raise
        return None


def batches(paths: Sequence[str]) -> Iterator[Sequence[str]]:
    """Few enough paths at a time for one command line."""
    for start in range(0, len(paths), _PATHS_PER_CALL):
        yield paths[start : start + _PATHS_PER_CALL]


def drop_unwanted_variables() -> None:
    """Clear Git's variables in a process that is Pickup's own, which saves starting `env` for each call."""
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


@cache
def _gitpython() -> ModuleType:
    """Import GitPython when Git is first run, since that is slow and some commands run none."""
    os.environ.update(_GITPYTHON_SETTINGS)
    import git

    return git


@contextmanager
def start_with_gitpython(
    command: list[str], folder: str, variables: Mapping[str, str]
) -> Iterator["subprocess.Popen[bytes]"]:
    git = _gitpython()
    try:
        # GitPython kills the process when this handle is dropped.
        handle = git.Git(folder).execute(
            command, as_process=True, istream=subprocess.PIPE, env=variables, start_new_session=True
        )
    except git.GitCommandNotFound as error:
        raise OSError(str(error.__cause__ or error)) from None
    yield cast("subprocess.Popen[bytes]", handle.proc)
