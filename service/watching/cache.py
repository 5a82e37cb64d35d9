"""Keeps what a scan found until the kernel says that something changed. Callers cannot tell."""

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from service import limits
from service.errors import Problem
from service.files import Signature, signature
from service.watching.inotify import Inotify, Scope
from service.watching.watch import NO_WATCH, Watch

T = TypeVar("T")

_MOST_PLACES = 4096
_MOST_WAITING = 32  # half a worker's threads, so that one hung workspace leaves the rest answered
_KEPT_BYTES = 32 * 1024 * 1024
_CLOCK_TICK_NS = 20_000_000


@dataclass(eq=False)
class _Place:
    """One workspace. Its scans run one at a time, so that a slow one holds a single Git process."""

    scope: Scope
    turn: threading.Lock = field(default_factory=threading.Lock)
    waiting: int = 0
    busy_since: float | None = None
    blind_until: float = 0.0  # it could not be watched, and trying costs a walk
    trees: dict[str, object] = field(default_factory=dict)
    anchors: dict[str, Signature] = field(default_factory=dict)  # the folders that its watches hang from


@dataclass(frozen=True)
class _Entry:
    value: Any
    size: int
    started: float
    scope: Scope
    generation: int | None  # None if it was not fully watched
    witnesses: dict[str, Signature]


class _Recorder(Watch):
    def __init__(self, inotify: Inotify, place: _Place) -> None:
        self._inotify, self._place = inotify, place
        self._started_ns = time.time_ns()
        self._layout = place.scope.layout
        self._folders: set[str] = set()
        self.witnesses: dict[str, Signature] = {}
        self.blind = False
        self.unsettled = False

    def folder(self, path: str) -> None:
        if not self.blind and path not in self._folders:
            self._folders.add(path)
            self.blind = not self._inotify.add(self._place.scope, path)

    def file(self, path: str) -> None:
        found = self.witnesses.setdefault(path, signature(path))
        # Git may have read the file already, and so before a change that the signature includes.
        if found and len(found) > 2 and found[-1] > self._started_ns - _CLOCK_TICK_NS:
            self.unsettled = True

    def tree(self, top: str, rules: object, folders: Iterable[str]) -> None:
        version = (self._layout, rules)
        if self._place.trees.get(top) != version:
            for folder in folders:
                self.folder(folder)
                if self.blind:
                    return
            self._place.trees[top] = version

    def branches(self, path: str) -> None:
        self.folder(path)
        for parent, children, _ in os.walk(path):
            for child in children:
                self.folder(os.path.join(parent, child))


class Keeper:
    def __init__(
        self,
        inotify: Inotify | None,
        wait_seconds: float,
        on_answer: Callable[[bool], None] = lambda kept: None,
    ) -> None:
        self._inotify = inotify
        self._wait_seconds = wait_seconds
        self._on_answer = on_answer
        self._places: OrderedDict[str, _Place] = OrderedDict()
        self._entries: OrderedDict[tuple[str, Hashable], _Entry] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def kept(self, name: str, key: Hashable) -> Any:
        """The value if it is still true, else None. Never waits."""
        entry = self._entries.get((name, key))
        if entry and self._inotify and self._holds(entry, self._inotify.generation(entry.scope)):
            self._on_answer(True)
            return entry.value
        return None

    def get(
        self,
        name: str,
        key: Hashable,
        scan: Callable[[Watch], T],
        *,
        size: Callable[[T], int],
        keep: Callable[[T], bool] = lambda value: True,
        fresh: bool = False,
        layout_only: bool = False,
        patience: float | None = None,
    ) -> T:
        """`fresh` insists on a scan. With `patience`, a scan that has run that long is not waited for."""
        if not fresh and (value := self.kept(name, key)) is not None:
            return cast(T, value)
        arrived = time.monotonic()
        place = self._enter(name, layout_only)
        try:
            wait = self._wait_seconds
            if patience is not None:
                wait = max(patience - (arrived - (place.busy_since or arrived)), 0)
            on_arrival = self._inotify.generation(place.scope) if self._inotify else 0
            if not place.turn.acquire(timeout=wait):
                raise Problem("overloaded", "An earlier look at this workspace has not finished yet.")
            try:
                # Share the scan that we waited for, if it began after the last change that we must see.
                entry = self._entries.get((name, key))
                if entry and (
                    entry.started > arrived
                    or (not fresh and entry.scope is place.scope and self._holds(entry, on_arrival))
                ):
                    self._on_answer(True)
                    return cast(T, entry.value)
                place.busy_since = time.monotonic()
                entry = self._scan(place, scan, size, keep)
                self._store((name, key), entry)
                return cast(T, entry.value)
            finally:
                place.busy_since = None
                place.turn.release()
        finally:
            with self._lock:
                place.waiting -= 1

    @staticmethod
    def _holds(entry: _Entry, generation: int) -> bool:
        entry.scope.used_at = now = time.monotonic()
        return (
            entry.generation is not None
            and entry.generation >= generation
            and now - entry.started < limits.KEEP_SECONDS
            and all(signature(path) == seen for path, seen in entry.witnesses.items())
        )

    def _enter(self, name: str, layout_only: bool) -> _Place:
        with self._lock:
            place = self._places.setdefault(name, _Place(Scope(layout_only)))
            self._places.move_to_end(name)
            if place.waiting >= _MOST_WAITING:
                raise Problem("overloaded", "Too many requests are waiting for this workspace.")
            place.waiting += 1
            oldest = next(iter(self._places))
            if len(self._places) > _MOST_PLACES and not self._places[oldest].waiting:
                scope = self._places.pop(oldest).scope
                if self._inotify:
                    self._inotify.release(scope)
            return place

    def _scan(
        self, place: _Place, scan: Callable[[Watch], T], size: Callable[[T], int], keep: Callable[[T], bool]
    ) -> _Entry:
        self._on_answer(False)
        scope = place.scope
        scope.used_at = started = time.monotonic()
        if not self._inotify or started < place.blind_until:
            value = scan(NO_WATCH)
            return _Entry(value, size(value), started, scope, None, {})
        if any(signature(path) != seen for path, seen in place.anchors.items()):
            self._inotify.release(scope)  # a parent was renamed: the watches are on other folders now
            place.anchors.clear()
        generation = self._inotify.generation(scope)
        recorder = _Recorder(self._inotify, place)
        try:
            value = scan(recorder)
        finally:
            place.anchors |= {
                path: seen for path, seen in recorder.witnesses.items() if seen and len(seen) == 2
            }
            if recorder.blind:
                self._inotify.release(scope)
                place.blind_until = time.monotonic() + limits.KEEP_SECONDS
        is_watched = not recorder.blind and not recorder.unsettled and keep(value)
        return _Entry(
            value, size(value), started, scope, generation if is_watched else None, recorder.witnesses
        )

    def _store(self, key: tuple[str, Hashable], entry: _Entry) -> None:
        with self._lock:
            replaced = self._entries.pop(key, None)
            self._entries[key] = entry
            self._size += entry.size - (replaced.size if replaced else 0)
            while (oldest := next(iter(self._entries.values()))) is not entry and (
                self._size > _KEPT_BYTES or entry.started - oldest.started > limits.KEEP_SECONDS
            ):
                self._size -= self._entries.popitem(last=False)[1].size
