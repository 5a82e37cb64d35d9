"""For a handoff that does not say whether anything was uncommitted.

What is uncommitted now belongs to the handoff's state if it is older than the handoff, and was made here.
"""

import os
from dataclasses import replace

from service.facts.comparison import Comparison
from service.workspace.edit_times import EditTimes
from service.workspace.evidence import timestamps
from service.workspace.evidence.scene import Scene
from service.workspace.removals import maybe_swapped


def compare(scene: Scene) -> Comparison | None:
    if not scene.git or scene.recorded.dirty is not None:
        return None
    dirty = frozenset(scene.git.paths("seen")) | scene.hidden_task_files
    if scene.origin and not scene.origin.is_made_here:
        # Uncommitted work does not travel with a clone or a pull, so none of this is the writer's.
        ignored = scene.times.edited(scene.files.ignored) if scene.times else frozenset()
        return Comparison("timestamps" if ignored else "fields", dirty | ignored)
    if scene.times is None:
        return Comparison(gaps=("upload",) if dirty and scene.origin else ())
    found = Comparison("timestamps", timestamps.edited_among(scene, scene.times, dirty | scene.files.ignored))
    found = replace(found, troubles=timestamps.beyond_the_limits(scene.git))
    if scene.origin:  # a checkout rewrites files too often for the times of clean ones to mean anything
        deleted = (
            path for path in scene.deleted & dirty if scene.times.folder_changed(os.path.dirname(path))
        )
        swapped = maybe_swapped(dirty - found.edited, found.edited, scene.times)
        return replace(found, maybe_removed=frozenset(deleted) | swapped)
    return replace(found, maybe_removed=_maybe_thrown_away(scene, scene.times, dirty, found.edited))


def _maybe_thrown_away(
    scene: Scene, times: EditTimes, dirty: frozenset[str], edited: frozenset[str]
) -> frozenset[str]:
    """A task file that was rewritten and is clean now may have held uncommitted work."""
    # Saving the handoff by a rename changes its folder after its mtime, but not after its ctime.
    since_saved = EditTimes(scene.workspace, max(times.since_ns, scene.saved_ns or 0), times.watch)
    rewritten = since_saved.edited(scene.files.in_git - dirty - scene.committed_since)
    explained = edited | rewritten | scene.committed_since
    removed = timestamps.removed_among(scene, since_saved, dirty, explained)
    times.unreadable |= since_saved.unreadable
    return (rewritten | removed) - scene.committed_since
