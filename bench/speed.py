"""`make bench`: Pickup against one `git status`, measured in the same run. Linux only."""

import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from bench.common import (
    children,
    connect,
    get,
    git_status,
    median,
    megabytes,
    repository,
    seconds,
    settle,
    use_plain_git,
)
from service.pickup import Pickup
from service.settings import Settings
from service.store.claims import Store
from service.store.database import Database
from service.verdict.model import Options
from service.workspace.resolve import Selection
from tests.builder import WORKING_SET, Workspace, tick
from tests.server import Server, eventually

SIZES = (1_000, 10_000, 50_000)
FLEET = 200
WORKER_MEGABYTES = 120
misses = []


class Times(NamedTuple):
    """In seconds."""

    ours: float
    git: float


def check_target(what, value, target):
    """Notes a miss, and returns the words to print."""
    if target is None:
        return ""
    if value > target:
        misses.append(what)
        return f"at most {target:g}: MISSED"
    return f"at most {target:g}: ok"


def report(what, times, target=None):
    ratio = times.ours / times.git
    outcome = check_target(what, ratio, target)
    columns = f"{times.ours * 1000:9.2f} ms {times.git * 1000:9.2f} ms {ratio:8.4f}"
    print(f"{what:<50}{columns}  {outcome}", flush=True)


def in_turn(ours, git, rounds):
    """The medians of two measurements. They alternate, so that a slow spell of the machine slows both."""
    pairs = [Times(ours(), git()) for _ in range(rounds)]
    return Times(
        statistics.median(pair.ours for pair in pairs), statistics.median(pair.git for pair in pairs)
    )


def one_workspace(connection, workspace, size):
    path = f"/v1/pickup?workspace={size}&immediate=true"
    is_largest = size == SIZES[-1]

    def baseline():
        return seconds(lambda: git_status(workspace))

    def after_an_edit():
        workspace.write("src/cart.py", f"{time.time()}\n")
        return seconds(lambda: get(connection, path))

    assert b'"decision":"proceed"' in get(connection, path)
    kept = in_turn(lambda: median(lambda: get(connection, path), 100), baseline, 21)
    report(f"{size:,} files, nothing changed", kept, 0.01 if is_largest else None)
    report(
        f"{size:,} files, right after an edit",
        in_turn(after_an_edit, baseline, 31),
        1.3 if is_largest else None,
    )
    assert b"edited_after_handoff" in get(connection, path)


def taking_a_record(root, workspace):
    """From a new handoff over 100 freshly changed files to the answer that rests on its record."""
    changed = sorted(workspace.path.glob("pkg*/mod0/*"))[:100]
    text = workspace.text(step="STEP", files=[*WORKING_SET, "pkg1/"])

    def hand_off_and_ask():
        for file in changed:
            file.write_text(f"{time.time()}\n")
        tick()
        workspace.hand_off(text.replace("STEP", f"Step {time.time()}"))
        started = time.perf_counter()
        seen = pickup.verdict(Selection(workspace.path.name), Options())
        elapsed = time.perf_counter() - started
        assert seen.drift.since.source == "record"
        return elapsed

    # In this process, since a server's watcher would race the request for the record.
    settings = Settings(str(root), state_dir=str(root.parent / "state"))
    pickup = Pickup(settings, Store(Database(settings)))
    times = in_turn(hand_off_and_ask, lambda: seconds(lambda: git_status(workspace)), 15)
    pickup.close()
    report("taking a record, 100 changed files", times, 3)


def unasked_record(root):
    """How long after a handoff is written the server has its record, with no request."""
    database = root.parent / "unasked.sqlite"
    workspace = Workspace(root / "w0")

    def count():
        with closing(sqlite3.connect(database)) as connection:
            return connection.execute("SELECT count(*) FROM pickup_records").fetchone()[0]

    def hand_off_and_wait():
        before = count()
        workspace.hand_off(step=f"Step {time.time()}")
        eventually(lambda: count() > before)

    with Server(root=root, database_url=f"sqlite:///{database}") as server:
        server.call("GET", "/readyz")
        eventually(lambda: count() == FLEET, 120)
        slowest = max(seconds(hand_off_and_wait) for _ in range(20))
    what = f"slowest of 20 unasked records, among {FLEET}"
    print(f"{what:<50}{slowest:9.2f} s{'':25}{check_target(what, slowest, 2)}")


def copied(root, original):
    subprocess.run(["cp", "-r", original.path, root / "copy"], check=True)
    with Server(root=root, watch="off") as server:
        connection = connect(server)
        get(connection, "/v1/pickup?workspace=copy")
        times = in_turn(
            lambda: seconds(lambda: get(connection, "/v1/pickup?workspace=copy")),
            lambda: seconds(lambda: git_status(original)),
            31,
        )
    git_in_copy = median(lambda: git_status(Workspace(root / "copy")), 3)
    report("a cp -r copy, watching off", times, 1.3)
    report("  git status itself in that copy", Times(git_in_copy, times.git))


def fleet(root):
    workspaces = [repository(root / f"w{number}", 50) for number in range(FLEET)]
    settle(workspaces)
    with Server(root=root) as server:
        connection, path = connect(server), "/v1/workspaces?limit=500"
        first = seconds(lambda: get(connection, path))
        assert get(connection, path).count(b'"status":"consistent"') == FLEET
        times = in_turn(
            lambda: median(lambda: get(connection, path), 5),
            lambda: seconds(lambda: [git_status(workspace) for workspace in workspaces]),
            9,
        )
        report(f"/v1/workspaces, {FLEET} unchanged", times, 0.125)
        report("  the first time", Times(first, times.git))
        memory = max(map(megabytes, children(server.process.pid)))
    what = "memory of the worker that holds them"
    print(f"{what:<50}{memory:9.0f} MB{'':24}{check_target(what, memory, WORKER_MEGABYTES)}")


def main():
    with tempfile.TemporaryDirectory(prefix="pickup-bench-") as folder:
        use_plain_git(folder)
        root = Path(folder, "sizes")
        workspaces = {size: repository(root / str(size), size) for size in SIZES}
        settle(workspaces.values())
        print(f"{'median':<50}{'Pickup':>12} {'git status':>12} {'ratio':>8}")
        with Server(root=root) as server:
            connection = connect(server)
            for size, workspace in workspaces.items():
                one_workspace(connection, workspace, size)
        copied(root, workspaces[SIZES[-1]])
        taking_a_record(root, workspaces[SIZES[-1]])
        fleet(Path(folder, "fleet"))
        unasked_record(Path(folder, "fleet"))
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
