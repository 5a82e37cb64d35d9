"""Bounds the work that uploads cause: large ones take turns, and none goes on for a client that left."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from flask import Request

from handoff_pickup import limits
from handoff_pickup.errors import Problem

_SECONDS_BETWEEN_LOOKS = 0.1
_LARGE = f"over {limits.LARGE_BYTES // 1024} KiB"


class LargeRequests:
    """One runs at a time, as its parse, its verdict and its response each take many times its size."""

    def __init__(self) -> None:
        self._places = threading.Semaphore(1 + limits.WAITING_LARGE_REQUESTS)
        self._turn = threading.Semaphore()

    @contextmanager
    def admitted(self, request: Request) -> Iterator[None]:
        if len(request.get_data()) <= limits.LARGE_BYTES:
            yield
            return
        with (
            _holding(self._places, 0, f"Too many requests {_LARGE} are waiting."),
            _holding(
                self._turn, limits.LARGE_REQUEST_WAIT_SECONDS, f"Other requests {_LARGE} took too long."
            ),
        ):
            yield


@contextmanager
def _holding(semaphore: threading.Semaphore, wait_seconds: float, refusal: str) -> Iterator[None]:
    if not semaphore.acquire(timeout=wait_seconds):
        raise Problem("overloaded", refusal)
    try:
        yield
    finally:
        semaphore.release()


class Presence:
    """Whether the client still waits for its answer. Quick work is over before the first look."""

    def __init__(self, request: Request) -> None:
        self._client = request.environ.get("gunicorn.socket")  # a `ClientSocket`
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS

    def has_left(self) -> bool:
        return bool(self._client and self._client.has_left())

    def check(self) -> None:
        if time.monotonic() < self._next_look:
            return
        if self.has_left():
            raise Problem("overloaded", "The upload was given up, as the client closed the connection.")
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
