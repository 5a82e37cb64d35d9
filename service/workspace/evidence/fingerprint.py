"""By the handoff's `git.fingerprint`, a digest of all uncommitted content. It is exact, but names no path."""

import os

from service.facts.comparison import Basis, Comparison
from service.files import is_behind_link
from service.workspace.evidence.scene import Scene


def compare(scene: Scene) -> Comparison | None:
    if not scene.git or not scene.recorded.fingerprint:
        return None
    now = scene.git.fingerprint  # None if a file cannot be compared, which is reported as a trouble
    edited = _edited_ignored_files(scene)
    basis: Basis = "fingerprint" if now else "fields"
    return Comparison(
        "timestamps" if edited else basis,
        edited,
        differs_somewhere=now not in (None, scene.recorded.fingerprint),
    )


def _edited_ignored_files(scene: Scene) -> frozenset[str]:
    """A fingerprint covers only what Git sees, so these still go by time."""
    if scene.times is None:
        return frozenset()
    # Git does see a file behind a linked folder, under its other name.
    return scene.times.edited(
        path
        for path in scene.files.ignored
        if not is_behind_link(os.path.normpath(os.path.join(scene.workspace, path)))
    )
