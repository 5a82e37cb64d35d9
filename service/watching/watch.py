"""What a scan tells the keeper that it is about to read. This base class keeps nothing."""

import os
from collections.abc import Iterable


class Watch:
    def folder(self, path: str) -> None:
        """The folder's entries and their contents. The folder need not exist."""

    def file(self, path: str) -> None:
        """One file anywhere, or which folder stands at a path."""

    def tree(self, top: str, rules: object, folders: Iterable[str]) -> None:
        """Many folders. They are gone through again only if `rules` or the layout has changed."""

    def branches(self, path: str) -> None:
        """A folder and all that is below it."""

    def route(self, start: str, path: str) -> None:
        """Every folder on the way from `start` to `path`."""
        folder = os.path.commonpath([start, path])
        for part in os.path.relpath(path, folder).split("/"):
            self.folder(folder)
            folder = os.path.join(folder, part)


NO_WATCH = Watch()
