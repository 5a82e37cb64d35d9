"""What Git said about a checkout."""

from dataclasses import dataclass
from typing import Literal

ChangeStatus = Literal["modified", "added", "deleted", "renamed", "untracked", "conflicted"]
ChangeKind = Literal[
    "seen",  # `git status` shows it
    "hidden",  # `git status` overlooks it, or an index flag tells it to
    "doubtful",  # it could not be compared, and may in fact be unchanged
]
Relation = Literal["ahead", "behind", "diverged", "unknown"]
Cause = Literal[
    "no_repository",
    "outside_root",
    "broken",
    "git_too_old",  # for this repository's format
    "refs_elsewhere",
    "timeout",
    "unreadable_files",
    "filtered_files",
    "too_many_files",
    "too_many_paths",
    "too_large",
]


@dataclass(frozen=True)
class Trouble:
    """Something that could not be checked."""

    cause: Cause
    detail: str = ""
    paths: tuple[str, ...] = ()

    @property
    def may_pass_unnoticed(self) -> bool:
        """True if it can end with no change to any file, as a slow disk or a lack of memory does."""
        return self.cause in ("timeout", "broken", "git_too_old")


@dataclass(frozen=True, slots=True)
class Change:
    """One uncommitted path."""

    path: str
    status: ChangeStatus
    content: str = ""  # a digest of what is on the disk
    staged: str | None = None  # the blob in the index, if it differs from both HEAD's and the disk's
    kind: ChangeKind = "seen"
    renamed_from: str | None = None

    @property
    def digest(self) -> str:
        """Recorded fingerprints are made of these, so the spelling must never change."""
        return f"{self.staged}+{self.content}" if self.staged else self.content


@dataclass(frozen=True)
class GitState:
    branch: str | None  # None when detached
    head: str | None  # None before the first commit
    changes: tuple[Change, ...]
    operations: tuple[str, ...]  # a merge, a rebase and the like that is in progress
    dirty: bool | None  # None when only files that could not be read might make it so
    fingerprint: str | None  # None when a file could not be compared
    other_fingerprint: str | None = None  # another spelling of the same state, which handoffs may hold

    def differs_from(self, fingerprint: str | None) -> bool:
        """False too if either fingerprint is missing."""
        return bool(fingerprint and self.fingerprint) and fingerprint not in (
            self.fingerprint,
            self.other_fingerprint,
        )

    def paths(self, kind: ChangeKind) -> set[str]:
        return {change.path for change in self.changes if change.kind == kind}


@dataclass(frozen=True)
class Commit:
    hash: str
    subject: str
    paths: tuple[str, ...] = ()
    is_merge: bool = False


@dataclass(frozen=True)
class History:
    """How HEAD stands to the commit that the handoff was written on, when they differ."""

    relation: Relation
    shallow: bool = False
    gained: int = 0  # commits that only HEAD has
    lost: int = 0  # commits that only the recorded commit has
    commits: tuple[Commit, ...] = ()  # the gained ones, or the lost ones if there are none
    paths: tuple[str, ...] | None = None  # where the two trees differ; None if they cannot be read
    base: str = ""  # that commit's full hash, unless it is unknown
    keeps_patches: bool = False  # each lost commit has a gained one with the same patch, as after a rebase
    replayed: frozenset[str] = frozenset()  # the hashes of those
