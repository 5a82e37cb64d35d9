"""Findings about the branch, and about a merge or the like that is in progress."""

from collections.abc import Iterator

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
    git, was, say = write.facts.git, write.recorded.branch, write.say
    if not git or was is None:
        return
    now = git.branch or stand_in
    if now and was.removeprefix("refs/heads/") == now.removeprefix("refs/heads/"):
        return
    if means_detached(was) and git.branch is None:
        return
    clause = say(
        "branch_changed",
        was=say("detached") if means_detached(was) else code(was),
        now=code(now) if now else say("detached"),
    )
    yield write.finding("branch_changed", "relevant", clause)


def means_detached(recorded_branch: str) -> bool:
    text = recorded_branch.lower()
    return (
        text in ("", "null", "~")  # `git branch --show-current` printed nothing
        or text == "head"  # `git rev-parse --abbrev-ref HEAD`
        or text.removeprefix("(").removesuffix(")") == "detached"  # `git status --porcelain=v2`
        or text.startswith("(no branch")  # `git branch`, during a rebase
        or (" " in text and "detached" in text)  # "HEAD detached at 1a2b3c4"; a real name has no space
    )
