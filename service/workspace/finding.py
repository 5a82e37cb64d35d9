"""Chooses the handoff for `handoff=auto`."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from service import limits
from service.facts.git import Trouble
from service.git.commit_times import CommitTime, commit_times
from service.git.folders import find_top
from service.git.runner import GitFailure
from service.git.scan import ScanOf
from service.pathnames import HANDOFF_FOLDER, LATEST, is_within
from service.watching.watch import Watch
from service.workspace.paths import Mount
from service.workspace.places import Candidate, search
from service.workspace.resolve import Target, auto_of, latest_of
from service.workspace.snapshots import snapshot_files


@dataclass(frozen=True)
class Choice:
    target: Target
    alternatives: tuple[str, ...] = ()  # newest first
    is_guess: bool = False


class _Newness(NamedTuple):
    """The greatest is the newest."""

    time_ns: int
    commit_order: int
    name: str
    path: str


def choose(target: Target, mount: Mount, scan_of: ScanOf, watch: Watch) -> Choice:
    """With nothing to choose, the choice is `latest.md`, whose reader then says what there is instead."""
    workspace = target.workspace
    if target != auto_of(workspace):
        return Choice(target)
    watch.file(workspace)
    if _has_own_format(workspace, mount, watch):
        return Choice(latest_of(workspace))
    found = search(workspace, mount, watch)
    if not found.candidates:
        return Choice(latest_of(workspace))
    committed = _commit_times(found.candidates, workspace, scan_of, watch)
    ranked = sorted(found.candidates, key=lambda each: _newness(each, committed or {}), reverse=True)
    newest, *others = (candidate.path for candidate in ranked)
    in_several_folders = any(os.path.dirname(path) != os.path.dirname(newest) for path in others)
    is_undated = committed is None or _tie_in_a_shallow_clone(ranked, committed, workspace, scan_of, watch)
    return Choice(
        Target(workspace, "found", os.path.join(workspace, newest)),
        alternatives=tuple(others[: limits.LISTED_PATHS]),
        is_guess=in_several_folders or is_undated or not found.is_whole,
    )


def _tie_in_a_shallow_clone(
    ranked: list[Candidate], committed: dict[str, CommitTime], workspace: str, scan_of: ScanOf, watch: Watch
) -> bool:
    """Tells whether only their names order the newest two. A shallow clone gives all older files one date."""
    times = [committed.get(each.real_path) for each in ranked[:2]]
    if len(times) < 2 or times[0] is None or times[0] != times[1]:
        return False
    scan = scan_of(find_top(workspace, watch) or workspace)
    return isinstance(scan, Trouble) or os.path.exists(f"{scan.checkout.folders.common_dir}/shallow")


def no_older_than(
    own: Candidate, others: list[Candidate], workspace: str, scan_of: ScanOf, watch: Watch
) -> list[Candidate]:
    """Those of `others` that are newer than `own` or as new, newest first."""
    committed = _commit_times([own, *others], workspace, scan_of, watch) or {}
    earliest = _newness(own, committed)._replace(name="", path="")
    newer = [other for other in others if _newness(other, committed) >= earliest]
    return sorted(newer, key=lambda each: _newness(each, committed), reverse=True)


def _has_own_format(workspace: str, mount: Mount, watch: Watch) -> bool:
    """Snapshots count even without `latest.md`: only a person may choose among them."""
    latest = os.path.join(workspace, HANDOFF_FOLDER, LATEST)
    watch.route(workspace, latest)
    return os.path.lexists(latest) or bool(snapshot_files(workspace, mount, watch))


def _commit_times(
    candidates: list[Candidate], workspace: str, scan_of: ScanOf, watch: Watch
) -> dict[str, CommitTime] | None:
    """By real path, for the tracked and unmodified ones. None if Git could not say."""
    top = find_top(workspace, watch) if len(candidates) > 1 else None
    if top is None:
        return {}
    scan = scan_of(top)
    if isinstance(scan, Trouble):
        return None
    paths = [os.path.relpath(each.real_path, top) for each in candidates if is_within(each.real_path, top)]
    try:
        return {os.path.join(top, path): time for path, time in commit_times(scan, paths).items()}
    except GitFailure:
        watch.rely_on(None)  # it may work next time, with no change to any file
        return None


def _newness(candidate: Candidate, committed: dict[str, CommitTime]) -> _Newness:
    # Numbers are padded, so that `handoff-10` comes after `handoff-9`.
    name = re.sub("[0-9]+", lambda number: number[0].zfill(20), os.path.basename(candidate.path).lower())
    if commit := committed.get(candidate.real_path):
        return _Newness(commit.seconds * 10**9, commit.order, name, candidate.path)
    try:
        return _Newness(os.stat(candidate.real_path).st_mtime_ns, 0, name, candidate.path)
    except OSError:  # it was removed meanwhile
        return _Newness(0, 0, name, candidate.path)
