"""What Git and the file system know of when a handoff was written, and so of the state at that time."""

import os
from dataclasses import replace
from functools import cached_property

from service.facts.baseline import Baseline, Since
from service.facts.git import GitState
from service.facts.record import Record
from service.files import FileVersion, real, signature
from service.git.folders import find_top
from service.git.origin import Origin, is_committed, read_origin
from service.git.reflog import Entry, Moment, read_reflog
from service.git.scan import Scan, ScanOf
from service.workspace.inference import as_time, came_with_a_copy, from_commit, from_reflog
from service.workspace.subject import Subject


class Provenance:
    """Git is asked only when an answer is needed, and at most once."""

    def __init__(self, subject: Subject, scan: Scan, scan_of: ScanOf) -> None:
        self._subject = subject
        self._scan = scan
        self._scan_of = scan_of
        self._file = subject.own_file and real(os.path.join(subject.workspace, subject.own_file))

    @cached_property
    def origin(self) -> Origin | None:
        """None unless the handoff is tracked in the workspace's own repository, and unmodified."""
        return self._origin_in(self._scan, self._file)

    @property
    def has_arrived_by_git(self) -> bool:
        origin = self.origin or self._origin_elsewhere
        return origin is not None and not origin.is_made_here

    def git_brought(self, file: str) -> bool:
        """Like `has_arrived_by_git`, for another file. `file` is a real path."""
        origin = self._origin_in(self._scan, file) or self._origin_in_another_repository(file)
        return origin is not None and not origin.is_made_here

    @cached_property
    def written_ns(self) -> int | None:
        """A checkout writes a committed file anew, so its commit tells the time if that is earlier."""
        by_file, origin = self._subject.written_ns, self.origin or self._origin_elsewhere
        return min(by_file, origin.committed_ns) if by_file is not None and origin else by_file

    @cached_property
    def saved_ns(self) -> int | None:
        file = signature(self._file) if self._file else None
        return file.ctime_ns if isinstance(file, FileVersion) and not self._origin_elsewhere else None

    def baseline(self, git: GitState, record: Record | None) -> Baseline:
        """By the strongest source that there is."""
        handoff, recorded = self._subject.handoff, self._subject.recorded
        if handoff.later_version:
            return Baseline()
        if record:
            return _from_record(record)
        if recorded.head is None:
            return self.inferred(git)
        at = handoff.metadata.created if self.written_ns is None else as_time(self.written_ns)
        stated = Since("fields", recorded.head.lower() or None, at)
        if recorded.branch is not None and (recorded.dirty is False or recorded.fingerprint):
            return Baseline(stated)
        if recorded.branch is not None and recorded.dirty:
            is_copy = not self.origin and self._moment and came_with_a_copy(self._scan, self._moment)
            return Baseline(stated, doubts=("copied",) if is_copy and git.dirty else ())
        # What the handoff leaves out is inferred, as it is for one that names no commit.
        inferred = self.inferred(git)
        needless = (
            "history_cut",
            "old_date",
            *(("short_reflog", "unlogged_move") if recorded.branch else ()),
        )
        doubts = tuple(doubt for doubt in inferred.doubts if doubt not in needless)
        return Baseline(inferred.since if self.has_arrived_by_git else stated, inferred.branch, doubts)

    def inferred(self, git: GitState) -> Baseline:
        handoff = self._subject.handoff
        if self.origin:
            baseline = from_commit(self.origin, handoff.metadata.created)
            if self.origin.is_made_here:
                written_ns = self.written_ns or self.origin.committed_ns
                then = from_reflog(self._scan, self._reflog, Moment(written_ns, written_ns), None)
                baseline = replace(baseline, branch=then.branch)
        elif self._moment:
            baseline = from_reflog(self._scan, self._reflog, self._moment, handoff.metadata.created)
        else:
            return Baseline()
        # Uncommitted work does not travel with a clone or a pull.
        is_there = git.dirty is not False and not self.has_arrived_by_git
        if handoff.speaks_of_uncommitted_work and not is_there:
            return replace(baseline, doubts=(*baseline.doubts, "work_not_there"))
        return baseline

    @property
    def _moment(self) -> Moment | None:
        return None if self.written_ns is None else Moment(self.written_ns, self.saved_ns or self.written_ns)

    @cached_property
    def _reflog(self) -> list[Entry]:
        return read_reflog(self._scan.checkout, "HEAD", self._subject.watch) if self._scan.status.head else []

    @cached_property
    def _origin_elsewhere(self) -> Origin | None:
        return self._origin_in_another_repository(self._file)

    def _origin_in_another_repository(self, file: str | None) -> Origin | None:
        """Such as a submodule, or a linked folder of shared notes."""
        top = file and find_top(os.path.dirname(file), self._subject.watch)
        scan = self._scan_of(top) if top and top != self._scan.top else None
        return self._origin_in(scan, file) if isinstance(scan, Scan) else None

    def _origin_in(self, scan: Scan, file: str | None) -> Origin | None:
        path = file and os.path.relpath(file, scan.top)
        if not (path and scan.status.head and is_committed(scan, path)):
            return None
        reflog = (
            self._reflog if scan is self._scan else read_reflog(scan.checkout, "HEAD", self._subject.watch)
        )
        return read_origin(scan.checkout, scan.status.head, path, reflog)


def _from_record(record: Record) -> Baseline:
    if record.inferred_commit:
        since = Since("commit", record.inferred_commit, as_time(record.written_ns))
    else:
        since = Since("record", record.head, as_time(record.taken_ns))
    return Baseline(since, record.branch or "")
