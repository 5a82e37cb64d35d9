"""Wires the operations into Flask, with what every request goes through."""

import random
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import structlog
from flask import Flask, Request, Response, request
from flask_swagger_ui import get_swaggerui_blueprint

from service import limits
from service.api import metrics
from service.api.access import check_access
from service.api.operation import Call, Operation
from service.api.problems import problem_response
from service.api.routes import OPERATIONS
from service.claims.database import Database
from service.claims.store import Store
from service.fleet import Fleet
from service.pickup import Pickup
from service.settings import Settings

_POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; img-src 'self'"
_BOARD_POLICY = f"{_POLICY}; style-src 'self'; script-src 'self'"
# The explorer shows no handoff outside a code block, and does not start without its inline script.
_INLINE = "'self' 'unsafe-inline'"
_EXPLORER_POLICY = f"{_POLICY} data:; connect-src 'self'; style-src {_INLINE}; script-src {_INLINE}"
_REQUEST_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)


@dataclass
class _Exchange:
    id: str
    started: float = field(default_factory=time.perf_counter)
    log: dict[str, object] = field(default_factory=dict)


class App(Flask):
    def __init__(self, settings: Settings) -> None:
        super().__init__(__name__)
        self.settings = settings
        self.pickup = Pickup(settings, Store(Database(settings)), metrics.METERS)
        self.fleet = Fleet(self.pickup)
        self._log = structlog.get_logger()
        self._public = {"swagger_ui.show"} | {operation.name for operation in OPERATIONS if operation.public}
        self.config["MAX_CONTENT_LENGTH"] = limits.REQUEST_BYTES + 1  # a chunked body is cut here, silently
        self.url_map.merge_slashes = self.url_map.strict_slashes = False
        for operation in OPERATIONS:
            rule = operation.path.replace("{", "<").replace("}", ">")
            self.add_url_rule(rule, operation.name, self._view(operation), methods=[operation.method])
        explorer = {"app_name": "Pickup API", "validatorUrl": None, "layout": "BaseLayout"}
        self.register_blueprint(get_swaggerui_blueprint("/docs", "/openapi.yaml", explorer))

    def close(self) -> None:
        self.fleet.close()
        self.pickup.close()

    def _view(self, operation: Operation) -> Callable[..., Response]:
        def view(**_path: str) -> Response:
            current: Request = request._get_current_object()  # type: ignore[attr-defined]
            call = Call(
                self.pickup, self.fleet, current, operation.read(current), current.environ["pickup"].log
            )
            response = operation.handler(call).response(current)
            if operation.output and operation.text_types:
                response.headers.add("Vary", "Accept")
            return response

        return view

    def full_dispatch_request(self) -> Response:
        """In place of Flask's hooks, which cost more than a kept answer does."""
        current: Request = request._get_current_object()  # type: ignore[attr-defined]
        given = current.environ.get("HTTP_X_REQUEST_ID", "")
        exchange = _Exchange(given if _REQUEST_ID.fullmatch(given) else f"{random.getrandbits(96):024x}")
        current.environ["pickup"] = exchange
        try:
            check_access(current, self.settings, public=current.endpoint in self._public)
            response = self.make_response(self.dispatch_request())
        except Exception as error:
            response, problem = problem_response(error, current, exchange.id)
            exchange.log["code"] = problem.code
        self._finish(current, response, exchange)
        return response

    def _finish(self, current: Request, response: Response, exchange: _Exchange) -> None:
        headers = response.headers
        headers.add("X-Request-ID", exchange.id)
        headers.add("X-Content-Type-Options", "nosniff")
        headers["Cache-Control"] = "private, no-cache"
        if not current.path.startswith("/v1/"):
            headers.add("Content-Security-Policy", _EXPLORER_POLICY if current.blueprint else _BOARD_POLICY)
        # The rule, not the path: a claim's id is a secret, and a metric's labels must be few.
        route = current.url_rule.rule if current.url_rule else "unmatched"
        seconds, status = time.perf_counter() - exchange.started, response.status_code
        metrics.count_request(current.method, route, status, seconds, exchange.log.get("decision"))
        exchange.log.update(
            request_id=exchange.id,
            method=current.method,
            route=route,
            status=status,
            ms=round(seconds * 1000, 2),
        )
        if response.direct_passthrough:  # a file, which is sent without the hook below
            self._log.info("request", **exchange.log)
        else:
            response.call_on_close(partial(self._log.info, "request", **exchange.log))
