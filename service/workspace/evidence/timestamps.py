"""By file times, for a tree that was dirty and still is. It errs towards drift: `touch` is an edit."""

import os
from itertools import chain

from service import limits
from service.facts.comparison import Comparison
from service.facts.git import GitState, Trouble
from service.files import is_unhashed
from service.workspace.edit_times import EditTimes
from service.workspace.evidence.scene import Scene
from service.workspace.removals import Present, maybe_removed, maybe_swapped


def compare(scene: Scene) -> Comparison | None:
    if not (scene.git and scene.git.dirty and scene.recorded.dirty):
        return None
    if scene.times is None:
        return Comparison(gaps=("upload",))
    dirty = frozenset(scene.git.paths("seen")) | scene.hidden_task_files
    edited = edited_among(scene, scene.times, scene.files.in_git | scene.files.ignored | dirty)
    removed = removed_among(scene, scene.times, dirty, explained=edited)
    return Comparison("timestamps", edited, removed, troubles=beyond_the_limits(scene.git))


def edited_among(scene: Scene, times: EditTimes, paths: frozenset[str]) -> frozenset[str]:
    """A submodule goes by when its HEAD moved, since its folder's time changes with any file in it."""
    assert scene.scan
    assert scene.git
    moved_ns = {os.path.relpath(top, scene.workspace): time for top, time in scene.scan.head_moved_ns.items()}
    moved = {path for path in scene.git.paths("seen") & moved_ns.keys() if moved_ns[path] > times.since_ns}
    return times.edited(paths - scene.git.paths("doubtful") - moved_ns.keys()) | moved


def removed_among(
    scene: Scene, times: EditTimes, dirty: frozenset[str], explained: frozenset[str]
) -> frozenset[str]:
    """`explained` are the known changes, which account for the times of their folders."""
    assert scene.scan
    folders = chain(map(os.path.dirname, dirty), scene.scan.folders(scene.workspace))
    present = Present(scene.files.in_git | scene.files.ignored, folders)
    removed = maybe_removed(scene.files.located, present, explained, scene.deleted & dirty, times)
    # A file that looks like old uncommitted work may have come with its folder, the task's or not.
    return removed | maybe_swapped(dirty - explained - removed, explained | removed, times)


def beyond_the_limits(git: GitState) -> tuple[Trouble, ...]:
    """File times stand in until there is a record. Of so much uncommitted work there will be none."""
    if len(git.changes) > limits.RECORDED_PATHS:
        return (Trouble("too_many_files", detail=f"{len(git.changes):,} > {limits.RECORDED_PATHS:,}"),)
    too_large = tuple(change.path for change in git.changes if is_unhashed(change.content))
    return (Trouble("too_large", paths=too_large),) if too_large else ()
