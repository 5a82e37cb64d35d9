"""What the disk showed, as values. The verdict is a function of these and the handoff."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from service.facts.git import GitState, History, Trouble
from service.facts.task_paths import TaskPaths
from service.handoff.model import Handoff, Validation

T = TypeVar("T")
_MOST_DERIVED = 12

Source = Literal["latest", "explicit", "prompt", "content"]


@dataclass(frozen=True)
class Timing:
    """What file times say has happened since the handoff was written."""

    edited: tuple[str, ...] = ()
    maybe_removed: tuple[str, ...] = ()

    def __or__(self, other: "Timing") -> "Timing":
        edited, removed = {*self.edited, *other.edited}, {*self.maybe_removed, *other.maybe_removed}
        return Timing(tuple(sorted(edited)), tuple(sorted(removed)))


@dataclass(frozen=True)
class Facts:
    """Paths are relative to the workspace, and start with `../` elsewhere in its repository."""

    task: TaskPaths
    anchored: bool = False  # some task path is real, so that other paths can be called unrelated
    existing: tuple[str, ...] = ()  # the files that the stop point and the open steps name
    beyond_git: tuple[tuple[str, int], ...] = ()  # the ctime of each task file that Git cannot vouch for
    in_git: bool = False
    ignored_whole: bool = False  # Git sees none of the workspace's files, so no fingerprint covers them
    git: GitState | None = None
    history: History | None = None
    stashed: bool = False  # there is a stash entry from after the handoff
    timing: Timing | None = None  # None for uploaded content, which has no file time
    troubles: tuple[Trouble, ...] = ()


@dataclass(frozen=True, eq=False)
class Observation:
    """One look at a workspace."""

    workspace: str
    tree: str  # the working tree that a claim covers
    path: str | None
    own_file: str | None  # `path`, or the file in the workspace that uploaded text is a copy of
    source: Source
    written_ns: int | None
    handoff: Handoff
    validation: Validation
    facts: Facts
    state_id: str
    _derived: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def derive(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Remembers what follows from this look alone, for as long as the look is kept."""
        value: T | None = self._derived.get(key)
        if value is None:
            if len(self._derived) >= _MOST_DERIVED:
                self._derived.clear()
            value = self._derived[key] = compute()
        return value
