"""Asks a running service over HTTP. The command line and the MCP server share this."""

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

# What every version of Pickup answers with. A later one may add more.
_VERDICT_MEMBERS = (
    "workspace",
    "handoff",
    "validation",
    "drift",
    "summary",
    "decision",
    "reasons",
    "state_id",
)


class Unreachable(Problem):
    """No route answers with this code, so it is not in the table of problems."""

    def __init__(self, url: str, cause: object) -> None:
        super().__init__("not_ready", f"No verdict from {url}: {cause}.")
        self.code = "service_unreachable"
        self.title = "The service cannot be reached"


class _Answer(NamedTuple):
    status: int
    media_type: str
    data: bytes


@dataclass(frozen=True)
class Client:
    """A problem that the service answers with is raised here."""

    url: str
    token: str | None = None
    timeout_seconds: float = 120

    def verdict(self, inputs: Inputs) -> Body:
        body = self.json("POST", "/v1/pickup", inputs, members=_VERDICT_MEMBERS)
        if not isinstance(body["reasons"], list):
            raise self._not_pickups(200)
        return body

    def context(self, inputs: Inputs) -> str:
        answer = self._ask("POST", "/v1/summary", inputs, accept="text/markdown")
        if answer.media_type != "text/markdown":
            raise self._not_pickups(answer.status)
        return printable(answer.data.decode("utf-8", "replace"))

    def json(self, method: str, path: str, inputs: Inputs, members: Iterable[str]) -> Body:
        """`members` tell Pickup's answer from that of something else, such as a proxy's login page."""
        answer = self._ask(method, path, inputs, accept="application/json")
        body = _json_object(answer.data)
        if not all(name in body for name in members):
            raise self._not_pickups(answer.status)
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
        if str(problem.get("code")) in PROBLEMS and "detail" in problem:
            choices = {key: problem[key] for key in ("snapshots", "other_handoffs") if key in problem}
            raise Problem(problem["code"], problem["detail"], **choices)
        raise self._not_pickups(answer.status)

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

    def _not_pickups(self, status: int) -> Unreachable:
        return Unreachable(self.url, f"the answer (HTTP {status}) is not Pickup's")


def _send(request: urllib.request.Request, timeout_seconds: float) -> _Answer:
    """Uses no proxy and follows no redirect, so that the token and the handoff go only to the given host."""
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
