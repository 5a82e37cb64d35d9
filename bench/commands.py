"""Part of `make bench`: the whole process of a command, against one `git status` on 10,000 files.

It runs the `pickup` script beside this Python, or the one that its argument names.
"""

import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

import service
from bench.common import git_status, repository, seconds, settle, use_plain_git
from bench.targets import in_turn, misses, print_heading, report

FILES = 10_000
ROUNDS = 31
# The argument, what the output must hold, and the target.
COMMANDS = [
    ("--version", "pickup, version", 3),
    ("check", "PASS .agent/handoff/latest.md: consistent", 10),
    ("hook", "261224-1730-cart-totals.md", None),
]


def measure(script, argument, expected, workspace):
    def run():
        done = subprocess.run(
            [script, argument], cwd=workspace.path, input="{}", capture_output=True, text=True, check=True
        )
        assert expected in done.stdout, done.stdout

    run()
    return in_turn(lambda: seconds(run), lambda: seconds(lambda: git_status(workspace)), ROUNDS)


def main():
    script = Path(sys.argv[1]).absolute() if len(sys.argv) > 1 else Path(sys.executable).with_name("pickup")
    # pip compiles what it installs. A checkout has no bytecode where PYTHONDONTWRITEBYTECODE is set.
    compileall.compile_dir(Path(service.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory(prefix="pickup-bench-") as folder:
        use_plain_git(folder)
        workspace = repository(Path(folder, "shop"), FILES)
        settle([workspace])
        print_heading()
        for argument, expected, target in COMMANDS:
            times = measure(script, argument, expected, workspace)
            report(f"pickup {argument}, {FILES:,} files", times, target)
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
