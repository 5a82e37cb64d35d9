"""Clients that are slow to send or to read, against a real gunicorn."""

import http.client
import json
import select
import socket
import time
from contextlib import ExitStack, closing

import pytest

from tests.server import Server

DEADLINE = {"CLIENT_SECONDS": 1}
PROBE = b"GET /livez HTTP/1.1\r\nHost: localhost\r\n\r\n"
POST = b"POST /v1/validate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
LARGE_FILE = b"GET /docs/swagger-ui-bundle.js HTTP/1.1\r\nHost: localhost\r\n\r\n"
BODY = json.dumps({"content": "## Next\n- Ship it\n"}).encode()
LENGTH = b"Content-Length: %d\r\n\r\n" % len(BODY)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"
UNFINISHED = [b"", b"GET /li", PROBE[:-2], POST + LENGTH + BODY[:9], POST + CHUNKED + b"2\r\n{}\r\n"]


@pytest.fixture
def send():
    """Opens a connection and sends some bytes."""
    with ExitStack() as stack:

        def connect(server, data):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=20))
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.sendall(data)
            return client

        yield connect


def status_from(client):
    with closing(http.client.HTTPResponse(client)) as response:
        response.begin()
        response.read()
        return response.status


def has_news(client, seconds=0):
    poller = select.poll()
    poller.register(client, select.POLLIN)
    return bool(poller.poll(seconds * 1000))


def rest_of(client):
    """All that comes until the server closes the connection."""
    data = bytearray()
    try:
        while piece := client.recv(1 << 20):
            data += piece
    except ConnectionResetError:
        pass
    return data


def test_an_unfinished_request_is_closed_but_an_idle_connection_is_not(root, send):
    with Server(root=root, workers=1, limits=DEADLINE) as server:
        idle, at_once, later = (send(server, PROBE) for _ in range(3))
        pipelined = send(server, PROBE + PROBE[:9])
        assert [status_from(client) for client in (idle, later, pipelined, at_once)] == [200] * 4
        at_once.sendall(PROBE[:9])
        unfinished = [send(server, data) for data in UNFINISHED]
        dripping = send(server, PROBE[:-2] + b"X-Slow: ")
        for _ in range(100):
            if has_news(dripping, 0.1):
                break
            dripping.sendall(b"a")
        assert has_news(dripping)
        later.sendall(PROBE[:9])
        assert not any(map(rest_of, [*unfinished, dripping, pipelined, at_once, later]))
        idle.sendall(PROBE)
        assert status_from(idle) == 200


def test_a_waiting_request_outlasts_the_deadline(shop, root):
    shop.hand_off()
    with (
        Server(root=root, workers=1, limits={"CLIENT_SECONDS": 0.5}) as server,
        closing(server.connect()) as connection,
    ):
        connection.request("GET", "/v1/pickup?workspace=shop")
        known = {"If-None-Match": connection.getresponse().getheader("ETag")}
        assert server.call("GET", "/v1/pickup", headers=known, workspace="shop", wait=1)[0] == 304


@pytest.mark.parametrize("stalled", [PROBE[:-2], POST + LENGTH, b"GET /livez HTTP/1.0\r\n\r\n"])
def test_more_stalled_clients_than_threads_hold_nobody_up(root, send, stalled):
    """The last kind has its answer, but does not close its side."""
    with Server(root=root, workers=1, limits={"CLIENT_SECONDS": 600}) as server:
        for _ in range(400):
            send(server, stalled)
        assert status_from(send(server, PROBE)) == 200


def test_the_oldest_stalled_client_makes_room_for_a_new_one(root, send):
    with Server(root=root, workers=1, limits={"CLIENT_SECONDS": 600, "CONNECTIONS": 20}) as server:
        stalled = [send(server, PROBE[:9]) for _ in range(40)]
        assert status_from(send(server, PROBE)) == 200
        assert (has_news(stalled[0]), has_news(stalled[-1])) == (True, False)


def test_the_stalled_client_that_holds_most_memory_is_closed_first(root, send):
    with Server(root=root, workers=1, limits={"CLIENT_SECONDS": 600, "SLOW_CLIENTS_BYTES": 20_000}) as server:
        small = send(server, POST + LENGTH)
        large = send(server, POST + b"Content-Length: 50000\r\n\r\n" + b" " * 30_000)
        assert not rest_of(large)
        small.sendall(BODY)
        assert status_from(small) == 200


def test_a_client_that_never_reads_is_closed_and_a_late_reader_gets_everything(root, send):
    with Server(root=root, workers=1, limits={"CLIENT_SECONDS": 2}) as server:
        size = len(server.call("GET", "/docs/swagger-ui-bundle.js")[1])
        last = LARGE_FILE[:-2] + b"Connection: close\r\n\r\n"
        never, late = (send(server, LARGE_FILE * 19 + last) for _ in range(2))
        time.sleep(0.5)
        assert len(rest_of(late)) > 20 * size
        time.sleep(4)
        assert len(rest_of(never)) < 19 * size


def test_whole_requests_are_answered_however_they_arrive(root, send):
    chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in BODY) + b"0\r\nX-Trailer: a\r\n\r\n"
    with Server(root=root, workers=1) as server:
        client = send(server, b"")
        for request in (PROBE, POST + LENGTH + BODY, POST + CHUNKED + chunks):
            for byte in request:
                client.sendall(bytes([byte]))
                time.sleep(0.001)
            assert status_from(client) == 200

        client.sendall(POST + b"Expect: 100-continue\r\n" + LENGTH)
        assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.sendall(BODY + PROBE + POST + CHUNKED + chunks + PROBE)
        client.shutdown(socket.SHUT_WR)
        answers = rest_of(client)
        assert answers.count(b"HTTP/1.1 200 ") == answers.count(b"HTTP/1.1 ") == 4


def test_a_request_that_cannot_be_served_is_refused_without_waiting_for_its_end(root, send):
    refusals = {
        b"nonsense\r\n": 400,
        PROBE[:-2] + b"X-Long: " + b"a" * 100_000: 431,
        POST + b"Content-Length: " + b"9" * 5000 + b"\r\n\r\n": 400,
        POST + b"Content-Length: 9000000\r\n\r\n" + PROBE: 413,
        POST + CHUNKED + b"900000\r\n" + b" " * 3_000_000: 413,
    }
    with Server(root=root, workers=1, limits={"CLIENT_SECONDS": 600}) as server:
        for request, status in refusals.items():
            client = send(server, request)
            assert (status_from(client), rest_of(client)) == (status, b"")
        assert server.log.count("Booting worker") == 1
