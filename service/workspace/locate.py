"""Finds the paths that a handoff names on the disk."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from service import limits
from service.facts.task_paths import TaskPaths, folded
from service.files import real
from service.handoff.model import Handoff, Mention
from service.interruption import checkpoint
from service.pathnames import ancestors, below, is_absolute, is_agent_path, is_within
from service.watching.watch import Watch
from service.workspace.paths import Mount

_LEVELS_ABOVE = 4
_LONGEST_TAIL = 12
_MOST_GLOBS = 200
_ELLIPSIS_AS_FOLDER = re.compile(r"(?<![^/])(?:\.\.\.|…)(?=/)")  # as in `src/.../Cart.java`
_BRACES = re.compile(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)")  # as in `docs/{guide,faq}.md`


@dataclass(frozen=True)
class Located:
    task: TaskPaths
    files: frozenset[str]  # named outright, and on the disk
    folders: frozenset[str]
    missing: frozenset[str]  # certainly paths, and not there as written
    is_whole: bool  # False if the handoff names more than could be looked up


def with_local_paths(handoff: Handoff, workspace: str, mount: Mount) -> Handoff:
    """Early handoffs name files by their absolute path on the writer's machine."""

    def local(path: str) -> str:
        if not is_absolute(path):
            return path
        checkpoint()
        inner = below(path, handoff.metadata.workspace) if handoff.metadata.workspace else None
        if inner is None and (found := mount.find(path)) and is_within(found, mount.root):
            inner = os.path.relpath(found, workspace)
        if inner is None:
            return path
        return (inner or ".") + ("/" if path.endswith("/") else "")

    body = replace(
        handoff.body,
        working_set=tuple(replace(file, path=local(file.path)) for file in handoff.body.working_set),
        mentions=tuple(replace(mention, path=local(mention.path)) for mention in handoff.body.mentions),
    )
    return replace(handoff, body=body)


def locate(mentions: Iterable[Mention], workspace: str, mount: Mount, watch: Watch) -> Located:
    certainty: dict[str, bool] = {}
    in_passing: set[str] = set()
    characters_left = limits.NAMED_PATHS_CHARACTERS
    for reading in chain.from_iterable(map(_readings, mentions)):
        if reading.path not in certainty and reading.path not in in_passing:
            characters_left -= len(reading.path)
        if characters_left < 0:
            certainty["."] = True  # any file may be among the rest
            break
        if reading.in_passing:
            in_passing.add(reading.path)
        else:
            certainty[reading.path] = reading.certain or certainty.get(reading.path, False)
    locator = _Locator(workspace, mount, watch)
    for written, certain in certainty.items():
        checkpoint()
        locator.add(written, certain)
    for written in in_passing - certainty.keys():
        locator.add_in_passing(written)
    return locator.result(is_whole=characters_left >= 0)


def _readings(mention: Mention) -> Iterator[Mention]:
    """Each path that the mention may mean."""
    path = _ELLIPSIS_AS_FOLDER.sub("**", mention.path)
    if path.startswith("@"):  # agents' prompts name a file as `@src/cart.py`
        yield replace(mention, path=path[1:], certain=False)
    if is_absolute(path) or path.startswith(("~/", "$")):
        # The path is from an unknown machine, so any tail of it may be the file.
        if mention.certain or re.search(r"\.\w+$", path):
            parts = path.strip("/").split("/")[-_LONGEST_TAIL:]
            for start in range(len(parts)):
                yield replace(mention, path="/".join(parts[start:]), certain=False)
    elif braces := _BRACES.fullmatch(path):
        before, choices, after = braces.groups()
        yield from (replace(mention, path=before + choice.strip() + after) for choice in choices.split(","))
    else:
        yield replace(mention, path=path)


class _Locator:
    def __init__(self, workspace: str, mount: Mount, watch: Watch) -> None:
        self._workspace = workspace
        self._mount = mount
        self._watch = watch
        # These four are the members of TaskPaths.
        self._fixed: set[str] = set()
        self._names: set[str] = set()
        self._floating: set[str] = set()
        self._globs: set[str] = set()
        self._files: set[str] = set()
        self._folders: set[str] = set()
        self._missing: set[str] = set()

    def result(self, *, is_whole: bool) -> Located:
        globs = self._globs if len(self._globs) <= _MOST_GLOBS else {"*"}
        task = TaskPaths(
            frozenset(self._fixed), frozenset(self._names), frozenset(self._floating), frozenset(globs)
        )
        return Located(
            task, frozenset(self._files), frozenset(self._folders), frozenset(self._missing), is_whole
        )

    def add(self, written: str, certain: bool) -> None:
        path = posixpath.normpath(written)
        is_punctuation = not certain and not path.strip("./*")
        if is_punctuation or is_agent_path(f"{path}/") or "/.git/" in f"/{path}/":
            return
        if path == ".":
            self._globs.add("*")
        elif "*" not in path:
            self._add_plain_path(path, certain, is_bare_name="/" not in written)
        elif certain or re.search(r"[./]", path):
            self._globs.add(folded(path))

    def add_in_passing(self, written: str) -> None:
        """It is only matched against paths. So a log that some note names does not count as a task file."""
        path = folded(posixpath.normpath(written))
        if path.strip("./") and "*" not in path and not is_agent_path(f"{path}/"):
            (self._floating if "/" in written else self._names).add(path)

    def _add_plain_path(self, path: str, certain: bool, *, is_bare_name: bool) -> None:
        self._fixed.add(folded(path))
        if is_bare_name:
            self._names.add(folded(path))
        full = os.path.normpath(os.path.join(self._workspace, path))
        target = real(full)
        if not target or not self._mount.allows(real(os.path.dirname(full)) or "/"):
            return
        self._watch.route(self._workspace, full)
        if os.path.lexists(full):
            self._add_existing(path, full, target)
            return
        if certain:
            self._missing.add(path)
        if not is_bare_name:
            self._floating.add(folded(path))
            self._fixed.update(map(folded, self._written_from_above(path)))

    def _add_existing(self, path: str, full: str, target: str) -> None:
        if target == full:
            (self._folders if os.path.isdir(full) else self._files).add(path)
            return
        # A link is on the way. Git shows an edit under the name that the link leads to.
        self._files.add(path)
        if self._mount.allows(target):
            self._watch.route(self._workspace, target)
            true_name = os.path.relpath(target, self._workspace)
            self._fixed.add(folded(true_name))
            (self._folders if os.path.isdir(target) else self._files).add(true_name)

    def _written_from_above(self, path: str) -> Iterator[str]:
        """What the path would be if it was written from a folder above, such as a monorepo's top."""
        for folder in islice(ancestors(self._workspace), 1, _LEVELS_ABOVE + 1):
            yield os.path.relpath(os.path.join(folder, path), self._workspace)
