"""By the handoff's `git.fingerprint`, a digest of all uncommitted content. It is exact, but names no path."""

from service.facts.comparison import Basis, Comparison
from service.workspace.evidence.scene import Scene


def compare(scene: Scene) -> Comparison | None:
    if not scene.git or not scene.recorded.fingerprint:
        return None
    # A fingerprint covers only what Git sees, so ignored files still go by time.
    ignored = scene.files.named_directly(scene.files.ignored, scene.workspace)
    edited = scene.times.edited(ignored) if scene.times else frozenset()
    # There is no fingerprint now if a file cannot be compared, which is reported as a trouble.
    basis: Basis = "fingerprint" if scene.git.fingerprint else "fields"
    differs = scene.git.differs_from(scene.recorded.fingerprint)
    return Comparison("timestamps" if edited else basis, edited, differs_somewhere=differs)
