"""The routes about one workspace."""

from collections.abc import Callable
from dataclasses import replace

from marshmallow import Schema

from handoff_pickup.api.default_workspace import root_hint
from handoff_pickup.api.operation import JSON, Call, Handler, Reply, json_reply, operation
from handoff_pickup.app.paging import PageRequest
from handoff_pickup.app.pickup import UncommittedWork
from handoff_pickup.schemas import inputs, outputs
from handoff_pickup.schemas.bodies import (
    changes_body,
    changes_body_without_handoff,
    dump,
    state_body,
    verdict_body,
)
from handoff_pickup.schemas.inputs import build
from handoff_pickup.verdict.context import write_context
from handoff_pickup.verdict.model import Options, Verdict
from handoff_pickup.workspace.resolve import NO_HANDOFF, Selection
from handoff_pickup.workspace.transcripts import Lookup

MARKDOWN = "text/markdown"
_MARKDOWN_UTF8 = f"{MARKDOWN}; charset=utf-8"
_VARY = (("Vary", "Accept"),)
WORKSPACE_ERRORS = ("outside_root", "unreadable", "workspace_not_found")
HANDOFF_ERRORS = (*WORKSPACE_ERRORS, "handoff_not_found", "too_large", "not_utf8")
VERDICT_ERRORS = (*HANDOFF_ERRORS, "state_changed", "overloaded")


def _verdict_route(
    name: str,
    output: type[Schema],
    text_types: tuple[str, ...] = (),
    query: type[inputs.Input] = inputs.VerdictQuery,
) -> Callable[[Handler], Handler]:
    """Declares `/v1/<name>` twice: as a GET with a query, and as a POST with a JSON body."""

    def register(handler: Handler) -> Handler:
        for method, schema in (("GET", query), ("POST", inputs.VerdictRequest)):
            declare = operation(
                method,
                f"/v1/{name}",
                f"{method.lower()}{name.title()}",
                "verdicts",
                inputs=schema,
                output=output,
                text_types=text_types,
                errors=VERDICT_ERRORS,
            )
            declare(handler)
        return handler

    return register


def _verdict(call: Call) -> Verdict:
    verdict = call.pickup.verdict(build(Selection, call.inputs), build(Options, call.inputs))
    call.log["workspace"] = verdict.observation.workspace
    return verdict


def uncommitted_work(call: Call) -> UncommittedWork:
    work = call.pickup.changes(build(Selection, call.inputs), build(Options, call.inputs))
    call.log["workspace"] = work.verdict.observation.workspace
    return work


def _reply(schema: type[Schema], verdict: Verdict) -> Reply:
    """The encoded body is kept with the look, so a repeated request does not encode it again."""
    key = (schema, verdict.options, verdict.dispatch_state)
    return verdict.observation.derive(key, lambda: json_reply(verdict_body(schema, verdict)))


@_verdict_route("pickup", outputs.Verdict, query=inputs.WaitingVerdictQuery)
def pickup(call: Call) -> Reply:
    """Decide whether to dispatch an agent

    The one call before a dispatch: validation, drift, summary and decision.
    A verdict is 200, whatever it says.
    """
    verdict = _verdict(call)
    call.log["decision"] = verdict.decision
    return _reply(outputs.Verdict, verdict)


@_verdict_route("resolve", outputs.Resolved)
def resolve(call: Call) -> Reply:
    """Find a handoff and read it

    Its text and metadata, never without the version and Git checks.
    """
    return _reply(outputs.Resolved, _verdict(call))


@_verdict_route("validate", outputs.Validated)
def validate(call: Call) -> Reply:
    """Check that a handoff is well formed

    Each finding has a line where one applies, and a fix.
    """
    return _reply(outputs.Validated, _verdict(call))


@_verdict_route("drift", outputs.Compared)
def drift(call: Call) -> Reply:
    """Compare the workspace with its handoff

    Names each difference and whether it bears on the task, and whatever could not be compared.
    """
    return _reply(outputs.Compared, _verdict(call))


@_verdict_route("summary", outputs.Summarized, (MARKDOWN,))
def summary(call: Call) -> Reply:
    """Summarize a handoff

    With `Accept: text/markdown`, the next agent's context within `max_tokens`.
    """
    verdict = _verdict(call)
    wanted = call.request.accept_mimetypes.best_match([JSON, MARKDOWN, _MARKDOWN_UTF8], JSON)

    def reply() -> Reply:
        if wanted == JSON:
            return replace(json_reply(verdict_body(outputs.Summarized, verdict)), more_headers=_VARY)
        return Reply(write_context(verdict).encode(), _MARKDOWN_UTF8, more_headers=_VARY)

    return verdict.observation.derive((wanted, verdict.options, verdict.dispatch_state), reply)


@operation(
    "GET",
    "/v1/changes",
    "getChanges",
    "workspaces",
    inputs=inputs.VerdictQuery,
    output=outputs.Changes,
    errors=(*VERDICT_ERRORS, "git_unreadable"),
)
def changes(call: Call) -> Reply:
    """Show the uncommitted work

    Each file with its part in the handoff, which tells finished work from half-done work, and the diff.
    """
    if call.inputs.get("handoff") == NO_HANDOFF:
        work = call.pickup.changes_without_handoff(call.inputs.get("workspace"), build(Options, call.inputs))
        return json_reply(changes_body_without_handoff(work) | root_hint(call))
    return json_reply(changes_body(uncommitted_work(call)))


@operation(
    "GET",
    "/v1/handoffs",
    "listHandoffs",
    "workspaces",
    inputs=inputs.PagedWorkspaceQuery,
    output=outputs.SnapshotPage,
    errors=WORKSPACE_ERRORS,
)
def handoffs(call: Call) -> Reply:
    """List a workspace's snapshots

    Newest first, by the time in their names.
    """
    page = call.pickup.snapshots(call.inputs.get("workspace"), build(PageRequest, call.inputs))
    return json_reply(dump(outputs.SnapshotPage, page) | root_hint(call))


@operation(
    "GET",
    "/v1/state",
    "getState",
    "workspaces",
    inputs=inputs.WorkspaceQuery,
    output=outputs.State,
    errors=(*WORKSPACE_ERRORS, "git_unreadable", "overloaded"),
)
def state(call: Call) -> Reply:
    """Read the Git state for a new handoff

    A writer that records `fingerprint` in its `git` block gets an exact comparison of uncommitted work.
    """
    return json_reply(state_body(call.pickup.state(call.inputs.get("workspace"))) | root_hint(call))


@operation(
    "POST",
    "/v1/transcript",
    "searchTranscript",
    "workspaces",
    inputs=inputs.TranscriptRequest,
    output=outputs.Excerpt,
    errors=(*HANDOFF_ERRORS, "transcript_not_authorized", "transcript_not_found", "overloaded"),
)
def transcript(call: Call) -> Reply:
    """Look up a few lines of the previous agent's transcript

    Only when the handoff lacks a detail and the user agrees. The file must lie under the transcript root.
    """
    call.log["reason"] = call.inputs["reason"]
    selection, lookup = build(Selection, call.inputs), build(Lookup, call.inputs)
    excerpt = call.pickup.transcript(selection, lookup, authorized=call.inputs["authorized"])
    return json_reply(dump(outputs.Excerpt, excerpt))
