"""Generates the OpenAPI document: `make openapi`."""

import inspect
import json
import sys
from functools import cache
from itertools import groupby
from typing import Any

import yaml
from apispec import APISpec
from apispec.ext.marshmallow import MarshmallowPlugin

from service import __version__
from service.api.operation import JSON, Operation
from service.api.routes import OPERATIONS
from service.errors import PROBLEMS
from service.schemas import outputs
from service.schemas.inputs import Input

_DESCRIPTION = (
    "May an agent take over this workspace from this handoff, and what must it know? "
    "Start with `GET /v1/pickup`. Pickup never writes to a workspace, and reports whatever it "
    "could not check "
    "as unchecked. The examples name workspaces of `pickup serve --demo`."
)
_TAGS = {
    "verdicts": "One handoff against its workspace. Each route takes a GET query or a POST body.",
    "workspaces": "What workspaces hold.",
    "claims": "One agent per working tree, on the state that was confirmed.",
    "service": "Probes and metrics.",
}
_STRING = {"type": "string"}
_ETAG = {"ETag": {"description": "Send it back as `If-None-Match`.", "schema": _STRING}}
_IF_NONE_MATCH = {
    "name": "If-None-Match",
    "in": "header",
    "description": "An earlier `ETag`.",
    "schema": _STRING,
}
_CLAIM_ID = {
    "name": "id",
    "in": "path",
    "required": True,
    "description": "The claim's id.",
    "schema": _STRING,
}
_EXAMPLES = {
    "VerdictRequest": {"workspace": "consistent", "immediate": True},
    "TranscriptRequest": {
        "workspace": "half-done",
        "authorized": True,
        "reason": "the error text",
        "query": "cent",
    },
    "ClaimRequest": {
        "workspace": "consistent",
        "holder": "agent-7",
        "state_id": "from /v1/pickup",
        "confirmed_by": "on-call",
    },
    "RenewRequest": {"ttl_seconds": 900},
}


def _responses(operation: Operation) -> dict[int, Any]:
    content: dict[str, Any] = {JSON: {"schema": operation.output}} if operation.output else {}
    content |= {media_type: {"schema": _STRING} for media_type in operation.text_types}
    success: dict[str, Any] = (
        {"description": "The answer.", "content": content} if content else {"description": "Done."}
    )
    responses = {operation.status: success}
    if operation.method == "GET":
        success["headers"] = _ETAG
        responses[304] = {"description": "The answer is still the one with that `ETag`."}
    codes = [
        "invalid_request",
        *operation.errors,
        *([] if operation.public else ["unauthorized", "host_not_allowed"]),
    ]
    if "{id}" in operation.path:
        codes.append("not_found")
    for status, group in groupby(
        sorted(codes, key=lambda code: PROBLEMS[code][0]), lambda code: PROBLEMS[code][0]
    ):
        responses[status] = {
            "description": " ".join(f"`{code}`: {PROBLEMS[code][1]}." for code in group),
            "content": {"application/problem+json": {"schema": outputs.Problem}},
        }
        if status == 503:
            responses[status]["headers"] = {
                "Retry-After": {"description": "Seconds.", "schema": {"type": "integer"}}
            }
    return responses


def _operation(operation: Operation) -> dict[str, Any]:
    summary, _, description = inspect.cleandoc(operation.handler.__doc__ or "").partition("\n\n")
    parameters: list[dict[str, Any]] = [_CLAIM_ID] if "{id}" in operation.path else []
    described: dict[str, Any] = {
        "operationId": operation.name,
        "tags": [operation.tag],
        "summary": summary,
        "description": " ".join(description.split()),
    }
    if operation.method == "POST":
        described["requestBody"] = {
            "required": any(field.required for field in operation.inputs().fields.values()),
            "content": {JSON: {"schema": operation.inputs, "example": _EXAMPLES[operation.inputs.__name__]}},
        }
    elif operation.inputs is not Input:
        parameters.append({"in": "query", "schema": operation.inputs})
    if operation.headers:
        parameters.append({"in": "header", "schema": operation.headers})
    if operation.method == "GET":
        parameters.append(_IF_NONE_MATCH)
    if parameters:
        described["parameters"] = parameters
    if operation.public:
        described["security"] = []
    return described | {"responses": _responses(operation)}


@cache
def spec_yaml() -> str:
    spec = APISpec(
        "Pickup",
        __version__,
        "3.1.0",
        [MarshmallowPlugin()],
        info={"description": _DESCRIPTION, "license": {"name": "MIT", "identifier": "MIT"}},
        servers=[{"url": "/"}],
        tags=[{"name": name, "description": description} for name, description in _TAGS.items()],
        security=[{}, {"token": []}],
    )
    spec.components.security_scheme(
        "token", {"type": "http", "scheme": "bearer", "description": "Required if PICKUP_TOKEN is set."}
    )
    # Sorted, since the order of registration depends on which module was imported first.
    for operation in sorted(
        OPERATIONS, key=lambda each: ([*_TAGS, None].index(each.tag), each.handler.__module__)
    ):
        if operation.tag:
            spec.path(operation.path, operations={operation.method.lower(): _operation(operation)})
    document = json.loads(json.dumps(spec.to_dict()))  # plain, unshared values, so that YAML needs no alias
    for methods in document["paths"].values():
        for parameter in methods.get("get", {}).get("parameters", ()):
            if parameter["name"] == "workspace":  # the explorer fills this one in
                parameter["example"] = parameter["schema"].pop("examples")[0]
    for operation in OPERATIONS:
        if operation.method == "POST":
            schema = document["components"]["schemas"][operation.inputs.__name__]
            schema |= json.loads(json.dumps(operation.inputs.constraints))
            if operation.inputs.__doc__:
                schema["description"] = operation.inputs.__doc__
    ordered = {
        key: document[key]
        for key in ("openapi", "info", "servers", "tags", "security", "paths", "components")
    }
    return "# Generated by `make openapi`.\n" + yaml.safe_dump(
        ordered, sort_keys=False, allow_unicode=True, width=110
    )


if __name__ == "__main__":
    sys.stdout.write(spec_yaml())
