"""Fill the board's templates, escaping every value, and make the pages for errors.

A page holds nothing that changes with the clock alone, so its `ETag` changes only when there is news.
The browser turns times into ages.
"""

import base64
import hashlib
import re
from dataclasses import replace
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any, Literal, NamedTuple, get_args
from urllib.parse import urlencode

from flask import Request
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from handoff_pickup.api.operation import Reply
from handoff_pickup.redaction import printable, redact
from handoff_pickup.verdict.model import Language
from handoff_pickup.verdict.phrases import Words

_PAGES = ("/", "/workspace")
_REFUSALS = ("unauthorized", "host_not_allowed")

_FENCE = re.compile(r"^ *```+[\w+-]* *$", re.MULTILINE)
_CODE_OR_BOLD = re.compile(r"`(?P<code>[^`\n]{1,500})`|\*\*(?P<bold>[^*`\n]{1,200})\*\*")
_AFTER_SEPARATOR = re.compile(r"(?<=[/\\_.])(?=.)")

_LineKind = Literal["file", "hunk", "added", "removed", "context"]
_KINDS_IN_A_HUNK: dict[str, _LineKind] = {"@": "hunk", "+": "added", "-": "removed"}


class DiffLine(NamedTuple):
    kind: _LineKind
    text: str


def diff_lines(diff: str) -> list[DiffLine]:
    """Classify lines by position: `--- note` is a header before a file's first hunk, and removed after it."""
    lines = []
    in_header = True
    for text in diff.rstrip("\n").split("\n"):
        if text.startswith("diff "):
            in_header = True
        elif text.startswith("@@"):
            in_header = False
        lines.append(DiffLine("file" if in_header else _KINDS_IN_A_HUNK.get(text[:1], "context"), text))
    return lines


def _prose(text: str) -> Markup:
    """Escape text, then turn code spans and bold into elements. Never make a link or an image."""
    return Markup(_CODE_OR_BOLD.sub(_element, str(escape(text))))


def _element(match: re.Match[str]) -> str:
    return f"<code>{match['code']}</code>" if match["code"] else f"<b>{match['bold']}</b>"


def _split_at_fences(text: str) -> list[str]:
    """Split text into prose and code by turns, starting with prose."""
    return [part.strip("\n") for part in _FENCE.split(text)]


def _workspace_name(name: str) -> Markup:
    """Let a long name break after a slash, a dot or an underscore, for narrow screens."""
    return Markup("<wbr>").join(_AFTER_SEPARATOR.split("(root)" if name == "." else name))


def _in_utc(iso_time: str) -> str:
    return f"{datetime.fromisoformat(iso_time).astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def link(path: str, **query: object) -> str:
    """Make an address. A name that is not UTF-8 keeps its bytes, and a secret is left out."""
    given = {name: redact(str(value)) for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, errors='surrogateescape')}" if given else path


def task_link(workspace: str, task: str | None, lang: str | None = None) -> str:
    return link("/workspace", workspace=workspace, task=task, lang=None if lang == "en" else lang)


def _workspace_link(workspace: str, handoff: str | None = None, lang: str | None = None) -> str:
    return link("/workspace", workspace=workspace, handoff=handoff, lang=None if lang == "en" else lang)


_TEMPLATES = Environment(
    loader=PackageLoader("handoff_pickup.api"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "diff_lines": diff_lines,
    "in_utc": _in_utc,
    "prose": _prose,
    "reasons_in_words": Words("en").reasons,
    "split_at_fences": _split_at_fences,
    "workspace_name": _workspace_name,
}
_TEMPLATES.globals |= {"link": link, "task_link": task_link, "workspace_link": _workspace_link}


def render(template: str, **values: object) -> Reply:
    return Reply(_TEMPLATES.get_template(template).render(values).encode(), "text/html; charset=utf-8")


def wants_a_page(request: Request) -> bool:
    """Tell whether an error should be a page: on the board, or for a browser at an unknown address."""
    if "text/html" not in request.headers.get("Accept", ""):
        return False
    if request.path in _PAGES:
        return True
    if request.url_rule is not None or request.method != "GET":
        return False
    # Some HTTP libraries accept HTML by default. Only a browser that opens an address sends this header.
    return not request.path.startswith("/v1/") or "Upgrade-Insecure-Requests" in request.headers


def error_page(problem: dict[str, Any], request: Request) -> Reply:
    """Render an error as a page that says where to go from here."""
    if problem["code"] in _REFUSALS:
        return _refusal_page(problem)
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


def _refusal_page(problem: dict[str, Any]) -> Reply:
    """Render a page that loads nothing: a stylesheet would be refused too, with its own password prompt."""
    style = files("handoff_pickup.api").joinpath("static/board.css").read_text(encoding="utf-8")
    style_hash = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = (
        "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        f"img-src data:; style-src 'sha256-{style_hash}'"
    )
    page = render("refused.html", problem=problem, style=Markup(style))
    return replace(page, headers={"Content-Security-Policy": policy})
