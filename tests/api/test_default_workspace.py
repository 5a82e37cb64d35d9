"""A request with no `workspace` is about the root, and says so where the root only holds workspaces."""

import pytest

HINT = (
    "No `workspace` was given, so the root was used. "
    "GET /v1/workspaces?handoff=auto lists the workspaces in it, such as `shop`."
)
ANSWER_ANYWAY = ("/v1/handoffs", "/v1/claims", "/v1/state", "/v1/changes?handoff=none")


@pytest.fixture(autouse=True)
def _handed_off(shop):
    shop.hand_off()


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/pickup", None),
        ("/v1/summary?workspace=&handoff=auto", None),
        ("/v1/changes?handoff=261224-1730-cart-totals.md", None),
        ("/v1/pickup", {"prompt": "Pick up the task."}),
        ("/v1/claims", {"holder": "agent-7", "state_id": "0" * 32}),
        ("/v1/transcript", {"authorized": True, "reason": "the amount", "query": "cent"}),
    ],
)
def test_a_missing_handoff_says_first_that_the_root_was_used(client, path, body):
    response = client.post(path, json=body) if body else client.get(path)
    assert (response.status_code, response.json["code"]) == (404, "handoff_not_found")
    assert response.json["detail"].startswith(HINT)
    assert response.json["snapshots"] == []


@pytest.mark.parametrize("path", ANSWER_ANYWAY)
def test_an_empty_answer_has_the_hint(client, path):
    response = client.get(path)
    assert (response.status_code, response.json["hint"]) == (200, HINT)


def test_there_is_no_hint_where_the_root_was_not_a_fallback(client, serve, shop):
    root_is_the_workspace = serve(root=str(shop.path))
    for path in ANSWER_ANYWAY:
        assert "hint" not in root_is_the_workspace.get(path).json
        assert "hint" not in client.get(f"{path}{'&' if '?' in path else '?'}workspace=.").json
    assert "hint" not in client.get("/v1/claims?all=true").json
    detail = client.get("/v1/pickup?handoff=shop/.agent/handoff/gone.md").json["detail"]
    assert detail.startswith("`.agent/handoff/gone.md` does not exist")
