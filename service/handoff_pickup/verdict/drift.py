"""Compare what the handoff recorded with what the disk showed, and name each difference."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from typing import NamedTuple, get_args

from handoff_pickup import limits
from handoff_pickup.handoff.model import RecordedGit, means_detached
from handoff_pickup.pathnames import is_agent_path
from handoff_pickup.verdict.facts import INDEX, CheckFailure, GitState, History, Observation
from handoff_pickup.verdict.model import (
    CurrentGit,
    Drift,
    DriftCode,
    DriftFinding,
    DriftStatus,
    Impact,
    Options,
)
from handoff_pickup.verdict.phrases import Words, code


class Weighed(NamedTuple):
    impact: Impact
    paths: list[str]  # the task's first
    remark: str  # says why the impact is not `relevant`


class FindingWriter:
    def __init__(self, seen: Observation, say: Words) -> None:
        self.seen = seen
        self.facts = seen.facts
        self.recorded = seen.handoff.metadata.git or RecordedGit()
        self.say = say

    def finding(
        self,
        name: DriftCode,
        impact: Impact,
        clause: str,
        paths: Sequence[str] = (),
        remedy: str | None = None,
    ) -> DriftFinding:
        """`remedy` names a phrase, where the finding's own does not fit."""
        advice = self.say(f"remedy.{remedy or name}")
        listed, unlisted = tuple(paths[: limits.LISTED_PATHS]), tuple(paths[limits.LISTED_PATHS :])
        message = self.say.sentence(clause)
        return DriftFinding(
            name, impact, clause, message, advice, listed, len(paths), unlisted_paths=unlisted
        )

    def by_paths(self, name: DriftCode, changed: Iterable[str], phrase: str | None = None) -> DriftFinding:
        """A finding whose impact is that of its paths."""
        impact, paths, remark = self.weigh(changed)
        clause = self.say(phrase or name, paths=self.say.paths(paths)) + remark
        return self.finding(name, impact, clause, paths, remedy=phrase)

    def weigh(self, changed: Iterable[str]) -> Weighed:
        paths = sorted(set(changed))
        if own := self.facts.task.touched_by(paths):
            return Weighed("relevant", list(dict.fromkeys(own + paths)), "")
        if self.facts.anchored:
            return Weighed("unrelated", paths, self.say("not_the_tasks"))
        return Weighed("unknown", paths, self.say("unanchored"))

    def work_among(self, paths: Iterable[str]) -> list[str]:
        """The paths that are not the handoff's own."""
        return [path for path in paths if not is_agent_path(path) and path != self.seen.own_file]


def judge_drift(seen: Observation, options: Options) -> Drift:
    git, write = seen.facts.git, FindingWriter(seen, Words(options.lang))
    changes = (
        *operation_findings(write),
        *branch_findings(write, options.branch),
        *head_findings(write),
        *uncommitted_findings(write),
    )
    differences = [finding for finding in changes if finding.is_difference]
    findings = (*changes, *doubt_findings(write, differences), *unchecked_findings(write))
    return Drift(
        status=_status(findings, has_git=git is not None),
        impact=worst(finding.impact for finding in findings),
        basis=seen.facts.uncommitted.basis,
        recorded=seen.handoff.metadata.git,
        current=CurrentGit(git.branch or options.branch, git.head, git.dirty) if git else None,
        findings=findings,
        since=seen.facts.baseline.since,
    )


def worst(impacts: Iterable[Impact]) -> Impact:
    return max(impacts, key=get_args(Impact).index, default="none")


def _status(findings: tuple[DriftFinding, ...], *, has_git: bool) -> DriftStatus:
    if any(finding.is_difference for finding in findings):
        return "drifted"
    if any(finding.is_unverified for finding in findings):
        return "unverified"
    return "consistent" if has_git else "not_applicable"


def operation_findings(write: FindingWriter) -> Iterator[DriftFinding]:
    git, say = write.facts.git, write.say
    if not git or not git.operations:
        return
    clauses = [
        say("conflicts") if name == "conflicts" else say("operation_in_progress", operation=name)
        for name in git.operations
    ]
    conflicted = [change.path for change in git.changes if change.status == "conflicted"]
    yield write.finding("operation_in_progress", "relevant", say.series(clauses), conflicted)


def branch_findings(write: FindingWriter, stand_in: str | None) -> Iterator[DriftFinding]:
    """`stand_in` is the branch that a detached checkout stands for."""
    git, say, fate = write.facts.git, write.say, write.facts.branch_fate
    was = write.facts.baseline.branch if write.recorded.branch is None else write.recorded.branch
    if not git or was is None:
        return
    now = git.branch or stand_in
    if now and was.removeprefix("refs/heads/") == now.removeprefix("refs/heads/"):
        return
    if means_detached(was) and git.branch is None:
        return
    names = {
        "was": say("detached") if means_detached(was) else code(was),
        "now": code(now) if now else say("detached"),
    }
    remedy = "branch_gone" if fate.is_gone else "branch_changed"
    if fate.is_merged:
        remedy = "work_merged"
        yield write.finding("work_merged", "relevant", say("work_merged", **names))
    yield write.finding("branch_changed", "relevant", say("branch_changed", **names), remedy=remedy)


_CODES: dict[str, DriftCode] = {"ahead": "head_ahead", "behind": "head_behind", "diverged": "head_diverged"}


class _Effect(NamedTuple):
    """What the move did to the files."""

    impact: Impact
    clause: str
    paths: list[str]
    remedy: str | None = None


def head_findings(write: FindingWriter) -> Iterator[DriftFinding]:
    history, say = write.facts.history, write.say
    if history and history.relation == "unknown":
        base = code((write.recorded.head or _inferred_commit(write))[:12])
        yield write.finding(
            "head_unknown", "relevant", say("head_unknown", base=base) + _if_shallow(write, history)
        )
        if write.facts.inferred_history:
            yield _moved(write, write.facts.inferred_history, _inferred_commit(write)[:7])
    elif history:
        yield _moved(write, history, (write.recorded.head or history.base[:7])[:12])


def _inferred_commit(write: FindingWriter) -> str:
    since = write.facts.baseline.since
    return (since and since.commit) or ""


def _moved(write: FindingWriter, history: History, base: str) -> DriftFinding:
    name, count = _CODES[history.relation], history.gained or history.lost
    effect = _of_new_commits(write, history) if history.relation == "ahead" else _of_rewriting(write, history)
    clause = write.say(name, base=code(base), commits=write.say.commits(count), touching=effect.clause)
    finding = write.finding(name, effect.impact, clause, effect.paths, effect.remedy)
    return replace(finding, commits=history.commits[: limits.LISTED_COMMITS], commits_total=count)


def moved_by_handoff_only(write: FindingWriter, history: History, along_with: Set[str] = frozenset()) -> bool:
    """True if the new commits changed nothing but the handoff, and perhaps the paths `along_with` it."""

    def has_other_work(paths: Iterable[str]) -> bool:
        return any(path not in along_with for path in write.work_among(paths))

    is_fully_known = history.paths is not None and len(history.commits) == history.gained
    if history.relation != "ahead" or not is_fully_known or has_other_work(history.paths or ()):
        return False
    plain_commits = [commit for commit in history.commits if not commit.is_merge]
    return bool(plain_commits) and all(
        commit.paths and not has_other_work(commit.paths) for commit in plain_commits
    )


def _committed_the_handoff_with_its_work(write: FindingWriter, history: History) -> bool:
    """The usual way to commit a `HANDOFF.md`. The record shows that the work is just as it was described."""
    if write.recorded.head is not None or write.seen.own_file not in (history.paths or ()):
        return False
    return moved_by_handoff_only(write, history, along_with=write.facts.uncommitted.committed_unchanged)


def _of_new_commits(write: FindingWriter, history: History) -> _Effect:
    say = write.say
    if history.paths is None:
        return _Effect("unknown", say("paths_unknown"), [])
    if moved_by_handoff_only(write, history):
        return _Effect("none", say("only_handoff"), [], remedy="only_handoff")
    if _committed_the_handoff_with_its_work(write, history):
        return _Effect("none", say("handoff_with_its_work"), [], remedy="only_handoff")
    impact, paths, remark = write.weigh(_changed_work(write, history))
    return _Effect(
        impact, say("touching", paths=say.paths(paths)) + remark if paths else say("no_files"), paths
    )


def _changed_work(write: FindingWriter, history: History) -> list[str]:
    """Each new commit's paths count too: a change that was made and reverted is worth knowing of."""
    new_commits = (commit for commit in history.commits if commit.hash not in history.replayed)
    return write.work_among(
        [*(history.paths or ()), *(path for commit in new_commits for path in commit.paths)]
    )


def _of_rewriting(write: FindingWriter, history: History) -> _Effect:
    say, shallow = write.say, _if_shallow(write, history)
    if history.paths is None:
        return _Effect("relevant", shallow, [])
    if history.keeps_patches and (changed := _changed_work(write, history)):  # as good as a merge
        impact, paths, remark = write.weigh(changed)
        return _Effect(impact, say("rebased", paths=say.paths(paths)) + remark, paths, remedy="head_ahead")
    paths = write.weigh(write.work_among(history.paths)).paths
    if not paths:
        return _Effect("unrelated", say("same_tree") + shallow, [])
    return _Effect("relevant", say("touching", paths=say.paths(paths)) + shallow, paths)


def _if_shallow(write: FindingWriter, history: History) -> str:
    return write.say("shallow") if history.shallow else ""


def uncommitted_findings(write: FindingWriter) -> Iterator[DriftFinding]:
    for finding in (*_work_that_is_gone(write), *_edits(write)):
        if write.facts.lacks_autocrlf:
            yield replace(finding, remedy=f"{finding.remedy} {write.say('remedy.line_endings')}")
        else:
            yield finding


def doubt_findings(write: FindingWriter, differences: list[DriftFinding]) -> Iterator[DriftFinding]:
    """Name what the file times cannot vouch for, unless the known differences account for it."""
    comparison, say = write.facts.uncommitted, write.say
    paths = comparison.maybe_removed or (frozenset() if differences else comparison.touched_elsewhere)
    if listed := sorted(paths - {INDEX}):
        yield write.finding("maybe_removed", "unknown", say("maybe_removed", paths=say.paths(listed)), listed)
    elif paths and all(finding.impact != "relevant" for finding in differences):
        yield write.finding("maybe_removed", "unknown", say("git_was_used"))


def _has_become_clean(write: FindingWriter) -> bool:
    return bool(write.recorded.dirty and write.facts.git and write.facts.git.dirty is False)


def _work_that_is_gone(write: FindingWriter) -> Iterator[DriftFinding]:
    comparison, is_all = write.facts.uncommitted, _has_become_clean(write)
    findings = []
    if comparison.stashed:
        findings.append(write.by_paths("became_clean", comparison.stashed, phrase="in_the_stash"))
    if comparison.lost:
        findings.append(write.by_paths("work_lost", comparison.lost))
    # All that the handoff left half-done is the task's, whether or not it names the files.
    yield from (replace(finding, impact="relevant") if is_all else finding for finding in findings)
    if is_all and not comparison.is_by_record and (fate := _likely_fate(write)):
        yield write.finding("became_clean", "relevant", write.say(f"became_clean.{fate}"))


def _likely_fate(write: FindingWriter) -> str | None:
    """Guess what became of the work. None if it was committed, which the finding about HEAD reports."""
    history, stashed = write.facts.history, write.facts.stashed
    if not history or not history.gained or moved_by_handoff_only(write, history):
        return "stashed" if stashed else "lost"
    if history.paths is None or write.weigh(history.paths).impact != "relevant":
        return "stashed" if stashed else "unsure"
    if stashed:
        return "both"
    return None if history.relation == "ahead" else "unsure"


def _edits(write: FindingWriter) -> Iterator[DriftFinding]:
    git, comparison, recorded = write.facts.git, write.facts.uncommitted, write.recorded
    uncommitted = [change.path for change in git.changes] if git else []
    edited = comparison.edited
    if git and recorded.dirty is False and not comparison.is_by_record:
        edited |= git.paths("seen")
    if in_git := edited.intersection(uncommitted):
        if recorded.dirty is False:
            edited -= in_git
            yield write.by_paths("became_dirty", in_git)
        elif git and git.differs_from(recorded.fingerprint):
            edited = frozenset()
            yield write.by_paths("fingerprint_changed", comparison.edited, phrase="edited_after_handoff")
    if edited:
        yield write.by_paths("edited_after_handoff", edited)
    if comparison.differs_somewhere and not _has_become_clean(write):
        yield write.finding("fingerprint_changed", "relevant", write.say("fingerprint_changed"), uncommitted)


def unchecked_findings(write: FindingWriter) -> Iterator[DriftFinding]:
    facts, say = write.facts, write.say
    if clause := _what_is_not_recorded(write):
        yield write.finding("not_recorded", "unknown", clause)
    else:
        for doubt in facts.baseline.doubts:
            yield write.finding("not_recorded", "unknown", say(f"doubt.{doubt}"), remedy=f"doubt.{doubt}")
    for gap in facts.uncommitted.gaps:
        remedy = "ignored_workspace" if gap == "upload_to_ignored_workspace" else None
        yield write.finding("not_recorded", "unknown", say(f"not_recorded.{gap}"), remedy=remedy)
    if not facts.in_git and write.seen.handoff.metadata.git:
        yield _unreadable(write, CheckFailure("no_repository"))
    for trouble in facts.troubles:
        yield _unreadable(write, trouble)
    if facts.baseline.record_unavailable:
        yield write.finding("record_unavailable", "none", say("record_unavailable"))


def _what_is_not_recorded(write: FindingWriter) -> str | None:
    git, say = write.facts.git, write.say
    if write.seen.handoff.later_version:
        return say("not_recorded.version")
    if _is_left_to_inference(write):
        return None
    if write.facts.in_git and write.recorded == RecordedGit():
        return say("not_recorded.block")
    if git and (missing := _missing_fields(write, git)):
        return say("not_recorded.fields", fields=say.series([say(f"field.{name}") for name in missing]))
    return None


def _is_left_to_inference(write: FindingWriter) -> bool:
    """Another tool's handoff need not name its commit. The dbk protocol requires that it does."""
    baseline = write.facts.baseline
    was_inferred = baseline.since is not None or bool(baseline.doubts)
    return write.seen.handoff.format == "other" and write.recorded.head is None and was_inferred


def _missing_fields(write: FindingWriter, git: GitState) -> list[str]:
    """List what is neither recorded nor inferred. Without `dirty`, the file times tell."""
    recorded, baseline = write.recorded, write.facts.baseline
    is_missing = {
        "branch": recorded.branch is None and baseline.branch is None and not baseline.rests_on_the_commit,
        # An empty head says "no commits yet", which tells nothing once there are some.
        "head": recorded.head is None or (recorded.head == "" and git.head is not None),
    }
    return [name for name in is_missing if is_missing[name]]


def _unreadable(write: FindingWriter, trouble: CheckFailure) -> DriftFinding:
    say = write.say
    detail = ": ".join(filter(None, [say.paths(trouble.paths), trouble.detail]))
    clause = say(trouble.cause, where=say("aside", text=detail) if detail else "", detail=trouble.detail)
    return write.finding("git_unreadable", "unknown", clause, trouble.paths, remedy=trouble.cause)
