"""The routes that take, renew, release and list claims."""

from handoff_pickup.api.default_workspace import root_hint
from handoff_pickup.api.operation import Call, Reply, json_reply, operation
from handoff_pickup.api.verdict_routes import VERDICT_ERRORS
from handoff_pickup.app.paging import PageRequest
from handoff_pickup.schemas import inputs, outputs
from handoff_pickup.schemas.bodies import dump
from handoff_pickup.schemas.inputs import build
from handoff_pickup.store.model import Claim, ClaimRequest
from handoff_pickup.verdict.model import Options
from handoff_pickup.workspace.resolve import Selection


def _claim_id(call: Call) -> str:
    claim_id: str = (call.request.view_args or {})["id"]
    return claim_id


def _log_claim(call: Call, claim: Claim) -> None:
    call.log.update(workspace=claim.workspace, holder=claim.holder, fence=claim.fence)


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
        "workspace_claimed",
        *VERDICT_ERRORS,
        "git_unreadable",
        "handoff_empty",
        "confirmation_required",
        "claim_expired",
        "idempotency_key_reused",
        "store_unavailable",
    ),
)
def take(call: Call) -> Reply:
    """Claim a working tree

    Succeeds only if nobody holds it and a fresh scan still gives `state_id`. Claims are advisory.
    """
    selection, options = build(Selection, call.inputs), build(Options, call.inputs)
    claim = call.pickup.claims.take(selection, options, build(ClaimRequest, call.inputs))
    _log_claim(call, claim)
    return json_reply(dump(outputs.Claim, claim), 201)


@operation(
    "GET",
    "/v1/claims",
    "listClaims",
    "claims",
    inputs=inputs.ClaimHistoryQuery,
    output=outputs.ClaimPage,
    errors=("outside_root", "workspace_not_found", "store_unavailable"),
)
def history(call: Call) -> Reply:
    """List the claims on one working tree, or on all

    Who took it, when, who confirmed, and how it ended. No id is shown.
    """
    claims, wanted = call.pickup.claims, build(PageRequest, call.inputs)
    if call.inputs["all"]:
        return json_reply(dump(outputs.ClaimPage, claims.history_of_all(wanted)))
    page = claims.history(call.inputs.get("workspace"), wanted)
    return json_reply(dump(outputs.ClaimPage, page) | root_hint(call))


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
    claim = call.pickup.claims.renew(_claim_id(call), call.inputs.get("ttl_seconds"))
    return json_reply(dump(outputs.Claim, claim))


@operation(
    "DELETE",
    "/v1/claims/{id}",
    "releaseClaim",
    "claims",
    inputs=inputs.ReleaseQuery,
    status=204,
    errors=("claim_not_found", "store_unavailable"),
)
def release(call: Call) -> Reply:
    """Release a claim

    Releasing one that has already ended changes nothing, except that a missing `outcome` is noted
    until the next claim is taken.
    """
    _log_claim(call, call.pickup.claims.release(_claim_id(call), call.inputs.get("outcome")))
    return Reply(b"", status=204)
