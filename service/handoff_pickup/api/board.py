"""Serve the board's two pages, for the person who must confirm: all workspaces, and one of them."""

from bisect import bisect_right
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from marshmallow import fields, validate

from handoff_pickup.api.operation import Call, Operations, Reply
from handoff_pickup.api.rendering import link, render, task_link
from handoff_pickup.api.routes import cached_reply, fleet_question
from handoff_pickup.app.inbox import GROUPS, Entry, Triage, is_wanted, read_inbox, triage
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
from handoff_pickup.verdict.model import DriftCode, Verdict
from handoff_pickup.workspace.resolve import AUTO, Selection

PAGES = Operations()

_FAR_FUTURE = 10**12 - 1  # in seconds since 1970
_CLOCK_ERROR_SECONDS = 86_400  # a writer's own date may be a guess, or in the wrong time zone
_EDITS: tuple[DriftCode, ...] = ("became_dirty", "edited_after_handoff", "fingerprint_changed", "work_lost")


def _written_when(by_file: datetime | None, created: datetime | None) -> str | None:
    """Date a handoff, in ISO form. Copying a file makes its time new, so a clearly earlier `created` wins."""
    if by_file is None:
        return None
    if created and 0 < created.timestamp() < by_file.timestamp() - _CLOCK_ERROR_SECONDS:
        return created.astimezone(UTC).isoformat()
    return by_file.isoformat()


# The inbox


class _InboxQuery(inputs.FleetQuery):
    group = fields.String(validate=validate.OneOf(GROUPS))

    def typed(self, query: dict[str, str]) -> dict[str, object]:
        """Drop empty values, as a form sends its search field also when that is empty."""
        return super().typed({name: value.strip() for name, value in query.items() if value.strip()})


_DEFAULTS = _InboxQuery().load({})


class _Line(NamedTuple):
    position: str  # lines are in the order of this text, and a cursor holds one
    entry: Entry
    triage: Triage


@PAGES.route("GET", "/", "board", inputs=_InboxQuery)
def inbox_page(call: Call) -> Reply:
    settings, page, question = call.pickup.settings, call.page, fleet_question(call, auto=True)
    entries = read_inbox(call.pickup, question)
    found = [_line_of(entry) for entry in entries if is_wanted(entry, question)]
    lines = [line for line in found if call.inputs.get("group") in (None, line.triage.group)]
    lines.sort(key=lambda line: line.position)
    start = _first_line_of(page, lines)
    end = min(start + page.limit, len(lines))
    # What every link on the page carries along.
    query = {
        name: value
        for name, value in call.inputs.items()
        if value != _DEFAULTS.get(name) and name not in ("cursor", "wait")
    }

    def link_to_line(index: int) -> str:
        return link("/", **query, cursor=to_cursor(lines[index - 1].position) if index > 0 else None)

    return render(
        "board.html",
        rows=[_row_body(line.entry, line.triage) for line in lines[start:end]],
        open_tasks=Counter(printable(each.workspace) for each in entries if each.row),
        counts={group: sum(line.triage.group == group for line in found) for group in GROUPS},
        first=start + 1,
        last=end,
        matching=len(lines),
        total=len(entries),
        query=query,
        previous_link=link_to_line(start - page.limit) if start else None,
        next_link=link_to_line(end) if end < len(lines) else None,
        root=printable(settings.host_root or settings.root),
        depth=settings.discovery_depth,
    )


def _line_of(entry: Entry) -> _Line:
    """Place an entry by its group, then by urgency or by how lately it ended, and then by name."""
    triaged, task = triage(entry), entry.task
    rank = (
        _FAR_FUTURE - int(task.updated_at.timestamp())
        if task and triaged.group == "ended"
        else triaged.urgency
    )
    names = (
        entry.workspace.casefold(),
        entry.workspace,
        "0" if entry.is_auto else "1",
        task.task if task else "",
    )
    return _Line(f"{GROUPS.index(triaged.group)}{rank:012}" + printable("\n".join(names)), entry, triaged)


def _first_line_of(page: PageRequest, lines: list[_Line]) -> int:
    """Return the index of a page's first line. A page whose lines have all gone shows the last ones."""
    if page.after is None:
        return 0
    start = bisect_right(lines, page.after, key=lambda line: line.position)
    return start if start < len(lines) else max(len(lines) - page.limit, 0)


def _row_body(entry: Entry, triaged: Triage) -> dict[str, Any]:
    task, row, claim = entry.task, entry.row, entry.claim
    at, created = task and task.updated_at, None
    if claim:
        at = claim.ended_at or claim.taken_at
    elif row and row.written_at:
        at, created = row.written_at, row.created
    texts = {
        "workspace": entry.workspace,
        "task": task and task.task,
        "branch": task and task.branch,
        "reason": triaged.reason,
        "note": triaged.note,
        "source_agent": row.source_agent if row and not claim else None,
    }
    body: dict[str, Any] = printable_tree(texts)
    return body | {
        "group": triaged.group,
        "is_auto": entry.is_auto,
        "has_claim": claim is not None,
        "link": task_link(entry.workspace, task and task.task),
        "at": _written_when(at, created),
    }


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
