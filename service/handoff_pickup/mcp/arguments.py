"""A tool's arguments: a part of an HTTP route's inputs, checked by the same schema."""

from apispec import APISpec
from apispec.ext.marshmallow import MarshmallowPlugin
from marshmallow import ValidationError

from handoff_pickup.client import Body
from handoff_pickup.errors import Problem
from handoff_pickup.schemas.inputs import Input

_ERRORS_LISTED = 20
_NAME_CHARACTERS_SHOWN = 200
# These have other defaults than over HTTP, or need other words for a model.
_DESCRIPTIONS = {
    "workspace": "A name from `workspaces`, or an absolute path. Leave it out for the one you work in.",
    "handoff": "A name from `handoffs`, or a `.md` path in the workspace. Leave it out for the newest.",
    "authorized": "True only if you asked the user about this look-up, and they agreed.",
}


def json_schema(schema: Input) -> Body:
    """Without rules across fields, since some models' APIs refuse `oneOf` at the top. `load` checks them."""
    plugin = MarshmallowPlugin()
    APISpec("", "", "3.1.0", plugins=[plugin])  # this gives the plugin its converter
    assert plugin.converter
    described: Body = plugin.converter.schema2jsonschema(schema)  # type: ignore[no-untyped-call]
    for name, member in described["properties"].items():
        member.pop("examples", None)  # they are about the demo
        member["description"] = _DESCRIPTIONS.get(name, member["description"])
    return described | {"additionalProperties": False}


def load(schema: Input, arguments: Body) -> Body:
    try:
        values: Body = schema.load(arguments)
    except ValidationError as error:
        faults = sorted(error.messages_dict.items())[:_ERRORS_LISTED]
        detail = " ".join(f"`{name[:_NAME_CHARACTERS_SHOWN]}`: {' '.join(texts)}" for name, texts in faults)
        raise Problem("invalid_request", detail) from None
    return values
