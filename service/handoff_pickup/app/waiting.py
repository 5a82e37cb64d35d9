"""Holds a request until its answer changes.

Each waiting request sleeps on its own thread. Requests that ask the same question share one answer. One
more thread checks what each answer rests on, and wakes a request to ask again only when that has changed.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

import structlog

from handoff_pickup import limits
from handoff_pickup.app.observations import ObservationCache
from handoff_pickup.disk.cache import WaitDependencies, collecting_grounds
from handoff_pickup.disk.files import SignatureOf, signature
from handoff_pickup.errors import Problem
from handoff_pickup.store.model import NO_ACTIVITY, Activity

if TYPE_CHECKING:
    from handoff_pickup.store.claims import Store


class Tagged(Protocol):
    @property
    def tag(self) -> str:
        """Two answers that say the same have the same tag."""


Answer = TypeVar("Answer", bound=Tagged)

_TICK_SECONDS = 0.2
_DISK_PAUSE_PER_BUSY_SECOND = 100  # the changes that raise no event are looked for within 1% of a core
_HANG_UP_SECONDS = 0.8
_POLL_SECONDS = 0.4
_POLL_PAUSE_PER_BUSY_SECOND = 2
_POLLS_AT_ONCE = 2  # so that many unwatched workspaces leave Git processes for other requests


class _Question(Generic[Answer]):
    """The requests that wait on one answer. `turn` guards all members but `waiters`."""

    answer: Answer

    def __init__(self) -> None:
        self.turn = threading.Condition()
        self.waiters = 0
        self.sleepers: list[Callable[[], bool]] = []  # each tells whether its caller has left
        self.tag: str | None = None
        self.grounds = WaitDependencies()
        self.asked_at = float("-inf")
        self.next_poll_at = 0.0
        self.is_outdated = False

    def sleep(self, seconds: float, has_left: Callable[[], bool]) -> None:
        self.sleepers.append(has_left)
        self.turn.wait(seconds)
        self.sleepers.remove(has_left)

    def ask_again(self, ask: Callable[[], Answer]) -> None:
        started = time.monotonic()
        self.is_outdated = True  # it stays so if asking fails, and the next waiter gets the error too
        try:
            with collecting_grounds() as grounds:
                self.answer = ask()
        except BaseException:
            self.turn.notify_all()
            raise
        self.grounds, self.asked_at, self.is_outdated = grounds, started, False
        if self.answer.tag != self.tag:  # only news wakes the others, or each arrival would wake them all
            self.tag = self.answer.tag
            self.turn.notify_all()
        now = time.monotonic()
        self.next_poll_at = now + max(_POLL_SECONDS, _POLL_PAUSE_PER_BUSY_SECOND * (now - started))


class _StoreWatch:
    """Every tree's activity. It is read again only when the store's version has changed."""

    def __init__(self, store: "Store | None") -> None:
        self._store = store
        self._version: Hashable = None
        self._by_tree: dict[str, Activity] | None = {}  # None while the store is down

    def refresh(self) -> None:
        if self._store is None:
            return
        try:
            version = self._store.activity.version()
            if version != self._version:
                self._version, self._by_tree = version, self._store.activity.of_all_trees()
        except Problem:
            self._version, self._by_tree = None, None

    def differs_from(self, stored: dict[str, object]) -> bool:
        if self._by_tree is None:
            return bool(stored)
        return any(self._by_tree.get(tree, NO_ACTIVITY) != read for tree, read in stored.items())


class Waiting:
    def __init__(self, observations: ObservationCache, store: "Store | None") -> None:
        self._observations = observations
        self._store_watch = _StoreWatch(store)
        self._questions: dict[Hashable, _Question[Any]] = {}
        self._waiters = 0
        self._lock = threading.Lock()
        self._polls = threading.Semaphore(_POLLS_AT_ONCE)
        self._is_checking = False
        self._is_closed = False

    def close(self) -> None:
        """Every wait ends as if its time were up. Safe to call from a signal handler."""
        self._is_closed = True

    def until_new(
        self,
        key: Hashable,
        ask: Callable[[], Answer],
        is_known: Callable[[Answer], bool],
        seconds: float,
        has_left: Callable[[], bool],
    ) -> Answer:
        """The first answer that the caller does not know, or the present one after `seconds`.

        Calls with an equal `key` must ask the same question. A caller that has left gives up its place.
        """
        arrived = time.monotonic()
        deadline = arrived + seconds
        question: _Question[Answer]
        with self._joined(key) as question, question.turn:
            if question.asked_at < arrived:
                question.ask_again(ask)
            while is_known(question.answer) and not self._is_closed and time.monotonic() < deadline:
                if has_left():
                    return question.answer
                if question.is_outdated:
                    with self._polls if question.grounds.needs_polling else nullcontext():
                        question.ask_again(ask)
                else:
                    question.sleep(deadline - time.monotonic(), has_left)
            # "Nothing has changed" is a verdict too, so it must be as fresh as any other.
            if is_known(question.answer) and question.asked_at < deadline:
                question.ask_again(ask)
            return question.answer

    @contextmanager
    def _joined(self, key: Hashable) -> Iterator[_Question[Any]]:
        with self._lock:
            if self._waiters >= limits.WAITING_REQUESTS:
                detail = f"{limits.WAITING_REQUESTS} requests are waiting in this worker already."
                raise Problem("overloaded", f"{detail} Ask again, or without `wait`.")
            question = self._questions.setdefault(key, _Question())
            question.waiters += 1
            self._waiters += 1
            if not self._is_checking:
                self._is_checking = True
                threading.Thread(target=self._check_while_any_waits, name="waiting", daemon=True).start()
        try:
            yield question
        finally:
            with self._lock:
                self._waiters -= 1
                question.waiters -= 1
                if not question.waiters:
                    del self._questions[key]

    def _check_while_any_waits(self) -> None:
        disk_due_at = callers_due_at = 0.0
        while True:
            time.sleep(_TICK_SECONDS)
            with self._lock:
                questions = list(self._questions.values())
                if not questions:
                    self._is_checking = False
                    return
            if time.monotonic() >= callers_due_at:
                callers_due_at = time.monotonic() + _HANG_UP_SECONDS
                _wake_those_that_left(questions)
            with_stats, started = time.monotonic() >= disk_due_at, time.thread_time()
            try:
                self._check(questions, with_stats=with_stats)
            except Exception:
                structlog.get_logger().exception("checking for changes failed")
            if with_stats:
                disk_due_at = time.monotonic() + _DISK_PAUSE_PER_BUSY_SECOND * (time.thread_time() - started)

    def _check(self, questions: list[_Question[Any]], *, with_stats: bool) -> None:
        if not self._is_closed:
            self._store_watch.refresh()
            self._observations.take_in_events()
        signature_of = cache(signature) if with_stats else None
        for question in questions:
            if not question.turn.acquire(blocking=False):
                continue  # it is being asked right now
            try:
                if self._is_closed:
                    question.turn.notify_all()
                elif question.is_outdated or self._may_have_changed(question, signature_of):
                    question.is_outdated = True
                    question.turn.notify()
            finally:
                question.turn.release()

    def _may_have_changed(self, question: _Question[Any], signature_of: SignatureOf | None) -> bool:
        grounds = question.grounds
        if grounds.needs_polling and time.monotonic() >= question.next_poll_at:
            return True
        if time.time() > grounds.ends_at or self._store_watch.differs_from(grounds.stored):
            return True
        if signature_of:
            return not all(proof.holds(float("inf"), signature_of) for proof in grounds.proofs)
        return any(proof.has_had_an_event() for proof in grounds.proofs)


def _wake_those_that_left(questions: list[_Question[Any]]) -> None:
    for question in questions:
        if question.turn.acquire(blocking=False):
            if any(has_left() for has_left in question.sleepers):
                question.turn.notify_all()
            question.turn.release()
