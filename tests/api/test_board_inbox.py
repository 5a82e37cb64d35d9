"""Which group the board puts a task in, and why."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import pytest

from handoff_pickup.app.fleet import Row
from handoff_pickup.app.inbox import Entry, triage
from handoff_pickup.verdict.model import Reason
from tests.api.board import BROWSER, approve, claim, dismiss, hand_off, links, rows, words
from tests.builder import Workspace
from tests.server import eventually

CART = ("shop", "cart-totals")


def groups(client, path="/"):
    return {key: row.group for key, row in rows(client.get(path)).items()}


def test_every_reason_but_the_routine_ones_needs_a_person():
    def group(reason):
        return triage(Entry("shop", row=Row("shop", impact="unknown", reasons=(reason,)))).group

    ready = [reason for reason in get_args(Reason) if group(reason) != "needs_you"]
    assert ready == ["confirmation_required", "baseline_inferred", "handoff_guessed", "workspace_claimed"]


def test_what_needs_a_person_comes_first_with_its_reason(client, root):
    names = (
        "a-clean",
        "b-elsewhere",
        "c-drifted",
        "d-blocked",
        "e-failed",
        "f-running",
        "g-done",
        "h-silent",
    )
    shops = {name[2:]: Workspace.make(root / name) for name in names}
    for name, shop in shops.items():
        blocker = "\n## Blockers\n- The bank has not sent the key.\n" if name == "blocked" else ""
        shop.hand_off(shop.text(more="closed: done\n" if name == "done" else "") + blocker)
    shops["elsewhere"].write("README.md")
    shops["drifted"].write("src/cart.py")
    client.delete(f"/v1/claims/{claim(client, 'agent-1', workspace='e-failed')}?outcome=failed&note=No+disk")
    client.delete(f"/v1/claims/{claim(client, 'agent-2', workspace='h-silent')}?outcome=done")
    claim(client, "agent-3", workspace="f-running")
    shops["running"].write("src/cart.py")

    expected = [
        ("e-failed", "needs_you", "agent-1 failed. No disk"),
        ("h-silent", "needs_you", "agent-2 reported that it was done, but wrote no new handoff"),
        ("d-blocked", "needs_you", "The bank has not sent the key"),
        ("c-drifted", "needs_you", "files have changed: src/cart.py"),
        ("a-clean", "ready", "Nothing has changed"),
        ("b-elsewhere", "ready", "Only files outside the task"),
        ("f-running", "running", "agent-3 is working on it"),
        ("g-done", "ended", "Finished"),
    ]
    page = client.get("/")
    for ((name, _), row), (workspace, group, reason) in zip(rows(page).items(), expected, strict=True):
        assert (name, row.group) == (workspace, group)
        assert reason in row.words
        assert f'class="brief {group}"' in client.get(f"/workspace?workspace={name}").text
    assert "4 Needs you 2 Ready 1 Running 1 Ended" in words(page)
    ready = client.get(links(page, "<b>2</b> Ready")[0])
    assert [name for name, _ in rows(ready)] == ["a-clean", "b-elsewhere"]
    assert "4 Needs you" in words(ready)
    assert list(groups(client, "/?immediate=true&decision=proceed")) == [("a-clean", "cart-totals")]
    assert len(groups(client, "/?status=drifted&max_age=99999999&tolerate=unrelated&handoff=auto")) == 3

    approve(client, "Ada", workspace="c-drifted")
    assert "Approved by Ada" in rows(client.get("/?group=ready"))["c-drifted", "cart-totals"].words


def test_tasks_on_branches_and_in_worktrees(client, shop, root):
    shop.git("checkout", "-qb", "taxes")
    shop.commit("Begin", "src/cart.py")
    hand_off(shop, "vat")
    shop.git("checkout", "-q", "main")
    hand_off(shop, "cart-totals", 11)
    shop.git("worktree", "add", "-qb", "docs", root / "side")
    hand_off(Workspace(root / "side"), "guide", 12)

    found = rows(client.get("/"))
    listed = client.get("/v1/tasks").json["items"]
    assert set(found) == {(each["workspace"], each["task"]) for each in listed}
    assert [key for key, row in found.items() if row.is_auto] == [CART, ("side", "guide")]
    assert {row.group for row in found.values()} == {"ready"}
    assert "waits on the branch taxes" in found["shop", "vat"].words
    assert "Check out taxes" in words(client.get("/workspace?workspace=shop&task=vat"))

    claim(client, "agent-1", task="cart-totals")
    assert groups(client) == {("shop", "vat"): "ready", ("side", "guide"): "ready", CART: "running"}
    shop.git("branch", "-qD", "taxes")
    shop.write("README.md")
    assert groups(client)["shop", "vat"] == "needs_you"


def test_a_dismissed_task_has_ended_and_auto_moves_on(client, shop):
    hand_off(shop, "vat")
    shop.hand_off()
    dismissal = dismiss(client, "cart-totals", "Stale")
    found = rows(client.get("/"))
    assert (found[CART].group, found["shop", "vat"].is_auto) == ("ended", True)
    assert "Dismissed by Ada. Stale" in found[CART].words
    client.delete(f"/v1/dismissals/{dismissal}")
    assert rows(client.get("/"))[CART][::2] == ("ready", True)


@pytest.mark.parametrize("git", [True, False])
def test_a_first_agent_is_shown_until_there_is_a_handoff(client, root, git):
    shop = Workspace.make(root / "shop", git=git)
    first = claim(client, "agent-1", handoff="none")
    assert groups(client) == {("shop", ""): "running"}
    client.delete(f"/v1/claims/{first}?outcome=failed&note=No+API+key")
    page = client.get("/")
    assert rows(page)["shop", ""].group == "needs_you"
    assert "agent-1 failed, and left no handoff. No API key" in words(page)
    assert "No API key" in words(client.get(links(page, "shop")[0], headers=BROWSER))

    claim(client, "agent-2", ttl_seconds=1, handoff="none")
    eventually(lambda: "agent-2 stopped reporting" in words(client.get("/")))
    shop.hand_off(git=git)
    assert list(groups(client)) == [CART]


def test_a_first_agents_failure_is_not_hidden_by_a_task_that_ended_before(client, shop):
    shop.hand_off(more="closed: done\n")
    client.delete(f"/v1/claims/{claim(client, 'agent-1', handoff='none')}?outcome=failed")
    assert groups(client) == {("shop", ""): "needs_you", CART: "ended"}


def test_a_broken_workspace_spoils_only_its_own_row(client, shop, root):
    shop.hand_off()
    (root / "empty/.agent/handoff").mkdir(parents=True)
    Workspace.make(root / "latin").sh(r"printf 'caf\351' > HANDOFF.md")
    found = rows(client.get("/"))
    assert {key: row.group for key, row in found.items()} == {
        ("empty", ""): "needs_you",
        ("latin", "HANDOFF.md"): "needs_you",
        CART: "ready",
    }
    page = client.get("/workspace?workspace=latin&task=HANDOFF.md", headers=BROWSER)
    assert "cannot read latin/HANDOFF.md" in words(page)


def test_a_name_that_is_not_utf8_leads_to_its_page(client, root):
    Workspace.make(root / os.fsdecode(b"caf\xe9")).hand_off(workspace="/elsewhere")
    assert client.get(links(client.get("/"), "cart-totals")[0]).status_code == 200


def test_notes_reasons_and_names_are_redacted_text(client, shop):
    secret = "ghp_" + "a1B2" * 9
    planted = f"<img src=x> {secret}"
    hand_off(shop, "vat")
    shop.hand_off()
    client.delete(f"/v1/claims/{claim(client, planted)}", json={"outcome": "failed", "note": planted})
    approve(client, planted, task="vat")
    dismiss(client, "vat", planted)
    for path in ("/", "/workspace?workspace=shop&task=cart-totals", "/workspace?workspace=shop&task=vat"):
        page = client.get(path)
        assert "&lt;img src=x&gt; [REDACTED]" in page.text
        assert "<img" not in page.text
        assert secret not in page.text


def test_a_waiting_inbox_hears_of_each_kind_of_news(client, shop, root):
    shop.hand_off()
    (root / "notes").mkdir()
    client.application.pickup.start_background_work()
    made = []
    changes = [
        lambda: made.append(dismiss(client, "cart-totals")),
        lambda: client.delete(f"/v1/dismissals/{made[0]}"),
        lambda: claim(client, "agent-1", workspace="notes", handoff="none"),
        lambda: shop.write(".claude/handoffs/vat.md", "## Next steps\n- Add VAT\n"),
    ]
    with ThreadPoolExecutor(1) as pool:
        for change in changes:
            known = {"If-None-Match": client.get("/").headers["ETag"]}
            waiting = pool.submit(client.application.test_client().get, "/?wait=30", headers=known)
            time.sleep(0.3)
            assert not waiting.done()
            change()
            assert waiting.result(timeout=15).status_code == 200
