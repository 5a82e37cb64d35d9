"""Runs the scans of one fleet page side by side, so that those that hang do not hold up the others."""

import os
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")

_MOST_AT_ONCE = 8  # fewer than the Git processes allowed, so that single requests get through
_AT_ONCE = min((os.cpu_count() or 1) + 1, _MOST_AT_ONCE)  # more would only fight over the interpreter
_STUCK_SECONDS = 1.0


def run_side_by_side(
    scans: Mapping[str, Callable[[], T]], pool: Executor, patience: float
) -> dict[str, Future[T]]:
    """Starts them in order, and returns once all have finished or none has for `patience` seconds.

    A scan that is queued behind a slow one is not slow itself, so there is no deadline for the whole.
    One that was never started is not in the result.
    """
    queued = deque(scans)
    started: dict[str, Future[T]] = {}
    unfinished: set[Future[T]] = set()
    stuck: set[Future[T]] = set()
    give_up_at = time.monotonic() + patience
    while (queued or unfinished) and time.monotonic() < give_up_at:
        while queued and len(unfinished - stuck) < (_MOST_AT_ONCE if stuck else _AT_ONCE):
            name = queued.popleft()
            started[name] = pool.submit(copy_context().run, scans[name])  # it adds to this answer's grounds
            unfinished.add(started[name])
        seconds = min(_STUCK_SECONDS, give_up_at - time.monotonic())
        finished, unfinished = wait(unfinished, seconds, FIRST_COMPLETED)
        if finished:
            give_up_at = time.monotonic() + patience
        else:
            stuck = set(unfinished)  # they go on, but no longer keep others from starting
    for scan in unfinished:
        scan.cancel()
    return started
