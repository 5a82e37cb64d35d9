"""The pages for the person who must confirm. They show the API's own bodies, escaped."""

import re
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from service.api.fleet_routes import fleet_page
from service.api.operation import Call, Reply, operation
from service.api.verdict_routes import uncommitted_work
from service.pickup import PageRequest
from service.redaction import printable
from service.schemas import inputs, outputs
from service.schemas.bodies import changes_body, dump, verdict_body
from service.verdict.context import write_context
from service.workspace.resolve import AUTO

_SNAPSHOTS_SHOWN = 50
_FENCE = re.compile(r"^ *```+[\w+-]* *$", re.MULTILINE)
_CODE_OR_BOLD = re.compile(r"`(?P<code>[^`\n]{1,500})`|\*\*(?P<bold>[^*`\n]{1,200})\*\*")


def _prose(text: str) -> Markup:
    """Code spans and bold become elements, after escaping. No link or image of a handoff's is ever made."""
    return Markup(_CODE_OR_BOLD.sub(_element, str(escape(text))))


def _element(match: re.Match[str]) -> str:
    return f"<code>{match['code']}</code>" if match["code"] else f"<b>{match['bold']}</b>"


def _split_at_fences(text: str) -> list[str]:
    """Prose and code by turns, starting with prose."""
    return [part.strip("\n") for part in _FENCE.split(text)]


def _age(seconds: int | None) -> str:
    if seconds is None:
        return ""
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length} {unit} ago"
    return "just now"


def _link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def _diff_kind(line: str) -> str:
    if line.startswith(("diff ", "+++ ", "--- ", "index ", "new file", "deleted file")):
        return "file"
    return {"+": "added", "-": "removed", "@": "hunk"}.get(line[:1], "")


_TEMPLATES = Environment(
    loader=PackageLoader("service.api"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "prose": _prose,
    "age": _age,
    "diff_kind": _diff_kind,
    "split_at_fences": _split_at_fences,
}
_TEMPLATES.globals["link"] = _link


def _page(template: str, **values: object) -> Reply:
    return Reply(_TEMPLATES.get_template(template).render(values).encode(), "text/html; charset=utf-8")


def error_page(problem: dict[str, Any], workspace: str | None) -> Reply:
    return _page("error.html", problem=problem, workspace=workspace)


@operation("GET", "/", "board", None, inputs=inputs.FleetQuery)
def board(call: Call) -> Reply:
    page = fleet_page(call, auto=True)
    return _page(
        "board.html",
        rows=[dump(outputs.Workspace, row) for row in page.items],
        total=page.total,
        status=call.inputs.get("status"),
        limit=call.inputs["limit"],
        cursor=page.next_cursor,
        depth=call.pickup.settings.discovery_depth,
    )


@operation("GET", "/workspace", "workspacePage", None, inputs=inputs.BoardQuery)
def workspace(call: Call) -> Reply:
    call.inputs.setdefault("handoff", AUTO)
    work = uncommitted_work(call)
    verdict, seen = work.verdict, work.verdict.seen
    snapshots = call.pickup.snapshots(seen.workspace, PageRequest(_SNAPSHOTS_SHOWN))
    return _page(
        "workspace.html",
        verdict=verdict_body(outputs.Verdict, verdict),
        changes=changes_body(work),
        snapshots=dump(outputs.SnapshotPage, snapshots),
        context=write_context(verdict),
        lang=verdict.options.lang,
        # The language links must lead to the same handoff.
        chosen_handoff=printable(seen.path) if seen.path and seen.source == "explicit" else None,
    )
