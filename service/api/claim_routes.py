"""The routes that take, renew, release and list claims."""

import re

from service.api.operation import Call, Reply, from_cursor, json_reply, operation, to_cursor
from service.api.verdict_routes import VERDICT_ERRORS
from service.errors import Problem
from service.schemas import inputs, outputs
from service.schemas.bodies import dump
from service.schemas.inputs import build
from service.store.claims import Store
from service.store.model import ClaimRequest
from service.verdict.model import Options
from service.workspace.resolve import Selection


def _store(call: Call) -> Store:
    assert call.pickup.store, "the server always has a store"
    return call.pickup.store


def _claim_id(call: Call) -> str:
    claim_id: str = (call.request.view_args or {})["id"]
    if not re.fullmatch(r"[0-9a-f]{1,100}", claim_id):
        raise Problem("claim_not_found", "There is no claim with this id.")
    return claim_id


@operation(
    "POST",
    "/v1/claims",
    "takeClaim",
    "claims",
    inputs=inputs.ClaimRequest,
    headers=inputs.ClaimHeaders,
    output=outputs.Claim,
    status=201,
    errors=(
        *("workspace_claimed", *VERDICT_ERRORS, "handoff_empty", "confirmation_required"),
        *("claim_expired", "idempotency_key_reused", "store_unavailable"),
    ),
)
def take(call: Call) -> Reply:
    """Claim a working tree

    Succeeds only if nobody holds it and a fresh scan still gives `state_id`. Claims are advisory.
    """
    values = call.inputs
    claim = call.pickup.take_claim(
        _store(call), build(Selection, values), build(Options, values), build(ClaimRequest, values)
    )
    call.log.update(workspace=claim.workspace, holder=claim.holder, fence=claim.fence)
    return json_reply(dump(outputs.Claim, claim), 201)


@operation(
    "GET",
    "/v1/claims",
    "listClaims",
    "claims",
    inputs=inputs.PagedWorkspaceQuery,
    output=outputs.ClaimPage,
    errors=("outside_root", "workspace_not_found", "store_unavailable"),
)
def history(call: Call) -> Reply:
    """List the claims on a workspace's working tree

    Who took it, when, and who confirmed. No id is shown.
    """
    workspace, limit = call.inputs.get("workspace"), call.inputs["limit"]
    after = from_cursor(call.inputs.get("cursor"))
    before_fence = None if after is None else int(after) if re.fullmatch(r"[0-9]{1,18}", after) else 0
    claims = _store(call).history(call.pickup.tree_of(workspace, must_exist=False), limit + 1, before_fence)
    if not claims and after is None:
        call.pickup.tree_of(workspace)  # a deleted workspace keeps its history, but a misspelt one is a 404
    cursor = to_cursor(str(claims[limit - 1].fence)) if len(claims) > limit else None
    return json_reply(dump(outputs.ClaimPage, {"items": claims[:limit], "next_cursor": cursor}))


@operation(
    "POST",
    "/v1/claims/{id}/renew",
    "renewClaim",
    "claims",
    inputs=inputs.RenewRequest,
    output=outputs.Claim,
    errors=("claim_not_found", "claim_expired", "too_large", "store_unavailable"),
)
def renew(call: Call) -> Reply:
    """Extend a claim

    On `claim_expired` the agent must stop: somebody else may hold the working tree by now.
    """
    return json_reply(
        dump(outputs.Claim, _store(call).renew(_claim_id(call), call.inputs.get("ttl_seconds")))
    )


@operation(
    "DELETE",
    "/v1/claims/{id}",
    "releaseClaim",
    "claims",
    status=204,
    errors=("claim_not_found", "store_unavailable"),
)
def release(call: Call) -> Reply:
    """Release a claim

    Releasing one that has already ended changes nothing.
    """
    claim = _store(call).release(_claim_id(call))
    call.log.update(workspace=claim.workspace, holder=claim.holder, fence=claim.fence)
    return Reply(b"", status=204)
