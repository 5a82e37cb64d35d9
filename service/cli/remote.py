"""Asks a running service for a verdict."""

import http.client
import json
import os
import urllib.error
import urllib.request
from dataclasses import dataclass
from typing import Any

from service.cli.local import STANDARD_INPUT, read_text
from service.errors import PROBLEMS, Problem
from service.redaction import printable_tree
from service.schemas import outputs
from service.verdict.model import Options
from service.workspace.resolve import AUTO

_TIMEOUT_SECONDS = 120


class Unreachable(Problem):
    """No route answers with this code, so it is not in the table of problems."""

    def __init__(self, url: str, cause: object) -> None:
        super().__init__("not_ready", f"No verdict from {url}: {cause}.")
        self.code = "service_unreachable"
        self.title = "The service cannot be reached"


@dataclass(frozen=True)
class _Answer:
    status: int
    body: dict[str, Any]  # empty unless the answer is a JSON object


def remote_verdict(
    url: str, token: str | None, workspace: str | None, handoff: str | None, options: Options
) -> dict[str, Any]:
    """The body of `/v1/pickup`. A problem that the service answers with is raised here."""
    answer = _post(url, token, _request_body(workspace, handoff, options))
    body = answer.body
    if str(body.get("code")) in PROBLEMS and "detail" in body:
        choices = {key: body[key] for key in ("snapshots", "other_handoffs") if key in body}
        raise Problem(body["code"], body["detail"], **choices)
    # Something else may have answered, such as a proxy's login page. That must not pass for an all-clear.
    if answer.status != 200 or not _is_verdict(body):
        raise Unreachable(url, f"the answer (HTTP {answer.status}) is not Pickup's")
    return body


def _request_body(workspace: str | None, handoff: str | None, options: Options) -> dict[str, str]:
    """A handoff that is a local file is uploaded. Any other name is for the service to find."""
    values = {
        "workspace": workspace,
        "branch": options.branch,
        "expect_head": options.expect_head,
        "lang": options.lang,
    }
    if handoff and handoff != AUTO and (handoff == STANDARD_INPUT or os.path.isfile(handoff)):
        values["content"] = read_text(handoff)
    else:
        values["handoff"] = handoff
    return {name: value for name, value in values.items() if value is not None}


def _post(url: str, token: str | None, values: dict[str, str]) -> _Answer:
    try:
        data = json.dumps(values, ensure_ascii=False).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{url.rstrip('/')}/v1/pickup", data, headers)
        if token:
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        try:
            response = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            response = error  # its body holds the problem
        with response:
            return _Answer(response.status, _json_object(response.read()))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Unreachable(url, getattr(error, "reason", error)) from None


def _json_object(data: bytes) -> dict[str, Any]:
    try:
        body = printable_tree(json.loads(data))
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def _is_verdict(body: dict[str, Any]) -> bool:
    has_every_member = all(name in body for name in outputs.Verdict().fields)
    return has_every_member and isinstance(body["reasons"], list)
