"""Turn values into the bodies that HTTP, the command line and MCP give out. All their text is redacted."""

from functools import cache
from typing import TYPE_CHECKING, Any

from marshmallow import Schema

from handoff_pickup.errors import Problem
from handoff_pickup.handoff.model import Body
from handoff_pickup.redaction import printable_tree
from handoff_pickup.schemas import outputs
from handoff_pickup.verdict.model import Verdict

if TYPE_CHECKING:  # a command that asks a server needs neither Git nor the use cases
    from handoff_pickup.app.observations import State
    from handoff_pickup.app.pickup import UncommittedWork, WorkBeforeHandoff


def dump(schema: type[Schema], value: object) -> dict[str, Any]:
    """Pick the schema's members out of an object or a dictionary, and redact them."""
    body: dict[str, Any] = printable_tree(_instance(schema).dump(value))
    return body


@cache
def _instance(schema: type[Schema]) -> Schema:
    return schema()


def verdict_body(schema: type[Schema], verdict: Verdict, **more: object) -> dict[str, Any]:
    """Build the part of a verdict that `schema` describes. `outputs.Verdict` is the whole of it."""
    from handoff_pickup.verdict.brief import write_brief  # it imports the Markdown parser

    observation, handoff = verdict.observation, verdict.observation.handoff
    is_plain = handoff.mode == "plain_text"
    members = {
        "workspace": observation.workspace,
        "handoff": {
            "path": observation.path,
            "snapshot": handoff.metadata.snapshot,
            "source": observation.source,
            "alternatives": observation.alternatives,
            "format": handoff.format,
            "mode": handoff.mode,
        },
        "validation": observation.validation,
        "drift": verdict.drift,
        "metadata": handoff.metadata,
        "text": handoff.text,
        "summary": {
            **vars(Body() if is_plain else handoff.body),
            "brief": write_brief(verdict),
            "text": handoff.text if is_plain else None,
            "constraints": handoff.body.constraints,
            "inherited": observation.inherited,
            "read_first": observation.facts.existing,
        },
        "decision": verdict.decision,
        "reasons": verdict.reasons,
        "state_id": verdict.state_id,
        "claimed_by": verdict.dispatch_state.claimed_by,
        "approved_by": verdict.dispatch_state.approved_by,
        "approved_reasons": verdict.approved_reasons,
        "last_claim": verdict.dispatch_state.last_claim,
        "other_tasks": verdict.other_tasks,
    }
    return dump(schema, members | more)


def changes_body(work: "UncommittedWork") -> dict[str, Any]:
    return verdict_body(outputs.Changes, work.verdict, **vars(work.changes))


def changes_body_without_handoff(work: "WorkBeforeHandoff") -> dict[str, Any]:
    members = {"workspace": work.workspace, "handoff": None, "validation": None, "drift": None}
    return dump(outputs.Changes, members | vars(work.changes))


def state_body(state: "State") -> dict[str, Any]:
    """Build the body of `/v1/state`. Outside Git, each of Git's members is null."""
    members: dict[str, object] = {"workspace": state.workspace, "state_id": state.state_id}
    for name in ("branch", "head", "dirty", "fingerprint"):
        members[name] = getattr(state.git, name) if state.git else None
    return dump(outputs.State, members)


def problem_body(problem: Problem, request_id: str = "") -> dict[str, Any]:
    """Build an error's body. Its extra members, which depend on the code, are already plain values."""
    members = {
        "type": f"urn:pickup:problem:{problem.code}",
        "title": problem.title,
        "status": problem.status,
        "code": problem.code,
        "detail": problem.detail,
        "request_id": request_id,
    }
    body: dict[str, Any] = printable_tree(members | problem.extra)
    return body
