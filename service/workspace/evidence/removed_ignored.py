"""An ignored file that the handoff names and that is missing. Git cannot say whether it was ever there."""

import os

from service.facts.comparison import Comparison
from service.git.runner import none_if_git_fails
from service.pathnames import Rebase, is_agent_path
from service.workspace.edit_times import EditTimes
from service.workspace.evidence.scene import Scene


def compare(scene: Scene) -> Comparison | None:
    scan, origin = scene.scan, scene.origin
    # A clone or a pull makes folders new, and brings no ignored file.
    if not (scan and scene.times) or (origin and not origin.is_made_here):
        return None
    # Saving the handoff by a rename changes its folder after its mtime, but not after its ctime.
    since_ns = scene.times.since_ns if origin else max(scene.times.since_ns, scene.saved_ns or 0)
    times = EditTimes(scene.workspace, since_ns, scene.times.watch)
    to_top = Rebase(scene.workspace, scan.top)
    suspects = {
        to_top(path): path
        for path in scene.files.located.missing - scene.files.in_git
        if not (to_top(path).startswith("../") or is_agent_path(path))
        and times.folder_changed(os.path.dirname(path))
    }
    if not suspects:
        return None
    output = none_if_git_fails(
        lambda: scan.checkout.git_on_paths("check-ignore", "--no-index", paths=list(suspects))
    )
    ignored = frozenset(suspects[path.removeprefix("./")] for path in (output.fields if output else ()))
    return Comparison("timestamps", maybe_removed=ignored, is_partial=True) if ignored else None
