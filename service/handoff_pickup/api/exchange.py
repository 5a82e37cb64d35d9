"""What every request gets: an id, the safety headers, a count and a log line."""

import random
import re
import time
from dataclasses import dataclass

import structlog
from flask import Response, g, request

from handoff_pickup.api import metrics

_BASE_POLICY = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'"
_BOARD_POLICY = (
    f"{_BASE_POLICY}; form-action 'self'; img-src 'self'; connect-src 'self'; "
    "style-src 'self'; script-src 'self'"
)
# The API explorer does not start without its inline script.
_EXPLORER_POLICY = (
    f"{_BASE_POLICY}; form-action 'none'; img-src 'self' data:; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; script-src 'self' 'unsafe-inline'"
)
_REQUEST_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_logger = structlog.get_logger()


@dataclass(frozen=True)
class Exchange:
    """One request, from its arrival to its response."""

    id: str
    method: str
    route: str  # the route's pattern, never the path, which may hold a claim's secret id
    started: float
    log: dict[str, object]  # more members for the request's log line


def begin_exchange() -> None:
    """Runs before every request."""
    given_id = request.environ.get("HTTP_X_REQUEST_ID", "")
    rule = request.url_rule
    g.exchange = Exchange(
        id=given_id if _REQUEST_ID.fullmatch(given_id) else f"{random.getrandbits(96):024x}",
        method=request.method,
        route=rule.rule if rule else "unmatched",
        started=time.perf_counter(),
        log={},
    )


def current_exchange() -> Exchange:
    exchange: Exchange = g.exchange
    return exchange


def finish_exchange(response: Response) -> Response:
    """Runs after every request, also after one that failed."""
    exchange = current_exchange()
    _add_headers(response, exchange)
    status = response.status_code
    seconds = time.perf_counter() - exchange.started
    metrics.count_request(exchange.method, exchange.route, status, seconds, exchange.log.get("decision"))
    if response.direct_passthrough:  # a static file, for which Werkzeug calls no `call_on_close` function
        _write_log(exchange, status, seconds)
    else:  # after the response is sent, so that the client does not wait for the log
        response.call_on_close(lambda: _write_log(exchange, status, seconds))
    return response


def _add_headers(response: Response, exchange: Exchange) -> None:
    headers = response.headers
    headers["X-Request-ID"] = exchange.id
    headers["X-Content-Type-Options"] = "nosniff"
    headers["Cache-Control"] = "private, no-cache"
    if exchange.route.startswith("/docs"):
        headers["Content-Security-Policy"] = _EXPLORER_POLICY
    elif not exchange.route.startswith("/v1/"):
        headers.setdefault("Content-Security-Policy", _BOARD_POLICY)


def _write_log(exchange: Exchange, status: int, seconds: float) -> None:
    _logger.info(
        "request",
        request_id=exchange.id,
        method=exchange.method,
        route=exchange.route,
        **exchange.log,
        status=status,
        ms=round(seconds * 1000, 2),
    )
