"""Every error leaves as one shape: problem+json, or a page on the board."""

import structlog
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from service.api.board import error_page
from service.api.exchange import Exchange
from service.api.operation import Reply, encode, too_large
from service.errors import Problem
from service.redaction import printable
from service.schemas.bodies import problem_body

_HEADERS = {
    401: (("WWW-Authenticate", 'Bearer realm="Pickup"'), ("WWW-Authenticate", 'Basic realm="Pickup"')),
    503: (("Retry-After", "2"),),
}


def problem_reply(error: Exception, exchange: Exchange) -> Reply:
    request, problem = exchange.request, _as_problem(error, exchange.id)
    exchange.log["code"] = problem.code
    body, headers = problem_body(problem, exchange.id), _HEADERS.get(problem.status, ())
    if isinstance(error, MethodNotAllowed):
        headers = (("Allow", ", ".join(sorted(error.valid_methods or ()))),)
    if request.path in ("/", "/workspace") and "text/html" in request.headers.get("Accept", ""):
        page = error_page(body, printable(request.args.get("workspace", "")))
        return Reply(page.data, page.content_type, problem.status, headers)
    return Reply(encode(body) + b"\n", "application/problem+json", problem.status, headers)


def _as_problem(error: Exception, request_id: str) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, HTTPException) and (error.code or 500) < 500:
        if error.code == 404:
            return Problem("not_found", "There is no such route. /docs lists them.")
        if error.code == 405:
            return Problem("method_not_allowed", "The `Allow` header lists the methods of this route.")
        return too_large() if error.code == 413 else Problem("invalid_request", str(error.description))
    structlog.get_logger().error("request failed", request_id=request_id, exc_info=error)
    return Problem("internal_error", "The server's log has the cause, under this request's id.")
