"""How the uncommitted work compares with what it was when the handoff was written."""

from dataclasses import dataclass, replace
from typing import Literal

from service.facts.git import Trouble

Basis = Literal["fields", "timestamps", "fingerprint"]
# Why no comparison could be made. Uploaded text has no file time to compare with.
Gap = Literal["upload", "upload_to_ignored_workspace"]
INDEX = ".git/index"  # stands among the doubts for the versions that were only staged


@dataclass(frozen=True)
class Comparison:
    basis: Basis = "fields"
    edited: frozenset[str] = frozenset()
    lost: frozenset[str] = frozenset()  # uncommitted work that is gone
    stashed: frozenset[str] = frozenset()  # uncommitted work that a stash holds, byte for byte
    committed_unchanged: frozenset[str] = frozenset()  # work that has been committed just as it was
    is_by_record: bool = False  # then these paths are all that differs
    differs_somewhere: bool = False  # the handoff's fingerprint no longer matches, and no path is known
    maybe_removed: frozenset[str] = frozenset()  # files and `folders/` that the times cannot vouch for
    # The same outside the task. They rule out `consistent`, but are not worth a finding beside a difference.
    touched_elsewhere: frozenset[str] = frozenset()
    troubles: tuple[Trouble, ...] = ()
    gaps: tuple[Gap, ...] = ()

    def with_files_beyond_git(self, other: "Comparison") -> "Comparison":
        """Add what the times say of files that Git does not see. The result is only as exact as they are."""
        return replace(
            self,
            basis="timestamps" if other.basis == "timestamps" else self.basis,
            edited=self.edited | other.edited,
            maybe_removed=self.maybe_removed | other.maybe_removed,
            gaps=tuple(dict.fromkeys(self.gaps + other.gaps)),
        )
