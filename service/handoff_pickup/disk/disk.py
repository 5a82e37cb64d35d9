"""How a scan names what it is about to read, so that a later change to it is noticed."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from handoff_pickup.disk.watches import Proof


class Watch:
    """This base class watches nothing. It serves where the result will not be kept."""

    def folder(self, path: str) -> None:
        """The folder's entries and their contents. The folder need not exist."""

    def names_in(self, folder: str) -> None:
        """Which entries the folder has, but not what its files hold."""

    def entry(self, folder: str, name: str) -> None:
        """The folder's names, and the content of this one."""

    def file(self, path: str) -> None:
        """One file anywhere. For a folder, only whether another takes its place."""

    def recheck(self, paths: Iterable[str]) -> None:
        """Files in watched folders that must be as they are now each time that the result is trusted."""

    def tree(self, top: str, rules: object, folders: Iterable[str]) -> None:
        """Many folders. They are gone through again only if `rules` or the layout has changed."""

    def all_below(self, path: str) -> None:
        """A folder and every folder below it."""

    def rely_on(self, proof: "Proof | None") -> None:
        """Another kept value. None stands for one that could not be kept."""

    def route(self, start: str, path: str) -> None:
        """Every entry on the way from `start` to `path`, and the file there."""
        folder = os.path.commonpath([start, path])
        for part in os.path.relpath(path, folder).split("/"):
            self.entry(folder, part)
            folder = os.path.join(folder, part)


NO_WATCH = Watch()
