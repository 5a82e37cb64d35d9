"""Every error leaves as one shape: problem+json, or a page on the board."""

import structlog
from flask import Request, Response
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from service.api.board import error_page
from service.api.bodies import problem_body
from service.api.operation import encode, too_large
from service.errors import Problem
from service.redaction import printable

_RETRY_AFTER_SECONDS = "2"


def problem_response(error: Exception, request: Request, request_id: str) -> tuple[Response, Problem]:
    problem = _as_problem(error, request_id)
    body = problem_body(problem, request_id)
    if request.path in ("/", "/workspace") and "text/html" in request.headers.get("Accept", ""):
        page = error_page(body, printable(request.args.get("workspace", "")))
        response = Response(page, problem.status, mimetype="text/html")
    else:
        response = Response(encode(body) + b"\n", problem.status, content_type="application/problem+json")
    if problem.status == 401:
        response.headers.add("WWW-Authenticate", 'Bearer realm="Pickup"')
        response.headers.add("WWW-Authenticate", 'Basic realm="Pickup", charset="UTF-8"')
    elif problem.status == 503:
        response.headers["Retry-After"] = _RETRY_AFTER_SECONDS
    elif isinstance(error, MethodNotAllowed):
        response.headers["Allow"] = ", ".join(sorted(error.valid_methods or ()))
    return response, problem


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
