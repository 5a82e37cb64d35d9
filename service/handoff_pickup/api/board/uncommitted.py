"""What a workspace's page adds to the list of uncommitted files that the API gives."""

from handoff_pickup.app.pickup import UncommittedWork
from handoff_pickup.verdict.model import DriftCode, Verdict

_EDITS: tuple[DriftCode, ...] = ("became_dirty", "edited_after_handoff", "fingerprint_changed", "work_lost")


def changed_since_handoff(verdict: Verdict) -> list[str]:
    """The uncommitted files that the handoff's word, such as "completed", no longer covers."""
    edits = [finding for finding in verdict.drift.findings if finding.code in _EDITS]
    return [path for finding in edits for path in (*finding.paths, *finding.unlisted_paths)]


def is_change_located(verdict: Verdict) -> bool:
    """False if a fingerprint shows that some file has changed, but not which."""
    return not verdict.observation.facts.uncommitted.differs_somewhere


def unlisted_files(work: UncommittedWork) -> list[str]:
    """The files past the API's limit."""
    git = work.verdict.observation.facts.git
    if git is None or len(work.changes.files) == work.changes.files_total:
        return []
    changes = [change for change in git.changes if change.kind != "doubtful"]
    left_out = {file.path for file in work.changes.files} | {change.renamed_from for change in changes}
    return [change.path for change in changes if change.path not in left_out]
