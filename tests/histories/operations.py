"""Makes a history from a seed. Each operation is a line of shell, so a failure can be replayed by hand.

An operation may fail, as `git stash pop` does with no stash. The model reads whatever it left behind.
"""

import random
from dataclasses import dataclass
from typing import Literal

from tests.histories.model import IGNORED_TASK_FILE

TRACKED = (
    "src/cart.py",
    "src/money.py",
    "src/other.py",
    "lib/core/a.py",
    "lib/core/deep/b.py",
    "lib/util.py",
    "docs/guide.md",
    "README.md",
)
_NEW = ("src/draft.py", "src/extra.py", "lib/core/new.py", "lib/core/sub/c.py", "notes/todo.txt", "top.txt")
_FOLDERS = ("src", "lib", "lib/core", "lib/core/deep", "docs", "config")
_LOGS = ("run.log", "src/run.log", "lib/run.log", "lib/core/run.log")

# `../old` starts as a copy of the first commit's files. Every text has the same size.
# These leave the workspace as it was, at least in the usual case.
_HARMLESS = (
    "touch -c {file}",
    "touch -c {folder}",
    "touch -c HANDOFF.md .agent/handoff/*.md",
    "echo {text} >{log}",
    "git status",
    "git add {file}",
    "git add -A",
    "git reset",
    "git reset -- {file}",
    "git rm --cached {file}",
    "git stash && git stash pop",
    "git stash -u && git stash pop",
    "git stash -u && git stash pop --index",
    "git checkout side && git checkout -",
    "git checkout HEAD~ && git checkout -",
    "git checkout -b {branch} && git checkout -",
    "git commit -m {text} -a && git reset HEAD~",
    "git add -f {handoff} && git commit -m handoff -- {handoff}",
    "cp -p {file} ../undo && echo {text} >{file} && cat ../undo >{file}",
    "cp -p {file} ../undo && echo {text} >{file} && cp -p ../undo {file}",
    "cp -p {file} {file}.tmp && mv {file}.tmp {file}",
    "mv {folder} ../away && mv ../away {folder}",
    "cp -a {folder} ../away && rm -r {folder} && mv ../away {folder}",
    "rm -rf ../old && mkdir ../old && cp -a src lib docs config README.md ../old",
)
_EDITS = (
    "{make_folder}echo {text} >{file}",
    "{make_folder}echo {text} >{file}",
    "{make_folder}echo {text} >{file} && git add {file}",
    "{make_folder}echo {text} >{file} && git add {file} && echo {other_text} >{file}",
    "echo {text} >{file}.tmp && mv {file}.tmp {file}",
    f"echo {{text}} >{IGNORED_TASK_FILE}",
    "cp -p {file} ../undo && echo {text} >{file} && git add {file} && cp -p ../undo {file}",
    "chmod +x {file}",
    "rm {file}",
    "mv {file} {other_file}",
    "git mv {file} {other_file}",
)
_UPHEAVALS = (
    "rm -r {folder}",
    "mv {folder} {folder}2",
    "cp -p ../old/{file} {file}",
    "mv ../old/{file} {file}",
    "cp -a ../old/{folder}/. {folder}",
    "test -d ../old/{folder} && rm -rf {folder} && mv ../old/{folder} {folder}",
    "test -d ../old/{folder} && rm -rf {folder} && mv ../old/{folder} {folder} && echo >{folder}/run.log",
    "git checkout -- {file}",
    "git clean -fd -e HANDOFF.md",
    "git stash",
    "git stash -u",
    "git stash pop || git reset",  # the reset ends a conflict
    "git stash pop --index || git reset",
    "git checkout side",
    "git checkout main",
    "git checkout --detach",
    "git checkout -b {branch}",
    "git commit -m {text}",
    "git commit -m {text} -- {file}",
    "git add -A && git commit -m {text}",
    "git commit -m {text} -a --amend",
    "git reset --hard",
    "git reset --soft HEAD~",
    "git reset --hard HEAD~",
)


@dataclass(frozen=True)
class Step:
    command: str
    is_judged: bool  # a verdict is asked for after it


@dataclass(frozen=True)
class History:
    seed: int
    before: tuple[str, ...]
    format: Literal["dbk", "fingerprint", "plain"]
    kept: Literal["ignored", "untracked", "committed", "committed_with_work"]
    seen: Literal["never", "when_written", "when_committed"]
    after: tuple[Step, ...]

    @property
    def script(self):
        handoff = f"# hand off: {self.format}, {self.kept}, seen {self.seen}"
        after = (step.command + ("  # ask" if step.is_judged else "") for step in self.after)
        return "\n".join([*self.before, handoff, *after])


def history_of(seed):
    dice = random.Random(seed)
    format = dice.choice(["dbk", "fingerprint", "plain", "plain"])
    places = ["ignored", "committed", *(["untracked", "committed_with_work"] if format == "plain" else [])]
    kept = dice.choice(places)
    seen = dice.choice(["never", "never", "when_written", "when_committed"])
    # Operations that meet on the same few files find more than those spread over all.
    files = dice.sample([*TRACKED, *_NEW, IGNORED_TASK_FILE], 3)

    def operation(weights):
        (kind,) = dice.choices([_HARMLESS, _EDITS, _UPHEAVALS], weights)
        return _fill(dice.choice(kind), dice, files, "HANDOFF.md" if format == "plain" else ".agent")

    before = tuple(operation([1, 6, 2]) for _ in range(dice.randint(0, 4)))
    count = dice.randint(1, 4)
    after = (Step(operation([5, 2, 3]), n == count - 1 or dice.random() < 0.3) for n in range(count))
    return History(seed, before, format, kept, seen, tuple(after))


def _fill(template, dice, files, handoff):
    file = dice.choice(files)
    folders = [folder for folder in _FOLDERS if file.startswith(f"{folder}/")]
    return template.format(
        file=file,
        other_file=dice.choice([*files, *_NEW]),
        folder=dice.choice(folders or _FOLDERS),
        make_folder=f"mkdir -p {file.rpartition('/')[0]} && " if file in _NEW and "/" in file else "",
        log=dice.choice(_LOGS),
        text=f"v{dice.randrange(1000):03}",
        other_text=f"w{dice.randrange(1000):03}",
        branch=f"b{dice.randrange(1000)}",
        handoff=handoff,
    )
