"""One workspace's page. It shows the API's own bodies, and the parts that the API's limits cut off."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from handoff_pickup.api.board import uncommitted
from handoff_pickup.api.board.dates import written_when
from handoff_pickup.api.board.rendering import render
from handoff_pickup.api.operation import Call, Reply, operation
from handoff_pickup.app.judging import approval_for
from handoff_pickup.app.paging import LARGEST_PAGE_SIZE, PageRequest
from handoff_pickup.app.pickup import UncommittedWork
from handoff_pickup.app.service import Service
from handoff_pickup.errors import Problem
from handoff_pickup.redaction import printable, printable_tree
from handoff_pickup.schemas import inputs, outputs
from handoff_pickup.schemas.bodies import changes_body, dump, verdict_body
from handoff_pickup.schemas.inputs import build
from handoff_pickup.verdict.context import write_context
from handoff_pickup.verdict.model import Options, Verdict
from handoff_pickup.workspace.resolve import AUTO, Selection


@operation("GET", "/workspace", "workspacePage", None, inputs=inputs.BoardQuery)
def workspace(call: Call) -> Reply:
    selection = build(Selection, {"handoff": AUTO} | call.inputs)
    try:
        verdict = call.pickup.verdict(selection, build(Options, call.inputs))
    except Problem as problem:
        extra = problem.extra | _known_without_a_handoff(call.pickup, selection.workspace)
        raise Problem(problem.code, problem.detail, **extra) from problem
    call.log["workspace"] = verdict.observation.workspace
    approval_id = _approval_id(call.pickup, verdict)
    # An open page asks again and again, so it is kept with the look. That saves running Git for the diff.
    key = ("page", verdict.options, verdict.dispatch_state, approval_id)
    return verdict.observation.derive(key, lambda: _page(call.pickup, verdict, approval_id))


def _approval_id(pickup: Service, verdict: Verdict) -> str | None:
    if not (verdict.dispatch_state.approved_by and pickup.store):
        return None
    approval = approval_for(
        verdict.observation,
        verdict.dispatch_state.attempts,
        pickup.store.activity.of_tree(verdict.observation.tree),
    )
    return approval.id if approval else None


def _page(pickup: Service, verdict: Verdict, approval_id: str | None) -> Reply:
    seen = verdict.observation
    work = UncommittedWork(
        verdict, pickup.observations.changes(seen.workspace, seen.facts.git, seen.handoff.body.mentions)
    )
    history = seen.facts.inferred_history or seen.facts.history
    return render(
        "workspace.html",
        verdict=verdict_body(outputs.Verdict, verdict),
        metadata=dump(outputs.Metadata, seen.handoff.metadata),
        written_at=written_when(_as_time(seen.written_ns), seen.handoff.metadata.created),
        approval_id=approval_id,
        context=write_context(verdict),
        changes=changes_body(work),
        changed_since=set(printable_tree(uncommitted.changed_since_handoff(verdict))),
        is_change_located=uncommitted.is_change_located(verdict),
        unlisted_files=printable_tree(uncommitted.unlisted_files(work)),
        unlisted_paths=printable_tree([finding.unlisted_paths for finding in verdict.drift.findings]),
        commits=[dump(outputs.Commit, commit) for commit in history.commits] if history else [],
        history=history,
        snapshots=_all_snapshots(pickup, seen.workspace),
        lang=verdict.options.lang,
        # The language links and the approval must lead to the same handoff.
        chosen_handoff=_chosen_handoff(verdict),
    )


def _chosen_handoff(verdict: Verdict) -> str | None:
    """None if Pickup chose. `./` keeps a file at the top from being taken for a snapshot of that name."""
    path = verdict.observation.path
    if path is None or verdict.observation.source != "explicit":
        return None
    return printable(path if "/" in path else f"./{path}")


def _as_time(ns: int | None) -> datetime | None:
    return None if ns is None else datetime.fromtimestamp(max(ns, 0) // 10**9, UTC)


def _all_snapshots(pickup: Service, workspace: str | None) -> list[dict[str, Any]]:
    snapshots: list[dict[str, Any]] = []
    cursor = None
    while True:
        page = pickup.snapshots(workspace, PageRequest(LARGEST_PAGE_SIZE, cursor))
        snapshots += dump(outputs.SnapshotPage, page)["items"]
        cursor = page.next_cursor
        if cursor is None:
            return snapshots


def _known_without_a_handoff(pickup: Service, workspace: str | None) -> dict[str, object]:
    """The snapshots and the holder, for the error page. Whatever cannot be read is left out."""
    known: dict[str, object] = {}
    with suppress(Problem, OSError):
        known["snapshots"] = _all_snapshots(pickup, workspace)
    with suppress(Problem, OSError):
        for claim in pickup.claims.history(workspace, PageRequest(1)).items:
            if claim.status == "active":
                known |= dump(outputs.Holder, claim)
    return known
