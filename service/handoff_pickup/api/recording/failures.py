"""For each error code, a way to make an operation really fail with it."""

import os
from collections.abc import Callable
from unittest.mock import patch

from werkzeug.test import TestResponse

from handoff_pickup import limits
from handoff_pickup.api.operation import Operation
from handoff_pickup.api.recording.stage import UNKNOWN_STATE_ID, Stage
from handoff_pickup.pathnames import HANDOFF_FOLDER

Failure = Callable[[Stage, Operation], TestResponse]
_KEY = {"Idempotency-Key": "job-7"}


def _with_inputs(**changes: object) -> Failure:
    return lambda stage, operation: stage.send(operation.name, None, **changes)


def _with_handoff(workspace: str, data: bytes) -> Failure:
    def fail(stage: Stage, operation: Operation) -> TestResponse:
        stage.write(f"{workspace}/{HANDOFF_FOLDER}/latest.md", data)
        return stage.send(operation.name, workspace=workspace)

    return fail


def _with_settings(**settings: object) -> Failure:
    def fail(stage: Stage, operation: Operation) -> TestResponse:
        stage.restart(**settings)
        return stage.send(operation.name)

    return fail


def _unknown_host(stage: Stage, operation: Operation) -> TestResponse:
    return stage.send(operation.name, {"Host": "pickup.example"})


def _from_another_site(stage: Stage, operation: Operation) -> TestResponse:
    return stage.send(operation.name, {"Sec-Fetch-Site": "cross-site"})


def _root_is_gone(stage: Stage, operation: Operation) -> TestResponse:
    return _with_settings(root=os.path.join(stage.folder, "gone"))(stage, operation)


def _store_is_down(stage: Stage, operation: Operation) -> TestResponse:
    stage.write("not-a-folder", b"")
    return _with_settings(state_dir=os.path.join(stage.app.settings.root, "not-a-folder"))(stage, operation)


def _git_is_broken(stage: Stage, operation: Operation) -> TestResponse:
    """With a handoff, broken Git is a finding and not an error."""
    stage.write("broken-git/.git", b"gitdir: gone\n")
    handoff = "none" if "handoff" in operation.inputs().fields else None
    return stage.send(operation.name, workspace="broken-git", handoff=handoff)


def _too_large(stage: Stage, operation: Operation) -> TestResponse:
    if "workspace" in operation.inputs().fields:
        return _with_handoff("too-large", b"a" * (limits.HANDOFF_BYTES + 1))(stage, operation)
    return stage.send(operation.name, padding="a" * limits.REQUEST_BYTES)


def _state_changed(stage: Stage, operation: Operation) -> TestResponse:
    if "state_id" in operation.inputs().fields:
        return stage.send(operation.name, state_id=UNKNOWN_STATE_ID)
    return stage.send(operation.name, workspace="consistent", expect_head="0000000")


def _already_claimed(stage: Stage, operation: Operation) -> TestResponse:
    stage.make("takeClaim")
    return stage.send(operation.name, holder="agent-8")


def _key_reused(stage: Stage, operation: Operation) -> TestResponse:
    stage.make("takeClaim", _KEY)
    return stage.send(operation.name, _KEY, holder="agent-8")


def _claim_has_ended(stage: Stage, operation: Operation) -> TestResponse:
    claim = stage.send("takeClaim", _KEY).get_json()
    stage.send("releaseClaim", id=claim["id"])
    same_state = {"state_id": claim["state_id"]} if operation.name == "takeClaim" else {}
    return stage.send(operation.name, _KEY, id=claim["id"], **same_state)


# The last two take a patch, as no file is unreadable to root, and a real overload is slow.
# Every operation that lists them gets the answer of GET /v1/pickup.
def _unreadable(stage: Stage, _operation: Operation) -> TestResponse:
    with patch("handoff_pickup.disk.files.open_regular", side_effect=PermissionError):
        return stage.send("getPickup")


def _overloaded(stage: Stage, _operation: Operation) -> TestResponse:
    with patch.object(stage.app.pickup.observations.runner.slots, "acquire", return_value=False):
        return stage.send("getPickup")


FAILURES: dict[str, Failure] = {
    "unauthorized": _with_settings(token="sesame"),
    "host_not_allowed": _unknown_host,
    "cross_site": _from_another_site,
    "outside_root": _with_inputs(workspace="../elsewhere"),
    "unreadable": _unreadable,
    "transcript_not_authorized": _with_inputs(authorized=False),
    "not_found": _with_inputs(id="one/two"),
    "workspace_not_found": _with_inputs(workspace="misspelt"),
    "handoff_not_found": _with_inputs(workspace="consistent", handoff="gone.md"),
    "transcript_not_found": _with_inputs(workspace="plain", handoff="auto"),
    "claim_not_found": _with_inputs(),
    "approval_not_found": _with_inputs(),
    "state_changed": _state_changed,
    "git_unreadable": _git_is_broken,
    "workspace_claimed": _already_claimed,
    "handoff_empty": _with_handoff("empty", b""),
    "confirmation_required": _with_inputs(confirmed_by=None),
    "claim_expired": _claim_has_ended,
    "idempotency_key_reused": _key_reused,
    "too_large": _too_large,
    "invalid_request": _with_inputs(colour="blue"),
    "not_utf8": _with_handoff("latin-1", "# Café\n".encode("latin-1")),
    "overloaded": _overloaded,
    "store_unavailable": _store_is_down,
    "not_ready": _root_is_gone,
}
