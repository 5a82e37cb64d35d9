"""Give every error one shape: problem+json, or a page on the board."""

import structlog
from flask import Response, g, request
from werkzeug.exceptions import HTTPException, MethodNotAllowed, NotFound, RequestEntityTooLarge

from handoff_pickup.api.access import challenges
from handoff_pickup.api.inputs import too_large
from handoff_pickup.api.operation import Reply, encode
from handoff_pickup.api.rendering import error_page, wants_a_page
from handoff_pickup.errors import Problem
from handoff_pickup.schemas.bodies import problem_body


def problem_response(error: Exception) -> Response:
    """Turn any exception into a response. This is the app's only error handler."""
    problem = _as_problem(error)
    g.log["code"] = problem.code
    body = problem_body(problem, g.request_id)
    if wants_a_page(request, problem.code):
        response = error_page(body, request, g.viewer).response(problem.status)
    else:
        response = Reply(encode(body), "application/problem+json").response(problem.status)
    if problem.status == 401:
        response.headers.setlist("WWW-Authenticate", challenges(request))
    if problem.status == 503:
        response.headers["Retry-After"] = "2"
    if isinstance(error, MethodNotAllowed):
        response.headers["Allow"] = ", ".join(sorted(error.valid_methods or ()))
    return response


def _as_problem(error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, NotFound):
        return Problem("not_found", "There is no such route. /docs lists them.")
    if isinstance(error, MethodNotAllowed):
        return Problem("method_not_allowed", "The `Allow` header lists the methods of this route.")
    if isinstance(error, RequestEntityTooLarge):
        return too_large()
    if isinstance(error, HTTPException) and error.code and error.code < 500:
        return Problem("invalid_request", str(error.description))
    structlog.get_logger().error("request failed", request_id=g.request_id, exc_info=error)
    return Problem("internal_error", "The server's log has the cause, under this request's id.")
