"""Lists a workspace's files where there is no index to ask."""

import os
from dataclasses import dataclass, field

from service.watching.watch import Watch

UNWALKED = frozenset({".git", ".agent", "node_modules", ".venv", "__pycache__"})
_MOST_WALKED = 200_000


@dataclass
class Walk:
    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    unreadable_folders: list[str] = field(default_factory=list)
    is_whole: bool = True


def walk_files(workspace: str, watch: Watch) -> Walk:
    walk = Walk()
    pending, entries_seen = [""], 0
    while pending and entries_seen < _MOST_WALKED:
        folder = pending.pop()
        watch.folder(os.path.join(workspace, folder))
        try:
            with os.scandir(os.path.join(workspace, folder)) as entries:
                is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        except PermissionError:
            walk.unreadable_folders.append(folder or ".")
            continue
        except OSError:  # it was removed meanwhile
            continue
        walk.folders.append(folder)
        entries_seen += len(is_folder)
        for name in sorted(is_folder.keys() - UNWALKED - {".DS_Store"}):
            (pending if is_folder[name] else walk.files).append(os.path.join(folder, name))
    walk.is_whole = not pending
    return walk
