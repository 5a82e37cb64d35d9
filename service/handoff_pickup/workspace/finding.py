"""Date the files of other tools, and find the newer file that retires one."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

from handoff_pickup.disk.disk import Disk
from handoff_pickup.git.checkout import find_top
from handoff_pickup.git.history import CommitTime, commit_times
from handoff_pickup.git.runner import GitFailure
from handoff_pickup.git.scan import ScanOf
from handoff_pickup.handoff.mentions import paths_in
from handoff_pickup.pathnames import LATEST, is_within, padded_name
from handoff_pickup.verdict.facts import CheckFailure
from handoff_pickup.workspace.places import Candidate, search
from handoff_pickup.workspace.snapshots import markdown_files, read_once, text_digest


class _Newness(NamedTuple):
    """The greatest is the newest."""

    time_ns: int
    commit_order: int
    name: str
    path: str


def date_files(
    files: list[Candidate], workspace: str, scan_of: ScanOf, disk: Disk
) -> tuple[dict[Candidate, float], bool]:
    """Give each file its time in seconds, the newest first. Tell whether that order is in doubt."""
    committed = _commit_times(files, workspace, scan_of, disk)
    newness = {file: _newness(file, committed or {}, disk) for file in files}
    ranked = sorted(files, key=newness.__getitem__, reverse=True)
    is_undated = committed is None or _tie_in_a_shallow_clone(ranked, committed, workspace, scan_of, disk)
    return {file: newness[file].time_ns / 1e9 for file in ranked}, is_undated


def _tie_in_a_shallow_clone(
    ranked: list[Candidate], committed: dict[str, CommitTime], workspace: str, scan_of: ScanOf, disk: Disk
) -> bool:
    """Tell whether only their names order the newest two. A shallow clone gives all older files one date."""
    times = [committed.get(each.real_path) for each in ranked[:2]]
    if len(times) < 2 or times[0] is None or times[0] != times[1]:
        return False
    scan = scan_of(find_top(workspace, disk) or workspace)
    return isinstance(scan, CheckFailure) or scan.checkout.disk.exists(scan.checkout.folders.shallow_file)


def no_older_than(
    own: Candidate, others: list[Candidate], workspace: str, scan_of: ScanOf, disk: Disk
) -> list[Candidate]:
    """Select those of `others` that are newer than `own` or as new, newest first."""
    committed = _commit_times([own, *others], workspace, scan_of, disk) or {}
    earliest = _newness(own, committed, disk)._replace(name="", path="")
    newer = [other for other in others if _newness(other, committed, disk) >= earliest]
    return sorted(newer, key=lambda each: _newness(each, committed, disk), reverse=True)


def _commit_times(
    candidates: list[Candidate], workspace: str, scan_of: ScanOf, disk: Disk
) -> dict[str, CommitTime] | None:
    """Map the real path of each tracked, unmodified file to its commit's time. Return None if Git fails."""
    top = find_top(workspace, disk) if len(candidates) > 1 else None
    if top is None:
        return {}
    scan = scan_of(top)
    if isinstance(scan, CheckFailure):
        return None
    paths = [os.path.relpath(each.real_path, top) for each in candidates if is_within(each.real_path, top)]
    try:
        return {os.path.join(top, path): time for path, time in commit_times(scan, paths).items()}
    except GitFailure:
        disk.rely_on(None)  # it may work next time, with no change to any file
        return None


def _newness(candidate: Candidate, committed: dict[str, CommitTime], disk: Disk) -> _Newness:
    name = padded_name(candidate.path)
    if commit := committed.get(candidate.real_path):
        return _Newness(commit.seconds * 10**9, commit.order, name, candidate.path)
    file = disk.version(candidate.real_path)  # None if it was removed meanwhile
    return _Newness(file.mtime_ns if file else 0, 0, name, candidate.path)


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
    """Take the list items up to the next label, such as "- Continues from: a.md"."""
    return list(takewhile(lambda line: _LIST_ITEM.match(line) and not _LABELLED_ITEM.match(line), lines))


@dataclass(frozen=True)
class Successors:
    """Searches the handoff's folder and the usual places of other tools."""

    workspace: str
    scan_of: ScanOf
    disk: Disk

    def newest(self, paths: list[str], text: str) -> str | None:
        """Find the newest file that says it supersedes the handoff.

        `paths` are the handoff's file and then its snapshot. All paths are relative to the workspace.
        """
        real_paths = [path for each in paths if (path := self.disk.find(each, self.workspace))]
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
        newer = [each.path for each in no_older_than(own, naming, self.workspace, self.scan_of, self.disk)]
        # A snapshot is the better advice, since its copy latest.md will be overwritten.
        return min(newer, key=lambda path: os.path.basename(path) == LATEST, default=None)

    def retired(self, newest_first: list[Candidate]) -> set[str]:
        """Find the real paths of those files that a newer one among them says it supersedes."""
        older: dict[str, list[str]] = {}
        retired = set()
        for file in reversed(newest_first[:MOST_FILES_READ]):
            notice = read_once(_read_notice, file.real_path, self.disk) if older else None
            for written in notice.retired if notice else ():
                same_name = older.get(os.path.basename(written), [])
                retired |= {path for path in same_name if self._means(written, file, path)}
            older.setdefault(os.path.basename(file.real_path), []).append(file.real_path)
        return retired

    def _neighbours(self, path: str) -> Iterator[Candidate]:
        folder = os.path.dirname(path)
        files: dict[str, str | None] = {}
        if real_folder := self.disk.find(folder or ".", self.workspace):
            with suppress(OSError):
                files = markdown_files(real_folder, self.disk)
        for name in sorted(files, reverse=True):
            if real_path := files[name]:
                yield Candidate(os.path.join(folder, name), real_path, 0)
        beside = set(files.values())
        found = search(self.workspace, self.disk)
        yield from (each for each in found.candidates if each.real_path not in beside)

    def _names_any(self, other: Candidate, real_paths: list[str], own_digest: bytes) -> bool:
        notice = read_once(_read_notice, other.real_path, self.disk)
        if notice is None or notice.digest == own_digest:  # a copy of the handoff does not retire it
            return False
        return any(self._means(written, other, path) for written in notice.retired for path in real_paths)

    def _means(self, written: str, writer: Candidate, real_path: str) -> bool:
        """Tell whether the written path means this file.

        It starts at the writer's folder or at the workspace. If it is found at neither, its end must match.
        """
        if os.path.basename(written) != os.path.basename(real_path):
            return False
        for start in (os.path.dirname(writer.real_path), self.workspace):
            found = self.disk.find(written, start)
            if found and found != writer.real_path and self.disk.is_file(found):
                return found == real_path
        own = os.path.relpath(real_path, self.workspace)
        is_from_another_machine = os.path.isabs(written) and written.endswith(f"/{own}")
        return is_from_another_machine or f"/{own}".endswith(f"/{written}")
