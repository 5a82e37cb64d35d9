"""How the uncommitted work compares with what it was when the handoff was written."""

from dataclasses import dataclass
from typing import Literal, get_args

Basis = Literal["fields", "timestamps", "fingerprint"]
# Why no comparison could be made. Uploaded text has no file time to compare with.
Gap = Literal["upload", "upload_to_ignored_workspace"]


@dataclass(frozen=True)
class Comparison:
    basis: Basis = "fields"
    edited: frozenset[str] = frozenset()
    maybe_removed: frozenset[str] = frozenset()
    hidden_edits: frozenset[str] = frozenset()  # these make a tree dirty, though `git status` calls it clean
    differs_somewhere: bool = False  # the content differs, and it is not known in which paths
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
            differs_somewhere=self.differs_somewhere or other.differs_somewhere,
            gaps=other.gaps + self.gaps,
        )
