"""Plays random histories against the model in tests/histories, and prints the counts.

python -m bench.histories 20000 --jobs 2
python -m bench.histories 1 --first SEED
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from tests.histories.operations import history_of
from tests.histories.player import Player

GIT_CONFIG = """\
[user]
name = Test
email = test@example.com
[maintenance]
auto = false
[core]
excludesFile = /dev/null
"""


def play(seeds):
    counts = Counter()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        use_own_git_settings(folder / "gitconfig")
        with closing(Player(folder)) as player:
            for history in map(history_of, seeds):
                outcome = player.play(history)
                counts += outcome.counts
                if outcome.faults:
                    counts["histories with a fault"] += 1
                    print(player.report(history, outcome), flush=True)
    return counts


def use_own_git_settings(file):
    file.write_text(GIT_CONFIG)
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        del os.environ[name]
    os.environ.update(GIT_CONFIG_GLOBAL=str(file), GIT_CONFIG_NOSYSTEM="1")


def main():
    parser = argparse.ArgumentParser(description="Plays random histories against a model.")
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if min(options.count, options.jobs) < 1:
        parser.error("the count and --jobs must be at least 1")
    seeds = range(options.first, options.first + options.count)
    with ProcessPoolExecutor(options.jobs) as pool:
        counts = sum(pool.map(play, [seeds[n :: options.jobs] for n in range(options.jobs)]), Counter())
    for name, count in sorted(counts.items()):
        print(f"{count:8,}  {name}")
    used = os.times()
    print(f"{1000 * (used.children_user + used.children_system) / options.count:8.0f}  ms of CPU per history")
    return 1 if counts["histories with a fault"] else 0


if __name__ == "__main__":
    sys.exit(main())
