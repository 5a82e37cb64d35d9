"""Compares what the handoff recorded with what the disk showed (R6, R7)."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import get_args

from service import limits
from service.facts.git import GitState, History, Trouble
from service.facts.observation import Observation
from service.handoff.model import RecordedGit
from service.pathnames import is_agent_path
from service.verdict.model import (
    Basis,
    CurrentGit,
    Drift,
    DriftCode,
    DriftFinding,
    DriftStatus,
    Impact,
    Options,
)
from service.verdict.wording import Words, code

# A branch's name has no space or tilde, so none of the longer forms can be one.
_DETACHED = re.compile(r"|head|\(?detached\)?|null|~|\(no branch.*|(?=.* ).*detached.*", re.IGNORECASE)


def judge_drift(seen: Observation, options: Options) -> Drift:
    git, recorded = seen.facts.git, seen.handoff.metadata.git
    findings = tuple(_Comparison(seen, options).findings())
    status: DriftStatus = "consistent" if git else "not_applicable"
    if any(finding.is_difference for finding in findings):
        status = "drifted"
    elif any(finding.is_unverified for finding in findings):
        status = "unverified"
    return Drift(
        status=status,
        impact=worst(finding.impact for finding in findings),
        basis=_basis(seen),
        recorded=recorded,
        current=CurrentGit(git.branch or options.branch, git.head, git.dirty) if git else None,
        findings=findings,
    )


def worst(impacts: Iterable[Impact]) -> Impact:
    return max(impacts, key=get_args(Impact).index, default="none")


def _basis(seen: Observation) -> Basis:
    git, timing, recorded = seen.facts.git, seen.facts.timing, seen.handoff.metadata.git or RecordedGit()
    if timing and (timing.edited or seen.facts.ignored_whole):
        return "timestamps"
    if recorded.fingerprint and git and git.fingerprint:
        return "fingerprint"
    return "timestamps" if timing and (not git or (recorded.dirty and git.dirty)) else "fields"


class _Comparison:
    def __init__(self, seen: Observation, options: Options) -> None:
        self.seen = seen
        self.facts = seen.facts
        self.recorded = seen.handoff.metadata.git or RecordedGit()
        self.stand_in_branch = options.branch
        self.say = Words(options.lang)

    def findings(self) -> Iterator[DriftFinding]:
        git, troubles = self.facts.git, self.facts.troubles
        if git:
            yield from self._operations(git)
            yield from self._branch(git)
            if self.facts.history:
                yield self._head(self.facts.history)
            yield from self._uncommitted(git)
        if not self.facts.in_git and self.seen.handoff.metadata.git:
            troubles = (Trouble("no_repository"), *troubles)
        yield from self._by_time()
        yield from self._not_recorded()
        yield from map(self._unreadable, troubles)

    def _finding(
        self,
        name: DriftCode,
        impact: Impact,
        clause: str,
        paths: Sequence[str] = (),
        remedy: str | None = None,
    ) -> DriftFinding:
        advice = self.say(f"remedy.{remedy or name}")
        listed = tuple(paths[: limits.LISTED_PATHS])
        return DriftFinding(name, impact, clause, self.say.sentence(clause), advice, listed, len(paths))

    def _weigh(self, paths: Iterable[str]) -> tuple[Impact, list[str], str]:
        """The impact, the paths with the task's first, and a remark on them."""
        paths = sorted(set(paths))
        if own := self.facts.task.touched_by(paths):
            return "relevant", list(dict.fromkeys(own + paths)), ""
        if self.facts.anchored:
            return "unrelated", paths, self.say("not_the_tasks")
        return "unknown", paths, self.say("unanchored")

    def _by_paths(self, name: DriftCode, changed: Iterable[str]) -> DriftFinding:
        impact, paths, remark = self._weigh(changed)
        return self._finding(name, impact, self.say(name, paths=self.say.paths(paths)) + remark, paths)

    def _operations(self, git: GitState) -> Iterator[DriftFinding]:
        if git.operations:
            clauses = [
                self.say("conflicts")
                if name == "conflicts"
                else self.say("operation_in_progress", operation=name)
                for name in git.operations
            ]
            conflicted = [change.path for change in git.changes if change.status == "conflicted"]
            yield self._finding("operation_in_progress", "relevant", self.say.series(clauses), conflicted)

    def _branch(self, git: GitState) -> Iterator[DriftFinding]:
        if self.recorded.branch is None:
            return
        was, now = self.recorded.branch, git.branch or self.stand_in_branch
        was_detached = _DETACHED.fullmatch(was) is not None
        if now and was.removeprefix("refs/heads/") == now.removeprefix("refs/heads/"):
            return
        if not (was_detached and git.branch is None):
            detached = self.say("detached")
            clause = self.say(
                "branch_changed",
                was=detached if was_detached else code(was),
                now=code(now) if now else detached,
            )
            yield self._finding("branch_changed", "relevant", clause)

    def _work(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if not is_agent_path(path) and path != self.seen.own_file]

    def _moved_by_handoff_only(self, history: History) -> bool:
        own = [commit for commit in history.commits if not commit.is_merge]
        return (
            history.relation == "ahead"
            and history.paths is not None
            and not self._work(history.paths)
            and len(history.commits) == history.gained
            and bool(own)
            and all(commit.paths and not self._work(commit.paths) for commit in own)
        )

    def _head(self, history: History) -> DriftFinding:
        base = code((self.recorded.head or "")[:12])
        shallow = self.say("shallow") if history.shallow else ""
        if history.relation == "unknown":
            return self._finding("head_unknown", "relevant", self.say("head_unknown", base=base) + shallow)
        changed = self._work(history.paths or ())
        if history.relation == "ahead":  # a change that was made and reverted is worth knowing of too
            changed += (path for commit in history.commits for path in self._work(commit.paths))
        impact, paths, remark = self._weigh(changed)
        touching, remedy = self.say("touching", paths=self.say.paths(paths)), None
        name: DriftCode = "head_ahead"
        if history.relation != "ahead":
            name = "head_behind" if history.relation == "behind" else "head_diverged"
            is_same_tree = history.paths is not None and not paths
            impact = "unrelated" if is_same_tree else "relevant"
            touching = (self.say("same_tree") if is_same_tree else touching if paths else "") + shallow
        elif history.paths is None:
            impact, touching = "unknown", self.say("paths_unknown")
        elif self._moved_by_handoff_only(history):
            impact, touching, remedy = "none", self.say("only_handoff"), "only_handoff"
        elif paths:
            touching += remark
        else:
            touching = self.say("no_files")
        count = history.gained or history.lost
        clause = self.say(name, base=base, commits=self.say.commits(count), touching=touching)
        finding = self._finding(name, impact, clause, paths, remedy)
        return replace(finding, commits=history.commits[: limits.LISTED_COMMITS], commits_total=count)

    def _hidden_edits(self, git: GitState) -> set[str]:
        """A writer cannot see these either, so only those made since it wrote are a difference."""
        hidden = set(self.facts.task.select(change.path for change in git.changes if change.kind == "hidden"))
        if timing := self.facts.timing:
            return hidden & {*timing.edited, *timing.maybe_removed}
        return set() if self.recorded.fingerprint else hidden

    def _uncommitted(self, git: GitState) -> Iterator[DriftFinding]:
        if self.recorded.dirty is False:
            dirty = self._hidden_edits(git) | {change.path for change in git.changes if change.kind == "seen"}
            if dirty:
                yield self._by_paths("became_dirty", dirty)
        elif self.recorded.dirty and git.dirty is False:
            yield self._finding("became_clean", "relevant", self.say(f"became_clean.{self._fate()}"))
        if self.recorded.fingerprint and git.fingerprint not in (None, self.recorded.fingerprint):
            paths = [change.path for change in git.changes]
            yield self._finding("fingerprint_changed", "relevant", self.say("fingerprint_changed"), paths)

    def _fate(self) -> str:
        """What Git suggests has become of the uncommitted work."""
        history, stashed = self.facts.history, self.facts.stashed
        if not history or not history.gained or self._moved_by_handoff_only(history):
            return "stashed" if stashed else "lost"
        if history.paths is not None and self._weigh(history.paths)[0] == "unrelated":
            return "stashed" if stashed else "unsure"
        return "both" if stashed else "committed"

    def _by_time(self) -> Iterator[DriftFinding]:
        timing, git = self.facts.timing, self.facts.git
        if not timing or self.seen.handoff.later_version:
            return
        reported = self._hidden_edits(git) if git and self.recorded.dirty is False else set()
        if edited := set(timing.edited) - reported:
            yield self._by_paths("edited_after_handoff", edited)
        if removed := [path for path in timing.maybe_removed if path not in reported]:
            clause = self.say("maybe_removed", paths=self.say.paths(removed))
            yield self._finding("maybe_removed", "unknown", clause, removed)

    def _not_recorded(self) -> Iterator[DriftFinding]:
        git, recorded, clauses = self.facts.git, self.recorded, []
        if self.seen.handoff.later_version:
            clauses.append(self.say("not_recorded.version"))
        elif self.facts.in_git and recorded == RecordedGit():
            clauses.append(self.say("not_recorded.block"))
        elif git:
            missing = {
                "branch": recorded.branch is None,
                "head": recorded.head is None or (not recorded.head and git.head is not None),
                "dirty": recorded.dirty is None and not recorded.fingerprint,
            }
            if names := [self.say(f"field.{name}") for name, is_missing in missing.items() if is_missing]:
                clauses.append(self.say("not_recorded.fields", fields=self.say.series(names)))
            if recorded.dirty and git.dirty and not recorded.fingerprint and not self.facts.timing:
                clauses.append(self.say("not_recorded.upload"))
        elif not self.facts.in_git and not self.facts.timing and self.facts.anchored:
            clauses.append(self.say("not_recorded.upload"))
        yield from (self._finding("not_recorded", "unknown", clause) for clause in clauses)
        if self.facts.ignored_whole and not self.facts.timing:
            yield self._finding("not_recorded", "unknown", self.say("ignored_whole"), remedy="ignored_whole")

    def _unreadable(self, trouble: Trouble) -> DriftFinding:
        detail = ": ".join(filter(None, [self.say.paths(trouble.paths), trouble.detail]))
        where = self.say("aside", text=detail) if detail else ""
        clause = self.say(trouble.cause, where=where, detail=trouble.detail)
        return self._finding("git_unreadable", "unknown", clause, trouble.paths, trouble.cause)
