"""How the uncommitted work compares with what it was when the handoff was written."""

from dataclasses import dataclass
from typing import Literal, get_args

from service.facts.git import Trouble

Basis = Literal["fields", "timestamps", "fingerprint"]
# Why no comparison could be made. Uploaded text has no file time to compare with.
Gap = Literal["upload", "upload_to_ignored_workspace"]


@dataclass(frozen=True)
class Comparison:
    basis: Basis = "fields"
    edited: frozenset[str] = frozenset()
    maybe_removed: frozenset[str] = frozenset()
    hidden_edits: frozenset[str] = frozenset()  # these make a tree dirty, though `git status` calls it clean
    lost: frozenset[str] = frozenset()  # uncommitted work that is gone
    committed_unchanged: frozenset[str] = frozenset()  # work that has been committed just as it was
    differs_somewhere: bool = False  # the handoff's fingerprint no longer matches
    differing: frozenset[str] = frozenset()  # where, if that is known
    troubles: tuple[Trouble, ...] = ()
    gaps: tuple[Gap, ...] = ()
    is_partial: bool = False  # it covers only some of the files, and leaves the rest to other evidence

    def __or__(self, other: "Comparison") -> "Comparison":
        bases = (self.basis, other.basis)
        return Comparison(
            # If anything went by time, the result is only as exact as file times are.
            basis="timestamps" if "timestamps" in bases else max(bases, key=get_args(Basis).index),
            edited=self.edited | other.edited,
            maybe_removed=self.maybe_removed | other.maybe_removed,
            hidden_edits=self.hidden_edits | other.hidden_edits,
            lost=self.lost | other.lost,
            committed_unchanged=self.committed_unchanged | other.committed_unchanged,
            differing=self.differing | other.differing,
            troubles=self.troubles + other.troubles,
            differs_somewhere=self.differs_somewhere or other.differs_somewhere,
            gaps=other.gaps + self.gaps,
        )
