"""Serve the board's two pages, for the person who must confirm: all workspaces, and one of them."""

from bisect import bisect_right
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple, get_args

from handoff_pickup.api.operation import Call, Operations, Reply
from handoff_pickup.api.rendering import link, render
from handoff_pickup.api.routes import cached_reply, fleet_question
from handoff_pickup.app.fleet import Row
from handoff_pickup.app.judging import approval_for
from handoff_pickup.app.paging import LARGEST_PAGE_SIZE, PageRequest, to_cursor
from handoff_pickup.app.pickup import UncommittedWork
from handoff_pickup.app.service import Service
from handoff_pickup.errors import Problem
from handoff_pickup.redaction import printable, printable_tree
from handoff_pickup.schemas import inputs, outputs
from handoff_pickup.schemas.bodies import changes_body, dump, verdict_body
from handoff_pickup.schemas.inputs import build
from handoff_pickup.verdict.context import write_context
from handoff_pickup.verdict.model import Decision, DriftCode, DriftStatus, Verdict
from handoff_pickup.workspace.resolve import AUTO, Selection

PAGES = Operations()

_CLOCK_ERROR_SECONDS = 86_400  # a writer's own date may be a guess, or in the wrong time zone
_EDITS: tuple[DriftCode, ...] = ("became_dirty", "edited_after_handoff", "fingerprint_changed", "work_lost")


def _written_when(by_file: datetime | None, created: datetime | None) -> str | None:
    """Date a handoff, in ISO form. Copying a file makes its time new, so a clearly earlier `created` wins."""
    if by_file is None:
        return None
    if created and 0 < created.timestamp() < by_file.timestamp() - _CLOCK_ERROR_SECONDS:
        return created.astimezone(UTC).isoformat()
    return by_file.isoformat()


# The list


class _ListQuery(inputs.FleetQuery):
    def typed(self, query: dict[str, str]) -> dict[str, object]:
        """Drop empty values, as a form sends its search field also when that is empty."""
        return super().typed({name: value.strip() for name, value in query.items() if value.strip()})


_DEFAULTS = _ListQuery().load({})


@PAGES.route("GET", "/", "board", inputs=_ListQuery)
def list_page(call: Call) -> Reply:
    settings, page = call.pickup.settings, call.page
    rows = call.pickup.fleet.rows(fleet_question(call, auto=True))
    rows.sort(key=lambda row: _alphabetical(row.workspace))
    start = _first_row_of(page, rows)
    end = min(start + page.limit, len(rows))
    # What every link on the page carries along.
    query = {
        name: value
        for name, value in call.inputs.items()
        if value != _DEFAULTS.get(name) and name not in ("cursor", "wait")
    }

    def link_to_row(index: int) -> str:
        return link("/", **query, cursor=to_cursor(rows[index - 1].workspace) if index > 0 else None)

    return render(
        "board.html",
        rows=[_row_body(row) for row in rows[start:end]],
        first=start + 1,
        last=end,
        matching=len(rows),
        total=len(call.pickup.fleet.names(auto=True)),
        query=query,
        statuses=_filter_links(query, "status", get_args(DriftStatus)),
        decisions=_filter_links(query, "decision", get_args(Decision)),
        previous_link=link_to_row(start - page.limit) if start else None,
        next_link=link_to_row(end) if end < len(rows) else None,
        root=printable(settings.host_root or settings.root),
        depth=settings.discovery_depth,
    )


def _alphabetical(name: str) -> tuple[str, str]:
    return name.casefold(), name


def _first_row_of(page: PageRequest, rows: list[Row]) -> int:
    """Return the index of a page's first row. A page whose rows have all gone shows the last ones."""
    if page.after is None:
        return 0
    start = bisect_right(rows, _alphabetical(page.after), key=lambda row: _alphabetical(row.workspace))
    return start if start < len(rows) else max(len(rows) - page.limit, 0)


def _row_body(row: Row) -> dict[str, Any]:
    return dump(outputs.Workspace, row) | {"written_at": _written_when(row.written_at, row.created)}


class _FilterLink(NamedTuple):
    value: str
    link: str
    is_chosen: bool


def _filter_links(query: dict[str, Any], name: str, values: tuple[str, ...]) -> list[_FilterLink]:
    return [
        _FilterLink(value or "all", link("/", **(query | {name: value})), value == query.get(name))
        for value in (None, *values)
    ]


# One workspace


@PAGES.route("GET", "/workspace", "workspacePage", inputs=inputs.BoardQuery)
def workspace_page(call: Call) -> Reply:
    """Show the API's own bodies for one workspace, and the parts that the API's limits cut off."""
    selection = build(Selection, {"handoff": AUTO} | call.inputs)
    try:
        verdict = call.pickup.verdict(selection, call.options)
    except Problem as problem:
        extra = problem.extra | _known_without_a_handoff(call.pickup, selection.workspace)
        raise Problem(problem.code, problem.detail, **extra) from problem
    call.log["workspace"] = verdict.observation.workspace
    approval_id = _approval_id(call.pickup, verdict)
    # An open page asks again and again, and making it runs Git for the diff.
    return cached_reply(verdict, ("page", approval_id), lambda: _render(call.pickup, verdict, approval_id))


def _approval_id(pickup: Service, verdict: Verdict) -> str | None:
    if not (verdict.dispatch_state.approved_by and pickup.store):
        return None
    approval = approval_for(
        verdict.observation,
        verdict.dispatch_state.attempts,
        pickup.store.activity.of_tree(verdict.observation.tree),
    )
    return approval.id if approval else None


def _render(pickup: Service, verdict: Verdict, approval_id: str | None) -> Reply:
    seen = verdict.observation
    work = UncommittedWork(
        verdict, pickup.observations.changes(seen.workspace, seen.facts.git, seen.handoff.body.mentions)
    )
    history = seen.facts.inferred_history or seen.facts.history
    return render(
        "workspace.html",
        verdict=verdict_body(outputs.Verdict, verdict),
        metadata=dump(outputs.Metadata, seen.handoff.metadata),
        written_at=_written_when(_as_time(seen.written_ns), seen.handoff.metadata.created),
        approval_id=approval_id,
        context=write_context(verdict),
        changes=changes_body(work),
        changed_since=set(printable_tree(_changed_since_handoff(verdict))),
        # A fingerprint can show that some file has changed, but not which.
        is_change_located=not seen.facts.uncommitted.differs_somewhere,
        unlisted_files=printable_tree(_unlisted_files(work)),
        unlisted_paths=printable_tree([finding.unlisted_paths for finding in verdict.drift.findings]),
        commits=[dump(outputs.Commit, commit) for commit in history.commits] if history else [],
        history=history,
        snapshots=_all_snapshots(pickup, seen.workspace),
        lang=verdict.options.lang,
        # The language links and the approval must lead to the same handoff.
        chosen_handoff=_chosen_handoff(verdict),
    )


def _changed_since_handoff(verdict: Verdict) -> list[str]:
    """List the uncommitted files that the handoff's word, such as "completed", no longer covers."""
    edits = [finding for finding in verdict.drift.findings if finding.code in _EDITS]
    return [path for finding in edits for path in (*finding.paths, *finding.unlisted_paths)]


def _unlisted_files(work: UncommittedWork) -> list[str]:
    """List the uncommitted files past the API's limit."""
    git = work.verdict.observation.facts.git
    if git is None or len(work.changes.files) == work.changes.files_total:
        return []
    changes = [change for change in git.changes if change.kind != "doubtful"]
    left_out = {file.path for file in work.changes.files} | {change.renamed_from for change in changes}
    return [change.path for change in changes if change.path not in left_out]


def _chosen_handoff(verdict: Verdict) -> str | None:
    """Return the `handoff` input that leads to the same file, or None if Pickup chose the file."""
    path = verdict.observation.path
    if path is None or verdict.observation.source != "explicit":
        return None
    return printable(path if "/" in path else f"./{path}")  # a bare name would be taken for a snapshot's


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
    """Return the snapshots and the holder, for the error page. Leave out whatever cannot be read."""
    known: dict[str, object] = {}
    with suppress(Problem, OSError):
        known["snapshots"] = _all_snapshots(pickup, workspace)
    with suppress(Problem, OSError):
        for claim in pickup.claims.history(workspace, PageRequest(1)).items:
            if claim.status == "active":
                known |= dump(outputs.Holder, claim)
    return known
