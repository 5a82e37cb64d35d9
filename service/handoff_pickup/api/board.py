"""Serve the board's two pages: the inbox, which is made here, and the page of one task."""

from bisect import bisect_right
from collections import Counter
from typing import Any, NamedTuple

from marshmallow import fields, validate

from handoff_pickup.api.operation import Call, Operations, Reply
from handoff_pickup.api.rendering import link, render, task_link, written_when
from handoff_pickup.api.routes import fleet_question
from handoff_pickup.api.task_page import task_page
from handoff_pickup.app.inbox import GROUPS, Entry, Triage, is_wanted, read_inbox, triage
from handoff_pickup.app.paging import PageRequest, to_cursor
from handoff_pickup.redaction import printable, printable_tree
from handoff_pickup.schemas import inputs

PAGES = Operations()
PAGES.route("GET", "/workspace", "workspacePage", inputs=inputs.BoardQuery)(task_page)

_FAR_FUTURE = 10**12 - 1  # in seconds since 1970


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
        viewer=call.viewer,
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
    at, created = task.updated_at if task else None, None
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
        "link": task_link(entry.workspace, task.task if task else None),
        "at": written_when(at, created),
    }
