"""Keep a value until something that was read for it has changed."""

import math
import sys
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Generic, TypeVar

from cachetools import TTLCache

from handoff_pickup import limits
from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.files import signature
from handoff_pickup.disk.recorder import Proof, Recorder, Watches
from handoff_pickup.disk.watches import ChangedFiles, Scope
from handoff_pickup.errors import Problem

if TYPE_CHECKING:
    from handoff_pickup.disk.inotify import Inotify


@dataclass
class WaitDependencies:
    proofs: list[Proof] = field(default_factory=list)
    stored: dict[str, object] = field(default_factory=dict)  # what the store said about each working tree
    ends_at: float = math.inf  # when the clock alone changes the answer, in seconds since 1970
    needs_polling: bool = False  # it rests on something whose changes are not reported

    def rely_on(self, proof: Proof | None) -> None:
        if proof:
            self.proofs.append(proof)
        else:
            self.needs_polling = True


_COLLECTED: ContextVar[WaitDependencies | None] = ContextVar("dependencies", default=None)


def current_wait() -> WaitDependencies | None:
    """Return what the answer being made depends on, or None unless a request waits on that answer."""
    return _COLLECTED.get()


@contextmanager
def collecting_dependencies() -> Iterator[WaitDependencies]:
    dependencies = WaitDependencies()
    token = _COLLECTED.set(dependencies)
    try:
        yield dependencies
    finally:
        _COLLECTED.reset(token)


Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_MOST_SLOTS = 16_384
# Half the threads that `wait` leaves free, so that one hung workspace leaves the rest answered.
_MOST_WAITING = 32
_KEPT_BYTES = 32 * 1024 * 1024


def open_inotify() -> "Inotify | None":
    """Open an inotify instance. Return None off Linux, or if none is left. Every request then scans."""
    if sys.platform != "linux":
        return None
    from handoff_pickup.disk.inotify import Inotify

    try:
        return Inotify()
    except OSError:
        return None


@dataclass(frozen=True)
class Policy(Generic[Key, Value]):
    """How a cache treats its kind of value."""

    size_of: Callable[[Value], int]  # roughly, in bytes
    may_keep: Callable[[Value], bool] = lambda value: True
    queue_of: Callable[[Key], Hashable] = lambda key: key  # the keys of one queue share a cap on waiters
    layout_only: bool = False  # the value depends only on which folders there are
    on_answer: Callable[[bool], None] = lambda was_kept: None
    keep_seconds: float | None = None  # for `kept`, if it may give older values than `get`
    # Brings a value up to date after these files changed. It gives None if only a full scan can.
    update: Callable[[Value, frozenset[str]], Value | None] | None = None
    # A write to one of these files is no change.
    ignored_files: Callable[[Value], frozenset[str]] = lambda value: frozenset()
    kept_bytes: int = _KEPT_BYTES


@dataclass(eq=False)
class _Slot:
    """What outlives the scans of one key. They run one at a time, so a slow one holds one Git process."""

    watches: Watches
    scan_lock: threading.Lock = field(default_factory=threading.Lock)
    users: int = 0
    busy_since: float | None = None
    unwatchable_until: float = 0.0  # trying to watch costs a walk of the tree, so it is tried rarely


@dataclass
class _Entry(Generic[Value]):
    value: Value
    started: float
    proof: Proof | None  # None if only the requests that waited for this scan may have it
    has_answered: bool = False


class ScanCache(Generic[Key, Value]):
    def __init__(
        self, disk: Disk, inotify: "Inotify | None", wait_seconds: float, policy: Policy[Key, Value]
    ) -> None:
        self._disk = disk
        self._inotify = inotify
        self._wait_seconds = wait_seconds
        self._policy = policy
        self._slots: OrderedDict[Key, _Slot] = OrderedDict()
        self._waiting: Counter[Hashable] = Counter()
        self._entries: TTLCache[Key, _Entry[Value]] = TTLCache(
            policy.kept_bytes,
            policy.keep_seconds or limits.KEEP_SECONDS,
            getsizeof=lambda entry: min(policy.size_of(entry.value), policy.kept_bytes),
        )
        self._lock = threading.Lock()

    def kept(self, key: Key, *, is_answer: bool = True) -> Value | None:
        """Return the value if it is still true. Never wait for a scan."""
        return self.all_kept([key], is_answer=is_answer).get(key)

    def all_kept(self, keys: Iterable[Key], *, is_answer: bool = True) -> dict[Key, Value]:
        """Return the values that are still true. A file that many rest on is checked only once."""
        if self._inotify is None:
            return {}
        with self._lock:
            entries = {key: self._entries.get(key) for key in keys}
        self._inotify.drain()
        signature_of, values = cache(signature), {}
        for key, entry in entries.items():
            if entry and entry.proof and entry.proof.holds(self._policy.keep_seconds, signature_of):
                values[key] = entry.value
                _add_to_current_wait(entry.proof)
                if is_answer:
                    self._count(entry)
        return values

    def last_value(self, key: Key) -> Value | None:
        """Return the value that is kept, whether or not it is still true."""
        with self._lock:
            entry = self._entries.get(key)
        return entry.value if entry and entry.proof else None

    def get(
        self,
        key: Key,
        scan: Callable[[Disk], Value],
        *,
        outer: Disk | None = None,
        patience: float | None = None,
        is_answer: bool = True,
    ) -> Value:
        """Return a value that includes every change finished before this call.

        `outer` is the disk of a reading that builds on the value. With `patience`, another caller's scan that
        has already run for that many seconds is not waited for. Work in the background is no answer, and the
        policy is not told of it.
        """
        arrived = time.monotonic()
        entry = self._usable_entry(key)
        if entry is None:
            with self._queued(key) as slot, self._turn(slot, patience):
                entry = self._usable_entry(key, started_after=arrived) or self._scan(key, slot, scan)
        if is_answer:
            self._count(entry)
        if outer:
            outer.rely_on(entry.proof)
        _add_to_current_wait(entry.proof)
        return entry.value

    def _count(self, entry: _Entry[Value]) -> None:
        """Count an answer. The first one that uses a scan from the background counts as having scanned."""
        was_kept, entry.has_answered = entry.has_answered, True
        self._policy.on_answer(was_kept)

    def distrust(self, key: Key) -> None:
        """Make the next `get` scan, here and in every cache whose values rely on this one."""
        with self._lock:
            slot = self._slots.get(key)
        if slot and self._inotify:
            self._inotify.outdate(slot.watches.scope)

    def _usable_entry(self, key: Key, started_after: float = float("inf")) -> _Entry[Value] | None:
        with self._lock:
            entry = self._entries.get(key)
        return entry if entry and (entry.started > started_after or self._holds(entry.proof)) else None

    def _holds(self, proof: Proof | None) -> bool:
        if proof is None or self._inotify is None:
            return False
        self._inotify.drain()
        return proof.holds()

    @contextmanager
    def _queued(self, key: Key) -> Iterator[_Slot]:
        queue = self._policy.queue_of(key)
        with self._lock:
            if self._waiting[queue] >= _MOST_WAITING:
                raise Problem("overloaded", "Too many requests are waiting for this workspace.")
            self._waiting[queue] += 1
            slot = self._slots.setdefault(key, _Slot(Watches(Scope(self._policy.layout_only))))
            slot.users += 1
            self._slots.move_to_end(key)
            self._evict_slots()
        try:
            yield slot
        finally:
            with self._lock:
                slot.users -= 1
                self._waiting -= Counter([queue])  # unlike `-= 1`, this drops a count of zero

    def _evict_slots(self) -> None:
        while len(self._slots) > _MOST_SLOTS:
            key, oldest = next(iter(self._slots.items()))
            if oldest.users:
                return
            del self._slots[key]
            if self._inotify:
                self._inotify.release(oldest.watches.scope)

    @contextmanager
    def _turn(self, slot: _Slot, patience: float | None) -> Iterator[None]:
        wait = self._wait_seconds
        if patience is not None:
            now = time.monotonic()
            wait = max(patience - (now - (slot.busy_since or now)), 0)
        if not slot.scan_lock.acquire(timeout=wait):
            raise Problem("overloaded", "An earlier look at this workspace has not finished yet.")
        slot.busy_since = time.monotonic()
        try:
            yield
        finally:
            slot.busy_since = None
            slot.scan_lock.release()

    def _scan(self, key: Key, slot: _Slot, scan: Callable[[Disk], Value]) -> _Entry[Value]:
        started = time.monotonic()
        if self._inotify and started >= slot.unwatchable_until:
            value, proof = self._updated(self._inotify, key) or self._watched_scan(self._inotify, slot, scan)
            slot.watches.scope.ignored_files = self._policy.ignored_files(value)
        else:
            value, proof = scan(self._disk), None
        entry = _Entry(value, started, proof if self._policy.may_keep(value) else None)
        with self._lock:
            self._entries[key] = entry
        return entry

    def _updated(self, inotify: "Inotify", key: Key) -> tuple[Value, Proof] | None:
        """Apply the changes since to the kept value. Its proof keeps the age of the last full scan."""
        with self._lock:
            entry = self._entries.get(key)
        if not (self._policy.update and entry and entry.proof):
            return None
        proof, changed_so_far = entry.proof, entry.proof.scope.changed_files
        # After a scan that failed, the scope's list lacks the changes from before that scan.
        if not changed_so_far or changed_so_far is not proof.changed_files:
            return None
        changed_later = ChangedFiles()
        start = inotify.start_reading(proof.scope, changed_later)
        paths = changed_so_far.paths()
        if paths is None or not proof.holds_apart_from_events():
            return None
        value = self._policy.update(entry.value, paths)
        if value is None:
            return None
        return value, replace(proof, generation=start.generation, changed_files=changed_later)

    def _watched_scan(
        self, inotify: "Inotify", slot: _Slot, scan: Callable[[Disk], Value]
    ) -> tuple[Value, Proof | None]:
        recorder = Recorder(inotify, slot.watches, lists_changes=self._policy.update is not None)
        try:
            return scan(replace(self._disk, recorder=recorder)), recorder.proof()
        finally:
            if recorder.is_unwatchable:
                inotify.release(slot.watches.scope)
                slot.unwatchable_until = time.monotonic() + limits.KEEP_SECONDS


def _add_to_current_wait(proof: Proof | None) -> None:
    if dependencies := current_wait():
        dependencies.rely_on(proof)
