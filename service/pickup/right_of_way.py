"""Lets a listing that has to scan go before the background scans of every worker.

On a machine with few cores, they would otherwise take half of the time from the client that waits.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_GIVE_WAY_SECONDS = 0.5  # before each scan, so that background work slows down but never stops


class RightOfWay:
    """A lock on the state folder, which all workers share. Without that folder, nothing gives way."""

    def __init__(self, state_dir: str | None) -> None:
        self._folder = state_dir

    @contextmanager
    def taken(self) -> Iterator[None]:
        with ExitStack() as stack:
            with suppress(OSError):
                stack.enter_context(self._locked(fcntl.LOCK_SH))
            yield

    def give_way(self) -> None:
        try:
            with self._locked(fcntl.LOCK_EX):
                pass
        except BlockingIOError:
            time.sleep(_GIVE_WAY_SECONDS)
        except OSError:
            pass

    @contextmanager
    def _locked(self, kind: int) -> Iterator[None]:
        descriptor = os.open(self._folder or "", os.O_RDONLY)
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
            yield
        finally:
            os.close(descriptor)
