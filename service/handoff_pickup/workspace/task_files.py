"""Find the files that a handoff names, on the disk and in Git."""

import hashlib
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, islice

from handoff_pickup import limits
from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.files import CLOCK_TICK_NS
from handoff_pickup.git.checkout import find_folders
from handoff_pickup.git.index import Flagged
from handoff_pickup.git.refs import head_moved_ns
from handoff_pickup.git.runner import GitFailure
from handoff_pickup.git.scan import Scan
from handoff_pickup.git.status import filtered_among, read_hidden
from handoff_pickup.handoff.model import Handoff, Mention
from handoff_pickup.pathnames import Rebase, ancestors, below, is_absolute, is_agent_path, is_within
from handoff_pickup.verdict.facts import Change, CheckFailure, GitState
from handoff_pickup.verdict.task_paths import TaskPaths, folded

UNWALKED = frozenset({".git", ".agent", "node_modules", ".venv", "__pycache__"})
_MOST_WALKED = 200_000


@dataclass
class Walk:
    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    unreadable_folders: list[str] = field(default_factory=list)
    is_whole: bool = True


def walk_files(workspace: str, disk: Disk) -> Walk:
    walk = Walk()
    pending, entries_seen = [""], 0
    while pending and entries_seen < _MOST_WALKED:
        folder = pending.pop()
        try:
            entries = disk.entries(os.path.join(workspace, folder))
        except PermissionError:
            walk.unreadable_folders.append(folder or ".")
            continue
        except OSError:  # it was removed meanwhile
            continue
        is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        walk.folders.append(folder)
        entries_seen += len(is_folder)
        for name in sorted(is_folder.keys() - UNWALKED - {".DS_Store"}):
            (pending if is_folder[name] else walk.files).append(os.path.join(folder, name))
    walk.is_whole = not pending
    return walk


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


def with_local_paths(handoff: Handoff, workspace: str, disk: Disk) -> Handoff:
    """Make paths relative where the handoff gives them as absolute ones on the writer's machine."""

    def local(path: str) -> str:
        if not is_absolute(path):
            return path
        inner = below(path, handoff.metadata.workspace) if handoff.metadata.workspace else None
        if inner is None and (found := disk.find(path)) and is_within(found, disk.mount.root):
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


def locate(mentions: Iterable[Mention], workspace: str, disk: Disk) -> Located:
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
    locator = _Locator(workspace, disk)
    for written, certain in certainty.items():
        locator.add(written, certain)
    for written in in_passing - certainty.keys():
        locator.add_in_passing(written)
    return locator.result(is_whole=characters_left >= 0)


def _readings(mention: Mention) -> Iterator[Mention]:
    """Yield each path that the mention may mean."""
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
    def __init__(self, workspace: str, disk: Disk) -> None:
        self._workspace = workspace
        self._disk = disk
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
        """Add a path that is only matched against changes, so a log that a note names is no task file."""
        path = folded(posixpath.normpath(written))
        if path.strip("./") and "*" not in path and not is_agent_path(f"{path}/"):
            (self._floating if "/" in written else self._names).add(path)

    def _add_plain_path(self, path: str, certain: bool, *, is_bare_name: bool) -> None:
        self._fixed.add(folded(path))
        if is_bare_name:
            self._names.add(folded(path))
        full = os.path.normpath(os.path.join(self._workspace, path))
        target = self._disk.real(full)
        if not target or not self._disk.mount.allows(self._disk.real(os.path.dirname(full)) or "/"):
            return
        if self._disk.exists(full):
            self._add_existing(path, full, target)
            return
        if certain:
            self._missing.add(path)
        if not is_bare_name:
            self._floating.add(folded(path))
            self._fixed.update(map(folded, self._written_from_above(path)))

    def _add_existing(self, path: str, full: str, target: str) -> None:
        if target == full:
            (self._folders if self._disk.is_folder(full) else self._files).add(path)
            return
        # A link is on the way. Git shows an edit under the name that the link leads to.
        self._files.add(path)
        if self._disk.mount.allows(target):
            true_name = os.path.relpath(target, self._workspace)
            self._fixed.add(folded(true_name))
            (self._folders if self._disk.is_folder(target) else self._files).add(true_name)

    def _written_from_above(self, path: str) -> Iterator[str]:
        """Yield what the path would be if it was written from a folder above, such as a monorepo's top."""
        for folder in islice(ancestors(self._workspace), 1, _LEVELS_ABOVE + 1):
            yield os.path.relpath(os.path.join(folder, path), self._workspace)


@dataclass(frozen=True)
class TaskFiles:
    """Paths are relative to the workspace, and never include the handoff's own file."""

    located: Located
    paths: TaskPaths
    in_git: frozenset[str] = frozenset()  # tracked, or shown by `git status`
    # Where Git sees none of the workspace's files, Pickup walks them itself.
    walk: Walk | None = None
    walked: frozenset[str] = frozenset()
    inner_heads_ns: dict[str, int] = field(default_factory=dict)  # when HEAD moved in each repository there
    inner_failures: tuple[CheckFailure, ...] = ()

    @property
    def ignored(self) -> frozenset[str]:
        """List the files that the handoff names outright and Git does not see."""
        return self.located.files - self.in_git

    @property
    def beyond_git(self) -> frozenset[str]:
        return self.ignored | self.walked

    @property
    def any_exists(self) -> bool:
        return bool(self.in_git or self.walked or self.located.files or self.located.folders)

    def failures(self) -> list[CheckFailure]:
        failures = list(self.inner_failures)
        if not self.located.is_whole:
            failures.append(CheckFailure("too_many_paths"))
        if self.walk and (unreadable := self.paths.touched_by(self.walk.unreadable_folders)):
            failures.append(CheckFailure("unreadable_files", paths=tuple(sorted(unreadable))))
        if self.walk and not self.walk.is_whole:
            failures.append(CheckFailure("too_many_files"))
        return failures

    @staticmethod
    def named_directly(paths: Iterable[str], workspace: str, disk: Disk) -> list[str]:
        """Leave out each file behind a linked folder, which is covered under its other name."""
        return [
            path for path in paths if not disk.is_behind_link(os.path.normpath(os.path.join(workspace, path)))
        ]

    def meant_by(self, mentions: Iterable[Mention], workspace: str, disk: Disk) -> tuple[str, ...]:
        """List the existing files that the mentions name, by their path or by their name alone."""
        by_name = defaultdict(list)
        for path in sorted(self.in_git | self.walked):
            by_name[os.path.basename(path)].append(path)
        meant: list[str] = []
        for written in dict.fromkeys(os.path.normpath(mention.path) for mention in mentions):
            meant += [written] if written in self.located.files else by_name[written]
        return tuple(path for path in dict.fromkeys(meant) if disk.is_file(os.path.join(workspace, path)))


def task_files_in_git(
    located: Located, scan: Scan, git: GitState, workspace: str, own_file: str | None
) -> TaskFiles:
    paths = located.task
    in_git = set(paths.select(change.path for change in git.changes))
    for top in scan.listings:
        tracked = scan.tracked_of_task(located.task, top, workspace)
        in_git.update(tracked)
        # Fixing one of its files makes a submodule count as the task's when only its commit changes.
        if tracked and top != scan.top:
            paths = replace(paths, fixed=paths.fixed | {folded(tracked[0])})
    return TaskFiles(located, paths, frozenset(in_git - {own_file}))


def with_walked_files(files: TaskFiles, workspace: str, own_file: str | None, disk: Disk) -> TaskFiles:
    task = files.located.task
    could_be_anywhere = task.names or task.floating or task.globs or files.located.folders
    walk = walk_files(workspace, disk) if could_be_anywhere else Walk()
    files = replace(files, walk=walk, walked=frozenset(task.select(walk.files)) - {own_file})
    return _with_inner_repositories(files, workspace, disk)


def _with_inner_repositories(files: TaskFiles, workspace: str, disk: Disk) -> TaskFiles:
    """Add the repositories that a plain folder holds. A commit in one need not touch any task file."""
    named = files.walked | files.located.files | files.located.missing
    folders = files.located.folders | {os.path.dirname(path) for path in named}
    above = {each for folder in folders if not folder.startswith("..") for each in ancestors(folder) if each}
    moved_ns, failures = {}, []
    for folder in sorted(above):
        top = os.path.join(workspace, folder)
        if disk.exists(os.path.join(top, ".git")):
            try:
                moved_ns[folder] = head_moved_ns(find_folders(top, disk))
            except GitFailure as error:
                failures.append(replace(error.failure, paths=(folder,)))
    # Naming something in each makes it count as the task's, without making all its files the task's.
    paths = replace(files.paths, fixed=files.paths.fixed | {folded(f"{folder}/.git") for folder in moved_ns})
    return replace(files, paths=paths, inner_heads_ns=moved_ns, inner_failures=tuple(failures))


def files_to_recheck(located: Located, scan: Scan, workspace: str) -> list[str]:
    """List the task's files and, where there are few to ask about, the others that have a hard link."""
    disk = scan.checkout.disk
    changed = list(map(Rebase(scan.top, workspace), scan.status.changes))
    paths = {*located.files, *located.task.select(changed)}
    for top in scan.listings:
        paths.update(scan.tracked_of_task(located.task, top, workspace))
    for top, others in [(workspace, changed), *((top, each.paths) for top, each in scan.listings.items())]:
        if len(others) <= limits.FILES_ASKED_FOR_LINKS:
            linked = (path for path in others if not disk.has_one_name(f"{top}/{path}"))
            paths.update(map(Rebase(top, workspace), linked))
    return real_paths(paths, workspace, disk)


def with_unstamped_edits(scan: Scan, located: Located, workspace: str) -> Scan:
    """Add the edits to the task's newest files that moved no time, which Git cannot see."""
    disk, found = scan.checkout.disk, {}
    for top, listing in scan.listings.items():
        files = real_paths(scan.tracked_of_task(located.task, top, workspace), workspace, disk)
        clean = (file for file in files if file.removeprefix(f"{scan.top}/") not in scan.status.changes)
        flagged = {entry.path for entry in listing.flagged}
        suspects = []
        for file in disk.worth_rereading(clean):
            path = file.removeprefix(f"{top}/")
            if path not in flagged and not _has_the_bytes_of(file, blob := listing.blob_of(path), disk):
                suspects.append(Flagged(path, "100644", blob))
        checkout = scan.checkouts[top]
        edited = list(read_hidden(checkout, tuple(suspects)).changes)  # line endings may explain the others
        for path in set(edited) - filtered_among(checkout, edited):
            with suppress(OSError):  # it has changed again, which the next look will see
                file, name = f"{top}/{path}", Rebase(top, scan.top)(path)
                if status := disk.status(file):
                    found[name] = Change(name, "modified", disk.digest(file, status))
    work = {path: change for path, change in found.items() if not is_agent_path(path)}
    return replace(scan, status=replace(scan.status, changes=scan.status.changes | work)) if work else scan


def _has_the_bytes_of(file: str, blob: str, disk: Disk) -> bool:
    with suppress(OSError), disk.open(file) as opened:
        header = b"blob %d\0" % os.fstat(opened.fileno()).st_size
        digest = hashlib.file_digest(
            opened, lambda: hashlib.new("sha1" if len(blob) == 40 else "sha256", header)
        )
        return digest.hexdigest() == blob
    return True


def real_paths(paths: Iterable[str], workspace: str, disk: Disk) -> list[str]:
    """Make the paths absolute, and leave out those behind a linked folder, which may lead anywhere."""
    is_real = cache(lambda folder: disk.real(folder) == folder)
    absolute = (os.path.normpath(f"{workspace}/{path}") for path in paths)
    return [path for path in absolute if is_real(os.path.dirname(path))]


def was_written_since(scan: Scan, path: str) -> bool:
    """Tell whether the file may no longer be as the scan found it. `path` is absolute."""
    disk = scan.checkout.disk
    change = scan.status.changes.get(path.removeprefix(scan.top).lstrip("/"))
    with suppress(OSError):
        status = disk.status(path)
        if status is None:
            return False
        if change is None:
            return status.st_ctime_ns > scan.made_at * 1e9 - CLOCK_TICK_NS
        if change.content not in ("", "deleted") and not change.content.startswith("folder"):
            return disk.digest(path, status) != change.content
    return False
