"""What every way of comparing is given."""

from dataclasses import dataclass

from service.facts.git import GitState
from service.facts.record import Record
from service.git.origin import Origin
from service.git.scan import Scan
from service.handoff.model import RecordedGit
from service.watching.watch import Watch
from service.workspace.edit_times import EditTimes
from service.workspace.task_files import TaskFiles


@dataclass(frozen=True)
class Scene:
    workspace: str
    recorded: RecordedGit
    files: TaskFiles
    times: EditTimes | None  # None for uploaded text, which has no file time
    watch: Watch
    scan: Scan | None = None  # None outside Git, and so is all that follows
    git: GitState | None = None
    record: Record | None = None
    origin: Origin | None = None  # None unless the handoff is tracked and unmodified
    saved_ns: int | None = None  # the ctime of the handoff's file
    committed_since: frozenset[str] = frozenset()  # the paths that later commits changed

    @property
    def hidden_task_files(self) -> frozenset[str]:
        """The task's changed files that an index flag keeps from `git status`."""
        return frozenset(self.files.paths.select(self.git.paths("hidden") if self.git else ()))

    @property
    def deleted(self) -> frozenset[str]:
        changes = self.git.changes if self.git else ()
        return frozenset(change.path for change in changes if change.status == "deleted")
