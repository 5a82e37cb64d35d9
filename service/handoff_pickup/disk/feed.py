"""Tell which of many small readings have changed, and repeat only those that had an event."""

import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Generic, TypeVar

from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.recorder import Proof, Recorder, Watches
from handoff_pickup.disk.watches import Scope

if TYPE_CHECKING:
    from handoff_pickup.disk.inotify import Inotify

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_RECHECK_SECONDS = 60.0  # for the changes that raise no event


@dataclass
class _Followed(Generic[Value]):
    watches: Watches = field(default_factory=lambda: Watches(Scope()))
    proof: Proof | None = None
    value: Value | None = None


class ChangeFeed(Generic[Key, Value]):
    """For one thread. What cannot be watched is read on every call."""

    def __init__(self, disk: Disk, inotify: "Inotify | None", read: Callable[[Key, Disk], Value]) -> None:
        self._disk = disk
        self._inotify = inotify
        self._read = read
        self._followed: dict[Key, _Followed[Value]] = {}

    def changes(self, keys: Iterable[Key]) -> dict[Key, Value]:
        """Return the values that are new since the last call.

        Keys that are not given any more are dropped.
        """
        earlier = self._followed
        self._followed = {key: earlier.pop(key) if key in earlier else _Followed() for key in keys}
        if self._inotify:
            for dropped in earlier.values():
                self._inotify.release(dropped.watches.scope)
            self._inotify.drain()
        changed = {}
        for key, followed in self._followed.items():
            if not _is_quiet(followed.proof):
                value = self._read_again(key, followed)
                if value != followed.value:
                    changed[key] = followed.value = value
        return changed

    def _read_again(self, key: Key, followed: _Followed[Value]) -> Value:
        if self._inotify is None:
            return self._read(key, self._disk)
        recorder = Recorder(self._inotify, followed.watches)
        value = self._read(key, replace(self._disk, recorder=recorder))
        followed.proof = recorder.proof()
        return value


def _is_quiet(proof: Proof | None) -> bool:
    """Check only the events, since the stat checks of `Proof.holds` would cost too much for a whole fleet."""
    if proof is None:
        return False
    return proof.scope.generation == proof.generation and time.monotonic() - proof.started < _RECHECK_SECONDS
