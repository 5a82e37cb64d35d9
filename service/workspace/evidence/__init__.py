"""The ways of comparing uncommitted work with what it was when the handoff was written.

Each way is one file with a function `compare(scene)`, which returns a `Comparison`, or None if the way
does not apply. To add one, write the file and give it its place in `_WAYS`.
"""

from collections.abc import Callable

from service.facts.comparison import Comparison
from service.workspace.evidence import (
    dirty_flag,
    fingerprint,
    ignored_files,
    inferred,
    outside_git,
    record,
    timestamps,
)
from service.workspace.evidence.scene import Scene

# The first that applies decides. After a partial result, the next that applies adds to it.
_WAYS: tuple[Callable[[Scene], Comparison | None], ...] = (
    outside_git.compare,
    record.compare,
    ignored_files.compare,
    fingerprint.compare,
    timestamps.compare,
    dirty_flag.compare,
    inferred.compare,
)


def compare_uncommitted(scene: Scene) -> Comparison:
    result = Comparison()
    for way in _WAYS:
        if found := way(scene):
            result |= found
            if not found.is_partial:
                break
    return result
