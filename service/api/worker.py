"""gunicorn's threaded worker, with one change for speed.

After each response, gunicorn hands a kept-alive connection back to its main thread, which hands the next
request to a pool thread again. This worker first waits a moment for that request on the same thread.

For a client that sends requests back to back, that saves about an eighth of the time of an unchanged
`/v1/pickup` answer. Without it, that answer has almost no margin against its target of 0.01 times
`git status` at 50,000 files. It changes nothing else, so `"worker_class": "gthread"` can replace it.
"""

import select
import socket
from typing import Any

from gunicorn.workers.gthread import ThreadWorker

_LINGER_MILLISECONDS = 20


class LingeringWorker(ThreadWorker):  # type: ignore[misc]
    def handle(self, conn: Any) -> Any:
        """Answers requests on one connection. gunicorn's result is True if the connection stays open."""
        result = super().handle(conn)
        while result is True and self._can_spare_thread() and _next_request_arrives(conn.sock):
            result = super().handle(conn)
        return result

    def _can_spare_thread(self) -> bool:
        """With many connections, one that kept its thread could make the others wait for ever."""
        return bool(self.alive and self.nr_conns < self.cfg.threads // 2)


def _next_request_arrives(client: socket.socket) -> bool:
    poller = select.poll()
    poller.register(client, select.POLLIN)
    return bool(poller.poll(_LINGER_MILLISECONDS))
