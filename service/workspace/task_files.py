"""Finds the paths that a handoff names on the disk."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from service.facts.task_paths import TaskPaths, folded
from service.files import real
from service.handoff.model import Handoff, Mention
from service.pathnames import ancestors, below, is_absolute, is_agent_path, is_within
from service.watching.watch import Watch
from service.workspace.paths import Mount

_LEVELS_ABOVE = 4
_MOST_GLOBS = 200
_MOST_WALKED = 200_000
UNWALKED = frozenset({".git", ".agent", "node_modules", ".venv", "__pycache__"})


@dataclass
class Located:
    task: TaskPaths = field(default_factory=TaskPaths)
    files: set[str] = field(default_factory=set)  # named outright, and on the disk
    folders: set[str] = field(default_factory=set)
    missing: set[str] = field(default_factory=set)  # certainly paths, and not there as written


def with_local_paths(handoff: Handoff, workspace: str, mount: Mount) -> Handoff:
    """Early handoffs name files by their absolute path on the writer's machine."""

    def local(path: str) -> str:
        if not is_absolute(path):
            return path
        inner = below(path, handoff.metadata.workspace) if handoff.metadata.workspace else None
        if inner is None and (found := mount.find(path)) and is_within(found, mount.root):
            inner = os.path.relpath(found, workspace)
        return path if inner is None else (inner or ".") + "/" * path.endswith("/")

    body = replace(
        handoff.body,
        working_set=tuple(replace(file, path=local(file.path)) for file in handoff.body.working_set),
        mentions=tuple(replace(mention, path=local(mention.path)) for mention in handoff.body.mentions),
    )
    return replace(handoff, body=body)


def _readings(mention: Mention) -> Iterator[tuple[str, bool]]:
    path = re.sub(r"(?<![^/])(?:\.\.\.|…)(?=/)", "**", mention.path)  # `src/.../Cart.java`
    if path.startswith("@"):  # as agents' prompts name a file
        yield path[1:], False
    if is_absolute(path) or path.startswith(("~/", "$")):
        # From an unknown machine: any tail of it may be the file.
        if mention.certain or re.search(r"\.\w+$", path):
            parts = path.strip("/").split("/")[-12:]
            yield from (("/".join(parts[start:]), False) for start in range(len(parts)))
    elif braces := re.fullmatch(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)", path):
        yield from ((braces[1] + each.strip() + braces[3], mention.certain) for each in braces[2].split(","))
    else:
        yield path, mention.certain


def _from_above(path: str, workspace: str) -> Iterator[str]:
    """What the path would be if it was written from a folder above, such as a monorepo's top."""
    for folder in islice(ancestors(workspace), 1, _LEVELS_ABOVE + 1):
        yield os.path.relpath(os.path.join(folder, path), workspace)


def locate(mentions: Iterable[Mention], workspace: str, mount: Mount, watch: Watch) -> Located:
    certainty: dict[str, bool] = {}
    for mention in mentions:
        for path, certain in _readings(mention):
            certainty[path] = certain or certainty.get(path, False)
    located = Located()
    fixed, names, floating, globs = set(), set(), set(), set()
    for written, certain in certainty.items():
        path = posixpath.normpath(written)
        if is_agent_path(f"{path}/") or "/.git/" in f"/{path}/" or not (certain or path.strip("./*")):
            continue
        if path == "." or "*" in path:
            if certain or re.search(r"[./]", path):
                globs.add("*" if path == "." else folded(path))
            continue
        fixed.add(folded(path))
        if "/" not in written:
            names.add(folded(path))
        full = os.path.normpath(os.path.join(workspace, path))
        target = real(full)
        if not target or not mount.allows(real(os.path.dirname(full)) or "/"):
            continue
        watch.route(workspace, full)
        if not os.path.lexists(full):
            if "/" in written:
                floating.add(folded(path))
                fixed.update(map(folded, _from_above(path, workspace)))
            if certain:
                located.missing.add(path)
            continue
        places = {path}
        if target != full and mount.allows(target):  # an edit shows under the name that a link leads to
            watch.route(workspace, target)
            places.add(os.path.relpath(target, workspace))
        for place in places:
            fixed.add(folded(place))
            is_folder = os.path.isdir(os.path.join(workspace, place)) and (place != path or target == full)
            (located.folders if is_folder else located.files).add(place)
    if len(globs) > _MOST_GLOBS:
        globs = {"*"}
    located.task = TaskPaths(*map(frozenset, (fixed, names, floating, globs)))
    return located


def walk_files(workspace: str, watch: Watch) -> tuple[list[str], list[str], bool]:
    """Where there is no index to ask: the files, the unreadable folders, and whether that is all."""
    files: list[str] = []
    unreadable: list[str] = []
    pending, seen = [""], 0
    while pending and seen < _MOST_WALKED:
        folder = pending.pop()
        watch.folder(os.path.join(workspace, folder))
        try:
            with os.scandir(os.path.join(workspace, folder)) as entries:
                for entry in entries:
                    seen += 1
                    if entry.name not in UNWALKED and entry.name != ".DS_Store":
                        is_folder = entry.is_dir(follow_symlinks=False)
                        (pending if is_folder else files).append(os.path.join(folder, entry.name))
        except PermissionError:
            unreadable.append(folder or ".")
        except OSError:
            continue
    return files, unreadable, not pending
