"""An error, as a page that says where to go from here."""

from typing import Any, get_args

from flask import Request

from handoff_pickup.api.board.rendering import link, render
from handoff_pickup.api.operation import Reply
from handoff_pickup.redaction import printable
from handoff_pickup.verdict.model import Language

_PAGES = ("/", "/workspace")


def wants_a_page(request: Request) -> bool:
    """True on the board, and for a browser at an address that does not exist. The API answers in JSON."""
    if "text/html" not in request.headers.get("Accept", ""):
        return False
    if request.path in _PAGES:
        return True
    if request.url_rule is not None or request.method != "GET":
        return False
    # Some HTTP libraries accept HTML by default. Only a browser that opens an address sends this header.
    return not request.path.startswith("/v1/") or "Upgrade-Insecure-Requests" in request.headers


def error_page(problem: dict[str, Any], request: Request) -> Reply:
    workspace = printable(request.args.get("workspace", "")) if request.path == "/workspace" else ""
    lang = request.args.get("lang")
    return render(
        "error.html",
        problem=problem,
        workspace=workspace,
        lang=lang if lang in get_args(Language) else None,
        address=printable(request.path),
        search_link=link("/", q=workspace[:200]),
        # A workspace may come back, and so may the list. A wrong address stays wrong.
        may_pass=request.path in _PAGES and problem["code"] != "invalid_request",
    )
