"""Answers the tools by asking a running service. Its root may be wider, so the scope is applied here."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from handoff_pickup.app.paging import LARGEST_PAGE_SIZE, PageRequest, first_page
from handoff_pickup.client import Body, Client
from handoff_pickup.errors import Problem
from handoff_pickup.mcp.scope import Scope
from handoff_pickup.schemas.inputs import build
from handoff_pickup.workspace.resolve import AUTO, Selection

_ATTEMPTS = 3


@dataclass(frozen=True)
class Remote:
    """Has the methods of `Local`. The service is given each workspace by its path on this machine."""

    scope: Scope
    client: Client

    def verdict_with_context(self, values: Body) -> Body:
        """These take two requests, so a third one shows that both describe the same state."""
        self._check_handoff_is_in_scope(values)
        verdict = self.client.verdict(values)
        for _ in range(_ATTEMPTS):
            context = self.client.context(values)
            before, verdict = verdict, self.client.verdict(values)
            if all(before[name] == verdict[name] for name in ("state_id", "reasons")):
                return verdict | {"context": context}
        raise Problem("state_changed", "The workspace kept changing while it was checked. Ask again.")

    def changes(self, values: Body) -> Body:
        self._check_handoff_is_in_scope(values)
        return self.client.json("GET", "/v1/changes", values, members=("drift", "files", "diff"))

    def handoffs(self, values: Body) -> Body:
        return self.client.json("GET", "/v1/handoffs", values, members=("items", "next_cursor"))

    def workspaces(self, values: Body) -> Body:
        request = build(PageRequest, values)
        after, status = request.after, values.get("status")
        rows = sorted(self._rows_in_scope(), key=_name)
        remaining = [
            row for row in rows if status in (None, row["status"]) and (after is None or _name(row) > after)
        ]
        return vars(first_page(remaining, request.limit, _name, total=len(rows)))

    def transcript(self, values: Body) -> Body:
        self._check_handoff_is_in_scope(values)
        excerpt = self.client.json("POST", "/v1/transcript", values, members=("lines", "truncated"))
        selection = vars(build(Selection, values))
        return self.client.json("POST", "/v1/drift", selection, members=("validation", "drift")) | excerpt

    def _check_handoff_is_in_scope(self, values: Body) -> None:
        """Reads the handoff here first, which fails if its path or a link leads outside the scope."""
        with self.scope.use_cases() as pickup:
            pickup.validate(build(Selection, values))

    def _rows_in_scope(self) -> Iterator[Body]:
        """Named from this server's root, as the other tools expect."""
        state = self.client.json("GET", "/v1/state", {"workspace": self.scope.mount.root}, ("workspace",))
        for row in self._all_rows():
            name = posixpath.relpath(f"/{_name(row)}", f"/{state['workspace']}")
            if name.split("/")[0] != "..":
                yield row | {"workspace": name}

    def _all_rows(self) -> Iterator[Body]:
        query: Body = {"handoff": AUTO, "limit": LARGEST_PAGE_SIZE}
        while True:
            page = self.client.json("GET", "/v1/workspaces", query, members=("items", "next_cursor"))
            yield from page["items"]
            if not page["next_cursor"]:
                return
            query["cursor"] = page["next_cursor"]


def _name(row: Body) -> str:
    return str(row["workspace"])
