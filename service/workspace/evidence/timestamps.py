"""By file times, for a tree that was dirty and still is. It errs towards drift: `touch` is an edit."""

import os
from itertools import chain

from service.facts.comparison import Comparison
from service.git.scan import Scan
from service.workspace.edit_times import EditTimes
from service.workspace.evidence.scene import Scene
from service.workspace.removals import Present, maybe_removed


def compare(scene: Scene) -> Comparison | None:
    if not (scene.scan and scene.git and scene.git.dirty and scene.recorded.dirty):
        return None
    if scene.times is None:
        return Comparison(gaps=("upload",))
    dirty = scene.git.paths("seen") | scene.hidden_task_files
    task_files = scene.files.in_git | scene.files.ignored
    moved = _submodule_times(scene.scan, scene.workspace)
    edited = scene.times.edited((task_files | dirty) - scene.git.paths("doubtful") - moved.keys())
    edited |= _moved_since(moved, dirty, scene.times)
    folders = chain(map(os.path.dirname, dirty), scene.scan.folders(scene.workspace))
    present = Present(task_files, folders)
    removed = maybe_removed(scene.files.located, present, edited, scene.deleted & dirty, scene.times)
    return Comparison("timestamps", edited, removed)


def _submodule_times(scan: Scan, workspace: str) -> dict[str, int]:
    """A submodule goes by when its HEAD moved. Its folder's time changes with any file in it."""
    return {os.path.relpath(folder, workspace): time for folder, time in scan.head_moved_ns.items()}


def _moved_since(moved: dict[str, int], dirty: set[str], times: EditTimes) -> set[str]:
    return {path for path in dirty & moved.keys() if moved[path] > times.since_ns}
