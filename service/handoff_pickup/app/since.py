"""Check the handoff that a branch brings: the newest one that the commits since a base add or change."""

import os
from dataclasses import dataclass, replace

from handoff_pickup.app.judging import judge_now
from handoff_pickup.app.pickup import Pickup
from handoff_pickup.errors import Problem
from handoff_pickup.git import history as git
from handoff_pickup.git.checkout import Checkout, HostSettings, find_top, open_checkout
from handoff_pickup.git.runner import GitFailure
from handoff_pickup.handoff.model import Finding, means_detached
from handoff_pickup.pathnames import HANDOFF_FOLDER, LATEST, SNAPSHOT_NAME, padded_name
from handoff_pickup.verdict.facts import Observation
from handoff_pickup.verdict.model import Options, Verdict
from handoff_pickup.workspace.places import place_table
from handoff_pickup.workspace.resolve import Target, find_workspace
from handoff_pickup.workspace.snapshots import list_snapshots


@dataclass(frozen=True)
class Since:
    ref: str
    own_branch_only: bool = False  # pass over handoffs that say they were written on another branch


@dataclass(frozen=True)
class BranchCheck:
    verdict: Verdict | None  # None if the commits bring no handoff to check
    of_other_branches: list[str]  # the handoffs that were passed over


class BaseUnusable(Problem):
    """No route answers with these codes, so they are not in the table of problems."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__("git_unreadable", detail)
        self.code = code
        self.title = "The commits to check cannot be told"


def check_since(pickup: Pickup, workspace: str | None, since: Since, options: Options) -> BranchCheck:
    folder = find_workspace(workspace, pickup.disk)
    try:
        commits = _commits_since(pickup, folder, since.ref)
        paths = [path for path in commits.written_files() if _is_handoff(path, pickup)]
        foreign = _of_other_branches(pickup, folder, paths, options) if since.own_branch_only else []
        own = [path for path in paths if path not in foreign]
        if not own:
            return BranchCheck(None, foreign)
        newest = _newest(own, commits, pickup)
    except GitFailure as error:
        cause = error.failure.detail or error.failure.cause
        raise Problem("git_unreadable", f"Git cannot list the commits to check ({cause}).") from None
    seen = _superseded_only_by(own, pickup.observations.observe(_target(folder, newest)))
    verdict = judge_now(seen, options, None)  # only the command line asks this, and it has no store
    return BranchCheck(verdict, foreign)


@dataclass(frozen=True)
class _Commits:
    """Those that `head` has and `base` lacks. Paths are relative to the workspace."""

    checkout: Checkout
    workspace: str
    base: str
    head: str
    merge_bases: list[str]

    @property
    def _prefix(self) -> str:
        is_top = self.workspace == self.checkout.top
        return "" if is_top else f"{os.path.relpath(self.workspace, self.checkout.top)}/"

    def written_files(self) -> list[str]:
        written = [git.written_files(self.checkout, start, self.head) for start in self.merge_bases]
        return self._in_workspace(set.intersection(*written))

    def last_committed(self, paths: list[str]) -> list[str]:
        from_top = [self._prefix + path for path in paths]
        return self._in_workspace(git.last_committed(self.checkout, self.base, self.head, from_top))

    def _in_workspace(self, paths: set[str]) -> list[str]:
        prefix = self._prefix
        return sorted(path.removeprefix(prefix) for path in paths if path.startswith(prefix))


def _commits_since(pickup: Pickup, workspace: str, ref: str) -> _Commits:
    top = find_top(workspace, pickup.disk)
    if top is None:
        raise Problem("git_unreadable", "The workspace is not in a Git repository, so it has no commits.")
    checkout = open_checkout(top, pickup.observations.runner, HostSettings.of(pickup.settings), pickup.disk)
    base, head = _required_commit(checkout, ref), _required_commit(checkout, "HEAD")
    if git.is_history_cut(checkout, base, head):
        raise BaseUnusable(
            "no_merge_base",
            f"This shallow clone does not reach back to where this branch left `{ref[:200]}`. "
            "Run `git fetch --unshallow`, or clone with full history.",
        )
    if not (merge_bases := git.merge_bases(checkout, base, head)):
        raise BaseUnusable(
            "no_merge_base",
            f"This branch and `{ref[:200]}` have no commit in common. Name the one that it started from.",
        )
    return _Commits(checkout, workspace, base, head, merge_bases)


def _required_commit(checkout: Checkout, ref: str) -> str:
    if commit := git.commit_named(checkout, ref):
        return commit
    raise BaseUnusable(
        "ref_unknown",
        f"`{ref[:200]}` names no commit in this clone. Correct the name, or fetch it with its history, "
        "as in `git fetch origin main:refs/remotes/origin/main`.",
    )


def _is_handoff(path: str, pickup: Pickup) -> bool:
    table = place_table(pickup.mount.handoff_globs)
    if not path.startswith(f"{HANDOFF_FOLDER}/"):
        return table.holds(path)
    name = path.removeprefix(f"{HANDOFF_FOLDER}/")
    return "/" not in name and (bool(SNAPSHOT_NAME.fullmatch(name)) or table.holds(path))


def _target(workspace: str, path: str) -> Target:
    return Target(workspace, "explicit", os.path.join(workspace, path))


def _of_other_branches(pickup: Pickup, workspace: str, paths: list[str], options: Options) -> list[str]:
    """Select the handoffs that name another branch. There are none if the present branch is not known."""
    state = pickup.state(workspace).git
    present = (state.branch if state else None) or options.branch

    def is_of_another(path: str) -> bool:
        recorded = pickup.observations.handoff(_target(workspace, path)).metadata.git
        if not (present and recorded and recorded.branch) or means_detached(recorded.branch):
            return False
        return recorded.branch.removeprefix("refs/heads/") != present.removeprefix("refs/heads/")

    return list(filter(is_of_another, paths))


def _newest(paths: list[str], commits: _Commits, pickup: Pickup) -> str:
    """Choose the newest handoff.

    Snapshots go by their own dates. The newest of them and all other files go by their last commit.
    """
    in_order = [f"{HANDOFF_FOLDER}/{each.name}" for each in list_snapshots(commits.workspace, pickup.disk)]
    snapshots = [path for path in in_order if path in paths]
    contenders = [path for path in paths if path not in snapshots[1:]]
    last = commits.last_committed(contenders) or contenders
    own_format = [path for path in (*snapshots, f"{HANDOFF_FOLDER}/{LATEST}") if path in last]
    return own_format[0] if own_format else max(last, key=padded_name)


def _superseded_only_by(paths: list[str], seen: Observation) -> Observation:
    """Let only the handoff's own banner and the branch's other handoffs retire it, and none from the base."""

    def stands(finding: Finding) -> bool:
        successor = finding.successor
        return successor is None or successor in paths or f"{HANDOFF_FOLDER}/{successor}" in paths

    findings = tuple(filter(stands, seen.validation.findings))
    return replace(seen, validation=replace(seen.validation, findings=findings))
