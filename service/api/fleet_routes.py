"""The route about every workspace."""

from weakref import WeakKeyDictionary

from service.api.operation import Call, Reply, encode, operation, tag_of
from service.pickup import Page, PageRequest
from service.pickup.fleet import Row
from service.schemas import inputs, outputs
from service.schemas.bodies import dump
from service.schemas.inputs import build

# Most rows are the same from one poll to the next, apart from their age, so their JSON is kept.
_ENCODED_ROWS: WeakKeyDictionary[Row, bytes] = WeakKeyDictionary()


def fleet_page(call: Call, *, auto: bool) -> Page[Row]:
    return call.pickup.fleet.page(build(PageRequest, call.inputs), call.inputs.get("status"), auto=auto)


def _members_without_age(row: Row) -> bytes:
    """The row's JSON without `age_seconds`, and without the braces around it."""
    members = _ENCODED_ROWS.get(row)
    if members is None:
        body = dump(outputs.Workspace, row)
        del body["age_seconds"]
        members = _ENCODED_ROWS[row] = _members(body)
    return members


def _members(body: dict[str, object]) -> bytes:
    return encode(body).removeprefix(b"{").removesuffix(b"}")


def _with_age(members: bytes, age_seconds: int | None) -> bytes:
    age = b"null" if age_seconds is None else b"%d" % age_seconds
    return b'{%s,"age_seconds":%s}' % (members, age)


def _page_reply(page: Page[Row]) -> Reply:
    """Puts `outputs.WorkspacePage` together from the kept JSON of its rows."""
    rows = [_members_without_age(row) for row in page.items]
    items = [_with_age(members, row.age_seconds) for members, row in zip(rows, page.items, strict=True)]
    paging = _members({"total": page.total, "next_cursor": page.next_cursor})
    body = b'{"items":[%s],%s}\n' % (b",".join(items), paging)
    return Reply(body, weak_tag=tag_of(b"".join(rows) + paging))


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
    return _page_reply(fleet_page(call, auto="handoff" in call.inputs))
