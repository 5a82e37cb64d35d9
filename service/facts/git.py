"""What Git said about a checkout."""

from dataclasses import dataclass
from typing import Literal

ChangeStatus = Literal["modified", "added", "deleted", "renamed", "untracked", "conflicted"]
Relation = Literal["ahead", "behind", "diverged", "unknown"]
Cause = Literal[
    "no_repository",
    "outside_root",
    "broken",
    "timeout",
    "unreadable_files",
    "filtered_files",
    "too_many_files",
]


@dataclass(frozen=True)
class Trouble:
    """Something that could not be checked."""

    cause: Cause
    detail: str = ""
    paths: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Change:
    """One uncommitted path."""

    path: str
    status: ChangeStatus
    digest: str = ""
    # hidden: an index flag keeps it from `git status`. doubtful: it may in fact be unchanged.
    kind: Literal["seen", "hidden", "doubtful"] = "seen"
    renamed_from: str | None = None


@dataclass(frozen=True)
class GitState:
    branch: str | None  # None when detached
    head: str | None  # None before the first commit
    changes: tuple[Change, ...]
    operations: tuple[str, ...]
    dirty: bool | None  # None when only files that could not be read might make it so
    fingerprint: str | None


@dataclass(frozen=True)
class Commit:
    hash: str
    subject: str
    paths: tuple[str, ...] = ()
    is_merge: bool = False


@dataclass(frozen=True)
class History:
    """How HEAD stands to the recorded commit, when they differ."""

    relation: Relation
    shallow: bool = False
    gained: int = 0
    lost: int = 0
    commits: tuple[Commit, ...] = ()  # the gained ones, or the lost ones if there are none
    paths: tuple[str, ...] | None = None  # where the two trees differ; None if they cannot be read
