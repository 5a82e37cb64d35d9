"""Finds the newer file whose `Supersedes:` line names a handoff."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

from service.git.scan import ScanOf
from service.handoff.mentions import paths_in
from service.pathnames import LATEST
from service.watching.watch import Watch
from service.workspace.finding import no_older_than
from service.workspace.paths import Mount
from service.workspace.places import Candidate, search
from service.workspace.remembered import Remembered, markdown_files, text_digest

MOST_FILES_READ = 2000
_LABEL = re.compile(r"(?:[-*+>#|\s_\"]|\d+[.)])*supersedes[*_\"\s]*(?:[:：|][*_]*(.*)|$)", re.IGNORECASE)
_LIST_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")
_LABELLED_ITEM = re.compile(r"\W*\w[\w ]*[*_]*[:：][*_]*(?:\s|$)")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
# What follows one of these is not retired, as in "None (continues from a.md)".
_END_OF_NAMES = re.compile(
    r"^\W*(?:none|nothing|n/a|no)(?![\w-]|\.\w)|\b(?:continues|see|not)\s", re.IGNORECASE
)


class _Notice(NamedTuple):
    retired: tuple[str, ...]  # paths as they were written
    digest: bytes


def _read_notice(text: str) -> _Notice:
    lines = list(_outside_code(text)) if "supersedes" in text.lower() else []
    values: list[str] = []
    for number, line in enumerate(lines):
        if label := _LABEL.match(line):
            value = (label[1] or "").strip()
            values += [value] if value else _list_at_start(lines[number + 1 : number + 100])
    paths = (found.path for value in values for found in paths_in(_END_OF_NAMES.split(value)[0]))
    return _Notice(tuple(dict.fromkeys(paths)), text_digest(text))


def _outside_code(text: str) -> Iterator[str]:
    opened = ""
    for line in text.split("\n"):
        fence = _FENCE.match(line)
        if fence and fence[1].startswith(opened):
            opened = "" if opened else fence[1]
        elif not opened and line.strip():
            yield line


def _list_at_start(lines: list[str]) -> list[str]:
    """It ends at the next label, such as "- Continues from: a.md"."""
    return list(takewhile(lambda line: _LIST_ITEM.match(line) and not _LABELLED_ITEM.match(line), lines))


_notices = Remembered(_read_notice)


@dataclass(frozen=True)
class Successors:
    """Searches the handoff's folder and the usual places of other tools."""

    workspace: str
    mount: Mount
    scan_of: ScanOf
    watch: Watch

    def newest(self, paths: list[str], text: str) -> str | None:
        """`paths` are the handoff's file and then its snapshot. All paths are relative to the workspace."""
        real_paths = [path for each in paths if (path := self.mount.find(each, self.workspace))]
        if not real_paths:
            return None
        digest = text_digest(text)
        naming = [
            other
            for other in islice(self._neighbours(paths[0]), MOST_FILES_READ)
            if other.real_path not in real_paths and self._names_any(other, real_paths, digest)
        ]
        if not naming:
            return None
        own = Candidate(paths[0], real_paths[0], 0)
        newer = [each.path for each in no_older_than(own, naming, self.workspace, self.scan_of, self.watch)]
        # A snapshot is the better advice, since its copy latest.md will be overwritten.
        return min(newer, key=lambda path: os.path.basename(path) == LATEST, default=None)

    def _neighbours(self, path: str) -> Iterator[Candidate]:
        folder = os.path.dirname(path)
        files: dict[str, str | None] = {}
        if real_folder := self.mount.find(folder or ".", self.workspace):
            with suppress(OSError):
                files = markdown_files(real_folder, self.workspace, self.mount, self.watch)
        for name in sorted(files, reverse=True):
            if real_path := files[name]:
                yield Candidate(os.path.join(folder, name), real_path, 0)
        beside = set(files.values())
        found = search(self.workspace, self.mount, self.watch)
        yield from (each for each in found.candidates if each.real_path not in beside)

    def _names_any(self, other: Candidate, real_paths: list[str], own_digest: bytes) -> bool:
        notice = _notices.of(other.real_path)
        if notice is None or notice.digest == own_digest:  # a copy of the handoff does not retire it
            return False
        return any(self._means(written, other, path) for written in notice.retired for path in real_paths)

    def _means(self, written: str, writer: Candidate, real_path: str) -> bool:
        """A path starts at the writer's folder or at the workspace. If at neither, its end must match."""
        if os.path.basename(written) != os.path.basename(real_path):
            return False
        for start in (os.path.dirname(writer.real_path), self.workspace):
            found = self.mount.find(written, start)
            if found and found != writer.real_path:
                self.watch.route(self.workspace, found)
                if os.path.isfile(found):
                    return found == real_path
        own = os.path.relpath(real_path, self.workspace)
        is_from_another_machine = os.path.isabs(written) and written.endswith(f"/{own}")
        return is_from_another_machine or f"/{own}".endswith(f"/{written}")
