"""List everything that a server's worker does in the background, and run it in one loop."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import structlog

from handoff_pickup.app.observations import ObservationCache
from handoff_pickup.app.upkeep import Upkeep
from handoff_pickup.app.waiting import Waiting

_TICK_SECONDS = 0.2
_SECONDS_AFTER_A_FAILURE = 1.0
_ONCE = math.inf


@dataclass(frozen=True)
class Job:
    """Work that the loop repeats. Long work yields after each step, where it can be paused or stopped."""

    work: Callable[[], Iterator[None] | None]
    every_seconds: float = 0.0  # 0 is on every tick
    core_share: float = 1.0  # it pauses for long enough to use no more than this
    clock: Callable[[], float] = time.monotonic  # what that use is measured by

    def pause_after(self, started: float) -> float:
        return (self.clock() - started) * (1 / self.core_share - 1)


def server_jobs(observations: ObservationCache, waiting: Waiting, upkeep: Upkeep, workers: int) -> list[Job]:
    return [
        # Otherwise a program that logs would overflow the kernel's queue, which ends every kept answer.
        Job(observations.take_in_events),
        # Wake the requests that wait.
        Job(waiting.wake_on_news),
        Job(waiting.wake_on_unreported_changes, core_share=0.01, clock=time.thread_time),
        Job(waiting.wake_those_that_left, every_seconds=0.6),
        # Take each handoff's record before its workspace can change.
        Job(upkeep.notice_handoffs, core_share=0.2),  # the share matters where the root has to be polled
        Job(upkeep.store_listed_records),
        # Have the fleet's rows ready, and leave the requests most of the machine meanwhile.
        Job(upkeep.queue_all_workspaces, every_seconds=_ONCE),
        Job(upkeep.queue_retries, every_seconds=5),
        Job(upkeep.observe_queued, every_seconds=0.6, core_share=0.5),
        Job(upkeep.renew_old_rows, every_seconds=10, core_share=0.025 / workers),
    ]


class Loop:
    """Start each job when it is due. A job runs on a thread of the pool, so a slow one delays no other."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._due_at = dict.fromkeys(jobs, 0.0)
        self._is_stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._start_due_jobs, name="background", daemon=True).start()

    def stop(self) -> None:
        """Start nothing more. A job that is running ends after its present step."""
        self._is_stopped.set()

    def _start_due_jobs(self) -> None:
        with ThreadPoolExecutor(len(self._due_at), "job") as pool:
            while not self._is_stopped.is_set():
                for job, due_at in self._due_at.items():
                    if due_at <= time.monotonic():
                        self._due_at[job] = math.inf  # until this run has ended
                        pool.submit(self._run, job)
                self._is_stopped.wait(_TICK_SECONDS)

    def _run(self, job: Job) -> None:
        started = job.clock()
        try:
            for _ in job.work() or ():
                if self._is_stopped.wait(job.pause_after(started)):
                    return
                started = job.clock()
            pause = job.pause_after(started)
        except Exception:
            if not self._is_stopped.is_set():  # what it works on may have been closed
                structlog.get_logger().exception("background job failed", job=job.work.__name__)
            pause = _SECONDS_AFTER_A_FAILURE
        self._due_at[job] = time.monotonic() + max(pause, job.every_seconds)
