"""Findings about the branch, and about a merge or the like that is in progress."""

from collections.abc import Iterator

from service.handoff.model import means_detached
from service.verdict.drift.writer import FindingWriter
from service.verdict.model import DriftFinding
from service.verdict.wording import code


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
