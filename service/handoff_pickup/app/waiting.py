"""Hold a request until its answer changes.

Each waiting request sleeps on its own thread. Requests that ask the same question share one answer. The
background loop checks what each answer depends on, and wakes a request only when that has changed.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, Generic, Protocol, TypeVar

from handoff_pickup import limits
from handoff_pickup.app.observations import ObservationCache
from handoff_pickup.disk.cache import WaitDependencies, collecting_dependencies
from handoff_pickup.disk.files import signature
from handoff_pickup.errors import Problem
from handoff_pickup.store.claims import Store
from handoff_pickup.store.model import NO_ACTIVITY, Activity


class Tagged(Protocol):
    @property
    def tag(self) -> str:
        """Return a text that is the same for two answers that say the same."""


Answer = TypeVar("Answer", bound=Tagged)

EVERY_TREE = "/"  # as a key of `WaitDependencies.stored`, for an answer that read `of_all_trees`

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
        self.dependencies = WaitDependencies()
        self.asked_at = float("-inf")
        self.next_poll_at = 0.0
        self.is_outdated = False

    def sleep(self, seconds: float, has_left: Callable[[], bool]) -> None:
        self.sleepers.append(has_left)
        self.turn.wait(seconds)
        self.sleepers.remove(has_left)

    # These two never wait for the turn. If it is taken, the question is being asked right now.

    def wake_to_ask_again(self, outdated: WaitDependencies) -> None:
        if self.turn.acquire(blocking=False):
            if self.dependencies is outdated:  # or else it has been asked again meanwhile
                self.is_outdated = True
                self.turn.notify()
            self.turn.release()

    def wake_to_leave(self, *, everybody: bool) -> None:
        if self.turn.acquire(blocking=False):
            try:
                if everybody or any(has_left() for has_left in self.sleepers):
                    self.turn.notify_all()
            finally:
                self.turn.release()

    def ask_again(self, ask: Callable[[], Answer]) -> None:
        started = time.monotonic()
        self.is_outdated = True  # it stays so if asking fails, and the next waiter gets the error too
        try:
            with collecting_dependencies() as dependencies:
                self.answer = ask()
        except BaseException:
            self.turn.notify_all()
            raise
        self.dependencies, self.asked_at, self.is_outdated = dependencies, started, False
        if self.answer.tag != self.tag:  # only news wakes the others, or each arrival would wake them all
            self.tag = self.answer.tag
            self.turn.notify_all()
        now = time.monotonic()
        self.next_poll_at = now + max(_POLL_SECONDS, _POLL_PAUSE_PER_BUSY_SECOND * (now - started))


class _StoreWatch:
    """Every tree's activity. It is read again only when the store's version has changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._version: Hashable = None
        self._by_tree: dict[str, Activity] | None = {}  # None while the store is down

    def refresh(self) -> None:
        try:
            version = self._store.activity.version()
            if version != self._version:
                self._version, self._by_tree = version, self._store.activity.of_all_trees()
        except Problem:
            self._version, self._by_tree = None, None

    def differs_from(self, stored: dict[str, object]) -> bool:
        if self._by_tree is None:
            return bool(stored)
        if EVERY_TREE in stored:
            return self._by_tree != stored[EVERY_TREE]
        return any(self._by_tree.get(tree, NO_ACTIVITY) != read for tree, read in stored.items())


class Waiting:
    def __init__(self, observations: ObservationCache, store: Store) -> None:
        self._observations = observations
        self._store_watch = _StoreWatch(store)
        self._questions: dict[Hashable, _Question[Any]] = {}
        self._waiters = 0
        self._lock = threading.Lock()
        self._polls = threading.Semaphore(_POLLS_AT_ONCE)
        self._is_closed = False

    def close(self) -> None:
        """End every wait at the next check, as if its time were up. A signal handler may call this."""
        self._is_closed = True

    def until_new(
        self,
        key: Hashable,
        ask: Callable[[], Answer],
        is_known: Callable[[Answer], bool],
        seconds: float,
        has_left: Callable[[], bool],
    ) -> Answer:
        """Return the first answer that the caller does not know, or the present one after `seconds`.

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
                    with self._polls if question.dependencies.needs_polling else nullcontext():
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
        try:
            yield question
        finally:
            with self._lock:
                self._waiters -= 1
                question.waiters -= 1
                if not question.waiters:
                    del self._questions[key]

    def _asked_now(self) -> list[_Question[Any]]:
        with self._lock:
            return list(self._questions.values())

    def wake_on_news(self) -> None:
        """Wake the requests whose answer an event, the store or the clock may have changed."""
        questions = self._asked_now()
        if self._is_closed:
            for question in questions:
                question.wake_to_leave(everybody=True)
        elif questions:
            self._store_watch.refresh()
            self._observations.take_in_events()
            for question in questions:
                dependencies = question.dependencies
                if question.is_outdated or self._has_news(dependencies, question.next_poll_at):
                    question.wake_to_ask_again(dependencies)

    def _has_news(self, dependencies: WaitDependencies, next_poll_at: float) -> bool:
        return (
            (dependencies.needs_polling and time.monotonic() >= next_poll_at)
            or time.time() > dependencies.ends_at
            or self._store_watch.differs_from(dependencies.stored)
            or any(proof.has_had_an_event() for proof in dependencies.proofs)
        )

    def wake_on_unreported_changes(self) -> None:
        """Check the files that can change without an event, such as through a hard link."""
        signature_of = cache(signature)
        for question in self._asked_now():
            dependencies = question.dependencies
            if not all(proof.holds(float("inf"), signature_of) for proof in dependencies.proofs):
                question.wake_to_ask_again(dependencies)

    def wake_those_that_left(self) -> None:
        """Let the requests whose clients have hung up give up their places."""
        for question in self._asked_now():
            question.wake_to_leave(everybody=False)
