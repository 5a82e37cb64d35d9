"""The list of workspaces, with its search, filters and pages."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from handoff_pickup.api.board.dates import written_when
from handoff_pickup.api.board.rendering import link, render
from handoff_pickup.api.fleet_routes import fleet_question
from handoff_pickup.api.operation import Call, Reply, operation
from handoff_pickup.app.fleet import Row
from handoff_pickup.app.paging import PageRequest, to_cursor
from handoff_pickup.redaction import printable
from handoff_pickup.schemas import inputs, outputs
from handoff_pickup.schemas.bodies import dump
from handoff_pickup.schemas.inputs import build
from handoff_pickup.verdict.model import Decision, DriftStatus


class _ListQuery(inputs.FleetQuery):
    def typed(self, query: dict[str, str]) -> dict[str, object]:
        """A form sends its search field also when that is empty."""
        return super().typed({name: value.strip() for name, value in query.items() if value.strip()})


_DEFAULTS = _ListQuery().load({})


class _Choice(NamedTuple):
    """One link of a filter."""

    value: str
    link: str
    is_chosen: bool


@dataclass(frozen=True)
class _View:
    """What the address asks for, apart from the position in the list."""

    query: dict[str, Any]

    @classmethod
    def of(cls, call: Call) -> "_View":
        chosen = {name: value for name, value in call.inputs.items() if value != _DEFAULTS.get(name)}
        return cls({name: value for name, value in chosen.items() if name not in ("cursor", "wait")})

    def link(self, **changes: object) -> str:
        return link("/", **(self.query | changes))

    def choices(self, name: str, values: tuple[str, ...]) -> list[_Choice]:
        return [
            _Choice(value or "all", self.link(**{name: value}), is_chosen=value == self.query.get(name))
            for value in (None, *values)
        ]


def _alphabetical(name: str) -> tuple[str, str]:
    return name.casefold(), name


def _start_of(page: PageRequest, rows: list[Row]) -> int:
    """The index of the page's first row. A page whose rows have all gone shows the last ones instead."""
    if page.after is None:
        return 0
    start = bisect_right(rows, _alphabetical(page.after), key=lambda row: _alphabetical(row.workspace))
    return start if start < len(rows) else max(len(rows) - page.limit, 0)


def _link_to_row(index: int, rows: list[Row], view: _View) -> str:
    return view.link(cursor=to_cursor(rows[index - 1].workspace) if index > 0 else None)


def _row_body(row: Row) -> dict[str, Any]:
    return dump(outputs.Workspace, row) | {"written_at": written_when(row.written_at, row.created)}


@operation("GET", "/", "board", None, inputs=_ListQuery)
def board(call: Call) -> Reply:
    settings, view = call.pickup.settings, _View.of(call)
    rows = call.pickup.fleet.rows(fleet_question(call, auto=True))
    rows.sort(key=lambda row: _alphabetical(row.workspace))
    page = build(PageRequest, call.inputs)
    start = _start_of(page, rows)
    end = min(start + page.limit, len(rows))
    return render(
        "board.html",
        rows=[_row_body(row) for row in rows[start:end]],
        first=start + 1,
        last=end,
        matching=len(rows),
        total=len(call.pickup.fleet.names(auto=True)),
        query=view.query,
        statuses=view.choices("status", get_args(DriftStatus)),
        decisions=view.choices("decision", get_args(Decision)),
        previous_link=_link_to_row(start - page.limit, rows, view) if start else None,
        next_link=_link_to_row(end, rows, view) if end < len(rows) else None,
        root=printable(settings.host_root or settings.root),
        depth=settings.discovery_depth,
    )
