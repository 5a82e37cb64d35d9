"""Wires the operations into Flask."""

from collections.abc import Iterable
from http import HTTPStatus
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Request, Response, request
from flask_swagger_ui import get_swaggerui_blueprint
from werkzeug.wsgi import ClosingIterator

from service import limits
from service.api import metrics
from service.api.access import check_access
from service.api.exchange import Exchange
from service.api.operation import Call, Operation, Reply
from service.api.problems import problem_reply
from service.api.routes import OPERATIONS
from service.pickup import Pickup
from service.settings import Settings
from service.store.claims import Store
from service.store.database import Database

_STATUS_LINES = {status.value: f"{status.value} {status.phrase}" for status in HTTPStatus}


class App(Flask):
    def __init__(self, settings: Settings) -> None:
        super().__init__(__name__)
        self.settings = settings
        self.pickup = Pickup(settings, Store(Database(settings)), metrics.METERS)
        self._operations = {operation.name: operation for operation in OPERATIONS}
        self._polled = {
            each.path: each for each in OPERATIONS if each.method == "GET" and "/v1/" in each.path
        }
        self.config["MAX_CONTENT_LENGTH"] = limits.REQUEST_BYTES + 1  # a chunked body is cut here, silently
        self.url_map.merge_slashes = self.url_map.strict_slashes = False
        for operation in OPERATIONS:
            rule = operation.path.replace("{", "<").replace("}", ">")
            self.add_url_rule(rule, operation.name, methods=[operation.method])
        explorer = {"app_name": "Pickup API", "validatorUrl": None, "layout": "BaseLayout"}
        self.register_blueprint(get_swaggerui_blueprint("/docs", "/openapi.yaml", explorer))

    def close(self) -> None:
        self.pickup.close()

    def _run(self, operation: Operation, exchange: Exchange) -> Reply:
        check_access(exchange.request, self.settings, public=operation.public)
        call = Call(self.pickup, exchange.request, operation.read(exchange.request), exchange.log)
        return operation.handler(call).conditional(exchange.request)

    def full_dispatch_request(self) -> Response:
        # The rule, not the path: a claim's id is a secret, and a metric's labels must be few.
        exchange = Exchange(request, request.url_rule.rule if request.url_rule else "unmatched")
        operation = self._operations.get(request.endpoint or "")
        try:
            if operation and request.method != "OPTIONS":
                response = self._run(operation, exchange).response()
            else:  # static files, the explorer, and what matches no route
                check_access(request, self.settings, public=request.blueprint == "swagger_ui")
                response = self.make_response(self.dispatch_request())
        except Exception as error:
            response = problem_reply(error, exchange).response()
        response.headers.update(exchange.finish(response.status_code))
        exchange.write_log()
        return response

    def wsgi_app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Polls skip Flask's routing, contexts and response object, which cost more than a kept answer."""
        operation = self._polled.get(environ.get("PATH_INFO", ""))
        if operation is None or environ["REQUEST_METHOD"] != "GET":
            return super().wsgi_app(environ, start_response)
        exchange = Exchange(Request(environ, populate_request=False), operation.path)
        try:
            reply = self._run(operation, exchange)
        except Exception as error:
            reply = problem_reply(error, exchange)
        start_response(_STATUS_LINES[reply.status], [*reply.headers, *exchange.finish(reply.status)])
        return ClosingIterator([reply.data], exchange.write_log)
