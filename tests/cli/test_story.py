"""Follow four tasks to their ends with real commands. Every view must tell the same story at each point."""

import html
import json
import re

from tests.builder import Workspace, tick
from tests.cli.tasks import BODY, PLAIN, worktree
from tests.server import Server, pickup

_ROW = re.compile(r'data-group="([^"]*)" data-workspace="([^"]*)" data-task="([^"]*)"( data-auto)?')
_ENDED = ("finished", "dropped", "dismissed")


def command(workspace, *arguments, **options):
    result = pickup(*arguments, cwd=workspace.path, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def hand_off(workspace, task):
    command(workspace, "write", "--task", task, input=BODY.format(task=task, steps="- [ ] Write its test"))


def briefed_on(workspace, url):
    """Name the task that a new session is given."""
    output = command(workspace, "hook", input="{}", env={"PICKUP_URL": url})
    assert "Pickup could not" not in output
    if "additionalContext" not in output:
        return None
    return "HANDOFF.md" if "docs/guide.md`" in output else re.search(r"Get (\S+) to work", output)[1]


def statuses(body):
    return {(each["workspace"], each["task"]): each["status"] for each in body["items"]}


def assert_all_agree(server, root, tasks, **next_in):
    """Expect these statuses, and in each named worktree a new session to be given that task."""
    assert statuses(server.call("GET", "/v1/tasks", all="true")[1]) == tasks
    still_open = {key: status for key, status in tasks.items() if status not in _ENDED}
    assert statuses(server.call("GET", "/v1/tasks", workspace="shop")[1]) == still_open

    # Only the service knows of a dismissal. Without one, the commands do their own work.
    url = server.url if "dismissed" in tasks.values() else ""
    options = ["--url", url] if url else []
    assert statuses(json.loads(command(root, "tasks", "--all", "--format", "json", *options))) == tasks

    rows = _ROW.findall(html.unescape(server.call("GET", "/", headers={"Accept": "text/html"})[1]))
    has_ended = {(workspace, task): group == "ended" for group, workspace, task, _ in rows}
    assert has_ended == {key: status in _ENDED for key, status in tasks.items()}
    on_the_board = {
        workspace: task for group, workspace, task, is_next in rows if is_next and group != "ended"
    }
    for name, task in next_in.items():
        name = name.replace("_", "-")
        assert on_the_board.get(name) == task
        assert briefed_on(Workspace(root.path / name), url) == task


def test_four_tasks_from_their_handoffs_to_their_ends(root, shop):
    cart, vat, guide = ("shop", "cart-totals"), ("shop", "vat-rates"), ("shop", "HANDOFF.md")
    search = ("shop-search", "search-index")
    tasks = dict.fromkeys((cart, vat, guide, search), "open")
    with Server(root=root, workers=1) as server:

        def expect(changes, **next_in):
            tasks.update(changes)
            assert_all_agree(server, Workspace(root), tasks, **next_in)

        shop.write("HANDOFF.md", PLAIN)
        tick()
        shop.git("checkout", "-qb", "cart")
        hand_off(shop, "cart-totals")
        shop.git("checkout", "-qb", "vat", "main")
        hand_off(shop, "vat-rates")
        sibling = worktree(shop, "search", "-b")
        hand_off(sibling, "search-index")
        expect({}, shop="vat-rates", shop_search="search-index")

        shop.git("checkout", "-q", "cart")
        expect({}, shop="cart-totals")

        command(shop, "done", "--task", "cart-totals", "--note", "Merged.")
        expect({cart: "finished"}, shop="HANDOFF.md")

        shop.git("checkout", "-q", "vat")
        dismissal = {"workspace": "shop", "task": "vat-rates", "dismissed_by": "on-call", "reason": "Later"}
        assert server.call("POST", "/v1/dismissals", dismissal)[0] == 201
        expect({vat: "dismissed"}, shop="HANDOFF.md")

        command(sibling, "done", "--dropped")
        expect({search: "dropped"}, shop_search=None)

        hand_off(shop, "vat-rates")
        expect({vat: "open"}, shop="vat-rates")

        command(shop, "done", "--task", "HANDOFF.md")
        expect({guide: "finished"}, shop="vat-rates")
