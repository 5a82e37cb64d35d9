"""By file times alone, where Git sees none of the workspace's files.

That is a folder outside Git, or one that an outer repository ignores. Example: `~/shop`, where `~` is a
repository of dotfiles. The outer repository's own files are left to the other ways.
"""

import os

from service.facts.comparison import Comparison
from service.workspace.evidence.scene import Scene
from service.workspace.removals import Present, maybe_removed


def compare(scene: Scene) -> Comparison | None:
    files = scene.files
    if files.walk is None:
        return None
    if scene.times is None:
        if scene.git:
            return Comparison(gaps=("upload_to_ignored_workspace",), is_partial=True)
        return Comparison(gaps=("upload",) if files.any_exists else ())
    edited = scene.times.edited(files.walked | files.located.files)
    edited |= {path for path, moved_ns in files.inner_heads_ns.items() if moved_ns > scene.times.since_ns}
    present = Present(files.walked, folders=map(os.path.dirname, files.walk.files))
    removed = maybe_removed(files.located, present, edited, deleted=frozenset(), times=scene.times)
    return Comparison("timestamps", edited, removed, is_partial=True)
