"""Looks at the disk for the use cases, and keeps what is still true."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from service.errors import Problem
from service.facts.git import GitState
from service.facts.observation import Observation
from service.git.checkout import find_top
from service.git.index import Indexes
from service.git.runner import GitFailure, GitRunner
from service.git.scan import Scanner
from service.handoff.model import Handoff, Validation
from service.handoff.validation import validate
from service.settings import Settings
from service.watching.cache import Keeper
from service.watching.inotify import Inotify
from service.watching.watch import NO_WATCH, Watch
from service.workspace.changes import Changes, read_changes
from service.workspace.discovery import discover
from service.workspace.observe import observe, tree_name
from service.workspace.paths import Mount
from service.workspace.resolve import (
    Target,
    latest_of,
    read_document,
)


@dataclass(frozen=True)
class Meters:
    git_finished: Callable[[float], None] = lambda seconds: None
    answered: Callable[[bool], None] = lambda kept: None


@dataclass(frozen=True)
class State:
    workspace: str
    git: GitState | None


class Looks:
    def __init__(self, settings: Settings, meters: Meters, *, confined: bool) -> None:
        self.settings = settings
        self.mount = Mount(settings.root, settings.host_root, confined)
        self.runner = runner = GitRunner(settings.git_timeout_seconds, meters.git_finished)
        self._scanner = Scanner(runner, self.mount, Indexes(settings.state_dir), settings.git_excludes)
        self._inotify = None
        if settings.watch:
            with suppress(OSError):  # then every request scans
                self._inotify = Inotify()
        self._keeper = Keeper(self._inotify, 2 * settings.git_timeout_seconds + 5, meters.answered)

    @property
    def is_watching(self) -> bool:
        return self._inotify is not None

    def stop_git(self) -> None:
        self._scanner.runner.stop()

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()

    def observe(self, target: Target, *, fresh: bool = False, patience: float | None = None) -> Observation:
        return self._keeper.get(
            target.workspace,
            target,
            lambda watch: observe(target, self._scanner, watch),
            size=_size,
            # A failure may pass by itself, with no event to say so.
            keep=lambda seen: not any(each.cause in ("timeout", "broken") for each in seen.facts.troubles),
            fresh=fresh,
            patience=patience,
        )

    def kept(self, workspace: str) -> Observation | None:
        """Only a real path inside the root is ever kept, so a name that finds one needs no resolving."""
        target = latest_of(self.mount.path(workspace))
        seen: Observation | None = self._keeper.kept(target.workspace, target)
        return seen

    def state(self, workspace: str) -> State:
        def scan(watch: Watch) -> State:
            watch.file(workspace)
            if (top := find_top(workspace, watch)) is None:
                return State(self.mount.name(workspace), None)
            try:
                with self._scanner.open(top, watch) as checkout:
                    return State(
                        self.mount.name(workspace), self._scanner.scan(checkout, watch).state(workspace)[0]
                    )
            except GitFailure as failure:
                cause = ": ".join(filter(None, [failure.trouble.cause, failure.trouble.detail]))
                raise Problem("git_unreadable", f"Git cannot read this workspace ({cause}).") from None

        return self._keeper.get(
            workspace,
            "state",
            scan,
            size=lambda state: 4096 + 400 * len(state.git.changes if state.git else ()),
        )

    def workspaces(self) -> tuple[str, ...]:
        return self._keeper.get(
            "discovery",
            None,
            lambda watch: discover(self.mount, self.settings.discovery_depth, watch),
            size=lambda names: 100 * len(names),
            layout_only=True,
        )

    def changes(self, seen: Observation) -> Changes:
        return read_changes(seen, self.mount.path(seen.workspace), self._scanner)

    def handoff(self, target: Target) -> Handoff:
        return read_document(target, self.mount, NO_WATCH).handoff

    def validation(self, target: Target) -> Validation:
        document = read_document(target, self.mount, NO_WATCH)
        return validate(document.handoff, document.around)

    def tree_of(self, workspace: str) -> str:
        return tree_name(workspace, find_top(workspace, NO_WATCH), self.mount)


def _size(seen: Observation) -> int:
    """Roughly its bytes in memory."""
    git, history = seen.facts.git, seen.facts.history
    paths = len(git.changes) if git else 0
    if history:
        paths += len(history.paths or ()) + sum(len(commit.paths) + 1 for commit in history.commits)
    return 16_384 + 30 * len(seen.handoff.text) + 400 * paths
