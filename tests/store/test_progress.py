"""Attempts that change nothing. The rule's cases run on SQLite, and its story on both databases."""

from itertools import count

import pytest

from tests.builder import Workspace, tick
from tests.cli.running import run
from tests.store.operating import Operator, plain


@pytest.fixture
def on_sqlite(client):
    return Operator(client)


def is_stuck(operator, **inputs):
    return "no_progress" in operator.reasons(**{"handoff": "auto"} | inputs)


def test_agents_that_hand_off_the_same_text_are_stopped_and_a_yes_allows_one_more(operator, shop, root):
    def hand_off():
        body = shop.text().split("---\n", 2)[2]
        assert run("write", "--task", "cart-totals", cwd=shop.path, input=body).returncode == 0

    def starts():
        for started in range(6):
            if "id" not in (claim := operator.take().json):
                assert claim["reasons"] == ["no_progress"]
                return started
            assert operator.verdict(claim=claim["id"])["decision"] == "proceed"
            hand_off()
            operator.release(claim, outcome="done", note="Nothing to do")
        return None

    hand_off()
    assert starts() == 3
    assert "“Nothing to do”" in operator.verdict()["summary"]["brief"]
    assert operator.listed("workspaces", "reasons", immediate=True) == [["no_progress"]]
    operator.approve()
    assert starts() == 1
    shop.path.rename(root / "moved")
    assert is_stuck(operator, workspace="moved")


@pytest.mark.parametrize("kept", ["untracked", "committed", "outside Git"])
@pytest.mark.parametrize("name", ["HANDOFF.md", ".claude/handoffs/2026-12-0{}.md"])
def test_a_new_date_is_no_progress(on_sqlite, root, name, kept):
    shop, days = Workspace.make(root / "shop", git=kept != "outside Git"), count(1)

    def hand_off():
        day = next(days)
        shop.write(name.format(day), plain(goal=f"On 2026-12-0{day}, see `.claude/handoffs/`."))
        if kept == "committed":
            shop.commit("Hand off")
        tick()

    hand_off()
    for _ in range(3):
        assert not is_stuck(on_sqlite)
        on_sqlite.attempt(hand_off, handoff="auto")
    assert is_stuck(on_sqlite)


PROGRESS = {
    "an edit": lambda shop: shop.write("src/cart.py"),
    "an edit that the handoff does not name": lambda shop: shop.write("docs/guide.md"),
    "a commit": lambda shop: shop.commit("Round", "src/cart.py"),
    "a ticked step": lambda shop: shop.write("HANDOFF.md", plain("[x] Round") + "- [ ] Add a test\n"),
}


@pytest.mark.parametrize(
    ("progress", "git"),
    [*((each, True) for each in PROGRESS), *((each, False) for each in list(PROGRESS)[:2])],
)
def test_real_progress_starts_the_count_again(on_sqlite, root, progress, git):
    shop = Workspace.make(root / "shop", git=git)
    shop.write("HANDOFF.md", plain("[ ] Round") + "- [ ] Add a test\n")
    idle, working = lambda: None, lambda: PROGRESS[progress](shop)
    for agent in (idle, idle, working, idle, idle):
        on_sqlite.attempt(agent, handoff="auto")
        assert not is_stuck(on_sqlite)
    on_sqlite.attempt(handoff="auto")
    assert is_stuck(on_sqlite)


def test_two_tasks_are_counted_apart_even_if_their_steps_are_the_same(on_sqlite, shop):
    shop.hand_off()
    other = "261224-1800-vat.md"
    shop.hand_off(shop.text(snapshot=other).replace("cart-totals", "vat"), other)
    for task in ("vat", "cart-totals", "vat", "cart-totals"):
        on_sqlite.attempt(task=task)
    assert not is_stuck(on_sqlite, task="vat")
    on_sqlite.attempt(task="vat")
    assert [is_stuck(on_sqlite, task=task) for task in ("vat", "cart-totals")] == [True, False]
