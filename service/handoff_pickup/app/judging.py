"""Turn an observation into a verdict, by adding what the clock and the store say."""

import hmac
import os
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from handoff_pickup.app.observations import ObservationCache
from handoff_pickup.digests import digest_of
from handoff_pickup.disk.cache import current_wait
from handoff_pickup.disk.files import FileVersion, FolderId
from handoff_pickup.errors import Problem
from handoff_pickup.handoff.model import Handoff
from handoff_pickup.pathnames import HANDOFF_FOLDER, LATEST, is_agent_path
from handoff_pickup.store.model import (
    Activity,
    Approval,
    Claim,
    Folder,
    HandoffDigests,
    Progress,
    Takeover,
    attempts_so_far,
    latest_among,
)
from handoff_pickup.verdict.decision import is_too_old, judge, too_old_at
from handoff_pickup.verdict.facts import GitState, Observation
from handoff_pickup.verdict.model import (
    Dismissed,
    DispatchState,
    Holder,
    LastClaim,
    Options,
    Reason,
    Verdict,
    state_id_after,
)
from handoff_pickup.workspace.places import candidates, place_table
from handoff_pickup.workspace.resolve import Target
from handoff_pickup.workspace.snapshots import snapshot_files

if TYPE_CHECKING:
    from handoff_pickup.store.claims import Store


# A claim notes the handoff that it is taken on, and the workspace's handoff files as they are then. When it
# ends it is settled: the files that have changed since hold the handoffs that its agent left. Nobody is there
# when a claim expires, so the next verdict on its workspace settles that one.

_STAMPS_PER_FOLDER = 16
_IDLE_ATTEMPTS = 3  # this many in a row that change nothing are `no_progress`
_MOST_LEFT = 50  # the newest of the handoff files that changed under one claim


def reason_after(attempt: Claim | None) -> Reason | None:
    """Name the reason that a handoff's last attempt gives for asking a person before the next."""
    if attempt is None or attempt.status == "active":
        return None
    if attempt.outcome is None:
        return "attempt_unknown"
    return "attempt_done" if attempt.outcome == "done" else "attempt_failed"


class Attempts:
    """Link claims to handoffs. `names` are a working tree's present name, and then its former ones."""

    def __init__(self, observations: ObservationCache, store: "Store") -> None:
        self._observations = observations
        self._mount = observations.mount
        self._disk = observations.disk
        self._store = store

    def folder_of(self, tree: str) -> Folder | None:
        """Describe the tree's folder by what a move keeps. Return None if it is gone."""
        top = self._mount.path(tree)
        if not isinstance(own := self._disk.signature(top), FolderId):
            return None
        stamps = set()
        for folder in (top, os.path.join(top, ".git")):
            with suppress(OSError):
                for name in sorted(each.name for each in self._disk.entries(folder))[:_STAMPS_PER_FOLDER]:
                    if entry := self._disk.status(os.path.join(folder, name)):
                        stamps.add(f"{entry.st_ino}:{entry.st_ctime_ns}")
        return Folder(str(own.inode), frozenset(stamps))

    def note_folder(self, tree: str) -> None:
        if folder := self.folder_of(tree):
            with suppress(Problem):
                self._store.note_folder(tree, folder)

    def names_of(self, tree: str) -> tuple[str, ...]:
        return self._store.activity.names_of(tree, self.folder_of(tree))

    def latest_on(self, names: Iterable[str]) -> Claim | None:
        return latest_among(map(self._store.activity.of_tree, names))

    def last_on(self, seen: Observation, names: tuple[str, ...], latest: Claim) -> Claim | None:
        """Find the last claim that was taken on this handoff, or that left it in doubt."""
        key = ("attempt", latest.id, latest.status, latest.outcome)  # earlier claims never change
        linked = seen.derive(key, partial(self._linked_to, seen, names, latest))
        last = max(linked, key=lambda claim: claim.fence, default=None)
        return latest if last and last.id == latest.id else last

    def _linked_to(self, seen: Observation, names: tuple[str, ...], latest: Claim) -> list[Claim]:
        if latest.identity is None:  # an earlier version of Pickup may have taken it, and noted no folder
            self.note_folder(latest.tree)
        linked = []
        for name in names:
            workspace = _moved(seen.workspace, seen.tree, name)
            if self.settle_last(name, workspace, seen.tree):
                digests = _digests(workspace, seen.handoff)
                for claim in self._store.attempts.linked_to(name, digests):
                    linked.append(claim)
                    if claim.handoff == digests.text and claim.identity != digests.identity:
                        with suppress(Problem):  # another version of Pickup took this claim
                            self._store.attempts.note_identity(claim, digests.identity)
        return linked

    def have_changed_nothing(self, seen: Observation, latest: Claim) -> bool:
        """Tell whether the last attempts on these steps all began in the state that there is now."""

        def compare() -> bool:
            now = self._progress(seen)
            last = self._store.attempts.last_on_steps(seen.tree, now.steps, _IDLE_ATTEMPTS + 1)
            starts = [each.progress for each in last if each.progress and each.status != "active"]
            del starts[_IDLE_ATTEMPTS:]
            if len(starts) < _IDLE_ATTEMPTS or any(each.work != now.work for each in starts):
                return False
            changed = (
                self._observations.committed_since(seen, head) for head in {each.head for each in starts}
            )
            return all(
                paths is not None and all(self._is_handoff(path, seen) for path in paths) for paths in changed
            )

        return latest.fence >= _IDLE_ATTEMPTS and seen.derive(("idle", latest.id, latest.status), compare)

    def _progress(self, seen: Observation) -> Progress:
        git = seen.facts.git
        changes = [each for each in git.changes if not self._is_handoff(each.path, seen)] if git else []
        work = [*((each.path, each.digest) for each in changes), *map(tuple, seen.facts.beyond_git)]
        steps = digest_of([seen.workspace, *seen.handoff.body.open_steps])
        return Progress(steps, digest_of(work), git.head if git else None)

    def _is_handoff(self, path: str, seen: Observation) -> bool:
        return (
            path == seen.own_file or is_agent_path(path) or place_table(self._mount.handoff_globs).holds(path)
        )

    def settle_last(self, name: str, workspace: str, tree: str) -> Claim | None:
        """Return the workspace's last claim under `name`, and settle it if it has ended unseen."""
        last = self._store.attempts.last_in(name, workspace)
        if last and last.status != "active" and not last.is_settled:
            self._store.attempts.settle(last, self.left_by(last, tree) or ())
        return last

    def takeover(self, tree: str, attempts: str | None, seen: Observation | None) -> Takeover:
        """Note what a claim starts from. A first agent has no `seen`, and answers for every handoff."""
        if seen is None:
            return Takeover(attempts, self.folder_of(tree))
        files = self._handoff_files(self._mount.path(seen.workspace), [seen.path] if seen.path else [])
        found = {path: _stamp(version) for path, version in files.items()}
        digests = _digests(seen.workspace, seen.handoff)
        return Takeover(attempts, self.folder_of(tree), digests, found, seen.task, self._progress(seen))

    def left_by(self, claim: Claim, tree: str) -> list[HandoffDigests] | None:
        """Read the handoffs that have changed since the claim was taken. Return None if the tree is gone."""
        workspace = self._disk.find(_moved(claim.workspace, claim.tree, tree))
        if not workspace or not self._disk.is_folder(workspace):
            return None
        found = self._store.attempts.files_found_by(claim)
        files = self._handoff_files(workspace, found)
        changed = [path for path, version in files.items() if found.get(path) != _stamp(version)]
        left = []
        for path in sorted(changed, key=lambda path: files[path].mtime_ns)[-_MOST_LEFT:]:
            with suppress(Problem):  # what cannot be read gets no verdict either
                handoff = self._observations.handoff(
                    Target(workspace, "explicit", os.path.join(workspace, path))
                )
                left.append(_digests(claim.workspace, handoff))
        return left

    def _handoff_files(self, workspace: str, also: Iterable[str]) -> dict[str, FileVersion]:
        paths = {f"{HANDOFF_FOLDER}/{LATEST}", *also, *candidates(workspace, self._disk)}
        with suppress(Problem):
            paths |= {f"{HANDOFF_FOLDER}/{name}" for name in snapshot_files(workspace, self._disk)}
        files = {path: self._disk.signature(os.path.join(workspace, path)) for path in paths}
        return {path: file for path, file in files.items() if isinstance(file, FileVersion)}


def _digests(workspace: str, handoff: Handoff) -> HandoffDigests:
    return HandoffDigests(digest_of([workspace, handoff.text]), digest_of([workspace, handoff.identity]))


def _stamp(file: FileVersion) -> str:
    return f"{file.size} {file.mtime_ns} {file.ctime_ns}"


def _moved(workspace: str, tree: str, other_name: str) -> str:
    """Name a workspace as it is called when its working tree has `other_name`."""
    return os.path.normpath(os.path.join(other_name, os.path.relpath(workspace, tree)))


# A single verdict, a fleet row and a claim are all judged here, so that they cannot disagree.


def past_dismissals(target: Target, observations: ObservationCache, store: "Store | None") -> Target:
    """Have `handoff=auto` pass over the dismissed tasks. If the store is down, the verdict will say so."""
    if store and target.needs_a_choice and target.task is None:
        with suppress(Problem):
            name = observations.mount.name(target.workspace)
            return target._replace(dismissed=store.dismissals.keys(name).get(name, frozenset()))
    return target


def judge_now(seen: Observation, options: Options, with_store: "Judge | None") -> Verdict:
    """Give the verdict. With no store, as on the command line, claims and approvals play no part."""
    if with_store:
        return with_store.verdict(seen, options)
    return judge(seen, options, _state_without_store(seen, options))


class Judge:
    """Judge with the store's claims and approvals. Each request has its own."""

    def __init__(self, observations: ObservationCache, store: "Store") -> None:
        self._observations = observations
        self._store = store
        self._attempts = Attempts(observations, store)
        self._read_ahead: Mapping[str, Activity] | None = {}  # None if that found the store down

    def read_ahead(self, trees: Collection[str]) -> None:
        """Read these trees' activity at once, so that a page does not ask the store for each row."""
        try:
            self._read_ahead = self._store.activity.of_trees(trees)
        except Problem:
            self._read_ahead = None

    def verdict(self, seen: Observation, options: Options) -> Verdict:
        """Give the verdict. While the store is down, the verdict says so."""
        state = _state_without_store(seen, options)
        try:
            verdict = judge(seen, options, self._with_claims(seen, options, state))
            if verdict.decision == "proceed":
                self._store.check_writable()  # the caller's next step is to take a claim
        except Problem:
            if dependencies := current_wait():
                dependencies.needs_polling = True
            return judge(seen, options, replace(state, claims_unavailable=True))
        return verdict

    def verdict_to_act_on(self, seen: Observation, options: Options) -> Verdict:
        """Give the verdict for a claim or an approval. Raise if the store is down."""
        return judge(seen, options, self._with_claims(seen, options, _state_without_store(seen, options)))

    def holder_of(self, tree: str) -> Holder | None:
        self._check_store_was_up()
        latest = latest_among(map(self._activity_on, self._attempts.names_of(tree)))
        return _as_holder(latest) if latest and latest.status == "active" else None

    def _check_store_was_up(self) -> None:
        if self._read_ahead is None:
            raise Problem("store_unavailable", "The claims could not be read.")

    def _activity_on(self, tree: str) -> Activity:
        activity = (self._read_ahead or {}).get(tree) or self._store.activity.of_tree(tree)
        if dependencies := current_wait():
            dependencies.stored[tree] = activity
        return activity

    def _with_claims(self, seen: Observation, options: Options, state: DispatchState) -> DispatchState:
        self._check_store_was_up()
        # A folder gets another name only by being moved, which ends this observation.
        names = seen.derive("names", lambda: self._attempts.names_of(seen.tree))
        activities = [self._activity_on(name) for name in names]
        latest = latest_among(activities)
        attempts = attempts_so_far(latest)
        self._end_outdated_approvals(seen, activities[0])
        approval = approval_for(seen, attempts, activities[0])
        approved_by = approval.approved_by if approval else None
        if any(activity.dismissals for activity in activities):
            state = _with_dismissals(state, seen, activities)
        if latest is None:
            return replace(state, approved_by=approved_by) if approved_by else state
        claimed_by = None
        if latest.status == "active":
            if not _is_own(latest, options.claim):
                claimed_by = _as_holder(latest)
            elif (latest.workspace, latest.state_id) == (
                seen.workspace,
                state_id_after(attempts, seen.state_id),
            ):
                approved_by = latest.confirmed_by or approved_by
        last = self._attempts.last_on(seen, names, latest)
        return replace(
            state,
            claimed_by=claimed_by,
            approved_by=approved_by,
            last_claim=_as_last_claim(last) if last else None,
            attempt_reason=reason_after(last),
            attempts=attempts,
            makes_no_progress=self._attempts.have_changed_nothing(seen, latest),
        )

    def _end_outdated_approvals(self, seen: Observation, activity: Activity) -> None:
        """End the approvals of another state, so that none comes back to life if the change is undone."""
        for approval in activity.approvals:
            is_about_it = (approval.workspace, approval.handoff_file) == (seen.workspace, seen.handoff_file)
            # `seen` may be older than the approval. An observation that starts now cannot be.
            if (
                is_about_it
                and approval.state_id != seen.state_id
                and approval.state_id != self._state_now(seen)
            ):
                self._store.approvals.end(approval.id, "outdated")

    def _state_now(self, seen: Observation) -> str | None:
        workspace = self._observations.mount.path(seen.workspace)
        if seen.path is None:
            target = Target(workspace, "content", content=seen.handoff.text)
        else:
            target = Target(workspace, seen.source, os.path.normpath(os.path.join(workspace, seen.path)))
        with suppress(Problem):
            return self._observations.observe(target, fresh=True).state_id
        return None


def _with_dismissals(state: DispatchState, seen: Observation, activities: list[Activity]) -> DispatchState:
    dismissals = [
        each
        for activity in activities
        for each in activity.dismissals
        if _moved(each.workspace, each.tree, seen.tree) == seen.workspace
    ]
    own = next((each for each in dismissals if each.keys & seen.keys), None)
    return replace(
        state,
        dismissal=Dismissed(own.id, own.dismissed_by, own.reason, own.dismissed_at) if own else None,
        dismissed_keys=frozenset().union(*(each.keys for each in dismissals)),
    )


def approval_for(seen: Observation, attempts: str | None, activity: Activity) -> Approval | None:
    """Find the latest yes to exactly this state, after exactly these attempts."""
    for approval in reversed(activity.approvals):
        if (approval.workspace, approval.state_id, approval.attempts) == (
            seen.workspace,
            seen.state_id,
            attempts,
        ):
            return approval
    return None


def _state_without_store(seen: Observation, options: Options) -> DispatchState:
    check_head(seen.facts.git, options.expect_head)
    too_old = is_too_old(seen, options.max_age, time.time())
    if not too_old and (dependencies := current_wait()):
        dependencies.ends_at = min(dependencies.ends_at, too_old_at(seen, options.max_age))
    return DispatchState(too_old)


def _as_holder(claim: Claim) -> Holder:
    return Holder(claim.holder, claim.fence, claim.expires_at)


def _as_last_claim(claim: Claim) -> LastClaim:
    return LastClaim(
        claim.holder, claim.fence, claim.status, claim.outcome, claim.taken_at, claim.ended_at, claim.note
    )


def check_head(git: GitState | None, expected: str | None) -> None:
    head = git.head if git else None
    if expected and not (head and head.startswith(expected.lower())):
        found = f"it is on {head}" if head else "it has no commit that Git can read"
        raise Problem("state_changed", f"The workspace was expected on {expected}, but {found}.")


def _is_own(claim: Claim, own_id: str | None) -> bool:
    """Compare in constant time, as the id is a secret."""
    return hmac.compare_digest(claim.id.encode(), (own_id or "").encode())
