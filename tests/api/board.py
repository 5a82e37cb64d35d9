"""Read the board's HTML, and act on a workspace as agents and people do."""

import html
import re
from typing import NamedTuple

BROWSER = {"Accept": "text/html,*/*", "Upgrade-Insecure-Requests": "1"}
_ROW = re.compile(r'data-group="(\w+)" data-workspace="([^"]*)" data-task="([^"]*)"([^>]*)>(.*?)</li>', re.S)


class Row(NamedTuple):
    group: str
    words: str
    is_auto: bool


def _text(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def words(response):
    return _text(response.text)


def links(response, label):
    return [html.unescape(href) for href in re.findall(rf'href="([^"]*)"[^>]*>{label}', response.text)]


def rows(response):
    """Map each row's workspace and task to the rest of it, in the page's order."""
    assert response.status_code == 200, response.text
    return {
        (html.unescape(workspace), html.unescape(task)): Row(group, _text(inside), "data-auto" in more)
        for group, workspace, task, more, inside in _ROW.findall(response.text)
    }


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def hand_off(workspace, task, hour=10, **options):
    snapshot = f"261224-{hour}30-{task}.md"
    text = workspace.text(snapshot=snapshot, **options).replace("cart-totals", task)
    workspace.hand_off(text.replace("T17:30", f"T{hour}:30"), snapshot)


def _made(response):
    assert response.status_code == 201, response.text
    return response.json["id"]


def _with_state(client, inputs):
    inputs = {"workspace": "shop"} | inputs
    if inputs.get("handoff") == "none":
        state = client.get("/v1/state", query_string={"workspace": inputs["workspace"]})
    else:
        state = client.get("/v1/pickup", query_string=inputs)
    return inputs | {"state_id": state.json["state_id"]}


def claim(client, holder, ttl_seconds=900, **inputs):
    body = {"holder": holder, "confirmed_by": "Ada", "ttl_seconds": ttl_seconds}
    return _made(client.post("/v1/claims", json=_with_state(client, inputs) | body))


def approve(client, person, **inputs):
    return _made(client.post("/v1/approvals", json=_with_state(client, inputs) | {"approved_by": person}))


def dismiss(client, task, reason="", workspace="shop"):
    body = {"workspace": workspace, "task": task, "dismissed_by": "Ada", "reason": reason}
    return _made(client.post("/v1/dismissals", json=body))
