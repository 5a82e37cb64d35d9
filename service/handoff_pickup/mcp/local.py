"""Answers the tools in this process, with the bodies that the service would send."""

from dataclasses import dataclass

from handoff_pickup.app.fleet import FleetQuestion
from handoff_pickup.app.paging import PageRequest
from handoff_pickup.client import Body
from handoff_pickup.mcp.scope import Scope
from handoff_pickup.schemas import outputs
from handoff_pickup.schemas.bodies import changes_body, dump, verdict_body
from handoff_pickup.schemas.inputs import build
from handoff_pickup.verdict.context import write_context
from handoff_pickup.verdict.model import Options
from handoff_pickup.workspace.resolve import Selection
from handoff_pickup.workspace.transcripts import Lookup


@dataclass(frozen=True)
class Local:
    """In each method's `values`, which are validated, `workspace` is a real path within the scope."""

    scope: Scope

    def verdict_with_context(self, values: Body) -> Body:
        with self.scope.use_cases() as pickup:
            verdict = pickup.verdict(build(Selection, values), build(Options, values))
        return verdict_body(outputs.Verdict, verdict) | {"context": write_context(verdict)}

    def changes(self, values: Body) -> Body:
        with self.scope.use_cases() as pickup:
            return changes_body(pickup.changes(build(Selection, values), build(Options, values)))

    def handoffs(self, values: Body) -> Body:
        with self.scope.use_cases() as pickup:
            return dump(
                outputs.SnapshotPage, pickup.snapshots(values["workspace"], build(PageRequest, values))
            )

    def workspaces(self, values: Body) -> Body:
        with self.scope.use_cases() as pickup:
            page = pickup.fleet.page(
                build(PageRequest, values), FleetQuestion(auto=True, status=values.get("status"))
            )
        return dump(outputs.WorkspacePage, page)

    def transcript(self, values: Body) -> Body:
        selection, lookup = build(Selection, values), build(Lookup, values)
        with self.scope.use_cases() as pickup:
            excerpt = pickup.transcript(selection, lookup, authorized=values["authorized"])
            verdict = pickup.verdict(selection, Options())
        return verdict_body(outputs.Compared, verdict) | dump(outputs.Excerpt, excerpt)
