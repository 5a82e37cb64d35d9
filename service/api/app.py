"""Wires the operations into Flask."""

from contextlib import nullcontext
from typing import Any

from flask import Flask, Response, request
from flask.typing import RouteCallable
from flask_swagger_ui import get_swaggerui_blueprint

from service import limits
from service.api import metrics
from service.api.access import check_access
from service.api.admission import LargeRequests, Presence
from service.api.cross_site import check_same_origin
from service.api.default_workspace import explained
from service.api.exchange import begin_exchange, current_exchange, finish_exchange
from service.api.operation import Call, Operation, Reply
from service.api.problems import problem_response
from service.api.routes import OPERATIONS
from service.api.spec import spec_yaml
from service.errors import Problem
from service.interruption import interrupted_by
from service.pickup import Pickup
from service.settings import Settings
from service.store.claims import Store
from service.store.database import Database

_EXPLORER_OPTIONS = {"app_name": "Pickup API", "validatorUrl": None, "layout": "BaseLayout"}


def _spec(_call: Call) -> Reply:
    return Reply(spec_yaml().encode(), "application/yaml")


# Declared here and not among the routes, because the spec is generated from those.
_SPEC = Operation("GET", "/openapi.yaml", "getSpec", _spec, tag=None, public=True)


class App(Flask):
    def __init__(self, settings: Settings) -> None:
        super().__init__(__name__)
        self.settings = settings
        self.pickup = Pickup(settings, Store(Database(settings)), metrics.METERS)
        self._large_requests = LargeRequests()
        # Werkzeug cuts a chunked body at this length without an error. The extra byte shows that it did.
        self.config["MAX_CONTENT_LENGTH"] = limits.REQUEST_BYTES + 1
        self.url_map.merge_slashes = False
        self.url_map.strict_slashes = False

        operations = [*OPERATIONS, _SPEC]
        for operation in operations:
            rule = operation.path.replace("{", "<").replace("}", ">")
            self.add_url_rule(rule, operation.name, self._view_of(operation), methods=[operation.method])
        self.register_blueprint(get_swaggerui_blueprint("/docs", _SPEC.path, _EXPLORER_OPTIONS))
        self._public_endpoints = {operation.name for operation in operations if operation.public}

        self.before_request(begin_exchange)
        self.before_request(self._check_access)
        self.before_request(lambda: check_same_origin(request, settings))
        self.after_request(finish_exchange)
        self.register_error_handler(Exception, problem_response)

    def close(self) -> None:
        self.pickup.close()

    def _check_access(self) -> None:
        is_public_operation = request.endpoint in self._public_endpoints and request.method != "OPTIONS"
        is_explorer = request.blueprint == "swagger_ui"
        check_access(request, self.settings, public=is_public_operation or is_explorer)

    def _view_of(self, operation: Operation) -> RouteCallable:
        def view(**_path_values: str) -> Response:  # a handler finds these in `request.view_args`
            if operation.takes_uploads:
                return self._answer_in_turn(operation).response()
            reply = self._answer(operation, operation.read(request))
            return reply.conditional_response(request) if operation.method == "GET" else reply.response()

        return view

    def _answer_in_turn(self, operation: Operation) -> Reply:
        presence = Presence(request)
        with self._large_requests.admitted(request):
            inputs = operation.read(request)
            # The parse of a file is finished even so, since other requests share it.
            with interrupted_by(presence.check) if "content" in inputs else nullcontext():
                return self._answer(operation, inputs)

    def _answer(self, operation: Operation, inputs: dict[str, Any]) -> Reply:
        call = Call(self.pickup, request, inputs, current_exchange().log)
        try:
            return operation.answer(call)
        except Problem as problem:
            raise explained(problem, call) from None
