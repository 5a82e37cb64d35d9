"""`make soak`: 32 clients and a live writer for five minutes, or for the seconds given. Linux only."""

import os
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from bench.common import children, megabytes, repository, use_plain_git
from tests.server import Server

CLIENTS, WORKSPACES = 32, 20
ROUTES = ["/v1/pickup"] * 6 + ["/v1/summary", "/v1/changes", "/v1/state", "/v1/claims", "/workspace"]
WRITES = [
    "echo {n} >> src/cart.py",
    "mkdir -p new/{n}; echo {n} > new/{n}/a",
    "rm -rf new",
    "git add -A; git commit -q --allow-empty -m {n}",
    "git checkout -q -B topic",
]


def client(server, seed, deadline):
    chance, statuses = random.Random(seed), Counter()
    with closing(server.connect()) as connection:
        while time.monotonic() < deadline:
            path = f"{chance.choice(ROUTES)}?workspace=w{chance.randrange(WORKSPACES)}"
            connection.request(
                "GET", chance.choice(["/v1/workspaces", "/metrics"]) if chance.random() < 0.05 else path
            )
            response = connection.getresponse()
            response.read()
            statuses[response.status] += 1
    return statuses


def writer(workspaces, deadline):
    chance, writes = random.Random(0), 0
    while time.monotonic() < deadline:
        workspace, writes = chance.choice(workspaces), writes + 1
        workspace.sh(chance.choice(WRITES).format(n=writes))
        if chance.random() < 0.2:
            workspace.hand_off()
        time.sleep(0.05)
    return writes


def sample(server):
    """The least of several looks, since work in flight comes and goes."""
    looks = []
    for _ in range(20):
        workers = children(server.process.pid)
        descriptors = sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in workers)
        looks.append(
            (
                sum(map(megabytes, workers)),
                descriptors,
                len(workers) + sum(len(children(pid)) for pid in workers),
            )
        )
        time.sleep(0.1)
    return [min(column) for column in zip(*looks, strict=True)]


def main(duration):
    with tempfile.TemporaryDirectory(prefix="pickup-soak-") as folder:
        use_plain_git(folder)
        workspaces = [repository(Path(folder, f"root/w{number}"), 500) for number in range(WORKSPACES)]
        with Server(root=Path(folder, "root")) as server, ThreadPoolExecutor(CLIENTS + 1) as pool:
            started, samples = time.monotonic(), []
            clients = [pool.submit(client, server, seed, started + duration) for seed in range(CLIENTS)]
            writes = pool.submit(writer, workspaces, started + duration)
            for part in range(1, 11):
                time.sleep(max(started + duration * part / 10 - 4 - time.monotonic(), 0))
                samples.append(sample(server))
                memory, descriptors, processes = samples[-1]
                print(
                    f"{part}/10: {memory:.0f} MB, {descriptors} descriptors, {processes} processes",
                    flush=True,
                )
            statuses = sum((each.result() for each in clients), Counter())
            idle = sample(server)
            print(*(line for line in server.log.splitlines(True) if '"level": "error"' in line), end="")
    print(
        f"statuses {dict(statuses)}, {writes.result()} writes; idle: {idle[1]} descriptors, "
        f"{idle[2]} processes"
    )
    grew = samples[-1][0] > 1.1 * samples[4][0] or idle[1] > samples[0][1] or idle[2] > 2
    sys.exit(grew or any(status >= 500 and status != 503 for status in statuses))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 300)
