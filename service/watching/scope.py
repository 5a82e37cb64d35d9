"""What tells whether a kept value is still true."""

import time
from dataclasses import dataclass, field

from service import limits
from service.files import Signature, signature


@dataclass(eq=False)
class Scope:
    """A set of watched folders, and a count of the changes in them."""

    layout_only: bool = False  # only folders that come, go or move count as changes
    generation: int = 0  # rises with each change
    layout_generation: int = 0  # rises when the set of folders to watch may have changed
    used_at: float = 0.0
    descriptors: set[int] = field(default_factory=set)

    def note_change(self, *, is_layout: bool) -> None:
        if is_layout:
            self.layout_generation += 1
        if is_layout or not self.layout_only:
            self.generation += 1


@dataclass(frozen=True)
class Proof:
    """What a value was read from. The value is true for as long as none of this has changed."""

    scope: Scope
    generation: int  # the scope's, before the reading began
    started: float
    stat_checks: dict[str, Signature]  # for what raises no event, such as the rename of a parent folder
    relies_on: tuple["Proof", ...]

    def holds(self, longest_age: float | None = None) -> bool:
        """The caller must first have applied the kernel's pending events."""
        now = time.monotonic()
        self.scope.used_at = now
        return (
            self.scope.generation == self.generation
            # A write through `mmap` or through a hard link elsewhere raises no event.
            and now - self.started < (longest_age or limits.KEEP_SECONDS)
            and all(signature(path) == seen for path, seen in self.stat_checks.items())
            and all(other.holds(longest_age) for other in self.relies_on)
        )

    def has_had_an_event(self) -> bool:
        """The part of `holds` that needs no system call."""
        return self.scope.generation != self.generation or any(
            other.has_had_an_event() for other in self.relies_on
        )
