"""Uploads take turns, and none is started for a client that has left."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from handoff_pickup import limits
from handoff_pickup.api.examples import EXAMPLES
from handoff_pickup.api.routes import OPERATIONS
from handoff_pickup.workspace import parsed
from tests.server import Server, eventually

LARGE = "## Next\n- Ship it\n\n" + "A long report. " * 5000


@pytest.fixture
def held_parses(monkeypatch):
    """The parse of a large text goes on only when `may_finish` is set."""

    class Held:
        def __init__(self):
            self.started, self.may_finish = [], threading.Event()

    held, parse = Held(), parsed.parse

    def slow_if_large(text, **where):
        if len(text) > limits.LARGE_BYTES:
            held.started.append(text)
            assert held.may_finish.wait(30)
        return parse(text, **where)

    monkeypatch.setattr(parsed, "parse", slow_if_large)
    yield held
    held.may_finish.set()


def upload(client, content, path="/v1/validate", **inputs):
    return client.application.test_client().post(
        path, json={"workspace": "shop", "content": content} | inputs
    )


@pytest.mark.parametrize("limit", ["WAITING_LARGE_REQUESTS", "LARGE_REQUEST_WAIT_SECONDS"])
def test_every_route_refuses_a_large_upload_that_gets_no_turn(shop, serve, held_parses, monkeypatch, limit):
    monkeypatch.setattr(limits, "LARGE_REQUEST_WAIT_SECONDS", 600)
    monkeypatch.setattr(limits, limit, 0)
    client = serve()
    with ThreadPoolExecutor() as pool:
        first = pool.submit(upload, client, LARGE)
        eventually(lambda: held_parses.started)
        for operation in (each for each in OPERATIONS if each.takes_uploads):
            refused = upload(client, LARGE, operation.path, **EXAMPLES[operation.name][0].inputs)
            assert (refused.status_code, refused.json["code"]) == (503, "overloaded")
            assert refused.headers["Retry-After"]
            assert "overloaded" in operation.errors
        assert upload(client, "## Next\n- Small").status_code == 200
        held_parses.may_finish.set()
        assert first.result().status_code == upload(client, LARGE).status_code == 200


def test_large_files_wait_for_their_turn_and_each_is_parsed_once(root, client, held_parses):
    names = ["a", "b", "c"]
    for name in names:
        (root / name).mkdir()
        (root / name / "HANDOFF.md").write_text(LARGE + name)
    (root / "small").mkdir()

    def ask(name):
        return client.application.test_client().get(f"/v1/validate?workspace={name}&handoff=HANDOFF.md")

    with ThreadPoolExecutor(6) as pool:
        answers = [pool.submit(ask, name) for name in names * 2]
        eventually(lambda: held_parses.started)
        assert upload(client, "## Next\n- Small", workspace="small").status_code == 200
        assert len(held_parses.started) == 1
        held_parses.may_finish.set()
        assert [answer.result().status_code for answer in answers] == [200] * 6
    assert len(held_parses.started) == 3


def test_many_small_uploads_at_once_are_all_answered(shop, root):
    def send(number):
        body = {"workspace": "shop", "content": shop_text.replace("STEP", f"Step {number}")}
        return server.call("POST", "/v1/pickup", body)[0]

    shop_text = shop.text(step="STEP")
    with Server(root=root, workers=1) as server, ThreadPoolExecutor(100) as pool:
        assert list(pool.map(send, range(100))) == [200] * 100


@pytest.mark.skipif(not hasattr(socket, "MSG_MORE"), reason="it needs Linux")
def test_a_large_upload_is_given_up_if_its_client_has_left_before_its_turn(shop, root):
    body = json.dumps({"workspace": "shop", "content": LARGE}).encode()
    with Server(root=root, workers=1) as server, closing(server.connect()) as connection:
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        connection.request("POST", "/v1/validate", body[:-1], headers)
        connection.sock.send(body[-1:], socket.MSG_MORE)  # so that the last byte arrives with the close
        connection.sock.shutdown(socket.SHUT_WR)
        assert "given up" in json.load(connection.getresponse())["detail"]
        lines = map(json.loads, server.log.splitlines())
        assert [line["status"] for line in lines if line.get("route") == "/v1/validate"] == [503]
        assert server.call("POST", "/v1/validate", json.loads(body))[0] == 200


def test_a_handoff_that_names_too_many_paths_is_not_all_clear(shop, ask, monkeypatch):
    shop.hand_off(files=["docs/{a,b,c,d,e,f}/" + "long" * 50 + ".md"])
    assert ask()["decision"] == "proceed"
    monkeypatch.setattr(limits, "NAMED_PATHS_CHARACTERS", 1000)
    shop.hand_off(files=["docs/{a,b,c,d,e,f}/" + "wide" * 50 + ".md"])
    drift = ask()["drift"]
    assert (drift["status"], "too many paths" in drift["findings"][0]["message"]) == ("unverified", True)
