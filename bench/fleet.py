"""List 200 and 2,000 workspaces, against `git status` in each. Part of `make bench`. Linux only."""

import json
import shutil
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from bench.common import (
    children,
    connect,
    cpu_seconds,
    get,
    git_status,
    median,
    megabytes,
    repository,
    seconds,
    settle,
    use_plain_git,
    wait_until_idle,
)
from bench.targets import Times, in_turn, misses, print_heading, report, show
from tests.builder import SNAPSHOT, Workspace
from tests.server import Server, eventually

SMALL, LARGE = 200, 2_000
SNAPSHOTS, TASKS = 50, 5  # in each workspace, of which two tasks are open
QUIET_SECONDS = 60
RENEWALS_START_AFTER_SECONDS = 130


def make_fleet(root, count):
    """Make copies of one repository, each with a handoff of its own."""
    original = repository(root / "w0", 50)
    workspaces = [original]
    for number in range(1, count):
        # The files get new times, as those of a clone do.
        copy = shutil.copytree(original.path, root / f"w{number}", copy_function=shutil.copy)
        workspaces.append(Workspace(copy))
    for workspace in workspaces:
        workspace.hand_off(original.text(workspace=workspace.path, step=f"Finish {workspace.path.name}"))
    settle(workspaces)
    return workspaces


def git_in_each(workspaces):
    return seconds(lambda: [git_status(workspace) for workspace in workspaces])


def list_all(connection, count):
    """Return the seconds that all pages take, without the time in which this client reads them."""
    elapsed, consistent, cursor = 0.0, 0, ""
    while cursor is not None:
        started = time.perf_counter()
        body = get(connection, "/v1/workspaces?limit=500" + (cursor and f"&cursor={cursor}"))
        elapsed += time.perf_counter() - started
        page = json.loads(body)
        consistent += sum(row["status"] == "consistent" for row in page["items"])
        cursor = page["next_cursor"]
    assert consistent == count
    return elapsed


def largest_worker(server):
    return max(map(megabytes, children(server.process.pid)))


def first_listing(root, workspaces):
    """Time the first listing on an empty store, so that every record has to be taken."""
    loop = median(lambda: git_in_each(workspaces), 3)
    with Server(root=root) as server:
        at_once = list_all(connect(server), SMALL)
        report(f"the first listing of {SMALL}, right after a start", Times(at_once, loop), 5)
    with Server(root=root) as server:
        show("  the warm-up after a start", wait_until_idle(server), "s")
        report("  the first listing after it", Times(list_all(connect(server), SMALL), loop))


def small_fleet(root, workspaces):
    with Server(root=root) as server:
        connection = connect(server)
        list_all(connection, SMALL)
        wait_until_idle(server)

        def after_a_quiet_minute():
            time.sleep(QUIET_SECONDS)
            return list_all(connection, SMALL)

        again = in_turn(lambda: list_all(connection, SMALL), lambda: git_in_each(workspaces), 9)
        report(f"{SMALL} unchanged", again, 0.05)
        quiet = in_turn(after_a_quiet_minute, lambda: git_in_each(workspaces), 3)
        report(f"  after {QUIET_SECONDS} s with no request", quiet, 0.05)
        show("  memory of the larger worker", largest_worker(server), "MB")


def unasked_record(root, workspace):
    """Time the way from a new handoff to its record, with no request."""
    database = root.parent / "unasked.sqlite"

    def count():
        with closing(sqlite3.connect(database)) as connection:
            return connection.execute("SELECT count(*) FROM pickup_records").fetchone()[0]

    def hand_off_and_wait():
        before = count()
        workspace.hand_off(step=f"Step {time.time()}")
        eventually(lambda: count() > before)

    with Server(root=root, database_url=f"sqlite:///{database}") as server:
        server.call("GET", "/readyz")
        eventually(lambda: count() == SMALL, 120)
        slowest = max(seconds(hand_off_and_wait) for _ in range(20))
    show("  slowest of 20 unasked records", slowest, "s", 2)


def task_list(root, workspaces):
    for workspace in workspaces:
        first = workspace.text()
        for number in range(SNAPSHOTS):
            task, closed = f"task-{number % TASKS}", "closed: done\n" if number % TASKS >= 2 else ""
            name = f"261225-10{number:02}-{task}.md"
            text = first.replace(SNAPSHOT, name).replace("24T17:30", f"25T10:{number:02}")
            workspace.write(
                f".agent/handoff/{name}", text.replace("task: cart-totals\n", f"task: {task}\n{closed}")
            )
        workspace.sh(f"cd .agent/handoff && rm {SNAPSHOT} && cp {name} latest.md")

    def list_tasks():
        started = time.perf_counter()
        body = get(connection, "/v1/tasks?limit=500")
        elapsed = time.perf_counter() - started
        assert len(json.loads(body)["items"]) == 2 * SMALL
        return elapsed

    with Server(root=root) as server:
        wait_until_idle(server)
        connection = connect(server)
        list_tasks()
        times = in_turn(list_tasks, lambda: git_in_each(workspaces), 9)
        report(f"{2 * SMALL} open tasks, among {SMALL} x {SNAPSHOTS} snapshots", times, 0.1)


def large_fleet(root, workspaces):
    with Server(root=root) as server:
        started = time.monotonic()
        show(f"the warm-up of {LARGE:,}", wait_until_idle(server), "s")
        connection = connect(server)
        list_all(connection, LARGE)
        times = in_turn(lambda: list_all(connection, LARGE), lambda: git_in_each(workspaces), 5)
        report("  all pages, unchanged", times, 0.05)
        time.sleep(max(started + RENEWALS_START_AFTER_SECONDS - time.monotonic(), 0))
        before = cpu_seconds(server)
        time.sleep(QUIET_SECONDS)
        percent = 100 * (cpu_seconds(server) - before) / QUIET_SECONDS
        show("  CPU while idle, renewals included", percent, "%", 5)
        show("  memory of the larger worker", largest_worker(server), "MB", 400)


def main():
    print_heading()
    with tempfile.TemporaryDirectory(prefix="pickup-bench-") as folder:
        use_plain_git(folder)
        small, large = Path(folder, "small"), Path(folder, "large")
        workspaces = make_fleet(small, SMALL)
        first_listing(small, workspaces)
        small_fleet(small, workspaces)
        unasked_record(small, workspaces[0])
        task_list(small, workspaces)
        large_fleet(large, make_fleet(large, LARGE))
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
