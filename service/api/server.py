"""Runs the app on gunicorn."""

import logging
import os
import select
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import structlog
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from gunicorn.workers.gthread import ThreadWorker

from service.logs import configure_logs
from service.settings import Settings, SettingsError
from service.store.database import Database

_THREADS = 64
_LINGER_MILLISECONDS = 20
_GRACE_SECONDS = 8  # inside the 10 that Docker allows


@contextmanager
def scratch_folder(prefix: str) -> Iterator[str]:
    """Removed by the process that made it. A forked worker leaves through this block too."""
    try:
        folder, owner = os.path.realpath(tempfile.mkdtemp(prefix=prefix)), os.getpid()
    except OSError:
        raise SettingsError(
            "TMPDIR must be a writable folder. In a read-only container, mount a tmpfs on /tmp."
        ) from None
    try:
        yield folder
    finally:
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)


def _check(settings: Settings) -> None:
    if not shutil.which("git"):
        raise SettingsError("Git is not installed, or not on PATH.")
    if not os.access(settings.root, os.R_OK | os.X_OK):
        raise SettingsError(
            f"PICKUP_ROOT is not readable by user {os.getuid()}. In compose, set PICKUP_USER."
        )
    state_dir = settings.state_dir or ""
    try:
        os.makedirs(state_dir, 0o700, exist_ok=True)
    except OSError as error:
        raise SettingsError(f"PICKUP_STATE_DIR cannot be made: {state_dir}: {error.strerror}.") from None
    Database(settings).close()


class _JsonLogger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        self.cfg = cfg
        self.error_log.setLevel(logging.INFO)
        self.error_log.propagate = True


class _Worker(ThreadWorker):  # type: ignore[misc]
    def handle(self, conn: Any) -> Any:
        """Stays with a busy connection, which saves two thread wake-ups on each request."""
        while (keep_alive := super().handle(conn)) is True and self.alive and self.nr_conns < _THREADS // 2:
            waiting = select.poll()
            waiting.register(conn.sock, select.POLLIN)
            if not waiting.poll(_LINGER_MILLISECONDS):
                break
        return keep_alive


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, options: dict[str, object], make_app: Callable[[], object]) -> None:
        self._options = options
        self.load = make_app
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)


def _stop_git_at_shutdown(worker: Any) -> None:
    def on_terminate(number: int, frame: object) -> None:
        timer = threading.Timer(_GRACE_SECONDS - 2, worker.wsgi.pickup.stop_git)
        timer.daemon = True
        timer.start()
        worker.handle_exit(number, frame)

    signal.signal(signal.SIGTERM, on_terminate)
    if worker.wsgi.settings.watch and not worker.wsgi.pickup.looks.is_watching:
        structlog.get_logger().warning("inotify is not available, so every request scans")


def _on_worker_exit(_arbiter: Any, worker: Any) -> None:
    if app := getattr(worker, "wsgi", None):
        app.pickup.stop_git()
        app.pickup.fleet.close()


def serve(settings: Settings, on_ready: Callable[[str], None]) -> None:
    """`on_ready` is given the server's address."""
    _check(settings)
    configure_logs()
    with scratch_folder("pickup-metrics-") as metrics_folder:
        # prometheus-client reads this when it is first imported.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics_folder
        from service.api.app import App

        options = {
            "bind": settings.bind,
            "workers": settings.workers,
            "worker_class": _Worker,
            "threads": _THREADS,
            "keepalive": 75,
            "graceful_timeout": _GRACE_SECONDS,
            "limit_request_line": 8190,
            "control_socket_disable": True,  # it would be written under $HOME
            "logger_class": _JsonLogger,
            "when_ready": lambda arbiter: on_ready(str(arbiter.LISTENERS[0]).replace("0.0.0.0", "127.0.0.1")),
            "post_worker_init": _stop_git_at_shutdown,
            "worker_exit": _on_worker_exit,
        }
        # Each worker makes its own app: inotify, threads and connections do not survive a fork.
        _Server(options, lambda: App(settings)).run()
