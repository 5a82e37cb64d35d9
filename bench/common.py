"""Give the benchmarks repositories of a given size, a timed client and a look at the workers."""

import os
import socket
import statistics
import subprocess
import time
from pathlib import Path

from tests.builder import FILES, Workspace

BASELINE = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch"]


def use_plain_git(folder):
    config = Path(folder, "gitconfig")
    config.write_text(
        "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
    )
    os.environ.update(GIT_CONFIG_GLOBAL=str(config), GIT_CONFIG_NOSYSTEM="1")


def repository(path, count):
    """Make `count` files, fifty to a folder, with half-done work and a handoff that records it."""
    generated = {
        f"pkg{n // 1000}/mod{n // 50 % 20}/file{n}.py": f"value = {n}\n" * 20
        for n in range(count - len(FILES))
    }
    workspace = Workspace.make(path, files=FILES | generated)
    workspace.write("src/cart.py", "half done\n")
    workspace.hand_off()
    return workspace


def settle(workspaces):
    """Refresh each index. Git reads files again that are as new as it, which would flatter every ratio."""
    time.sleep(1.1)
    for workspace in workspaces:
        workspace.git("status")
    os.sync()


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def median(action, times):
    return statistics.median(seconds(action) for _ in range(times))


def git_status(workspace):
    subprocess.run(BASELINE, cwd=workspace.path, stdout=subprocess.DEVNULL, check=True)


def get(connection, path):
    connection.request("GET", path)
    response = connection.getresponse()
    body = response.read()
    assert response.status == 200, body
    return body


def connect(server):
    connection = server.connect()
    connection.connect()
    connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def children(pid):
    found = []
    for file in Path(f"/proc/{pid}/task").glob("*/children"):
        try:
            found += map(int, file.read_text().split())
        except OSError:  # the thread has ended
            continue
    return found


def megabytes(pid, field="VmRSS"):
    line = next(
        line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith(field)
    )
    return int(line.split()[1]) / 1024


def cpu_seconds(server):
    """Return the CPU time of the workers, and of the Git processes that they have run."""
    ticks = 0
    for pid in children(server.process.pid):
        ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def wait_until_idle(server):
    """Wait for the workers to end their warm-up, and return the seconds that it took."""
    started = time.monotonic()
    while True:
        before, idle_since = cpu_seconds(server), time.monotonic()
        time.sleep(1.5)  # longer than the pause before the warm-up begins
        if cpu_seconds(server) - before < 0.15:
            return idle_since - started
