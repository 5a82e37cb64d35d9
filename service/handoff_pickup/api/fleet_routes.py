"""The route about every workspace."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from handoff_pickup.api.operation import Call, Reply, encode, operation, tag_of
from handoff_pickup.app.fleet import FleetQuestion, Row
from handoff_pickup.app.paging import Page, PageRequest
from handoff_pickup.schemas import inputs, outputs
from handoff_pickup.schemas.bodies import dump
from handoff_pickup.schemas.inputs import build
from handoff_pickup.verdict.model import Options


class _EncodedRow(NamedTuple):
    """Members of a row's JSON, without the braces around them. `age_seconds` is in neither part."""

    tagged: bytes  # what the ETag covers
    scanned_at: bytes


# Most rows are the same from one poll to the next, apart from their age, so their JSON is kept.
_ENCODED_ROWS: WeakKeyDictionary[Row, _EncodedRow] = WeakKeyDictionary()


def fleet_question(call: Call, *, auto: bool) -> FleetQuestion:
    return build(FleetQuestion, call.inputs | {"options": build(Options, call.inputs), "auto": auto})


def fleet_page(call: Call, *, auto: bool) -> Page[Row]:
    return call.pickup.fleet.page(build(PageRequest, call.inputs), fleet_question(call, auto=auto))


def _encoded(row: Row) -> _EncodedRow:
    encoded = _ENCODED_ROWS.get(row)
    if encoded is None:
        body = dump(outputs.Workspace, row)
        del body["age_seconds"]
        scanned_at = _members({"scanned_at": body.pop("scanned_at")})
        encoded = _ENCODED_ROWS[row] = _EncodedRow(_members(body), scanned_at)
    return encoded


def _members(body: dict[str, object]) -> bytes:
    return encode(body).removeprefix(b"{").removesuffix(b"}")


def _with_age(row: _EncodedRow, age_seconds: int | None) -> bytes:
    age = b"null" if age_seconds is None else b"%d" % age_seconds
    return b'{%s,%s,"age_seconds":%s}' % (row.tagged, row.scanned_at, age)


def _page_reply(page: Page[Row]) -> Reply:
    """Puts `outputs.WorkspacePage` together from the kept JSON of its rows."""
    rows = [_encoded(row) for row in page.items]
    items = [_with_age(encoded, row.age_seconds) for encoded, row in zip(rows, page.items, strict=True)]
    paging = _members({"total": page.total, "next_cursor": page.next_cursor})
    body = b'{"items":[%s],%s}\n' % (b",".join(items), paging)
    return Reply(body, weak_tag=tag_of(b"".join(row.tagged for row in rows) + paging))


@operation(
    "GET",
    "/v1/workspaces",
    "listWorkspaces",
    "workspaces",
    inputs=inputs.FleetQuery,
    output=outputs.WorkspacePage,
    errors=("overloaded",),
)
def workspaces(call: Call) -> Reply:
    """List every workspace with its verdict

    A broken or slow workspace spoils only its own row. The `ETag` leaves out `age_seconds` and
    `scanned_at`.
    """
    return _page_reply(fleet_page(call, auto="handoff" in call.inputs))
