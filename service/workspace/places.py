"""Searches a workspace for the handoffs of other tools. It runs no Git."""

import os
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from service.pathnames import HANDOFF_FOLDER, ancestors, is_within
from service.watching.watch import Watch
from service.workspace.paths import Mount
from service.workspace.place_table import Positions, place_table

MOST_FOLDERS = 1000
MOST_CANDIDATES = 5000


class Candidate(NamedTuple):
    path: str  # relative to the workspace
    real_path: str
    place: int


@dataclass(frozen=True)
class Found:
    candidates: list[Candidate]  # in the order of the places, and within one the later name first
    is_whole: bool  # False if the search stopped at a limit


def candidates(workspace: str, mount: Mount, watch: Watch) -> list[str]:
    """Paths relative to the workspace. Every folder in which one could appear or change is watched."""
    return [candidate.path for candidate in search(workspace, mount, watch).candidates]


def search(workspace: str, mount: Mount, watch: Watch) -> Found:
    return _Search(workspace, mount, watch).run()


def may_be_read(real_path: str, mount: Mount) -> bool:
    """Markdown anywhere, JSON and YAML only in their places. So `handoff` cannot read a settings file."""
    if real_path.lower().endswith(".md"):
        return True
    table = place_table(mount.handoff_globs)
    for workspace in ancestors(os.path.dirname(real_path)):
        if not mount.allows(workspace):
            break
        if table.holds(os.path.relpath(real_path, workspace)):
            return True
        if _is_working_tree(workspace):  # the name of a repository makes no place
            break
    return False


def _is_working_tree(folder: str) -> bool:
    return os.path.lexists(os.path.join(folder, ".git"))


class _Folder(NamedTuple):
    path: str  # relative to the workspace
    real_path: str
    positions: Positions


class _Search:
    def __init__(self, workspace: str, mount: Mount, watch: Watch) -> None:
        self._workspace = workspace
        self._mount = mount
        self._watch = watch
        self._table = place_table(mount.handoff_globs)
        self._pending = deque([_Folder("", workspace, self._table.start)])
        self._by_real_path: dict[str, Candidate] = {}

    def run(self) -> Found:
        visited: set[tuple[str, Positions]] = set()  # links may form a loop
        while self._pending and len(visited) < MOST_FOLDERS and not self._is_full:
            folder = self._pending.popleft()
            if (folder.real_path, folder.positions) not in visited:
                visited.add((folder.real_path, folder.positions))
                self._read(folder)
        by_name = sorted(self._by_real_path.values(), reverse=True)
        in_order = sorted(by_name, key=lambda candidate: candidate.place)
        return Found(in_order, is_whole=not self._pending and not self._is_full)

    @property
    def _is_full(self) -> bool:
        return len(self._by_real_path) >= MOST_CANDIDATES

    def _read(self, folder: _Folder) -> None:
        self._watch.names_in(folder.real_path)
        if self._is_another_workspace(folder):
            return
        try:
            with os.scandir(folder.real_path) as listing:
                entries = sorted(listing, key=lambda entry: entry.name, reverse=True)
        except OSError:
            return
        for entry in entries:
            if not entry.is_file(follow_symlinks=False):
                self._note_folder(folder, entry)
            if not entry.is_dir(follow_symlinks=False) and not self._is_full:
                self._note_file(folder, entry)

    def _is_another_workspace(self, folder: _Folder) -> bool:
        """Notes are often a repository of their own, reached by a link or kept as `thoughts`."""
        is_linked = folder.real_path != os.path.join(self._workspace, folder.path)
        if not folder.path or is_linked or folder.path == "thoughts":
            return False
        return _is_working_tree(folder.real_path)

    def _note_folder(self, parent: _Folder, entry: os.DirEntry[str]) -> None:
        path = os.path.join(parent.path, entry.name)
        positions = self._table.enter(parent.positions, entry.name)
        if not positions or path == HANDOFF_FOLDER:
            return
        real_path = self._real_path(entry)
        if real_path and os.path.isdir(real_path):
            self._pending.append(_Folder(path, real_path, positions))

    def _note_file(self, folder: _Folder, entry: os.DirEntry[str]) -> None:
        place = self._table.place_of(folder.positions, entry.name)
        real_path = None if place is None else self._real_path(entry)
        if place is None or not real_path or not os.path.isfile(real_path):
            return
        if may_be_read(real_path, self._mount):
            self._watch.entry(folder.real_path, entry.name)
            # Git knows a file of this workspace by its real path, and not by a link to it.
            is_inside = is_within(real_path, self._workspace)
            own_path = os.path.relpath(real_path, self._workspace)
            path = own_path if is_inside else os.path.join(folder.path, entry.name)
            self._by_real_path.setdefault(real_path, Candidate(path, real_path, place))

    def _real_path(self, entry: os.DirEntry[str]) -> str | None:
        """None for a link that leads out of the root."""
        if not entry.is_symlink():
            return entry.path
        self._watch.file(entry.path)  # a link further along may be pointed elsewhere
        real_path = self._mount.find(entry.path)
        if real_path:
            self._watch.route(self._workspace, real_path)
        return real_path
