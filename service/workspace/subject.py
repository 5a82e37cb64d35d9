"""A handoff in its workspace: what is known before Git is asked."""

from dataclasses import dataclass, replace

from service.facts.git import Trouble
from service.facts.observation import Facts, FileTime
from service.handoff.model import Handoff, RecordedGit
from service.watching.watch import Watch
from service.workspace.edit_times import EditTimes
from service.workspace.evidence import compare_uncommitted
from service.workspace.evidence.scene import Scene
from service.workspace.locate import Located
from service.workspace.paths import Mount
from service.workspace.task_files import TaskFiles, with_walked_files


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

    def scene(self, files: TaskFiles, written_ns: int | None) -> Scene:
        times = None if written_ns is None else EditTimes(self.workspace, written_ns, self.watch)
        return Scene(self.workspace, self.recorded, files, times, self.watch)

    def with_walked(self, files: TaskFiles) -> TaskFiles:
        return with_walked_files(files, self.workspace, self.own_file, self.mount, self.watch)

    def facts_outside_git(self) -> Facts:
        files = self.with_walked(TaskFiles(self.located, self.located.task))
        return self.compared(self.scene(files, self.written_ns))

    def facts_if_git_fails(self, trouble: Trouble) -> Facts:
        facts = self._about(TaskFiles(self.located, self.located.task))
        return replace(facts, in_git=True, troubles=(trouble,))

    def compared(self, scene: Scene) -> Facts:
        """The facts about the task's files and the uncommitted work."""
        comparison = compare_uncommitted(scene)
        troubles = [*scene.files.troubles(), *comparison.troubles]
        if scene.times and scene.times.unreadable:
            troubles.append(Trouble("unreadable_files", paths=tuple(sorted(scene.times.unreadable))))
        return replace(self._about(scene.files), uncommitted=comparison, troubles=tuple(troubles))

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
