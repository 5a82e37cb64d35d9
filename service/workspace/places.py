"""Where other tools leave their handoffs."""

import glob
import os
import re

from service.workspace.paths import Mount

_PLACES = (
    "*.md",
    "docs/*.md",
    ".claude/*.md",
    ".*/handoffs/*.md",
    "handoffs/*.md",
    "docs/handoffs/*.md",
    "thoughts/shared/handoffs/*.md",
    "thoughts/shared/handoffs/*/*.md",
    ".planning/*.md",
    ".planning/phases/*/*.md",
    ".planning/milestones/*/*/*.md",
)
_HANDOFF_WORD = re.compile(r"hand[-_]?(?:off|over)|continue-here|whats-next|交接", re.IGNORECASE)


def other_handoffs(workspace: str, mount: Mount) -> list[str]:
    found = []
    for pattern in _PLACES:
        for path in sorted(glob.glob(pattern, root_dir=workspace, include_hidden=True), reverse=True):
            if _HANDOFF_WORD.search(path) and os.path.isfile(mount.find(path, workspace) or ""):
                found.append(path)
    return found
