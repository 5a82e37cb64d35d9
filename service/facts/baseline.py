"""The state that a handoff was written in, which drift is measured from."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

SinceSource = Literal[
    "record",  # Pickup kept the state itself
    "fields",  # the handoff names its commit
    "reflog",  # where HEAD was at the time of the handoff's file
    "commit",  # the commit that last changed the handoff
]
# Why an inferred state cannot be had, or cannot be trusted.
Doubt = Literal["short_reflog", "unlogged_move", "copied", "history_cut", "old_date", "work_not_there"]


@dataclass(frozen=True)
class Since:
    source: SinceSource
    commit: str | None  # None before the first commit
    at: datetime | None


@dataclass(frozen=True)
class Baseline:
    since: Since | None = None
    branch: str | None = None  # by the record or the reflog. Empty if detached, and None if not known.
    doubts: tuple[Doubt, ...] = ()
    record_unavailable: bool = False  # the store is down, so a record could be neither read nor taken

    @property
    def rests_on_the_commit(self) -> bool:
        return self.since is not None and self.since.source == "commit"


@dataclass(frozen=True)
class BranchFate:
    """What became of the handoff's branch, when the workspace is no longer on it."""

    is_gone: bool = False
    is_merged: bool = False  # its work has reached the present branch
