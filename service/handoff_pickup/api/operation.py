"""A route declares its input, output and errors once. Parsing and `openapi.yaml` both follow from that."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from http import HTTPStatus
from typing import Any

from flask import Request, Response
from marshmallow import Schema

from handoff_pickup.api.admission import Presence
from handoff_pickup.api.reading import read_body, read_headers, read_query
from handoff_pickup.app.service import Service
from handoff_pickup.schemas.inputs import Input

JSON = "application/json"


@dataclass(frozen=True)
class Call:
    """What a handler is given."""

    pickup: Service
    request: Request
    inputs: dict[str, Any]
    log: dict[str, object] = field(default_factory=dict)  # joins the request's log line


@dataclass(frozen=True)
class Reply:
    """What a handler returns. Unlike Flask's `Response` it never changes, so it can be kept and reused."""

    data: bytes
    content_type: str = JSON
    status: int = 200
    more_headers: tuple[tuple[str, str], ...] = ()
    weak_tag: str | None = None  # the ETag of a body in which some part, such as an age, changes every second

    @cached_property
    def tag(self) -> str:
        return self.weak_tag or tag_of(self.data)

    def response(self) -> Response:
        response = Response(self.data, self.status, self.more_headers, content_type=self.content_type)
        if not self.data:
            del response.headers["Content-Type"]
        return response

    def is_known_to(self, request: Request) -> bool:
        return "HTTP_IF_NONE_MATCH" in request.environ and request.if_none_match.contains_weak(self.tag)

    def conditional_response(self, request: Request) -> Response:
        """With an `ETag`, and as a 304 if the caller has this body already."""
        if self.is_known_to(request):
            response = replace(self, data=b"", status=HTTPStatus.NOT_MODIFIED.value).response()
        else:
            response = self.response()
        response.headers.add("ETag", f'W/"{self.tag}"' if self.weak_tag else f'"{self.tag}"')
        return response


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
    text_types: tuple[str, ...] = ()  # the media types that it can answer with, apart from JSON
    status: int = 200
    errors: tuple[str, ...] = ()  # codes from `PROBLEMS`
    public: bool = False  # needs no token

    @cached_property
    def _schema(self) -> Input:
        return self.inputs()

    @cached_property
    def takes_uploads(self) -> bool:
        return "content" in self._schema.fields

    def read(self, request: Request) -> dict[str, Any]:
        """The request's checked inputs. Raises a `Problem` that names what is wrong with them."""
        if self.method != "POST":
            return read_query(self._schema, request.query_string)
        values = read_body(self._schema, request)
        if self.headers:
            values |= read_headers(self.headers(), request)
        return values

    def answer(self, call: Call) -> Reply:
        """With `wait`, the handler is asked until its reply is one that the caller does not have."""
        seconds = call.inputs.get("wait")
        if not seconds or "HTTP_IF_NONE_MATCH" not in call.request.environ:
            return self.handler(call)
        question = (self.name, *sorted(item for item in call.inputs.items() if item[0] != "wait"))
        return call.pickup.waiting.until_new(
            question,
            lambda: self.handler(call),
            lambda reply: reply.is_known_to(call.request),
            seconds,
            Presence(call.request).has_left,
        )


OPERATIONS: list[Operation] = []


def operation(
    method: str, path: str, name: str, tag: str | None, **details: Any
) -> Callable[[Handler], Handler]:
    """The handler's docstring is the operation's summary and description."""

    def register(handler: Handler) -> Handler:
        OPERATIONS.append(Operation(method, path, name, handler, tag, **details))
        return handler

    return register
