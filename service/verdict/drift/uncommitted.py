"""Findings about uncommitted work."""

from collections.abc import Iterator
from dataclasses import replace

from service.facts.git import GitState
from service.verdict.drift.head import moved_by_handoff_only
from service.verdict.drift.writer import FindingWriter
from service.verdict.model import DriftFinding


def uncommitted_findings(write: FindingWriter) -> Iterator[DriftFinding]:
    for finding in _findings(write):
        if write.facts.lacks_autocrlf:
            yield replace(finding, remedy=f"{finding.remedy} {write.say('remedy.line_endings')}")
        else:
            yield finding


def _findings(write: FindingWriter) -> Iterator[DriftFinding]:
    git, comparison, say = write.facts.git, write.facts.uncommitted, write.say
    newly_dirty: set[str] = set()
    if git:
        yield from _against_the_dirty_flag(write, git)
        yield from _against_the_fingerprint(write, git)
        if write.recorded.dirty is False:
            newly_dirty = git.paths("seen") | comparison.hidden_edits
    if lost := comparison.lost - newly_dirty:
        yield write.by_paths("work_lost", lost)
    already_named = newly_dirty | comparison.differing
    if edited := comparison.edited - already_named:
        yield write.by_paths("edited_after_handoff", edited)
    if removed := sorted(comparison.maybe_removed - already_named):
        yield write.finding(
            "maybe_removed", "unknown", say("maybe_removed", paths=say.paths(removed)), removed
        )


def _against_the_fingerprint(write: FindingWriter, git: GitState) -> Iterator[DriftFinding]:
    comparison, say = write.facts.uncommitted, write.say
    if comparison.differing:
        impact, paths, remark = write.weigh(comparison.differing)
        clause = say("fingerprint_changed") + say("aside", text=say.paths(paths)) + remark
        yield write.finding("fingerprint_changed", impact, clause, paths)
    elif comparison.differs_somewhere:
        paths = [change.path for change in git.changes]
        yield write.finding("fingerprint_changed", "relevant", say("fingerprint_changed"), paths)


def _against_the_dirty_flag(write: FindingWriter, git: GitState) -> Iterator[DriftFinding]:
    if write.recorded.dirty is False:
        if dirty := git.paths("seen") | write.facts.uncommitted.hidden_edits:
            yield write.by_paths("became_dirty", dirty)
    elif write.recorded.dirty and git.dirty is False:
        yield write.finding("became_clean", "relevant", write.say(f"became_clean.{_fate_of_the_work(write)}"))


def _fate_of_the_work(write: FindingWriter) -> str:
    """What Git suggests has become of the uncommitted work."""
    history, stashed = write.facts.history, write.facts.stashed
    if not history or not history.gained or moved_by_handoff_only(write, history):
        return "stashed" if stashed else "lost"
    if history.paths is not None and write.weigh(history.paths).impact == "unrelated":
        return "stashed" if stashed else "unsure"
    return "both" if stashed else "committed"
