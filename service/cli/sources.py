"""Where a command gets its verdict: from this process, or from a running service."""

import http.client
import json
import os
import sys
import urllib.error
import urllib.request
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from service import limits
from service.errors import PROBLEMS, Problem
from service.handoff.parse import decode
from service.handoff.validation import validate
from service.pathnames import HANDOFF_FOLDER, is_within
from service.pickup import Pickup
from service.redaction import printable_tree
from service.schemas import inputs, outputs
from service.schemas.bodies import dump
from service.settings import Settings
from service.verdict.model import Options, Verdict
from service.watching.watch import NO_WATCH
from service.workspace.paths import Mount
from service.workspace.resolve import Selection, Target, read_document

_TIMEOUT_SECONDS = 120


def ci_branch(environ: Mapping[str, str]) -> str | None:
    """The branch that GitHub Actions or GitLab CI checked out detached. A tag or a merge ref is none."""
    for name in ("GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH"):
        if environ.get(name):
            return environ[name]
    if reference := environ.get("GITHUB_REF"):
        return reference.removeprefix("refs/heads/") if reference.startswith("refs/heads/") else None
    if environ.get("GITHUB_REF_TYPE") == "tag" or environ.get("CI_COMMIT_TAG"):
        return None
    return environ.get("GITHUB_REF_NAME") or environ.get("CI_COMMIT_REF_NAME") or None


def _uploaded(file: str) -> str:
    if file == "-":
        return decode(sys.stdin.buffer.read(limits.HANDOFF_BYTES + 1))
    try:
        with open(file, "rb") as stream:
            return decode(stream.read(limits.HANDOFF_BYTES + 1))
    except OSError as error:
        name = "handoff_not_found" if isinstance(error, FileNotFoundError) else "unreadable"
        raise Problem(name, f"`{file}` cannot be read: {error.strerror}.") from None


def _owner(file: str) -> str | None:
    folder = os.path.dirname(os.path.abspath(file))
    return folder.removesuffix(HANDOFF_FOLDER) if folder.endswith(f"/{HANDOFF_FOLDER}") else None


def local_verdict(
    settings: Settings, workspace: str | None, handoff: str | None, options: Options
) -> Verdict:
    """Writes nothing and needs no store, and follows Git wherever the checkout leads."""
    content = None
    if handoff == "-":
        handoff, content = None, _uploaded("-")
    elif handoff and os.path.exists(handoff):
        handoff, workspace = os.path.abspath(handoff), workspace or _owner(handoff)
    folder = workspace or (os.getcwd() if is_within(os.getcwd(), settings.root) else settings.root)
    if os.path.isdir(folder):
        folder = os.path.realpath(folder)
        if not os.environ.get("PICKUP_ROOT"):
            settings = replace(settings, root=folder, host_root=None)
    pickup = Pickup(replace(settings, state_dir=None, watch=False), confined=False)
    return pickup.verdict(Selection(folder, handoff, content=content), options)


def local_validation(file: str) -> dict[str, Any]:
    workspace = os.path.realpath(_owner(file) or os.path.dirname(os.path.abspath(file)))
    if os.path.isfile(file) and _owner(file):
        target = Target(
            workspace, "explicit", os.path.join(workspace, HANDOFF_FOLDER, os.path.basename(file))
        )
    else:
        target = Target(workspace, "content", content=_uploaded(file))
    document = read_document(target, Mount(workspace, confined=False), NO_WATCH)
    return dump(outputs.Validation, validate(document.handoff, document.around))


class Unreachable(Problem):
    def __init__(self, url: str, cause: object) -> None:
        super().__init__("not_ready", f"No verdict from {url}: {cause}.")
        self.code, self.title = "service_unreachable", "The service cannot be reached"


def remote_verdict(
    url: str, token: str | None, workspace: str | None, handoff: str | None, options: Options
) -> dict[str, Any]:
    values = {
        "workspace": workspace,
        "branch": options.branch,
        "expect_head": options.expect_head,
        "lang": options.lang,
    }
    if handoff == "-" or (handoff and os.path.isfile(handoff)):
        values["content"] = _uploaded(handoff)
    else:
        values["handoff"] = handoff
    data = json.dumps(
        {name: value for name, value in values.items() if value is not None}, ensure_ascii=False
    )
    try:
        request = urllib.request.Request(
            f"{url.rstrip('/')}/v1/pickup", data.encode(), {"Content-Type": "application/json"}
        )
        if token:
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        try:
            response = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            text = response.read()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Unreachable(url, getattr(error, "reason", error)) from None
    try:
        body = printable_tree(json.loads(text))
    except ValueError:
        body = None
    if isinstance(body, dict) and str(body.get("code")) in PROBLEMS and "detail" in body:
        raise Problem(
            body["code"],
            body["detail"],
            **{key: body[key] for key in ("snapshots", "other_handoffs") if key in body},
        )
    # Whatever else answered there must not pass for an all-clear.
    if (
        response.status != 200
        or not isinstance(body, dict)
        or not outputs.Verdict().fields.keys() <= body.keys()
    ):
        raise Unreachable(url, f"the answer (HTTP {response.status}) is not Pickup's")
    return body


def checked_options(**values: object) -> Options:
    """By the API's own rules, so that both refuse the same things."""
    given = {name: value for name, value in values.items() if value is not None}
    return inputs.build(Options, inputs.VerdictQuery().load(given))
