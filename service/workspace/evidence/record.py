"""By Pickup's own record of each uncommitted path. It is exact, names the paths, and ignores file times."""

import os
from dataclasses import replace
from typing import Literal

from service.facts.comparison import Comparison
from service.facts.git import GitState, Trouble
from service.facts.record import FileState, Record
from service.files import is_unhashed, size_of_unhashed
from service.pathnames import ancestors
from service.workspace.edit_times import EditTimes
from service.workspace.evidence.scene import Scene
from service.workspace.file_states import DELETED, read_file_states

_Fate = Literal["same", "committed", "edited", "lost", "too_large"]


def compare(scene: Scene) -> Comparison | None:
    record, git = scene.record, scene.git
    if not (record and git and scene.scan):
        return None
    seconds = scene.scan.checkout.runner.timeout_seconds
    now = read_file_states(scene.workspace, git, scene.files, seconds, scene.watch, also=record.files)
    uncommitted = {change.path for change in git.changes}
    fates = {
        path: _fate(then, now.by_path[path], path in uncommitted, path in scene.committed_since)
        for path, then in record.files.items()
        if path not in now.unread
    }

    def with_fate(fate: _Fate) -> frozenset[str]:
        return frozenset(path for path in fates if fates[path] == fate)

    edited = with_fate("edited") | _new_paths(record, now.by_path, scene.workspace)
    comparison = Comparison(
        "fingerprint",
        edited,
        lost=with_fate("lost"),
        committed_unchanged=with_fate("committed"),
        hidden_edits=(edited | with_fate("lost")) & scene.hidden_task_files,
        troubles=_troubles(now.unread - git.paths("doubtful"), with_fate("too_large")),
    )
    if git.differs_from(scene.recorded.fingerprint):
        return replace(comparison, differs_somewhere=True, differing=_unlike_the_fingerprint(record, git))
    return comparison


def _fate(then: FileState, now: FileState, is_uncommitted: bool, was_committed: bool) -> _Fate:
    if then.staged and then.staged != now.staged and not was_committed:
        return "lost"  # a version that only the index held
    if now.content != then.content:
        return _fate_of_other_content(then, now, is_uncommitted, was_committed)
    if now.staged not in (None, then.staged):
        return "edited"
    # Of a file that had two versions, a commit may have kept only the one on the disk.
    return "committed" if was_committed and not is_uncommitted and not then.staged else "same"


def _fate_of_other_content(
    then: FileState, now: FileState, is_uncommitted: bool, was_committed: bool
) -> _Fate:
    if is_unhashed(then.content) and size_of_unhashed(then.content) == size_of_unhashed(now.content):
        return "too_large"  # only its times are known to differ
    is_back_at_head = not is_uncommitted and not then.is_ignored and not now.is_ignored
    return "lost" if (now.content == DELETED or is_back_at_head) and not was_committed else "edited"


def _new_paths(record: Record, now: dict[str, FileState], workspace: str) -> frozenset[str]:
    new = now.keys() - record.files.keys()
    # A later Pickup may find more paths in the same handoff. An old file among them is no change.
    ignored = {path for path in new if now[path].is_ignored}
    times = EditTimes(workspace, record.written_ns)
    # A file keeps its times when it comes with a folder, so it is old only if its folders are unchanged.
    in_changed_folder = {
        path
        for path in ignored
        if any(times.folder_changed(folder) for folder in ancestors(os.path.dirname(path)) if folder)
    }
    return frozenset(new - ignored) | times.edited(ignored) | in_changed_folder


def _unlike_the_fingerprint(record: Record, git: GitState) -> frozenset[str]:
    """The record was taken while the fingerprint matched, so it knows what went into it."""
    then = {path: state for path, state in record.files.items() if not state.is_ignored}
    now = {change.path: FileState(change.content, change.staged) for change in git.changes}
    return frozenset(path for path in then.keys() | now.keys() if then.get(path) != now.get(path))


def _troubles(unread: set[str], too_large: frozenset[str]) -> tuple[Trouble, ...]:
    troubles = (
        Trouble("unreadable_files", paths=tuple(sorted(unread))),
        Trouble("too_large", paths=tuple(sorted(too_large))),
    )
    return tuple(trouble for trouble in troubles if trouble.paths)
