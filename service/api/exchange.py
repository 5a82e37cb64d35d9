"""What every request gets: an id, the safety headers, a count and a log line."""

import random
import re
import time

import structlog
from flask import Request

from service.api import metrics

_POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; img-src 'self'"
_BOARD_POLICY = f"{_POLICY}; style-src 'self'; script-src 'self'"
# The explorer does not start without its inline script.
_INLINE = "'self' 'unsafe-inline'"
_EXPLORER_POLICY = f"{_POLICY} data:; connect-src 'self'; style-src {_INLINE}; script-src {_INLINE}"
_REQUEST_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_logger = structlog.get_logger()


class Exchange:
    def __init__(self, request: Request, route: str) -> None:
        given = request.environ.get("HTTP_X_REQUEST_ID", "")
        self.id: str = given if _REQUEST_ID.fullmatch(given) else f"{random.getrandbits(96):024x}"
        self.request = request
        self.log: dict[str, object] = {"request_id": self.id, "method": request.method, "route": route}
        self._route = route
        self._started = time.perf_counter()

    def finish(self, status: int) -> list[tuple[str, str]]:
        """Counts the request, and returns the headers to add."""
        seconds = time.perf_counter() - self._started
        metrics.count_request(self.request.method, self._route, status, seconds, self.log.get("decision"))
        self.log.update(status=status, ms=round(seconds * 1000, 2))
        headers = [
            ("X-Request-ID", self.id),
            ("X-Content-Type-Options", "nosniff"),
            ("Cache-Control", "private, no-cache"),
        ]
        if not self._route.startswith("/v1/"):
            is_explorer = self._route.startswith("/docs")
            headers.append(("Content-Security-Policy", _EXPLORER_POLICY if is_explorer else _BOARD_POLICY))
        return headers

    def write_log(self) -> None:
        _logger.info("request", **self.log)
