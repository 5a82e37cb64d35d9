"""Start gunicorn with the app, and stop it cleanly."""

import logging
import os
import resource
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import structlog
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from handoff_pickup import limits
from handoff_pickup.api.state_folder import prepare_state_folder, with_own_state_folder
from handoff_pickup.api.worker import Worker
from handoff_pickup.git.runner import drop_unwanted_variables
from handoff_pickup.logs import configure_logs
from handoff_pickup.settings import Settings, SettingsError
from handoff_pickup.store.database import Database
from handoff_pickup.store.sqlite import share_with_workers

_THREADS = 64 + limits.WAITING_REQUESTS  # a thread is started only when it is needed
# While one thread parses a large handoff, each other thread waits this long for the interpreter after a
# system call. With Python's default of 5 ms, a scan of another workspace takes about half as long again.
_THREAD_SWITCH_SECONDS = 0.0005
_GRACE_SECONDS = 8  # inside the 10 that Docker allows
_STOP_GIT_AFTER_SECONDS = _GRACE_SECONDS - 2  # leaves time to answer the requests that waited for Git


@contextmanager
def scratch_folder(prefix: str) -> Iterator[str]:
    """Make a temporary folder that only the process which made it removes.

    A forked worker also leaves this block when it exits, while the other workers still use the folder.
    """
    owner = os.getpid()
    try:
        folder = os.path.realpath(tempfile.mkdtemp(prefix=prefix))
    except OSError:
        raise SettingsError(
            "TMPDIR must be a writable folder. In a read-only container, mount a tmpfs on /tmp."
        ) from None
    try:
        yield folder
    finally:
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)


def _check_can_start(settings: Settings) -> None:
    if not os.access(settings.root, os.R_OK | os.X_OK):
        raise SettingsError(
            f"PICKUP_ROOT is not readable by user {os.getuid()}. In compose, set PICKUP_USER."
        )
    prepare_state_folder(settings)
    Database(settings).close()  # checks the URL and the driver, without connecting


def _allow_connections() -> int:
    """Raise the limit on open files, often 1,024. Return how many connections a worker may hold."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * limits.CONNECTIONS
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))
    return min(limits.CONNECTIONS, allowed * 3 // 4)  # the rest is for Git's pipes, the store and files


class _JsonLogger(Logger):  # type: ignore[misc]
    """Sends gunicorn's messages to the root logger, which writes JSON, and adds no handler of its own."""

    def setup(self, cfg: Any) -> None:
        self.cfg = cfg
        self.error_log.setLevel(logging.INFO)
        self.error_log.propagate = True


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, options: dict[str, object], make_app: Callable[[], object]) -> None:
        self._options = options
        self.load = make_app
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)


def _on_worker_start(worker: Any) -> None:
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    _end_slow_work_at_shutdown(worker)
    worker.wsgi.pickup.start_background_work()
    if worker.wsgi.settings.watch and not worker.wsgi.pickup.observations.is_watching:
        structlog.get_logger().warning("inotify is not available, so every request scans")


def _end_slow_work_at_shutdown(worker: Any) -> None:
    """End waiting requests and slow Git processes on SIGTERM, before gunicorn kills the worker."""

    def on_terminate(number: int, frame: object) -> None:
        timer = threading.Timer(_STOP_GIT_AFTER_SECONDS, worker.wsgi.pickup.stop_git)
        timer.daemon = True
        timer.start()
        worker.wsgi.pickup.waiting.close()
        worker.handle_exit(number, frame)

    signal.signal(signal.SIGTERM, on_terminate)


def _on_worker_exit(_arbiter: Any, worker: Any) -> None:
    if app := getattr(worker, "wsgi", None):
        app.pickup.stop_git()
        app.pickup.stop_background_work()


def _address_of(arbiter: Any) -> str:
    return str(arbiter.LISTENERS[0]).replace("0.0.0.0", "127.0.0.1")


def serve(settings: Settings, on_ready: Callable[[str], None]) -> None:
    """Serve until stopped. Call `on_ready` with the server's address once it listens."""
    settings = with_own_state_folder(settings)
    _check_can_start(settings)
    configure_logs()
    drop_unwanted_variables()
    with scratch_folder("pickup-metrics-") as metrics_folder:
        share_with_workers()
        # prometheus-client reads this variable when it is first imported, so the app is imported after it.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics_folder
        from handoff_pickup.api.app import App

        options = {
            "bind": settings.bind,
            "workers": settings.workers,
            "worker_class": Worker,
            "worker_connections": _allow_connections(),
            "threads": _THREADS,
            "keepalive": 75,
            "graceful_timeout": _GRACE_SECONDS,
            "sendfile": False,  # it would wait for the client
            "limit_request_line": 8190,
            "control_socket_disable": True,  # it would be written under $HOME
            "logger_class": _JsonLogger,
            "when_ready": lambda arbiter: on_ready(_address_of(arbiter)),
            "post_worker_init": _on_worker_start,
            "worker_exit": _on_worker_exit,
        }
        # Each worker makes its own app: inotify, threads and connections do not survive a fork.
        _Server(options, lambda: App(settings)).run()
