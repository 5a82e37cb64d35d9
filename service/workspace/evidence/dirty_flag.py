"""For a tree that was or is clean, where the recorded `dirty` and `git status` settle all that Git shows.

This adds the task's files that Git does not show: ignored ones, and those behind an index flag.
"""

import os

from service.facts.comparison import Comparison
from service.workspace.evidence.scene import Scene


def compare(scene: Scene) -> Comparison | None:
    if not scene.git or scene.recorded.dirty is None:
        return None
    hidden, times = scene.hidden_task_files, scene.times
    if times is None:
        return Comparison(hidden_edits=hidden)
    # The writer could not see a hidden edit either, so only one made since the handoff is a difference.
    edited = times.edited(hidden | scene.files.ignored)
    removed = frozenset(
        path for path in hidden & scene.deleted if times.folder_changed(os.path.dirname(path))
    )
    return Comparison(
        "timestamps" if edited else "fields", edited, removed, hidden_edits=hidden & (edited | removed)
    )
