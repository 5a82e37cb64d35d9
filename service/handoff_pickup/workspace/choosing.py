"""Join the tasks of a repository's worktrees, and choose the handoff for `handoff=auto` or a task's name."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from handoff_pickup import limits
from handoff_pickup.errors import Problem
from handoff_pickup.workspace.resolve import Target, latest_of
from handoff_pickup.workspace.tasks import FolderTasks, TaskFile


class Placed(NamedTuple):
    file: TaskFile
    home: str  # the folder to work in: the one that has the task's branch checked out, or else the file's


class Tasks(NamedTuple):
    """The tasks as one workspace sees them. Each list starts with the newest."""

    own: FolderTasks
    here: Sequence[Placed]  # those that have a handoff in this workspace, or are at home in it
    everywhere: Sequence[Placed]  # those of all the repository's worktrees

    @property
    def at_home(self) -> list[Placed]:
        return [each for each in self.here if each.home == self.own.folder]


def join_worktrees(folders: Sequence[FolderTasks]) -> dict[str, Tasks]:
    """Follow each task to its newest handoff, in whichever worktree that lies. Its branch ties them."""
    if len(folders) == 1:
        (only,) = folders
        placed = [Placed(file, only.folder) for file in only.files]
        return {only.folder: Tasks(only, placed, placed)}
    homes = {each.branch: each.folder for each in folders if each.branch}
    versions: dict[tuple[str, str], list[Placed]] = {}
    for each in folders:
        # Finding the branch of another tool's file takes a parse, so only the newest of those can move.
        newest_plain = next((file for file in each.files if not file.header), None)
        for file in each.files:
            branch = file.branch if file.header or file is newest_plain else None
            placed_file = Placed(file, homes.get(branch or "", each.folder))
            versions.setdefault((branch or each.folder, file.name), []).append(placed_file)
    here: dict[str, list[Placed]] = {each.folder: [] for each in folders}
    everywhere = []
    for same_task in versions.values():
        newest = max(same_task, key=_rank)
        everywhere.append(newest)
        for folder in {newest.home, *(each.file.folder for each in same_task)}:
            here[folder].append(newest)
    everywhere = _newest_first(everywhere)
    return {each.folder: Tasks(each, _newest_first(here[each.folder]), everywhere) for each in folders}


def _rank(version: Placed) -> tuple[bool, float, bool]:
    """Prefer the newest. Each checkout dates another tool's file anew, so there the one at home counts."""
    is_at_home = version.file.folder == version.home
    return is_at_home and not version.file.header, version.file.seconds, is_at_home


def _newest_first(tasks: Iterable[Placed]) -> list[Placed]:
    return sorted(tasks, key=lambda each: each.file.seconds, reverse=True)


class Choice(NamedTuple):
    target: Target
    task: str | None = None
    alternatives: tuple[str, ...] = ()  # newest first
    is_guess: bool = False


def choose(target: Target, tasks: Tasks) -> Choice:
    """Choose the file. With none to choose, take `latest.md`, whose reader says what there is instead."""
    if target.task is not None:
        file = named(target.task, tasks).file
        return Choice(_target_of(file, target.workspace), file.name)
    if not tasks.here:
        return Choice(latest_of(target.workspace))

    def is_candidate(each: Placed) -> bool:
        file, branch = each.file, tasks.own.branch
        is_on_this_branch = each.home == target.workspace and (not branch or file.branch in (None, branch))
        return is_on_this_branch and file.is_open and not file.gist.keys & target.dismissed

    chosen = next(filter(is_candidate, tasks.here), None)
    file = (chosen or (tasks.at_home or tasks.here)[0]).file
    chosen_target = _target_of(file, target.workspace)
    if chosen_target.source == "latest":
        return Choice(chosen_target, file.name)
    others = [each for each in tasks.here if each.file is not file]
    is_guess = chosen is not None and (
        chosen is not tasks.here[0]
        or any(is_candidate(each) for each in others if not _are_one_series(each.file, file))
    )
    paths = (each.file.path for each in others if each.file.folder == target.workspace)
    alternatives = tuple(islice(paths, limits.LISTED_PATHS))
    return Choice(chosen_target, file.name, alternatives, is_guess or tasks.own.is_doubtful)


def _are_one_series(first: TaskFile, second: TaskFile) -> bool:
    """Tell whether both are other tools' files in one folder, where the newest is the one that is meant."""
    return not (first.header or second.header) and os.path.dirname(first.path) == os.path.dirname(second.path)


def _target_of(file: TaskFile, workspace: str) -> Target:
    if file.is_latest and file.folder == workspace:
        return latest_of(workspace)
    return Target(workspace, "found", os.path.join(file.folder, file.path))


def named(name: str, tasks: Tasks) -> Placed:
    """Find a task by its name. Case and punctuation may differ, and a file may go by its name alone."""
    if exact := next((each for each in tasks.here if each.file.name == name), None):
        return exact
    similar = [each for each in tasks.here if _slug(name) in _spellings(each.file.name)]
    if len(similar) == 1:
        return similar[0]
    names = [each.file.name for each in (similar or tasks.here)[: limits.LISTED_PATHS]]
    listed = ", ".join(f"`{each}`" for each in names[:10]) + (" and more" if len(names) > 10 else "")
    elsewhere = next((each for each in tasks.everywhere if each.file.name == name), None)
    if similar:
        detail = f"`{name[:200]}` could mean several tasks: {listed}."
    elif elsewhere:
        detail = (
            f"The task `{name[:200]}` is in the worktree `{elsewhere.file.disk.mount.name(elsewhere.home)}`."
        )
    else:
        detail = f"There is no task `{name[:200]}` here. " + (
            f"There are: {listed}." if names else "There is none."
        )
    raise Problem("task_not_found", detail, tasks=names)


def _spellings(name: str) -> set[str]:
    file = os.path.basename(name)
    return {_slug(name), _slug(file), _slug(os.path.splitext(file)[0])}


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", text.casefold()))
