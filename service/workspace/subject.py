"""A handoff in its workspace: what is known before Git is asked."""

import os
from dataclasses import dataclass, replace

from service.facts.comparison import Comparison
from service.facts.git import Trouble
from service.facts.observation import Facts, FileTime
from service.files import FileVersion, signature
from service.handoff.model import Handoff, RecordedGit
from service.watching.watch import Watch
from service.workspace.edit_times import EditTimes
from service.workspace.locate import Located
from service.workspace.paths import Mount
from service.workspace.task_files import TaskFiles, with_walked_files
from service.workspace.uncommitted import compare_beyond_git


@dataclass(frozen=True)
class Subject:
    workspace: str
    mount: Mount
    handoff: Handoff
    own_file: str | None
    written_ns: int | None  # by the file's own times. None for uploaded text.
    located: Located
    watch: Watch

    @property
    def recorded(self) -> RecordedGit:
        return self.handoff.metadata.git or RecordedGit()

    def edit_times(self, written_ns: int | None) -> EditTimes | None:
        """Return the times since the handoff. Its own saving does not count as a change."""
        if written_ns is None:
            return None
        times = EditTimes(self.workspace, written_ns)
        file = self.own_file and signature(os.path.join(self.workspace, self.own_file))
        if self.own_file and isinstance(file, FileVersion) and file.ctime_ns != file.mtime_ns:
            times.renamed = (os.path.dirname(self.own_file), file.ctime_ns)
        return times

    def with_walked(self, files: TaskFiles) -> TaskFiles:
        return with_walked_files(files, self.workspace, self.own_file, self.mount, self.watch)

    def facts_outside_git(self) -> Facts:
        files = self.with_walked(TaskFiles(self.located, self.located.task))
        times = self.edit_times(self.written_ns)
        return self.compared(files, compare_beyond_git(files, times), times)

    def facts_if_git_fails(self, trouble: Trouble) -> Facts:
        facts = self._about(TaskFiles(self.located, self.located.task))
        return replace(facts, in_git=True, troubles=(trouble,))

    def compared(self, files: TaskFiles, comparison: Comparison, times: EditTimes | None) -> Facts:
        """The facts about the task's files and the uncommitted work."""
        troubles = [*files.troubles(), *comparison.troubles]
        if times and times.unreadable:
            troubles.append(Trouble("unreadable_files", paths=tuple(sorted(times.unreadable))))
        return replace(self._about(files), uncommitted=comparison, troubles=tuple(troubles))

    def _about(self, files: TaskFiles) -> Facts:
        times = EditTimes(self.workspace, since_ns=0)
        changed = {path: times.changed_ns(path) for path in sorted(files.beyond_git)} | files.inner_heads_ns
        to_read_first = (mention for mention in self.handoff.body.mentions if mention.read_first)
        return Facts(
            task=files.paths,
            anchored=files.any_exists,
            existing=files.meant_by(to_read_first, self.workspace),
            beyond_git=tuple(FileTime(path, time) for path, time in changed.items() if time),
        )
