"""Plays histories on real repositories, and compares each of Pickup's verdicts with the model."""

import os
import shutil
import subprocess
import time
from collections import Counter
from dataclasses import dataclass, field, replace

from handoff_pickup.app.pickup import Pickup
from handoff_pickup.settings import Settings
from handoff_pickup.store.claims import Store
from handoff_pickup.store.database import Database
from handoff_pickup.verdict.model import Options
from handoff_pickup.workspace.resolve import Selection
from tests.builder import SNAPSHOT, Workspace
from tests.histories.model import (
    IGNORED_TASK_FILE,
    NAMED_FILES,
    NAMED_FOLDER,
    PLAIN_HANDOFF,
    Model,
    is_task_file,
)
from tests.histories.operations import TRACKED, Step

_PLAIN_TEXT = """\
# Handoff

## Goal
Make the total match the invoice.

## Key files
{files}

## Next steps
1. Round each line in `src/cart.py`.
"""
_NAMED = (*NAMED_FILES, NAMED_FOLDER)


@dataclass
class Outcome:
    counts: Counter = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


class Player:
    """Holds what all histories share: the template, and one Pickup with a store and one without."""

    def __init__(self, folder):
        self.root = folder / "root"
        self.root.mkdir()
        self._template = _make_template(folder / "template")
        settings = Settings(str(self.root), state_dir=str(folder / "state"))
        self._recording = Pickup(settings, Store(Database(settings)))
        self._forgetful = Pickup(replace(settings, records=False, state_dir=str(folder / "other-state")))
        self._model = Model()
        self._played = 0

    def close(self):
        self._recording.close()
        self._forgetful.close()

    def play(self, history):
        self._played += 1
        folder = self.root / str(self._played)
        subprocess.run(["cp", "-a", self._template, folder], check=True)
        pickup = self._forgetful if history.seen == "never" else self._recording
        try:
            return _Game(history, folder / "shop", pickup, self._model).play()
        finally:
            shutil.rmtree(folder)

    def shortest(self, history):
        """The history without the operations that its fault does not need."""
        for shorter in _without_one_operation(history):
            if self.play(shorter).faults:
                return self.shortest(shorter)
        return history

    def report(self, history, outcome):
        return f"seed {history.seed}: {outcome.faults[0]}\n{self.shortest(history).script}\n"


def _without_one_operation(history):
    before, after = history.before, history.after
    for n in reversed(range(len(after))):
        if rest := after[:n] + after[n + 1 :]:
            yield replace(history, after=(*rest[:-1], Step(rest[-1].command, is_judged=True)))
    for n in range(len(before)):
        yield replace(history, before=before[:n] + before[n + 1 :])


def _make_template(folder):
    files = {".gitignore": "*.log\n*.env\n", IGNORED_TASK_FILE: "v---\n"}
    files |= {path: f"t{n:03}\n" for n, path in enumerate(TRACKED)}
    Workspace.make(folder / "old", files=files, git=False)
    shop = Workspace.make(folder / "shop", "--template=", files=files)
    shop.git("checkout", "-b", "side")
    shop.commit("side", "src/money.py", "README.md")
    shop.git("checkout", "main")
    shop.commit("next", "lib/core/a.py", "docs/guide.md")
    shop.git("repack", "-adn")  # fewer files to copy
    an_hour_ago = time.time() - 3600
    for n, path in enumerate(files):
        for copy in ("shop", "old"):  # Git can overlook other bytes of the same size and mtime
            os.utime(folder / copy / path, (an_hour_ago + n, an_hour_ago + n))
    time.sleep(1 - time.time() % 1)  # its commits are packed, so only their second dates them
    return folder


class _Game:
    def __init__(self, history, path, pickup, model):
        self._history, self._path, self._pickup, self._model = history, path, pickup, model
        self._name = f"{path.parent.name}/shop"
        self._is_plain = history.format == "plain"
        self._file = path / (PLAIN_HANDOFF if self._is_plain else ".agent/handoff/latest.md")
        self._outcome = Outcome(Counter(histories=1))
        # What leaves no trace: the states in which the handoff was saved again, and dropped staged versions.
        self._later_starts = []
        self._dropped = set()
        self._committed_over = set()  # the commit shows, but not what was staged before it

    def play(self):
        self._sh("git update-index --refresh", *self._history.before)
        self._hand_off()
        for step in self._history.after:
            if self._history.seen == "never":
                self._play_unseen(step.command)
            else:
                self._sh(step.command)
            if step.is_judged and self._file.exists():
                self._judge()
        return self._outcome

    def _play_unseen(self, command):
        """Runs the command, and notes what it did that leaves no trace."""
        has_staged = any(start.staged for start in (self._at_handoff, *self._later_starts))
        before, written_ns = has_staged and self._model.read(self._path), self._written_ns
        times = has_staged and self._all_times()
        self._sh(command)
        if before:
            after = self._model.read(self._path)
            written = {path.name for path, _ in self._all_times().items() - times.items()}
            if written <= {".git", "index"} or after.commit.has_handoff > before.commit.has_handoff:
                self._dropped |= before.staged.keys() - after.staged.keys()
            elif command.startswith("git commit"):
                self._committed_over |= before.staged.keys() - after.staged.keys()
        self._written_ns = self._handoff_time_ns() or written_ns
        if self._written_ns != written_ns:
            self._later_starts.append(self._model.read(self._path))
            self._tick()

    def _all_times(self):
        return {path: path.lstat().st_ctime_ns for path in self._path.rglob("*")}

    def _sh(self, *lines):
        script, quiet = "\n".join(lines), subprocess.DEVNULL
        subprocess.run(["sh", "-c", script], cwd=self._path, stdin=quiet, stdout=quiet, stderr=quiet)

    def _handoff_time_ns(self):
        return self._file.stat().st_mtime_ns if self._file.exists() else None

    def _tick(self):
        """Waits until the file system's clock has moved."""
        probe = self._path.parent / "clock"
        probe.touch()
        started_ns = probe.stat().st_ctime_ns
        while probe.stat().st_ctime_ns == started_ns:
            time.sleep(0.001)
            probe.touch()

    def _hand_off(self):
        history, own = self._history, PLAIN_HANDOFF if self._is_plain else ".agent"
        self._write_handoff()
        self._written_ns = self._handoff_time_ns()
        self._as_written = self._at_handoff = self._model.read(self._path)
        self._tick()
        if history.seen == "when_written":
            self._show()
        if history.kept.startswith("committed"):
            alone = f"git add {own} && git commit -m handoff -- {own}"
            self._sh(alone if history.kept == "committed" else "git add -A && git commit -m handoff")
            committed = self._model.read(self._path)
            assert committed.commit.has_handoff
            # `git add -A` can overwrite a staged version, which is a change if the service saw it before.
            if history.seen != "when_written" or not committed.changed_paths(self._as_written):
                self._at_handoff = committed
            self._tick()
        if history.seen == "when_committed":
            self._show()
        if history.seen == "never" and history.seed % 4 == 0:
            self._sh("git status", "git diff", "git log")
            self._expect_consistent(self._drift())

    def _write_handoff(self):
        shop, is_ignored = Workspace(self._path), self._history.kept == "ignored"
        if self._is_plain:
            if is_ignored:
                shop.write(".git/info/exclude", PLAIN_HANDOFF)
            shop.write(PLAIN_HANDOFF, _PLAIN_TEXT.format(files="\n".join(f"- `{path}`" for path in _NAMED)))
            return
        has_fingerprint = self._history.format == "fingerprint"
        fingerprint = f'"{self._pickup.state(self._name).git.fingerprint}"' if has_fingerprint else None
        text = shop.text(files=_NAMED, step="Round each line", fingerprint=fingerprint)
        if is_ignored:
            shop.write(".agent/handoff/.gitignore", "*\n")
        for name in (SNAPSHOT, "latest.md"):
            shop.write(f".agent/handoff/{name}", text)

    def _drift(self):
        selection = Selection(self._name, handoff=PLAIN_HANDOFF if self._is_plain else None)
        return self._pickup.verdict(selection, Options(immediate=True)).drift

    def _expect_consistent(self, drift):
        self._outcome.counts["untouched workspaces"] += 1
        if drift.status != "consistent":
            self._fault(f"an untouched workspace is {drift.status}", drift)

    def _show(self):
        drift = self._drift()
        self._expect_consistent(drift)
        if drift.basis != "fingerprint" or drift.since.source == "fields":
            self._fault("no record of an untouched handoff", drift)

    def _judge(self):
        then, now, drift = self._at_handoff, self._model.read(self._path), self._drift()
        is_clear = drift.status == "consistent"
        if reason := self._why_either_answer_is_right(then, now):
            self._count(f"not judged, {reason}")
        elif now.is_like(then):
            self._count("unchanged")
            if not is_clear:
                self._false_alarm(drift)
        else:
            self._count("changed")
            if is_clear:
                self._missed("false all-clear", now, drift, counts=lambda path: True)
            elif drift.impact == "unrelated" and any(map(is_task_file, now.changed_paths(then))):
                self._missed("task file weighed unrelated", now, drift, counts=is_task_file)

    def _why_either_answer_is_right(self, then, now):
        """No content differs in any of these."""
        written = self._as_written
        if now.is_like(then) and now.untracked_again != then.untracked_again:
            return "a file left or rejoined the index"
        if now.head == then.head:
            return None
        is_undone = (now.branch, now.head) == (written.branch, written.head) and not now.changed_paths(then)
        if then.commit.has_handoff and (is_undone or now.is_like(then) or now.is_like(written)):
            return "the handoff's commit was amended or undone"
        if self._is_plain and now.commit.has_handoff and now.has_only_committed_the_work_of(written):
            return "the handoff and the work that it describes were committed"
        return None

    def _count(self, what):
        record = "without a record" if self._history.seen == "never" else "with a record"
        self._outcome.counts[f"{record}: {what}"] += 1

    def _false_alarm(self, drift):
        if self._history.seen == "never":
            self._count("false alarm")
        else:
            self._fault("false alarm", drift)

    def _missed(self, what, now, drift, counts):
        if self._history.seen == "never" and (kinds := self._traceless(now, counts)):
            self._count(f"no trace: {' + '.join(kinds)}")
        else:
            self._fault(what, drift)

    def _traceless(self, now, counts):
        """The kinds of change, named in the docs, that together account for every path that `counts`."""
        has_detached = self._at_handoff.branch and not now.branch and not now.changed_paths(self._at_handoff)
        has_reset_again = self._has_reset_unstamped and now.disk == self._at_handoff.disk
        if (
            self._is_plain
            and now.commit.has_handoff > self._at_handoff.commit.has_handoff
            and (
                (has_detached and self._is_same_second("checkout"))
                or (has_reset_again and self._is_same_second("reset"))
            )
        ):
            return ["HEAD moved in the handoff's second, before its commit"]
        is_datable = self._at_handoff.commit.has_handoff and now.commit.has_handoff
        dropped = self._dropped | (self._committed_over if counts is is_task_file else set())
        for then in [self._at_handoff, *([] if is_datable else self._later_starts)]:
            paths = set(filter(counts, now.changed_paths(then)))
            has_same_refs = now.branch == then.branch and (
                now.work_head == then.work_head or (self._is_plain and then.head in now.commit.ancestors)
            )
            is_dropped = self._history.format != "fingerprint" and all(
                path in dropped and now.disk.get(path) == then.disk.get(path) for path in paths
            )
            kinds = {"handoff saved again": then is not self._at_handoff, "staged version dropped": paths}
            if (
                (is_dropped or not paths)
                and (has_same_refs or counts is is_task_file)
                and any(kinds.values())
            ):
                return [kind for kind in kinds if kinds[kind]]
        return []

    def _is_same_second(self, command):
        """The reflog has whole seconds, and the later commit renews the files that would date the move."""
        lines = (self._path / ".git/logs/HEAD").read_text().splitlines()
        moved = [int(line.partition("\t")[0].split()[-2]) for line in lines if f"\t{command}: " in line]
        return moved[-1] <= self._written_ns // 10**9

    @property
    def _has_reset_unstamped(self):
        """Git does not write ORIG_HEAD again for a second reset from the same commit."""
        file = self._path / ".git/ORIG_HEAD"
        has_reset = any("reset --soft" in step.command for step in self._history.after)
        return has_reset and file.exists() and file.stat().st_mtime_ns <= self._written_ns

    def _fault(self, what, drift):
        self._count(f"FAULT, {what}")
        findings = [(finding.code, *finding.paths) for finding in drift.findings]
        self._outcome.faults.append(
            f"{what}: {drift.status} by {drift.since and drift.since.source}, {findings}"
        )
