"""Change gunicorn's threaded worker so that a slow client holds no thread.

gunicorn reads and writes on a pool thread, with no deadline. Here the main thread's poller does all the
waiting, and a pool thread gets a request only once it is whole. A connection that waits is among gunicorn's
`pending_conns`, which it closes when their time is up.

This overrides private parts of gunicorn, so pyproject.toml bounds its version.
"""

import socket
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from selectors import EVENT_READ, EVENT_WRITE
from typing import Any, NamedTuple

from gunicorn.asgi.parser import ParseError, PythonProtocol
from gunicorn.workers.gthread import ThreadWorker

from handoff_pickup import limits

_READ_BYTES = 64 * 1024
# Enough of a body for the app to see that it is too large, although gunicorn reads ahead.
_MOST_BODY_BYTES = limits.REQUEST_BYTES + _READ_BYTES
_END_OF_HEADERS = b"\r\n\r\n"


class _Job(NamedTuple):
    """Something that may have to wait for the client."""

    step: Callable[[], bool]  # True when the job is done
    event: int  # after which another step is worth trying
    then: Callable[[], None]


class Worker(ThreadWorker):  # type: ignore[misc]
    nr_conns: int
    _may_hold_too_much = False  # a slow client is over its even share, so the sum is worth taking

    def handle_request(self, req: Any, conn: Any) -> Any:
        """Run the app. This is the only method here that runs on a pool thread."""
        req._expected_100_continue = False  # `ClientSocket` has sent it, if the client waited for it
        if conn.sock.is_last_request:
            req.force_close()
        return super().handle_request(req, conn)

    def enqueue_req(self, conn: Any) -> None:
        """Start to collect a request, on a new connection or a kept-alive one."""
        if not conn.initialized:
            conn.sock = ClientSocket(conn.sock)
            conn.init()
        self._run(conn, _Job(conn.sock.receive_request, EVENT_READ, partial(super().enqueue_req, conn)))

    def finish_request(self, conn: Any, fs: Future[bool]) -> None:
        self._run(conn, _Job(conn.sock.send_rest, EVENT_WRITE, partial(self._after_response, conn, fs)))

    def _after_response(self, conn: Any, handled: Future[bool]) -> None:
        if handled.cancelled() or handled.exception() or not handled.result():
            # Closing with input unread would reset the connection, and the client could lose the response.
            conn.sock.end_output()
            self._run(conn, _Job(conn.sock.discard_input, EVENT_READ, partial(self._close, conn)))
        elif conn.sock.bytes_held:  # the next request has begun
            self.enqueue_req(conn)
        else:
            super().finish_request(conn, handled)

    def _run(self, conn: Any, job: _Job) -> None:
        """Do what can be done now, and leave the rest to the poller."""
        if then := self._try(conn, job):
            then()
            return
        conn.timeout = time.monotonic() + limits.CLIENT_SECONDS
        self.pending_conns.append(conn)
        self.poller.register(conn.sock, job.event, lambda _socket: self._resume(conn, job))

    def _resume(self, conn: Any, job: _Job) -> None:
        if job.event == EVENT_WRITE:  # the client has taken some of its response, so its time starts anew
            self._stop_waiting(conn)
            self._run(conn, job)
        elif then := self._try(conn, job):
            self._stop_waiting(conn)
            then()

    def _try(self, conn: Any, job: _Job) -> Callable[[], None] | None:
        """Take one step. Return what to do next, or None if the job needs more from the client."""
        try:
            if job.step():
                return job.then
        except OSError:
            return partial(self._close, conn)
        if conn.sock.bytes_held > limits.SLOW_CLIENTS_BYTES // limits.CONNECTIONS:
            self._may_hold_too_much = True
        return None

    def wait_for_and_dispatch_events(self, timeout: float) -> None:
        if self.pending_conns:
            timeout = min(timeout, self.pending_conns[0].timeout - time.monotonic())
        super().wait_for_and_dispatch_events(timeout)

    def murder_pending(self) -> None:
        """Close slow clients whose time is up, and more of them if connections or memory run short."""
        super().murder_pending()
        if self.pending_conns and self.nr_conns >= self.worker_connections:
            self._evict(self.pending_conns[0])
        while self._may_hold_too_much and self._bytes_held() > limits.SLOW_CLIENTS_BYTES:
            self._evict(max(self.pending_conns, key=lambda conn: conn.sock.bytes_held))
        self._may_hold_too_much = False

    def _bytes_held(self) -> int:
        return sum(conn.sock.bytes_held for conn in self.pending_conns)

    def _evict(self, conn: Any) -> None:
        self._stop_waiting(conn)
        self._close(conn)

    def _stop_waiting(self, conn: Any) -> None:
        self.poller.unregister(conn.sock)
        self.pending_conns.remove(conn)

    def _close(self, conn: Any) -> None:
        self.nr_conns -= 1
        conn.close()


class ClientSocket:
    """Collects a whole request before gunicorn reads it, and keeps what the client is slow to take.

    The methods that return a bool do what they can without waiting, and say whether they are done.
    """

    def __init__(self, real: socket.socket) -> None:
        self._real = real  # not blocking
        self._received = bytearray()
        self._request = bytearray()  # whole, and not yet read by gunicorn
        self._unsent = bytearray()
        self._progress: _Progress | None = None  # of a request that has begun to arrive
        self.is_last_request = False  # True when it is not known where another would start

    @property
    def bytes_held(self) -> int:
        return len(self._received) + len(self._unsent)

    def receive_request(self) -> bool:
        if self._progress is None and self._received:  # it came along with the request before it
            return self._follow(bytes(self._received))
        try:
            data = self._real.recv(_READ_BYTES)
        except BlockingIOError:
            return False
        self._received += data
        if not data:
            return self._hand_over(is_last=True)
        return self._follow(data)

    def _follow(self, data: bytes) -> bool:
        progress = self._progress = self._progress or _Progress()
        try:
            progress.parser.feed(data)
        except (ParseError, ValueError):
            self._received += _END_OF_HEADERS  # gunicorn names the fault only once the headers have ended
            return self._hand_over(is_last=True)
        if progress.parser.is_complete:
            return self._hand_over(next_bytes=len(progress.parser.remaining()))
        if progress.body_bytes > _MOST_BODY_BYTES:
            return self._hand_over(is_last=True)
        if progress.take_expectation():
            self.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        return False

    def _hand_over(self, *, next_bytes: int = 0, is_last: bool = False) -> bool:
        end = len(self._received) - next_bytes
        self._request, self._received = self._received[:end], self._received[end:]
        self._progress = None
        self.is_last_request = is_last
        return True

    def send_rest(self) -> bool:
        if self._unsent:
            del self._unsent[: self._send(self._unsent)]
        return not self._unsent

    def end_output(self) -> None:
        self._request, self._received = bytearray(), bytearray()
        with suppress(OSError):  # the client is gone, which the next read shows
            self._real.shutdown(socket.SHUT_WR)

    def discard_input(self) -> bool:
        """Drop what has arrived. This is done once the client has closed its side."""
        try:
            return not self._real.recv(_READ_BYTES)
        except BlockingIOError:
            return False

    def has_left(self) -> bool:
        """Tell whether the client has closed the connection or its sending side, which look alike."""
        try:
            return not self._real.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return False
        except OSError:
            return True

    def _send(self, data: bytes | bytearray) -> int:
        try:
            return self._real.send(data)
        except BlockingIOError:
            return 0

    # The rest is what gunicorn asks of a socket.

    def recv(self, size: int) -> bytes:
        data = bytes(self._request[:size])
        del self._request[:size]
        return data

    def sendall(self, data: bytes) -> None:
        sent = 0 if self._unsent else self._send(data)
        self._unsent += data[sent:]

    def setblocking(self, _blocking: bool) -> None:
        """Do nothing, as no method blocks."""

    def gettimeout(self) -> float:
        return 0.0

    def fileno(self) -> int:
        return self._real.fileno()

    def settimeout(self, _seconds: float) -> None:
        """Do nothing, as no method blocks."""

    def shutdown(self, how: int) -> None:
        self._real.shutdown(how)

    def close(self) -> None:
        self._real.close()


class _Progress:
    """How much of a request has come, by gunicorn's incremental parser."""

    def __init__(self) -> None:
        self.parser = PythonProtocol(on_body=self._count, permit_unconventional_http_version=True)
        self._body_bytes_seen = 0
        self._is_expectation_taken = False

    def _count(self, piece: bytes) -> None:
        self._body_bytes_seen += len(piece)

    @property
    def body_bytes(self) -> int:
        """Return the declared length or, for a chunked body, what has come so far."""
        return int(self.parser.content_length or self._body_bytes_seen)

    def take_expectation(self) -> bool:
        """Return True once, if the client sends its body only after a "100 Continue"."""
        if self._is_expectation_taken or not self.parser.headers:
            return False
        self._is_expectation_taken = True
        expected = dict(self.parser.headers).get(b"expect", b"")
        return bool(expected.lower() == b"100-continue" and self.parser.http_version >= (1, 1))
