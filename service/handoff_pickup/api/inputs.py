"""Read a request's query, body and headers against a schema, and make large uploads take turns."""

import difflib
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from flask import Request
from marshmallow import ValidationError

from handoff_pickup import limits
from handoff_pickup.errors import Problem
from handoff_pickup.schemas.inputs import Input

_ERRORS_LISTED = 20
_NAME_CHARACTERS_SHOWN = 200
_NAME_CHARACTERS_COMPARED = 50
_BODY_ONLY_INPUTS = ("prompt", "content")


def read_query(schema: Input, request: Request) -> dict[str, Any]:
    return dict(_load_query(schema, request.query_string))


@lru_cache(maxsize=512)  # pollers send the same query again and again
def _load_query(schema: Input, query: bytes) -> dict[str, Any]:
    return _load(schema, schema.typed(_parse_query(query)))


def read_body(schema: Input, request: Request) -> dict[str, Any]:
    if misplaced := _parse_query(request.query_string):
        message = "Unknown parameter. A POST takes its inputs in the JSON body."
        raise _invalid({name: [message] for name in sorted(misplaced)[:_ERRORS_LISTED]})
    return _load(schema, _parse_json(request))


def read_query_and_body(schema: Input, request: Request) -> dict[str, Any]:
    query, body = schema.typed(_parse_query(request.query_string)), _parse_json(request)
    if twice := [name for name in sorted(query) if body.get(name, query[name]) != query[name]]:
        raise _invalid({name: ["Differs between the query and the body."] for name in twice[:_ERRORS_LISTED]})
    return _load(schema, query | body)


def read_headers(schema: Input, request: Request) -> dict[str, Any]:
    names = [field.data_key or name for name, field in schema.fields.items()]
    return _load(schema, {name: request.headers[name] for name in names if name in request.headers})


def too_large() -> Problem:
    return Problem("too_large", "The request is larger than 1 MiB.")


def _parse_query(query: bytes) -> dict[str, str]:
    values: dict[str, str] = {}
    text = query.decode("utf-8", "surrogateescape")  # a workspace's name need not be UTF-8
    for name, value in parse_qsl(text, keep_blank_values=True, errors="surrogateescape"):
        if name in values:
            raise _invalid({name: ["Given more than once."]})
        values[name] = value
    return values


def _parse_json(request: Request) -> dict[str, Any]:
    data = request.get_data()
    if len(data) > limits.REQUEST_BYTES:
        raise too_large()
    if not data:
        return {}
    # A browser lets any web page post a form or plain text to this server, but not JSON.
    if not request.is_json:
        raise Problem("invalid_request", "Send the body as JSON, with `Content-Type: application/json`.")
    try:
        body = json.loads(data)
    except RecursionError:
        raise Problem("invalid_request", "The body is not valid JSON: it is nested too deeply.") from None
    except ValueError as error:
        raise Problem("invalid_request", f"The body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise Problem("invalid_request", "The body must be a JSON object.")
    return body


def _load(schema: Input, values: dict[str, Any]) -> dict[str, Any]:
    try:
        loaded: dict[str, Any] = schema.load(values)
    except ValidationError as error:
        errors = {
            name: [_explain_unknown(name, schema)] if messages == ["Unknown field."] else messages
            for name, messages in sorted(error.messages_dict.items())[:_ERRORS_LISTED]
        }
        raise _invalid(errors) from None
    return loaded


def _explain_unknown(name: str, schema: Input) -> str:
    if name in _BODY_ONLY_INPUTS:
        return "Only a POST body takes it."
    similar = difflib.get_close_matches(name[:_NAME_CHARACTERS_COMPARED], schema.fields, n=1)
    return f"Unknown parameter. Did you mean `{similar[0]}`?" if similar else "Unknown parameter."


def _invalid(errors: dict[str, list[str]]) -> Problem:
    errors = {name[:_NAME_CHARACTERS_SHOWN]: messages for name, messages in errors.items()}
    detail = " ".join(f"`{name}`: {' '.join(messages)}" for name, messages in errors.items())
    return Problem("invalid_request", detail, errors=errors)


def has_client_left(environ: dict[str, Any]) -> bool:
    client = environ.get("gunicorn.socket")  # the worker's `ClientSocket`
    return bool(client and client.has_left())


class UploadQueue:
    """Runs one large upload at a time, as its parse, verdict and response each take many times its size."""

    def __init__(self) -> None:
        self._places = threading.Semaphore(1 + limits.WAITING_LARGE_REQUESTS)
        self._turn = threading.Semaphore()

    @contextmanager
    def turn_for(self, request: Request) -> Iterator[None]:
        if len(request.get_data()) <= limits.LARGE_BYTES:
            yield
            return
        large = f"over {limits.LARGE_BYTES // 1024} KiB"
        with (
            _holding(self._places, 0, f"Too many requests {large} are waiting."),
            _holding(self._turn, limits.LARGE_REQUEST_WAIT_SECONDS, f"Other requests {large} took too long."),
        ):
            if has_client_left(request.environ):
                raise Problem("overloaded", "The upload was given up, as the client closed the connection.")
            yield


@contextmanager
def _holding(semaphore: threading.Semaphore, wait_seconds: float, refusal: str) -> Iterator[None]:
    if not semaphore.acquire(timeout=wait_seconds):
        raise Problem("overloaded", refusal)
    try:
        yield
    finally:
        semaphore.release()
