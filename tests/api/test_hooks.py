"""The app is ordinary Flask, so Flask's own extension points work on every route."""

import pytest
from flask import request

from handoff_pickup.api.board import PAGES
from handoff_pickup.api.routes import OPERATIONS
from handoff_pickup.errors import Problem
from tests.server import Server, eventually

OTHER_REQUESTS = [
    ("GET", "/openapi.yaml"),
    ("GET", "/docs/"),
    ("GET", "/static/board.css"),
    ("GET", "/no/such/route"),
    ("PUT", "/v1/pickup"),
    ("HEAD", "/v1/pickup"),
    ("OPTIONS", "/v1/pickup"),
]
EVERY_REQUEST = [(each.method, each.path.format(id="abc123")) for each in OPERATIONS + PAGES] + OTHER_REQUESTS


def add_hooks(app):
    """Returns the requests that the first hook sees. The second hook marks each response."""
    seen = []
    app.before_request(lambda: seen.append((request.method, request.path)))

    @app.after_request
    def mark(response):
        response.headers["X-Hook"] = "ran"
        return response

    return seen


def statuses_of_marked_responses(client, query=None):
    statuses = set()
    for method, path in EVERY_REQUEST:
        response = client.open(path, method=method, query_string=query, buffered=True)
        assert response.headers.get("X-Hook") == "ran", (method, path)
        assert "X-Request-ID" in response.headers, (method, path)
        statuses.add(response.status_code)
    return statuses


@pytest.mark.parametrize(("query", "expected"), [(None, {200, 404, 405}), ("nonsense=1", {422})])
def test_hooks_run_on_every_route_whether_it_succeeds_or_fails(shop, serve, query, expected):
    shop.hand_off()
    client = serve(root=str(shop.path))
    seen = add_hooks(client.application)
    assert statuses_of_marked_responses(client, query) >= expected
    assert seen == EVERY_REQUEST


def test_hooks_run_when_a_handler_crashes(client):
    seen = add_hooks(client.application)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(client.application, "pickup", None)
        assert 500 in statuses_of_marked_responses(client)
    assert seen == EVERY_REQUEST


def test_a_request_without_the_token_reaches_only_the_after_request_hook(serve):
    client = serve(token="sesame")
    seen = add_hooks(client.application)
    assert statuses_of_marked_responses(client) == {200, 401}
    assert {path for _, path in seen} == {"/livez", "/readyz", "/openapi.yaml", "/docs/"}


def test_a_before_request_hook_can_refuse_every_route(client):
    @client.application.before_request
    def refuse():
        raise Problem("overloaded", "Not now.")

    assert {client.open(path, method=method).status_code for method, path in EVERY_REQUEST} == {503}


def test_every_request_is_logged_once(root):
    ids = [f"request-{number}" for number in range(len(EVERY_REQUEST))]
    with Server(root=root, workers=1) as server:
        for request_id, (method, path) in zip(ids, EVERY_REQUEST, strict=True):
            server.call(method, path, headers={"X-Request-ID": request_id})
        eventually(lambda: all(server.log.count(f'"{request_id}"') == 1 for request_id in ids))
