"""A route declares its input, output and errors once. Parsing and `openapi.yaml` both follow from that."""

import difflib
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import parse_qsl

from flask import Request, Response
from marshmallow import Schema, ValidationError

from service import limits
from service.errors import Problem
from service.pickup import Pickup
from service.schemas.inputs import Input

JSON = "application/json"
_ERRORS_LISTED = 20


@dataclass(frozen=True)
class Call:
    """What a handler is given."""

    pickup: Pickup
    request: Request
    inputs: dict[str, Any]
    log: dict[str, object] = field(default_factory=dict)  # joins the request's log line


@dataclass(frozen=True)
class Reply:
    data: bytes
    content_type: str = JSON
    status: int = 200
    more_headers: tuple[tuple[str, str], ...] = ()
    weak_tag: str | None = None  # for a body with a part that changes by the second

    @cached_property
    def headers(self) -> list[tuple[str, str]]:
        content = [("Content-Type", self.content_type), ("Content-Length", str(len(self.data)))]
        return [*(content if self.data else ()), *self.more_headers]

    @cached_property
    def _tagged(self) -> tuple[str, "Reply"]:
        tag = self.weak_tag or tag_of(self.data)
        header = ("ETag", f'W/"{tag}"' if self.weak_tag else f'"{tag}"')
        return tag, replace(self, more_headers=(*self.more_headers, header))

    def conditional(self, request: Request) -> "Reply":
        """With an `ETag`, or as a 304 if the caller has this body already."""
        if request.method not in ("GET", "HEAD"):
            return self
        tag, reply = self._tagged
        if "HTTP_IF_NONE_MATCH" in request.environ and request.if_none_match.contains_weak(tag):
            return replace(reply, data=b"", status=304)
        return reply

    def response(self) -> Response:
        return Response(self.data, self.status, self.headers)


def tag_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def encode(body: object) -> bytes:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()


def json_reply(body: object, status: int = 200) -> Reply:
    return Reply(encode(body) + b"\n", status=status)


Handler = Callable[[Call], Reply]


@dataclass(frozen=True, eq=False)
class Operation:
    method: str
    path: str
    name: str
    handler: Handler
    tag: str | None  # None keeps it out of the spec
    inputs: type[Input] = Input
    headers: type[Input] | None = None
    output: type[Schema] | None = None
    text_types: tuple[str, ...] = ()
    status: int = 200
    errors: tuple[str, ...] = ()
    public: bool = False

    @cached_property
    def _schema(self) -> Input:
        return self.inputs()

    def read(self, request: Request) -> dict[str, Any]:
        if self.method != "POST":
            return _read_query(self._schema, request.query_string)
        if request.query_string:
            _read_query(_NO_INPUTS, request.query_string, " A POST takes its inputs in the JSON body.")
        values = _load(self._schema, _read_json(request))
        if self.headers:
            schema = self.headers()
            names = [field.data_key or name for name, field in schema.fields.items()]
            values |= _load(
                schema, {name: request.headers[name] for name in names if name in request.headers}
            )
        return values


OPERATIONS: list[Operation] = []
_NO_INPUTS = Input()


def operation(
    method: str, path: str, name: str, tag: str | None, **details: Any
) -> Callable[[Handler], Handler]:
    """The handler's docstring is the operation's summary and description."""

    def register(handler: Handler) -> Handler:
        OPERATIONS.append(Operation(method, path, name, handler, tag, **details))
        return handler

    return register


@lru_cache(maxsize=512)  # pollers send the same query again and again
def _read_query(schema: Input, query: bytes, advice: str = "") -> dict[str, Any]:
    values: dict[str, str] = {}
    for name, value in parse_qsl(query.decode("utf-8", "replace"), keep_blank_values=True):
        if name in values:
            raise _invalid({name: ["Given more than once."]})
        values[name] = value
    return _load(schema, schema.typed(values), advice)


def _read_json(request: Request) -> dict[str, Any]:
    data = request.get_data()
    if len(data) > limits.REQUEST_BYTES:
        raise too_large()
    if not data:
        return {}
    if not request.is_json:  # a page elsewhere can post a form or plain text, but not this type
        raise Problem("invalid_request", "Send the body as JSON, with `Content-Type: application/json`.")
    try:
        body = json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise Problem("invalid_request", f"The body is not valid JSON: {cause}.") from None
    if not isinstance(body, dict):
        raise Problem("invalid_request", "The body must be a JSON object.")
    return body


def too_large() -> Problem:
    return Problem("too_large", "The request is larger than 1 MiB.")


def _load(schema: Input, values: dict[str, Any], advice: str = "") -> dict[str, Any]:
    try:
        loaded: dict[str, Any] = schema.load(values)
    except ValidationError as error:
        errors = {}
        for name, messages in sorted(error.messages_dict.items())[:_ERRORS_LISTED]:
            if messages == ["Unknown field."]:
                close = difflib.get_close_matches(name[:50], schema.fields, 1)
                hint = f" Did you mean `{close[0]}`?" if close else advice
                messages = [
                    "Only a POST body takes it."
                    if name in ("prompt", "content") and not advice
                    else f"Unknown parameter.{hint}"
                ]
            errors[name[:200]] = messages
        raise _invalid(errors) from None
    return loaded


def _invalid(errors: dict[str, list[str]]) -> Problem:
    detail = " ".join(f"`{name}`: {' '.join(messages)}" for name, messages in errors.items())
    return Problem("invalid_request", detail, errors=errors)


def to_cursor(position: str) -> str:
    return position.encode("utf-8", "surrogateescape").hex()


def from_cursor(cursor: str | None) -> str | None:
    return None if cursor is None else bytes.fromhex(cursor).decode("utf-8", "surrogateescape")
