"""The files that changed in a scope since its last scan, so that the next can look at only those."""

from service.files import has_one_name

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
        """None if anything else may have changed too."""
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
