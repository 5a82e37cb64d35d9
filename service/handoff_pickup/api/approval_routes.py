"""The routes that give and withdraw a person's yes."""

from handoff_pickup.api.operation import Call, Reply, json_reply, operation
from handoff_pickup.api.verdict_routes import VERDICT_ERRORS
from handoff_pickup.schemas import inputs, outputs
from handoff_pickup.schemas.bodies import dump
from handoff_pickup.schemas.inputs import build
from handoff_pickup.store.model import ApprovalRequest
from handoff_pickup.verdict.model import Options
from handoff_pickup.workspace.resolve import Selection


@operation(
    "POST",
    "/v1/approvals",
    "giveApproval",
    "approvals",
    inputs=inputs.ApprovalRequest,
    output=outputs.Approval,
    status=201,
    errors=(*VERDICT_ERRORS, "store_unavailable"),
)
def give(call: Call) -> Reply:
    """Approve the state that a person saw

    The verdict for that state turns from `confirm` to `proceed`. A `blocked` one stays blocked.
    The approval ends when the state changes, when a claim is taken or ends, or when it is withdrawn.
    """
    selection, options = build(Selection, call.inputs), build(Options, call.inputs)
    approval = call.pickup.approvals.give(selection, options, build(ApprovalRequest, call.inputs))
    call.log.update(workspace=approval.workspace, approved_by=approval.approved_by)
    return json_reply(dump(outputs.Approval, approval), 201)


@operation(
    "DELETE",
    "/v1/approvals/{id}",
    "withdrawApproval",
    "approvals",
    status=204,
    errors=("approval_not_found", "store_unavailable"),
)
def withdraw(call: Call) -> Reply:
    """Withdraw an approval

    Withdrawing one that has already ended changes nothing.
    """
    call.pickup.approvals.withdraw((call.request.view_args or {})["id"])
    return Reply(b"", status=204)
