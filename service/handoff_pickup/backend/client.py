"""Ask a running service over HTTP, and raise the problems that it answers with."""

import http.client
import json
import urllib.request
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlencode

from handoff_pickup.errors import PROBLEMS, Problem
from handoff_pickup.redaction import printable, printable_tree

Body = dict[str, Any]
Inputs = Mapping[str, object]  # those that are None are left out

# A problem's other members depend on its code.
_COMMON_MEMBERS = ("type", "title", "status", "code", "detail", "request_id")


class Unreachable(Problem):
    """A service that gave no usable answer. No route has this code, so it is not in `PROBLEMS`."""

    def __init__(self, url: str, cause: object) -> None:
        super().__init__("not_ready", f"No verdict from {url}: {cause}.")
        self.code = "service_unreachable"
        self.title = "The service cannot be reached"


class TooOld(Problem):
    """A service from before tasks. No route has this code either."""

    def __init__(self, url: str) -> None:
        super().__init__(
            "not_ready", f"The Pickup at {url} does not know tasks. Upgrade it, or leave out --url."
        )
        self.code = "service_too_old"
        self.title = "The service is too old"


class _Answer(NamedTuple):
    status: int
    media_type: str
    data: bytes


@dataclass(frozen=True)
class Client:
    url: str
    token: str | None
    timeout_seconds: float

    def markdown(self, path: str, inputs: Inputs) -> str:
        answer = self._ask("POST", path, inputs, accept="text/markdown")
        if answer.media_type != "text/markdown":
            raise self.not_pickups(answer.status)
        return printable(answer.data.decode("utf-8", "replace"))

    def json(self, method: str, path: str, inputs: Inputs, members: Iterable[str]) -> Body:
        """Refuse an answer that lacks one of `members`, such as a proxy's login page."""
        answer = self._ask(method, path, inputs, accept="application/json")
        body = _json_object(answer.data)
        if not all(name in body for name in members):
            raise self.not_pickups(answer.status)
        return body

    def _ask(self, method: str, path: str, inputs: Inputs, accept: str) -> _Answer:
        try:
            request = self._request(
                method, path, {name: value for name, value in inputs.items() if value is not None}
            )
            request.add_header("Accept", accept)
            answer = _send(request, self.timeout_seconds)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise Unreachable(self.url, getattr(error, "reason", error)) from None
        if answer.status == 200:
            return answer
        problem = _json_object(answer.data)
        if _knows_no_tasks(path, problem):
            raise TooOld(self.url)
        if str(problem.get("code")) in PROBLEMS and "detail" in problem:
            extra = {name: value for name, value in problem.items() if name not in _COMMON_MEMBERS}
            raise Problem(problem["code"], problem["detail"], **extra)
        raise self.not_pickups(answer.status)

    def _request(self, method: str, path: str, inputs: Inputs) -> urllib.request.Request:
        address = self.url.rstrip("/") + path
        if method == "GET":
            request = urllib.request.Request(f"{address}?{urlencode(inputs)}")
        else:
            data = json.dumps(inputs, ensure_ascii=False).encode()
            request = urllib.request.Request(
                address, data, {"Content-Type": "application/json"}, method=method
            )
        if self.token:
            request.add_header("Authorization", f"Bearer {self.token}")
        return request

    def not_pickups(self, status: int) -> Unreachable:
        return Unreachable(self.url, f"the answer (HTTP {status}) is not Pickup's")


def _knows_no_tasks(path: str, problem: Body) -> bool:
    """Go by the codes. Callers check `task` with the API's schema, so only an old service refuses it."""
    if problem.get("code") == "not_found":
        return path == "/v1/tasks"
    errors = problem.get("errors")
    return isinstance(errors, dict) and "task" in errors


def _send(request: urllib.request.Request, timeout_seconds: float) -> _Answer:
    """Use no proxy and follow no redirect, so that the token and the handoff go only to the given host."""
    opener = urllib.request.OpenerDirector()
    for handler in (urllib.request.HTTPHandler, urllib.request.HTTPSHandler, urllib.request.UnknownHandler):
        opener.add_handler(handler())
    with opener.open(request, timeout=timeout_seconds) as response:
        return _Answer(response.status, response.headers.get_content_type(), response.read())


def _json_object(data: bytes) -> Body:
    try:
        body = printable_tree(json.loads(data))
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}
