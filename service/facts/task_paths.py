"""Which paths belong to the task. When in doubt, a path does: that errs towards asking a person."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property


def folded(path: str) -> str:
    """The writer's file system may ignore case and Unicode form."""
    return path.lower() if path.isascii() else unicodedata.normalize("NFC", path).lower()


@dataclass(frozen=True)
class TaskPaths:
    fixed: frozenset[str] = frozenset()  # files and folders, from the workspace
    names: frozenset[str] = frozenset()  # bare file names, in any folder
    floating: frozenset[str] = frozenset()  # not found as written, so perhaps written from a subfolder
    globs: frozenset[str] = frozenset()

    @cached_property
    def _glob(self) -> re.Pattern[str] | None:
        # Brackets are literal, as in `app/[id]/page.tsx`.
        patterns = [glob.replace("[", "[[]").replace("**/", "*") for glob in sorted(self.globs)]
        patterns += [f"{pattern}/*" for pattern in patterns]
        return re.compile("|".join(map(fnmatch.translate, patterns))) if patterns else None

    @cached_property
    def _last_parts(self) -> frozenset[str]:
        return self.names | {path.rpartition("/")[2] for path in self.fixed | self.floating}

    @cached_property
    def _parents(self) -> frozenset[str]:
        return frozenset(path[: slash.start()] for path in self.fixed for slash in re.finditer("/", path))

    def _names_itself(self, path: str) -> bool:
        if path in self.fixed:
            return True
        parts = path.split("/")
        return parts[0] != ".." and any(
            "/".join(parts[start:]) in self.floating for start in range(len(parts))
        )

    def covers_folder(self, folder: str) -> bool:
        folder = folded(folder)
        while folder:
            if self._names_itself(folder):
                return True
            folder = folder.rpartition("/")[0]
        return False

    def select(self, paths: Iterable[str]) -> Iterator[str]:
        """The paths that the task covers. Quick enough for every file of a large repository."""
        folders: dict[str, bool] = {}
        for path in paths:
            key = folded(path)
            folder, _, name = key.rpartition("/")
            if (covered := folders.get(folder)) is None:
                covered = folders[folder] = self.covers_folder(folder)
            inside = not key.startswith("../")
            if (
                covered
                or (name in self._last_parts and ((inside and name in self.names) or self._names_itself(key)))
                or (self._glob and (inside or self._reaches_out) and self._glob.match(key))
            ):
                yield path

    @cached_property
    def _reaches_out(self) -> bool:
        return any(glob.startswith("../") for glob in self.globs)

    def touched_by(self, paths: Iterable[str]) -> list[str]:
        """Like `select`, but a submodule or link that holds a task's path counts too."""
        paths = list(paths)
        covered = set(self.select(paths))
        return [path for path in paths if path in covered or folded(path) in self._parents]
