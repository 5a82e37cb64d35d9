"""`make bench`: Pickup against one `git status`, measured in the same run. Linux only."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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
from tests.builder import Workspace
from tests.server import Server

SIZES = (1_000, 10_000, 50_000)
FLEET = 200
misses = []


def report(what, measured, baseline, target=None):
    ratio = measured / baseline
    verdict = "" if target is None else f"at most {target:g}: {'ok' if ratio <= target else 'MISSED'}"
    misses.extend([what] if target and ratio > target else [])
    print(
        f"{what:<50}{measured * 1000:9.2f} ms {baseline * 1000:9.2f} ms {ratio:8.4f}  {verdict}", flush=True
    )


def in_turn(ours, theirs, rounds):
    """Alternating, so that a slow spell of the machine slows both."""
    pairs = [(ours(), theirs()) for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*pairs, strict=True)]


def one_workspace(connection, workspace, size):
    path, is_largest = f"/v1/pickup?workspace={size}&immediate=true", size == SIZES[-1]

    def baseline():
        return seconds(lambda: git_status(workspace))

    def after_an_edit():
        workspace.write("src/cart.py", f"{time.time()}\n")
        return seconds(lambda: get(connection, path))

    assert b'"decision":"proceed"' in get(connection, path)
    kept = in_turn(lambda: median(lambda: get(connection, path), 100), baseline, 21)
    report(f"{size:,} files, nothing changed", *kept, 0.01 if is_largest else None)
    report(
        f"{size:,} files, right after an edit",
        *in_turn(after_an_edit, baseline, 31),
        1.3 if is_largest else None,
    )
    assert b"edited_after_handoff" in get(connection, path)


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
    report("a cp -r copy, watching off", *times, 1.3)
    report(
        "  git status itself in that copy", median(lambda: git_status(Workspace(root / "copy")), 3), times[1]
    )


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
        report(f"/v1/workspaces, {FLEET} unchanged", *times, 0.125)
        report("  the first time", first, times[1])
        memory = max(map(megabytes, children(server.process.pid)))
    misses.extend(["memory"] if memory > 120 else [])
    print(
        f"{'memory of the worker that holds them':<50}{memory:9.0f} MB{'':24}at most 120: "
        f"{'ok' if memory <= 120 else 'MISSED'}"
    )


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
        fleet(Path(folder, "fleet"))
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
