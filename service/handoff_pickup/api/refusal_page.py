"""The page for a browser that may not ask: it has no token, or uses an unknown host name.

It loads nothing else. A stylesheet or an icon would be refused too, each with a password prompt of its own.
"""

import base64
import hashlib
from importlib.resources import files
from typing import Any

from flask import render_template
from markupsafe import Markup

from handoff_pickup.api.operation import Reply

REFUSALS = ("unauthorized", "host_not_allowed")

_STYLE = files("handoff_pickup.api").joinpath("static/board.css").read_text(encoding="utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_POLICY = (
    "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    f"img-src data:; style-src 'sha256-{_STYLE_HASH}'"
)


def refusal_page(problem: dict[str, Any]) -> Reply:
    page = render_template("refused.html", problem=problem, style=Markup(_STYLE))
    policy = ("Content-Security-Policy", _POLICY)
    return Reply(page.encode(), "text/html; charset=utf-8", more_headers=(policy,))
