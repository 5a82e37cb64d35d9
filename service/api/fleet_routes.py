"""The route about every workspace."""

from weakref import WeakKeyDictionary

from service.api.operation import Call, Reply, encode, from_cursor, operation, tag_of, to_cursor
from service.pickup.fleet import Page, Row
from service.schemas import inputs, outputs
from service.schemas.bodies import dump

_encoded: WeakKeyDictionary[Row, bytes] = WeakKeyDictionary()


def fleet_page(call: Call) -> Page:
    return call.pickup.fleet.page(
        call.inputs["limit"], from_cursor(call.inputs.get("cursor")), call.inputs.get("status")
    )


def _ageless(row: Row) -> bytes:
    """The row's JSON, left open for its age. Most rows are the same from one poll to the next."""
    if (start := _encoded.get(row)) is None:
        body = dump(outputs.Workspace, row)
        del body["age_seconds"]
        start = _encoded[row] = encode(body).removesuffix(b"}")
    return start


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

    A broken or slow workspace spoils only its own row. The `ETag` leaves out `age_seconds`.
    """
    page = fleet_page(call)
    rows = [(_ageless(row), row.age_seconds) for row in page.items]
    items = b",".join(
        b'%s,"age_seconds":%s}' % (start, b"null" if age is None else b"%d" % age) for start, age in rows
    )
    rest = encode({"total": page.total, "next_cursor": page.last and to_cursor(page.last)}).removeprefix(b"{")
    return Reply(
        b'{"items":[%s],%s\n' % (items, rest), weak_tag=tag_of(b"".join(start for start, _ in rows) + rest)
    )
