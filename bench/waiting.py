"""Measure 200 clients that wait, each on a workspace of its own. Part of `make bench`. Linux only."""

import sys
import tempfile
import time
from pathlib import Path

from bench.common import (
    children,
    connect,
    cpu_seconds,
    get,
    median,
    megabytes,
    repository,
    seconds,
    settle,
    use_plain_git,
    wait_until_idle,
)
from bench.targets import misses, show
from tests.server import Server

WAITERS = 200
IDLE_SECONDS = 10


def idle_percent(server):
    before = cpu_seconds(server)
    time.sleep(IDLE_SECONDS)
    return 100 * (cpu_seconds(server) - before) / IDLE_SECONDS


def start_waiting(server, name):
    """Send a request that waits, and return the connection that the answer will come on."""
    connection, path = server.connect(), f"/v1/pickup?workspace={name}"
    connection.request("GET", path)
    response = connection.getresponse()
    response.read()
    connection.request("GET", f"{path}&wait=60", headers={"If-None-Match": response.getheader("ETag")})
    return connection


def delay(change, waiter):
    change()
    started = time.perf_counter()
    assert waiter.getresponse().status == 200
    return time.perf_counter() - started


def edit_delay(workspace, waiter):
    return delay(lambda: workspace.write("src/cart.py", f"{time.time()}\n"), waiter)


def approval_delay(server, name, waiter):
    body = {"workspace": name, "approved_by": "bench", "state_id": server.verdict(workspace=name)["state_id"]}
    return delay(lambda: server.call("POST", "/v1/approvals", body), waiter)


def many_waiters(root, workspaces):
    with Server(root=root) as server:
        for number in range(WAITERS):
            server.verdict(workspace=f"w{number}")
        wait_until_idle(server)
        show("CPU with nobody waiting", idle_percent(server), "%")
        waiters = [start_waiting(server, f"w{number}") for number in range(WAITERS)]
        time.sleep(2)
        show(f"CPU with {WAITERS} waiting", idle_percent(server), "%", 5)
        show("  /readyz meanwhile, slowest of 20", slowest_probe(server) * 1000, "ms", 500)
        connection = connect(server)
        verdict = median(lambda: get(connection, "/v1/pickup?workspace=w0"), 100)
        show("  a verdict meanwhile, median", verdict * 1000, "ms")
        show("  memory of the larger worker", max(map(megabytes, children(server.process.pid))), "MB")
        edits = [edit_delay(workspaces[number], waiters[number]) for number in range(20)]
        show("  from an edit to its answer, slowest of 20", max(edits), "s", 1)
        approvals = [approval_delay(server, f"w{number}", waiters[number]) for number in range(20, 40)]
        show("  from an approval to its answer, slowest of 20", max(approvals), "s", 1)


def slowest_probe(server):
    return max(seconds(lambda: server.call("GET", "/readyz")) for _ in range(20))


def unwatched(root, workspaces):
    with Server(root=root, watch="off") as server:
        waiters = [start_waiting(server, f"w{number}") for number in range(5)]
        edits = [edit_delay(workspaces[number], waiter) for number, waiter in enumerate(waiters)]
        show("from an edit to its answer, watching off, slowest of 5", max(edits), "s", 1)


def main():
    with tempfile.TemporaryDirectory(prefix="pickup-bench-") as folder:
        use_plain_git(folder)
        root = Path(folder, "fleet")
        workspaces = [repository(root / f"w{number}", 50) for number in range(WAITERS)]
        settle(workspaces)
        many_waiters(root, workspaces)
        unwatched(root, workspaces)
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
