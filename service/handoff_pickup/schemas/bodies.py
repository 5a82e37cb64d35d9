"""Turns values into response bodies. All text leaves through here or `plain_bodies.py`, and is redacted."""

from functools import cache
from typing import Any

from marshmallow import Schema

from handoff_pickup.app.observations import State
from handoff_pickup.app.pickup import UncommittedWork, WorkBeforeHandoff
from handoff_pickup.handoff.model import Body
from handoff_pickup.redaction import printable_tree
from handoff_pickup.schemas import outputs
from handoff_pickup.verdict.brief import write_brief
from handoff_pickup.verdict.model import Verdict


@cache
def _instance(schema: type[Schema]) -> Schema:
    return schema()


def dump(schema: type[Schema], value: object) -> dict[str, Any]:
    body: dict[str, Any] = printable_tree(_instance(schema).dump(value))
    return body


def verdict_body(schema: type[Schema], verdict: Verdict, **more: object) -> dict[str, Any]:
    """Each route's schema picks its own members out of the one verdict."""
    seen, handoff = verdict.observation, verdict.observation.handoff
    is_plain = handoff.mode == "plain_text"
    members = {
        "workspace": seen.workspace,
        "handoff": {
            "path": seen.path,
            "snapshot": handoff.metadata.snapshot,
            "source": seen.source,
            "alternatives": seen.alternatives,
            "format": handoff.format,
            "mode": handoff.mode,
        },
        "validation": seen.validation,
        "drift": verdict.drift,
        "metadata": handoff.metadata,
        "text": handoff.text,
        "summary": {
            **vars(Body() if is_plain else handoff.body),
            "brief": write_brief(verdict),
            "text": handoff.text if is_plain else None,
            "constraints": handoff.body.constraints,
            "inherited": seen.inherited,
            "read_first": seen.facts.existing,
        },
        "decision": verdict.decision,
        "reasons": verdict.reasons,
        "state_id": verdict.state_id,
        "claimed_by": verdict.dispatch_state.claimed_by,
        "approved_by": verdict.dispatch_state.approved_by,
        "approved_reasons": verdict.approved_reasons,
        "last_claim": verdict.dispatch_state.last_claim,
    }
    return dump(schema, members | more)


def changes_body(work: UncommittedWork) -> dict[str, Any]:
    return verdict_body(outputs.Changes, work.verdict, **vars(work.changes))


def changes_body_without_handoff(work: WorkBeforeHandoff) -> dict[str, Any]:
    members = {"workspace": work.workspace, "handoff": None, "validation": None, "drift": None}
    return dump(outputs.Changes, members | vars(work.changes))


def state_body(state: State) -> dict[str, Any]:
    """Outside Git, each of Git's members is null."""
    members: dict[str, object] = {"workspace": state.workspace, "state_id": state.state_id}
    for name in ("branch", "head", "dirty", "fingerprint"):
        members[name] = getattr(state.git, name) if state.git else None
    return dump(outputs.State, members)
