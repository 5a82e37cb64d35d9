"""With no `workspace`, a request is about the root. On a root of many workspaces, that is rarely meant."""

from handoff_pickup.api.operation import Call
from handoff_pickup.errors import Problem
from handoff_pickup.redaction import printable
from handoff_pickup.schemas.inputs import build
from handoff_pickup.workspace.resolve import Selection, resolve


def root_hint(call: Call) -> dict[str, str]:
    """A body's `hint` member, if the request fell back on a root that only holds workspaces."""
    if call.inputs.get("workspace"):
        return {}
    names = call.pickup.fleet.names(auto=True)
    if not names or "." in names:
        return {}
    hint = (
        "No `workspace` was given, so the root was used. "
        f"GET /v1/workspaces?handoff=auto lists the workspaces in it, such as `{names[0]}`."
    )
    return {"hint": printable(hint)}


def explained(problem: Problem, call: Call) -> Problem:
    """The problem, with the hint first if it comes from looking for a handoff in the root."""
    if problem.code != "handoff_not_found" or not (hint := root_hint(call)):
        return problem
    if resolve(build(Selection, call.inputs), call.pickup.disk).workspace != call.pickup.mount.root:
        return problem  # `handoff` or `prompt` named the workspace
    return Problem(problem.code, f"{hint['hint']} {problem.detail}", **problem.extra)
