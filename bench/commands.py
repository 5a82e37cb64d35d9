"""Time `pickup check` and `pickup hook` as whole processes, against the same commands of d6376fd.

python -m bench.commands [FILES [ROUNDS]]

That commit is taken from this clone's history, and runs with the same Python and libraries.
"""

import compileall
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from bench.common import repository, seconds, settle, use_plain_git
from bench.targets import misses, show
from tests.builder import SNAPSHOT
from tests.server import PROGRAM

TOP = Path(__file__).parents[1]
BASELINE = "d6376fd"
TARGET = 1.5
# Each command, and what its output must hold.
COMMANDS = {"check": "PASS .agent/handoff/latest.md", "hook": SNAPSHOT}


def build_baseline(folder):
    """Unpack the baseline's source, and return its `pickup` script."""
    folder.mkdir()
    archive = subprocess.run(["git", "archive", BASELINE, "service"], cwd=TOP, stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"This clone lacks the commit {BASELINE}. Run `git fetch --unshallow`.")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    (folder / "pickup").write_text("from service.cli.main import main\nmain()\n")
    return folder / "pickup"


def run(script, command, workspace):
    done = subprocess.run(
        [sys.executable, script, command], cwd=workspace.path, input="{}", capture_output=True, text=True
    )
    assert COMMANDS[command] in done.stdout, done.stdout + done.stderr


def median_seconds(actions, rounds):
    """Run the actions in turn, so that a slow spell of the machine slows them all."""
    times = [[seconds(action) for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def main(files=10_000, rounds=31):
    with tempfile.TemporaryDirectory(prefix="pickup-bench-") as folder:
        baseline = build_baseline(Path(folder, "baseline"))
        # pip compiles what it installs. A checkout has no bytecode where PYTHONDONTWRITEBYTECODE is set.
        for source in (TOP / "service", baseline.parent):
            compileall.compile_dir(source, quiet=1)
        use_plain_git(folder)
        workspace = repository(Path(folder, "shop"), files)
        settle([workspace])
        for command in COMMANDS:
            actions = [partial(run, script, command, workspace) for script in (PROGRAM, baseline)]
            now, before = median_seconds(actions, rounds)
            title = f"pickup {command}, {files:,} files: {now * 1000:.0f} ms against {before * 1000:.0f} ms"
            show(title, now / before, "x", TARGET)
    sys.exit(bool(misses))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
