"""Wires the operations into Flask."""

from typing import Any

from flask import Flask, Response, request
from flask.typing import RouteCallable
from flask_swagger_ui import get_swaggerui_blueprint

from handoff_pickup import limits
from handoff_pickup.api import metrics
from handoff_pickup.api.access import check_access
from handoff_pickup.api.admission import LargeRequests
from handoff_pickup.api.cross_site import check_same_origin
from handoff_pickup.api.default_workspace import explained
from handoff_pickup.api.exchange import begin_exchange, current_exchange, finish_exchange
from handoff_pickup.api.operation import Call, Operation, Reply
from handoff_pickup.api.problems import problem_response
from handoff_pickup.api.routes import OPERATIONS
from handoff_pickup.api.spec import spec_yaml
from handoff_pickup.app.service import Service
from handoff_pickup.errors import Problem
from handoff_pickup.settings import Settings

_EXPLORER_OPTIONS = {"app_name": "Pickup API", "validatorUrl": None, "layout": "BaseLayout"}


def _spec(_call: Call) -> Reply:
    return Reply(spec_yaml().encode(), "application/yaml")


# Declared here and not among the routes, because the spec is generated from those.
_SPEC = Operation("GET", "/openapi.yaml", "getSpec", _spec, tag=None, public=True)


class App(Flask):
    def __init__(self, settings: Settings) -> None:
        super().__init__(__name__)
        self.settings = settings
        self.pickup = Service(settings, metrics.METERS)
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
        with self._large_requests.admitted(request):
            return self._answer(operation, operation.read(request))

    def _answer(self, operation: Operation, inputs: dict[str, Any]) -> Reply:
        call = Call(self.pickup, request, inputs, current_exchange().log)
        try:
            return operation.answer(call)
        except Problem as problem:
            raise explained(problem, call) from None
