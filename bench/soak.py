"""`make soak`: busy and waiting clients and a writer, for five minutes or the seconds given. Linux only."""

import os
import random
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from bench.common import children, megabytes, repository, use_plain_git
from tests.server import Server

CLIENTS = 32
WAITERS = 100
WORKSPACES = 20
WORKERS = 2
LONGEST_WAIT_SECONDS = 3
SAMPLES = 10
SAMPLING_SECONDS = 4  # a sample starts this early, so that the last one is taken under load
ROUTES = ["/v1/pickup"] * 6 + ["/v1/summary", "/v1/changes", "/v1/state", "/v1/claims", "/workspace"]
WRITES = [
    "echo {n} >> src/cart.py",
    "mkdir -p new/{n}; echo {n} > new/{n}/a",
    "rm -rf new",
    "git add -A; git commit -q --allow-empty -m {n}",
    "git checkout -q -B topic",
]


class Usage(NamedTuple):
    """What the workers hold together."""

    megabytes: float
    descriptors: int
    processes: int
    threads: int


class Answer(NamedTuple):
    seconds: float
    path: str
    status: int


def random_path(chance):
    if chance.random() < 0.05:
        return chance.choice(["/v1/workspaces", "/metrics"])
    return f"{chance.choice(ROUTES)}?workspace=w{chance.randrange(WORKSPACES)}"


def client(server, seed, deadline):
    chance, answers = random.Random(seed), []
    with closing(server.connect()) as connection:
        while (started := time.monotonic()) < deadline:
            path = random_path(chance)
            connection.request("GET", path)
            response = connection.getresponse()
            response.read()
            answers.append(Answer(time.monotonic() - started, path, response.status))
    return answers


def waiter(server, seed, deadline):
    """Follows one workspace. Now and then it hangs up instead of taking its answer."""
    chance, statuses, tag = random.Random(seed), Counter(), '""'
    path = f"/v1/pickup?workspace=w{seed % WORKSPACES}&wait={LONGEST_WAIT_SECONDS}"
    with closing(server.connect()) as connection:
        while time.monotonic() < deadline:
            connection.request("GET", path, headers={"If-None-Match": tag})
            if chance.random() < 0.05:
                connection.close()
                continue
            response = connection.getresponse()
            response.read()
            statuses[response.status] += 1
            tag = response.getheader("ETag", tag)
    return statuses


def writer(workspaces, deadline):
    chance, writes = random.Random(0), 0
    while time.monotonic() < deadline:
        workspace = chance.choice(workspaces)
        writes += 1
        workspace.sh(chance.choice(WRITES).format(n=writes))
        if chance.random() < 0.2:
            workspace.hand_off(step=f"Step {writes}")  # a new text, and so a new record
        time.sleep(0.05)
    return writes


def count_records(database):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("SELECT count(*) FROM pickup_records").fetchone()[0]


def usage_now(server):
    workers = children(server.process.pid)
    return Usage(
        megabytes=sum(map(megabytes, workers)),
        descriptors=sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in workers),
        processes=len(workers) + sum(len(children(pid)) for pid in workers),
        threads=sum(len(os.listdir(f"/proc/{pid}/task")) for pid in workers),
    )


def sample(server):
    """The least of several readings, since work in flight comes and goes."""
    readings = []
    for _ in range(20):
        readings.append(usage_now(server))
        time.sleep(0.1)
    return Usage(*(min(column) for column in zip(*readings, strict=True)))


def sample_throughout(server, started, duration):
    samples = []
    for part in range(1, SAMPLES + 1):
        due = started + duration * part / SAMPLES - SAMPLING_SECONDS
        time.sleep(max(due - time.monotonic(), 0))
        usage = sample(server)
        samples.append(usage)
        print(
            f"{part}/{SAMPLES}: {usage.megabytes:.0f} MB, {usage.descriptors} descriptors, "
            f"{usage.processes} processes, {usage.threads} threads",
            flush=True,
        )
    return samples


def has_leaked(samples, idle):
    first, halfway, last = samples[0], samples[SAMPLES // 2 - 1], samples[-1]
    return (
        last.megabytes > 1.1 * halfway.megabytes
        or idle.descriptors > first.descriptors
        or idle.processes > WORKERS
    )


def main(duration):
    with tempfile.TemporaryDirectory(prefix="pickup-soak-") as folder:
        use_plain_git(folder)
        workspaces = [repository(Path(folder, f"root/w{number}"), 500) for number in range(WORKSPACES)]
        database = Path(folder, "store.sqlite")
        with (
            Server(
                root=Path(folder, "root"), workers=WORKERS, database_url=f"sqlite:///{database}"
            ) as server,
            ThreadPoolExecutor(CLIENTS + WAITERS + 1) as pool,
        ):
            started = time.monotonic()
            clients = [pool.submit(client, server, seed, started + duration) for seed in range(CLIENTS)]
            waiters = [pool.submit(waiter, server, seed, started + duration) for seed in range(WAITERS)]
            writes = pool.submit(writer, workspaces, started + duration)
            samples = sample_throughout(server, started, duration)
            answers = sorted(answer for each in clients for answer in each.result())
            waited = sum((each.result() for each in waiters), Counter())
            time.sleep(LONGEST_WAIT_SECONDS)  # for those that hung up
            idle, records = sample(server), count_records(database)
            print(*(line for line in server.log.splitlines(True) if '"level": "error"' in line), end="")
    statuses = Counter(each.status for each in answers)
    median, slowest = answers[len(answers) // 2], answers[-1]
    print(f"median {median.seconds:.2f} s, slowest {slowest.seconds:.1f} s for {slowest.path}")
    print(f"statuses {dict(statuses)}, and of waiting clients {dict(waited)}")
    print(f"{writes.result()} writes, {records} records kept")
    print(f"idle: {idle.descriptors} descriptors, {idle.processes} processes")
    has_crashed = any(status >= 500 and status != 503 for status in statuses + waited)
    sys.exit(has_crashed or has_leaked(samples, idle) or records <= WORKSPACES)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 300)
