"""The pages for the person who must confirm. They show the API's own bodies, escaped."""

import re
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from service.api.fleet_routes import fleet_page
from service.api.operation import Call, Reply, operation, to_cursor
from service.api.verdict_routes import ask
from service.schemas import inputs, outputs
from service.schemas.bodies import dump, verdict_body
from service.verdict.context import write_context

_SNAPSHOTS_SHOWN = 50


def _prose(text: str) -> Markup:
    """Code spans and bold become elements, after escaping. No link or image of a handoff's is ever made."""
    pattern = r"`([^`\n]{1,500})`|\*\*([^*`\n]{1,200})\*\*"
    return Markup(
        re.sub(pattern, lambda m: f"<code>{m[1]}</code>" if m[1] else f"<b>{m[2]}</b>", str(escape(text)))
    )


def _age(seconds: int | None) -> str:
    if seconds is None:
        return ""
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length} {unit} ago"
    return "just now"


def _link(path: str, **query: object) -> str:
    return f"{path}?{urlencode({name: value for name, value in query.items() if value})}".removesuffix("?")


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
_TEMPLATES.filters |= {"prose": _prose, "age": _age, "diff_kind": _diff_kind}
_TEMPLATES.globals["link"] = _link


def _page(template: str, **values: object) -> Reply:
    return Reply(_TEMPLATES.get_template(template).render(values).encode(), "text/html; charset=utf-8")


def error_page(problem: dict[str, Any], workspace: str | None) -> Reply:
    return _page("error.html", problem=problem, workspace=workspace)


@operation("GET", "/", "board", None, inputs=inputs.FleetQuery)
def board(call: Call) -> Reply:
    page = fleet_page(call)
    return _page(
        "board.html",
        rows=[dump(outputs.Workspace, row) for row in page.items],
        total=page.total,
        status=call.inputs.get("status"),
        limit=call.inputs["limit"],
        cursor=page.last and to_cursor(page.last),
        depth=call.pickup.settings.discovery_depth,
    )


@operation("GET", "/workspace", "workspacePage", None, inputs=inputs.BoardQuery)
def workspace(call: Call) -> Reply:
    verdict = ask(call)
    snapshots = call.pickup.snapshots(verdict.seen.workspace)
    return _page(
        "workspace.html",
        verdict=verdict_body(outputs.Verdict, verdict),
        changes=verdict_body(outputs.Changes, verdict, **vars(call.pickup.changes(verdict))),
        snapshots=[dump(outputs.Snapshot, snapshot) for snapshot in snapshots[:_SNAPSHOTS_SHOWN]],
        snapshots_total=len(snapshots),
        context=write_context(verdict),
        lang=verdict.options.lang,
        asked=verdict.seen.source == "explicit"
        and dump(outputs.Handoff, {"path": verdict.seen.path})["path"],
    )
