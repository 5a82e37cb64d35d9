"""Findings about what could not be compared. All but `record_unavailable` rule out `consistent`."""

from collections.abc import Iterator

from service.facts.git import GitState, Trouble
from service.handoff.model import RecordedGit
from service.verdict.drift.writer import FindingWriter
from service.verdict.model import DriftFinding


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
        yield _unreadable(write, Trouble("no_repository"))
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


def _unreadable(write: FindingWriter, trouble: Trouble) -> DriftFinding:
    say = write.say
    detail = ": ".join(filter(None, [say.paths(trouble.paths), trouble.detail]))
    clause = say(trouble.cause, where=say("aside", text=detail) if detail else "", detail=trouble.detail)
    return write.finding("git_unreadable", "unknown", clause, trouble.paths, remedy=trouble.cause)
