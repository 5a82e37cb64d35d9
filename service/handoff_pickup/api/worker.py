"""gunicorn's threaded worker, with two changes.

A slow client holds no thread. gunicorn reads and writes on a pool thread, with no deadline. Here the main
thread's poller does all the waiting, and a pool thread gets a request only once it is whole. A connection
that waits is among gunicorn's `pending_conns`, which it closes when their time is up.

A quick client keeps its thread. After each response, gunicorn hands a kept-alive connection back to its
main thread, which hands the next request to a pool thread again. This worker first waits a moment for that
request on the same thread. That saves about an eighth of the time of an unchanged `/v1/pickup` answer.
"""

import select
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from selectors import EVENT_READ, EVENT_WRITE
from typing import Any, NamedTuple

from gunicorn.workers.gthread import ThreadWorker

from handoff_pickup import limits
from handoff_pickup.api.client_socket import ClientSocket

_LINGER_MILLISECONDS = 20


class _Job(NamedTuple):
    """Something that may have to wait for the client."""

    step: Callable[[], bool]  # True when the job is done
    event: int  # after which another step is worth trying
    then: Callable[[], None]


class Worker(ThreadWorker):  # type: ignore[misc]
    nr_conns: int
    _may_hold_too_much = False  # a slow client is over its even share, so the sum is worth taking

    # On a pool thread.

    def handle(self, conn: Any) -> bool:
        """Answers requests on one connection. The result is True if the connection stays open."""
        try:
            while super().handle(conn):
                if not (self._can_spare_thread() and _next_request_arrives(conn.sock)):
                    return True
        except OSError:
            pass  # the client has reset the connection
        return False

    def handle_request(self, req: Any, conn: Any) -> Any:
        req._expected_100_continue = False  # `ClientSocket` has sent it, if the client waited for it
        if conn.sock.is_last_request:
            req.force_close()
        return super().handle_request(req, conn)

    def _can_spare_thread(self) -> bool:
        """With many connections, one that kept its thread could make the others wait for ever."""
        return bool(self.alive and self.nr_conns - len(self.pending_conns) < self.cfg.threads // 2)

    # On the main thread.

    def enqueue_req(self, conn: Any) -> None:
        """Called for a new connection, and for the first byte of a kept-alive one's next request."""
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
        """Does what can be done now, and leaves the rest to the poller."""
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
        """What to do next, or None if the job needs more from the client."""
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
        """Also closes some before their time, so that slow clients use up neither connections nor memory."""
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


def _next_request_arrives(client: ClientSocket) -> bool:
    if client.bytes_held:
        return False
    poller = select.poll()
    poller.register(client, select.POLLIN)
    return bool(poller.poll(_LINGER_MILLISECONDS)) and client.receive_request()
