"""Lets a caller stop a long computation on its own thread, which Python cannot do from outside."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_check: ContextVar[Callable[[], None] | None] = ContextVar("check", default=None)


@contextmanager
def interrupted_by(check: Callable[[], None]) -> Iterator[None]:
    """Within this block each checkpoint calls `check`, which raises to stop the work. It must be quick."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


def checkpoint() -> None:
    """A place in a long loop where the work may be given up."""
    if check := _check.get():
        check()
