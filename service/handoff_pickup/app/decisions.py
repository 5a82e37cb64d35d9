"""Give, withdraw and list approvals, and make, undo and list dismissals."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from handoff_pickup.app.claims import check_id, check_state_id
from handoff_pickup.app.judging import Judge, past_dismissals
from handoff_pickup.app.observations import ObservationCache
from handoff_pickup.app.paging import Page, PageRequest, first_page
from handoff_pickup.errors import Problem
from handoff_pickup.redaction import redact
from handoff_pickup.store.claims import Store
from handoff_pickup.store.model import Approval, ApprovalRequest, Dismissal, DismissalRequest, ListPosition
from handoff_pickup.verdict.model import Options, state_id_after
from handoff_pickup.workspace.choosing import named
from handoff_pickup.workspace.resolve import Selection, Target, find_workspace, resolve

_POSITION = re.compile(r"([0-9]{1,18}) ([0-9a-f]+)")
_UPLOAD_KEY = re.compile(r"[0-9a-f]+")


class Approvals:
    def __init__(self, observations: ObservationCache, store: Store) -> None:
        self._observations = observations
        self._store = store

    def give(self, selection: Selection, options: Options, request: ApprovalRequest) -> Approval:
        """Approve, if a fresh scan and the attempts so far are what the person saw."""
        target = past_dismissals(resolve(selection, self._observations.disk), self._observations, self._store)
        seen = self._observations.observe(target, fresh=True)
        verdict = Judge(self._observations, self._store).verdict_to_act_on(seen, options)
        check_state_id(request.state_id, verdict.state_id, source="GET /v1/pickup")
        stored, attempts = replace(request, state_id=seen.state_id), verdict.dispatch_state.attempts
        approvals = self._store.approvals
        return _as_quoted(
            approvals.add(seen.tree, seen.workspace, seen.handoff_file, stored, attempts, seen.task)
        )

    def withdraw(self, approval_id: str) -> Approval:
        """Withdraw an approval, and return it with what has become of it."""
        check_id(approval_id, "approval")
        return _as_quoted(self._store.approvals.end(approval_id, "withdrawn"))

    def history(self, workspace: str | None, page: PageRequest) -> Page[Approval]:
        """List the approvals of one workspace or of all, newest first."""
        name = _name_of(workspace, self._observations)
        approvals = self._store.approvals.history(name, page.limit + 1, _position_in(page))
        if not approvals and workspace and page.cursor is None:
            find_workspace(workspace, self._observations.disk)  # the name is probably misspelt
        shown = first_page(approvals, page.limit, lambda each: _bookmark(each.approved_at, each.id))
        return replace(shown, items=[_as_quoted(self._as_it_stands(each)) for each in shown.items])

    def _as_it_stands(self, approval: Approval) -> Approval:
        """End an approval whose state has passed, though no verdict has noticed that yet."""
        if approval.status != "standing" or _UPLOAD_KEY.fullmatch(approval.handoff_file):
            return approval
        workspace = self._observations.mount.path(approval.workspace)
        try:
            seen = self._observations.observe(
                Target(workspace, "found", _path(workspace, approval.handoff_file))
            )
        except Problem as problem:
            if problem.status == 503:
                raise
        else:
            verdict = Judge(self._observations, self._store).verdict_to_act_on(seen, Options())
            if (seen.state_id, verdict.dispatch_state.attempts) == (approval.state_id, approval.attempts):
                return approval
        return replace(approval, status="lapsed")


def _path(workspace: str, handoff_file: str) -> str:
    return os.path.normpath(os.path.join(workspace, handoff_file))


def _as_quoted(approval: Approval) -> Approval:
    """Give it the `state_id` that its approver quoted."""
    return replace(approval, state_id=state_id_after(approval.attempts, approval.state_id))


class Dismissals:
    def __init__(self, observations: ObservationCache, store: Store) -> None:
        self._observations = observations
        self._store = store

    def make(self, workspace: str | None, request: DismissalRequest) -> Dismissal:
        """Dismiss a task, until it gets a new handoff."""
        observations = self._observations
        tasks = observations.tasks.of(find_workspace(workspace, observations.disk), fresh=True)
        file, home = named(request.task, tasks)
        if not file.gist.keys:
            raise Problem("invalid_request", f"`{file.path}` cannot be read. Repair it or remove it instead.")
        request = replace(request, task=file.name, reason=request.reason and redact(request.reason))
        tree, name = observations.tree_of(home), observations.mount.name(home)
        return self._store.dismissals.add(tree, name, file.gist.keys, request)

    def undo(self, dismissal_id: str) -> Dismissal:
        check_id(dismissal_id, "dismissal")
        return self._store.dismissals.undo(dismissal_id)

    def history(self, workspace: str | None, page: PageRequest) -> Page[Dismissal]:
        """List the dismissals of one workspace or of all, newest first."""
        name = _name_of(workspace, self._observations)
        dismissals = self._store.dismissals.history(name, page.limit + 1, _position_in(page))
        if not dismissals and workspace and page.cursor is None:
            find_workspace(workspace, self._observations.disk)  # the name is probably misspelt
        shown = first_page(dismissals, page.limit, lambda each: _bookmark(each.dismissed_at, each.id))
        return replace(shown, items=list(map(self._as_it_stands, shown.items)))

    def _as_it_stands(self, dismissal: Dismissal) -> Dismissal:
        """Call a dismissal lapsed once its task has a new handoff."""
        if dismissal.status == "standing":
            with suppress(Problem):
                tasks = self._observations.tasks.of(self._observations.mount.path(dismissal.workspace))
                if not named(dismissal.task, tasks).file.gist.keys & dismissal.keys:
                    return replace(dismissal, status="lapsed")
        return dismissal


def _name_of(workspace: str | None, observations: ObservationCache) -> str | None:
    """Spell a workspace as the store does. A deleted one keeps its history."""
    return observations.mount.name(observations.disk.locate(workspace)) if workspace else None


def _bookmark(time: datetime, row_id: str) -> str:
    return f"{round(time.timestamp() * 1000)} {row_id}"


def _position_in(page: PageRequest) -> ListPosition | None:
    """Read where the page before ended. A cursor from another list gives an empty page."""
    if page.after is None:
        return None
    found = _POSITION.fullmatch(page.after)
    return ListPosition(int(found[1]), found[2]) if found else ListPosition(0, "")
