"""What tells whether a kept value is still true."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from service import limits
from service.files import Signature, signature
from service.watching.changed_files import ChangedFiles
from service.watching.rechecks import Recheck

SignatureOf = Callable[[str], Signature]

_MOST_NAMES = 200  # a name is never forgotten, so past this many the whole folder counts as read


class Unwatchable(Exception):
    """Changes in a folder could go unseen."""


@dataclass(slots=True)
class WatchedFolder:
    """An entry that comes or goes always counts as a change. A write counts only if its file was read."""

    path: str
    has_other_path: bool = False  # as with a bind mount; an event does not say which was used
    is_read_whole: bool = False
    read_names: set[str] | None = None  # case-folded, for file systems that ignore case

    def was_read(self, name: str) -> bool:
        return self.is_read_whole or name.casefold() in (self.read_names or ())

    def note_read(self, name: str) -> None:
        if not self.was_read(name):
            self.read_names = self.read_names or set()  # made only when needed, as a fleet has many folders
            self.read_names.add(name.casefold())
            self.is_read_whole |= len(self.read_names) > _MOST_NAMES


@dataclass(eq=False)
class Scope:
    """A set of watched folders, and a count of the changes in them."""

    layout_only: bool = False  # only folders that come, go or move count as changes
    generation: int = 0  # rises with each change
    layout_generation: int = 0  # rises when the set of folders to watch may have changed
    used_at: float = 0.0
    folders: dict[int, WatchedFolder] = field(default_factory=dict)  # by watch descriptor
    ignored_files: frozenset[str] = frozenset()  # what they hold makes no difference to the value
    changed_files: ChangedFiles | None = None  # only for a value that can be updated

    def note_change(self, *, is_layout: bool) -> None:
        """For a change that cannot be put down to one file."""
        if self.changed_files:
            self.changed_files.give_up()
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
    changed_files: ChangedFiles | None = None  # the scope's, from when the reading began until the next did
    rechecks: tuple[Recheck, ...] = ()

    def holds(self, longest_age: float | None = None, signature_of: SignatureOf = signature) -> bool:
        """The caller must first have applied the kernel's pending events."""
        is_quiet = self.scope.generation == self.generation
        return is_quiet and self.holds_apart_from_events(longest_age, signature_of)

    def holds_apart_from_events(
        self, longest_age: float | None = None, signature_of: SignatureOf = signature
    ) -> bool:
        now = time.monotonic()
        self.scope.used_at = now
        return (
            # A file that is not among the rechecks can change with no event too.
            now - self.started < (longest_age or limits.KEEP_SECONDS)
            and all(signature_of(path) == seen for path, seen in self.stat_checks.items())
            and all(other.holds(longest_age, signature_of) for other in self.relies_on)
            and all(map(Recheck.holds, self.rechecks))
        )

    def has_had_an_event(self) -> bool:
        """The part of `holds` that needs no system call."""
        return self.scope.generation != self.generation or any(
            other.has_had_an_event() for other in self.relies_on
        )
