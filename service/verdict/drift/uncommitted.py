"""Findings about uncommitted work. Each path is named once, by what became of it."""

from collections.abc import Iterator
from dataclasses import replace

from service.facts.comparison import INDEX
from service.verdict.drift.head import moved_by_handoff_only
from service.verdict.drift.writer import FindingWriter
from service.verdict.model import DriftFinding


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
