"""One look at a workspace. A verdict is a function of this value."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from service.digests import digest_of
from service.facts.baseline import Baseline, BranchFate
from service.facts.comparison import Comparison
from service.facts.git import GitState, History, Trouble
from service.facts.task_paths import TaskPaths
from service.handoff.model import Handoff, Inherited, Validation

T = TypeVar("T")
_MOST_DERIVED = 12

Source = Literal["latest", "explicit", "prompt", "content", "found"]


class FileTime(NamedTuple):
    path: str
    changed_ns: int


@dataclass(frozen=True)
class Facts:
    """Paths are relative to the workspace, and start with `../` elsewhere in its repository."""

    task: TaskPaths
    anchored: bool = False  # some task path is real, so that other paths can be called unrelated
    existing: tuple[str, ...] = ()  # the files that the stop point and the open steps name
    beyond_git: tuple[FileTime, ...] = ()  # the task's files that Git does not see
    in_git: bool = False
    git: GitState | None = None  # None outside Git, and where Git cannot read the repository
    baseline: Baseline = field(default_factory=Baseline)
    history: History | None = None
    inferred_history: History | None = None  # from the inferred commit, where the recorded one is unknown
    branch_fate: BranchFate = field(default_factory=BranchFate)
    stashed: bool = False  # without a record: a stash was made on its branch after the handoff
    lacks_autocrlf: bool = False  # files may seem modified only because of their line endings
    uncommitted: Comparison = field(default_factory=Comparison)
    troubles: tuple[Trouble, ...] = ()


@dataclass(frozen=True, eq=False)
class Observation:
    workspace: str
    tree: str  # the working tree that a claim covers
    path: str | None  # None for uploaded text
    own_file: str | None  # `path`, or the file in the workspace that uploaded text is a copy of
    source: Source
    written_ns: int | None
    handoff: Handoff
    validation: Validation
    facts: Facts
    alternatives: tuple[str, ...] = ()  # the other handoffs that `handoff=auto` could have chosen
    is_guess: bool = False  # one of those lies in another folder
    inherited: tuple[Inherited, ...] = ()
    looked_at: float = 0.0  # in seconds since 1970, as is the next
    scanned_at: float = 0.0  # earlier, if Git's scan was a kept one
    _derived: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def handoff_key(self) -> str:
        """Tells this handoff from any other, whichever file or upload it was read from."""
        return digest_of([self.workspace, self.handoff.text])

    @property
    def handoff_file(self) -> str:
        """Stays the same when the file's text changes. Uploaded text has only its key."""
        return self.path or self.handoff_key

    @cached_property
    def state_id(self) -> str:
        """Holds nothing that depends on the options or on where the workspace is mounted."""
        facts, git, history = self.facts, self.facts.git, self.facts.history
        changes = git.changes if git else ()
        return digest_of(
            [
                self.handoff.text,
                [finding.code for finding in self.validation.findings],
                git and (git.branch, git.head, git.operations),
                *((change.path, change.status, change.digest, change.kind) for change in changes),
                history and (history.relation, history.paths is None),
                tuple(map(tuple, facts.beyond_git)),
                tuple(sorted(facts.uncommitted.edited)),
                tuple(sorted(facts.uncommitted.maybe_removed)),
                [(trouble.cause, trouble.paths) for trouble in facts.troubles],
                (facts.in_git, facts.anchored, facts.stashed),
                *sorted(facts.uncommitted.lost | facts.uncommitted.stashed),
                *sorted(facts.uncommitted.touched_elsewhere),
                *facts.baseline.doubts,
                *((each.kind, each.text, each.snapshot) for each in self.inherited),
            ]
        )[:32]

    def derive(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Remembers a result that depends only on this look and on `key`, for as long as the look is kept."""
        value: T | None = self._derived.get(key)
        if value is None:
            if len(self._derived) >= _MOST_DERIVED:
                self._derived.clear()
            value = self._derived[key] = compute()
        return value
