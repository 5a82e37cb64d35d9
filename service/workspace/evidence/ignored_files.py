"""The ignored files that the handoff names, where only a folder's time shows that one may be gone."""

import os

from service.facts.comparison import Comparison
from service.git.runner import none_if_git_fails
from service.git.scan import Scan
from service.pathnames import Rebase, is_agent_path
from service.workspace.edit_times import EditTimes
from service.workspace.evidence.scene import Scene
from service.workspace.removals import maybe_swapped


def compare(scene: Scene) -> Comparison | None:
    files, origin = scene.files, scene.origin
    if not (scene.scan and scene.times) or files.walk is not None:
        return None
    if origin and not origin.is_made_here:  # a clone or a pull makes folders new, and brings no ignored file
        return None
    # Saving the handoff by a rename changes its folder after its mtime, but not after its ctime.
    since_ns = scene.times.since_ns if origin else max(scene.times.since_ns, scene.saved_ns or 0)
    times = EditTimes(scene.workspace, since_ns, scene.times.watch)
    missing = [
        path for path in files.located.missing - files.in_git if times.folder_changed(os.path.dirname(path))
    ]
    present = frozenset(files.named_directly(files.ignored, scene.workspace))
    edited = times.edited(present)
    gone = _ignored_among(missing, scene.scan, scene.workspace) | maybe_swapped(
        present - edited, edited, times
    )
    return Comparison("timestamps", maybe_removed=gone, is_partial=True) if gone else None


def _ignored_among(paths: list[str], scan: Scan, workspace: str) -> frozenset[str]:
    to_top = Rebase(workspace, scan.top)
    by_git_name = {to_top(path): path for path in paths if not is_agent_path(path)}
    inside = [name for name in by_git_name if not name.startswith("../")]
    if not inside:
        return frozenset()
    output = none_if_git_fails(lambda: scan.checkout.git_on_paths("check-ignore", "--no-index", paths=inside))
    return frozenset(by_git_name[name.removeprefix("./")] for name in (output.fields if output else ()))
