"""Fills the board's templates. Every value is escaped.

A page holds nothing that changes with the clock alone, so its `ETag` changes only when there is news.
The browser turns times into ages.
"""

import re
from datetime import UTC, datetime
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from handoff_pickup.api.board.diff_lines import diff_lines
from handoff_pickup.api.operation import Reply

_FENCE = re.compile(r"^ *```+[\w+-]* *$", re.MULTILINE)
_CODE_OR_BOLD = re.compile(r"`(?P<code>[^`\n]{1,500})`|\*\*(?P<bold>[^*`\n]{1,200})\*\*")
_AFTER_SEPARATOR = re.compile(r"(?<=[/\\_.])(?=.)")


def _prose(text: str) -> Markup:
    """Code spans and bold become elements, after escaping. No link or image of a handoff's is ever made."""
    return Markup(_CODE_OR_BOLD.sub(_element, str(escape(text))))


def _element(match: re.Match[str]) -> str:
    return f"<code>{match['code']}</code>" if match["code"] else f"<b>{match['bold']}</b>"


def _split_at_fences(text: str) -> list[str]:
    """Prose and code by turns, starting with prose."""
    return [part.strip("\n") for part in _FENCE.split(text)]


def _workspace_name(name: str) -> Markup:
    """On a narrow screen, a long name may break after a slash, a dot or an underscore."""
    return Markup("<wbr>").join(_AFTER_SEPARATOR.split("(root)" if name == "." else name))


def _in_utc(iso_time: str) -> str:
    return f"{datetime.fromisoformat(iso_time).astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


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
    "split_at_fences": _split_at_fences,
    "workspace_name": _workspace_name,
}
_TEMPLATES.globals["workspace_link"] = _workspace_link


def render(template: str, **values: object) -> Reply:
    return Reply(_TEMPLATES.get_template(template).render(values).encode(), "text/html; charset=utf-8")
