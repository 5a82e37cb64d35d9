"""One worker under large uploads and stalled clients. Part of `make bench`. Linux only."""

import json
import os
import resource
import socket
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count, cycle, islice
from pathlib import Path

from bench.common import children, megabytes, repository, seconds, use_plain_git
from bench.targets import misses, show
from handoff_pickup import limits
from handoff_pickup.disk.memo import Memo
from handoff_pickup.workspace.parsed import parse_once, size_of_handoff
from tests.builder import SAMPLES
from tests.server import Server, eventually

AT_ONCE = 16
STALLED = 1000
FLEET = 2000
SAMPLE = (SAMPLES / "261224-1730-cart-totals.md").read_text()
JSON = {"Content-Type": "application/json"}
POST = b"POST /v1/pickup HTTP/1.1\r\nHost: localhost\r\n"
UNFINISHED = [
    b"",
    POST,
    POST + b"Content-Length: 100\r\n\r\n{",
    POST + b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n",
]
# The costliest that are known: a start, a piece to repeat with a number for each `{n}`, and an end.
SHAPES = {
    "list items": ("## Next\n", "- a\n", ""),
    "JSON numbers": ('{"next_steps":[', "1,", "1]}"),
    "paragraphs": ("## Next\n", "a\n\n", ""),
    "deep headings": ("".join(f"{'#' * level} 😀{'q' * 200}\n" for level in range(1, 6)), "###### b\n", ""),
    "wide tables": ("", "|a" * 256 + "\n" + "|-" * 256 + "\n" + "a\n" * 256 + "\n", ""),
    "absolute paths": ("## Next\n", "/a/b/c/d/e/f/g/h/i/j/k/{n}.c ", ""),
}
_serial = count()


def largest(shape):
    """Each differs from all before it, so that none is answered from the cache."""
    start, piece, end = SHAPES[shape]
    end += " " * (next(_serial) % 200)
    room = limits.HANDOFF_BYTES - len((start + end).encode())
    times = room // len(piece.replace("{n}", "0000").encode())
    return start + "".join(piece.replace("{n}", f"{number:04x}") for number in range(times)) + end


def send_upload(server, content):
    connection = server.connect()
    connection.timeout = 600
    connection.request("POST", "/v1/pickup", json.dumps({"workspace": "shop", "content": content}), JSON)
    return connection


def upload(server, content):
    """True if it was answered, and False if it was asked to come back."""
    with closing(send_upload(server, content)) as connection:
        response = connection.getresponse()
        response.read()
    assert response.status == 200 or (response.status == 503 and response.getheader("Retry-After"))
    return response.status == 200


def other_requests(server):
    """The seconds of each, on a new connection."""

    def probe():
        assert server.call("GET", "/readyz")[0] == 200

    def small_upload():
        assert upload(server, f"{SAMPLE}\n{next(_serial)}")

    return {
        "a probe": seconds(probe),
        "a verdict": seconds(lambda: server.verdict(workspace="shop")),
        "a small upload": seconds(small_upload),
    }


def report_others(rounds):
    for what in rounds[0]:
        times = [each[what] * 1000 for each in rounds]
        show(f"  {what} meanwhile, median of {len(times)}", statistics.median(times), "ms", 250)
        show("    the slowest", max(times), "ms", 2000)


def large_uploads(server, worker):
    others = []
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for shape in SHAPES:
            texts = [largest(shape) for _ in range(AT_ONCE)]
            uploads = [pool.submit(upload, server, text) for text in texts]
            while not all(each.done() for each in uploads):
                others.append(other_requests(server))
                time.sleep(0.2)
            answered = sum(each.result() for each in uploads)
            assert answered
            what = f"peak after {AT_ONCE} uploads of {shape}, {answered} answered"
            show(what, megabytes(worker, "VmHWM"), "MB", 300)
    report_others(others)


def abandoned_uploads(server):
    def statuses():
        lines = map(json.loads, server.log.splitlines())
        return [line["status"] for line in lines if line.get("method") == "POST"]

    expected = len(statuses()) + AT_ONCE
    connections = [send_upload(server, largest("list items")) for _ in range(AT_ONCE)]
    time.sleep(2)
    for connection in connections:
        connection.close()
    ended = len(statuses())
    eventually(lambda: len(statuses()) == expected, seconds=120)
    show(f"uploads worked on after {AT_ONCE} uploaders have left", statuses()[ended:].count(200), "", 1)


def stalled_clients(server, worker):
    with ExitStack() as stack:
        clients = []
        for data in islice(cycle(UNFINISHED), STALLED):
            clients.append(stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 30)))
            clients[-1].sendall(data)
        opened = time.monotonic()
        others = [other_requests(server) for _ in range(20)]
        show(f"memory with {STALLED:,} unfinished requests", megabytes(worker), "MB", 120)
        report_others(others)
        assert not any(client.recv(1) for client in clients)
        show("  until the last is closed", time.monotonic() - opened, "s", limits.CLIENT_SECONDS + 1.5)


def parsed_fleet():
    texts = [SAMPLE.replace("cart", f"cart{number}") for number in range(FLEET)]
    memo, before = Memo(), megabytes(os.getpid())
    handoffs = [parse_once(text, None, memo) for text in texts]
    show(
        f"{FLEET:,} parsed handoffs of {len(texts[0].encode()):,} bytes",
        megabytes(os.getpid()) - before,
        "MB",
        64,
    )
    show("  as the cache counts them", sum(map(size_of_handoff, handoffs)) / 2**20, "MB")
    again = sum(
        parse_once(text, None, memo) is not handoff for text, handoff in zip(texts, handoffs, strict=True)
    )
    show("  parsed again in a second pass", again, "", 0)


def main():
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    parsed_fleet()
    with tempfile.TemporaryDirectory(prefix="pickup-bench-") as folder:
        use_plain_git(folder)
        repository(Path(folder, "root", "shop"), 50)
        with Server(root=Path(folder, "root"), workers=1) as server:
            (worker,) = children(server.process.pid)
            other_requests(server)
            stalled_clients(server, worker)
            abandoned_uploads(server)
            large_uploads(server, worker)
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
