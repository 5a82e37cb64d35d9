"""Describe the folders that are watched for one kept value, and count the changes in them."""

from dataclasses import dataclass, field

from handoff_pickup.disk.files import has_one_name

MOST_FILES = 64  # Git compares each with every path in its index, so for more a full scan is as fast


class ChangedFiles:
    """A write also changes the file's hard links, which raise no event. So each written file is followed
    through its renames, to see in the end that it has no other name.
    """

    __slots__ = ("_is_complete", "_paths", "_written", "_written_and_moving")

    def __init__(self) -> None:
        self._is_complete = True
        self._paths: set[str] = set()
        self._written: set[str] = set()
        self._written_and_moving: set[int] = set()  # the kernel's numbers for renames that have not ended

    def paths(self) -> frozenset[str] | None:
        """Return the files that changed, or None if anything else may have changed too."""
        if self._is_complete and not self._written_and_moving and all(map(has_one_name, self._written)):
            return frozenset(self._paths)
        return None

    def give_up(self) -> None:
        self._is_complete = False

    def written(self, path: str) -> None:
        if self._add(path):
            self._written.add(path)

    def created_or_deleted(self, path: str) -> None:
        if self._add(path) and path in self._written:
            self.give_up()  # the file that was written is gone

    def moved_from(self, path: str, rename: int) -> None:
        if self._add(path) and path in self._written:
            self._written.remove(path)
            self._written_and_moving.add(rename)

    def moved_to(self, path: str, rename: int) -> None:
        self.created_or_deleted(path)
        if rename in self._written_and_moving:
            self._written_and_moving.remove(rename)
            self.written(path)

    def _add(self, path: str) -> bool:
        if self._is_complete:
            self._paths.add(path)
            self._is_complete = len(self._paths) <= MOST_FILES
        return self._is_complete


_MOST_NAMES = 200  # a name is never forgotten, so past this many the whole folder counts as read


class Unwatchable(Exception):
    """Changes in a folder could go unseen."""


@dataclass(slots=True)
class WatchedFolder:
    """An entry that comes or goes always counts as a change. A write counts only if its file was read."""

    path: str
    has_other_path: bool = False  # as with a bind mount; an event does not say which was used
    is_read_whole: bool = False
    read_names: set[str] | None = None  # case-folded, for file systems that ignore case

    def was_read(self, name: str) -> bool:
        return self.is_read_whole or name.casefold() in (self.read_names or ())

    def note_read(self, name: str) -> None:
        if not self.was_read(name):
            self.read_names = self.read_names or set()  # made only when needed, as a fleet has many folders
            self.read_names.add(name.casefold())
            self.is_read_whole |= len(self.read_names) > _MOST_NAMES


@dataclass(eq=False)
class Scope:
    """A set of watched folders, and a count of the changes in them."""

    layout_only: bool = False  # only folders that come, go or move count as changes
    generation: int = 0  # rises with each change
    layout_generation: int = 0  # rises when the set of folders to watch may have changed
    used_at: float = 0.0
    folders: dict[int, WatchedFolder] = field(default_factory=dict)  # by watch descriptor
    ignored_files: frozenset[str] = frozenset()  # what they hold makes no difference to the value
    changed_files: ChangedFiles | None = None  # only for a value that can be updated

    def note_change(self, *, is_layout: bool) -> None:
        """Count a change that cannot be put down to one file."""
        if self.changed_files:
            self.changed_files.give_up()
        if is_layout:
            self.layout_generation += 1
        if is_layout or not self.layout_only:
            self.generation += 1
