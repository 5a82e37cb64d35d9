"""A handoff among others: their order, which retires which, and what is inherited."""

import os

import pytest

from handoff_pickup.workspace import snapshots
from tests.builder import Workspace, tick

FOLDER = ".agent/handoff"
EAST, WEST = "250301-1810-cart-totals.md", "250301-1130-cart-totals.md"
NOTE = "# Handoff\n\n## Goal\nFix `src/cart.py`.\n\n## Next Steps\n- Round it.\n"


def snapshot(shop, name, created, *dead_ends, latest=False):
    text = shop.text(snapshot=name).replace("2026-12-24T17:30:00+08:00", created)
    text = text.replace("task: cart-totals", f"task: {name[12:-3]}")
    lines = "".join(f"- **Dead end**: {each}\n" for each in dead_ends)
    text = text.replace("- **Dead end**: rounding only the sum.\n", lines)
    for file in (name, "latest.md") if latest else (name,):
        shop.write(f"{FOLDER}/{file}", text)
    tick()
    return text


def page(client, **query):
    return client.get("/v1/handoffs", query_string={"workspace": "shop"} | query).json


def names(items):
    return [item["name"] for item in items]


def fixes(verdict):
    return [each["fix"] for each in verdict["validation"]["findings"] if each["code"] == "superseded"]


def test_snapshots_are_ordered_across_time_zones(shop, client, ask):
    snapshot(shop, EAST, "2025-03-01T18:10:00+08:00")
    snapshot(shop, WEST, "2025-03-01T11:30:00Z")
    assert names(page(client)["items"]) == [WEST, EAST]
    assert names(client.get("/v1/pickup?workspace=shop").json["snapshots"]) == [WEST, EAST]
    assert (ask(handoff=EAST)["reasons"], ask(handoff=WEST)["reasons"]) == (["superseded"], [])


def test_paging_goes_on_after_the_cursors_file_is_gone(shop, client):
    snapshot(shop, EAST, "2025-03-01T18:10:00+08:00")
    snapshot(shop, WEST, "2025-03-01T11:30:00Z")
    cursor = page(client, limit=1)["next_cursor"]
    (shop.path / FOLDER / WEST).unlink()
    assert names(page(client, cursor=cursor)["items"]) == [EAST]


@pytest.mark.parametrize("created", ["2025-03-01T23:00:00", "2999-01-01T12:00:00+00:00"])
def test_without_a_usable_date_the_name_is_read_in_a_neighbours_offset(shop, client, created):
    snapshot(shop, EAST, "2025-03-01T18:10:00+08:00")
    snapshot(shop, "250301-1700-cart-totals.md", created)
    assert names(page(client)["items"])[0] == EAST


def test_another_tasks_snapshot_replaces_only_latest(shop, ask):
    snapshot(shop, EAST, "2025-03-01T18:10:00+08:00", latest=True)
    assert ask()["reasons"] == []
    snapshot(shop, "250302-0900-totals.md", "2025-03-02T09:00:00+08:00")
    assert "250302-0900-totals.md" in fixes(ask())[0]
    assert ask(handoff=EAST)["reasons"] == []


@pytest.mark.parametrize(
    ("line", "retires"),
    [
        ("Supersedes: old.md", True),
        ("- **Supersedes**: [the first](./old.md)", True),
        ("**Supersedes:** `notes/old.md`", True),
        ("---\nsupersedes:\n  - other.md\n  - old.md\n---", True),
        ("- **Continues from**: old.md\n- **Supersedes**: None", False),
        ("- Supersedes:\n- Continues from: old.md", False),
        ("Supersedes: None (old.md still holds)", False),
        ("Supersedes: elsewhere/old.md, very-old.md", False),
        ("This supersedes the plan in old.md", False),
        ("```\nSupersedes: old.md\n```", False),
    ],
)
def test_a_newer_file_retires_the_handoff_that_it_names(shop, ask, line, retires):
    shop.write("notes/old.md", NOTE)
    assert fixes(ask(handoff="notes/old.md")) == []
    shop.write("notes/new.md", f"{line}\n{NOTE}")
    expected = ["Ask for that one, with `handoff=notes/new.md`."] if retires else []
    assert fixes(ask(handoff="notes/old.md")) == expected


def test_a_handoff_that_was_rewritten_since_is_not_retired_even_in_a_clone(shop, root, ask):
    shop.write("HANDOFF.md", NOTE)
    shop.write(".claude/handoffs/next.md", f"Supersedes: HANDOFF.md\n{NOTE}")
    shop.commit("both")
    assert fixes(ask(handoff="HANDOFF.md"))
    shop.write("HANDOFF.md", f"{NOTE}- Test it.\n")
    shop.commit("rewritten")
    shop.git("clone", "-q", ".", root / "clone")
    os.utime(root / "clone/HANDOFF.md", (1, 1))
    assert fixes(ask(workspace="clone", handoff="HANDOFF.md")) == []


def test_dead_ends_are_inherited_from_the_tasks_earlier_snapshots(shop, ask):
    first, second, third = (f"25030{day}-0900-cart-totals.md" for day in (1, 2, 3))
    snapshot(shop, first, "2025-03-01T09:00:00Z", "floats.", "Caching rates!", "a lock.")
    snapshot(shop, second, "2025-03-02T09:00:00Z", "a lock.")
    snapshot(shop, "250301-1000-login.md", "2025-03-01T10:00:00Z", "cookies.")
    (shop.path / FOLDER / "250301-1100-cart-totals.md").write_bytes(b"\xff\xfe")
    shop.write(f"{FOLDER}/250301-1200-cart-totals.md", "---\nhandoff_version: 2\n---\n- Dead end: v2.\n")
    text = snapshot(shop, third, "2025-03-03T09:00:00Z", "caching rates, which go stale.", latest=True)

    def inherited(**inputs):
        return [(each["text"], each["snapshot"]) for each in ask(**inputs)["summary"]["inherited"]]

    assert inherited() == inherited(content=text) == [("a lock.", second), ("floats.", first)]
    assert inherited(handoff=second) == [("floats.", first), ("Caching rates!", first)]
    assert inherited(handoff=first) == []
    before = ask()["state_id"]
    snapshot(shop, first, "2025-03-01T09:00:00Z", "doubles.")
    assert inherited()[1] == ("doubles.", first)
    assert ask()["state_id"] != before


def test_an_edit_to_a_source_file_reads_no_snapshot_again(shop, ask, monkeypatch):
    monkeypatch.setattr(snapshots, "_SETTLED_NS", 0)
    snapshot(shop, EAST, "2025-03-01T18:10:00+08:00", "floats.")
    snapshot(shop, WEST, "2025-03-01T11:30:00Z", latest=True)
    ask()
    monkeypatch.setattr(snapshots, "_text_of", None)
    monkeypatch.setattr(snapshots, "parse_in_turn", None)
    shop.write("src/cart.py")
    verdict = ask()
    assert (verdict["reasons"], len(verdict["summary"]["inherited"])) == (["workspace_drifted"], 1)


@pytest.mark.parametrize(
    ("script", "is_foreign"),
    [
        ("", True),
        ("touch README.md", True),
        ("mkdir lib; touch lib/pay.py", False),
        ("mkdir -p a/b; touch a/b/tax.py", False),
        ("mkdir docs; touch docs/plan.md", False),
        ("touch tax.py; git add tax.py; git commit -qm add; git rm -q tax.py; git commit -qm drop", False),
        ("git add HANDOFF.md; git commit -qm handoff", False),
        ("echo junk > .git/index", False),
    ],
)
def test_what_ties_a_handoff_to_its_folder(root, ask, script, is_foreign):
    blog = Workspace.make(root / "blog", files={"index.html": "Hello\n"})
    done = "## Completed\n- `lib/pay.py` and `tax.py` round.\n\n"
    blog.write(
        "HANDOFF.md", f"Branch: main\n\n{done}## Next Steps\n- Update `docs/plan.md` and `README.md`.\n"
    )
    tick()
    assert "other_workspace" in ask(workspace="blog", handoff="HANDOFF.md")["reasons"]  # may take a record
    blog.sh(script)
    assert ("other_workspace" in ask(workspace="blog", handoff="HANDOFF.md")["reasons"]) == is_foreign


def test_a_constraint_is_inherited_and_outlasts_every_cut(shop, ask, client):
    first = "261222-0900-cart-totals.md"
    earlier = shop.text(snapshot=first).replace("2026-12-24", "2026-12-22")
    shop.hand_off(f"{earlier}\n## Constraints\n- Keep the API stable.\n", snapshot=first)
    shop.hand_off()
    assert ask()["summary"]["inherited"] == [
        {"kind": "constraint", "text": "Keep the API stable.", "snapshot": first}
    ]
    least = client.get("/v1/summary?workspace=shop&max_tokens=1", headers={"Accept": "text/markdown"}).text
    assert f"Constraints:\n- Keep the API stable. (from {first})" in least


def test_snapshots_that_were_not_read_are_named(shop, ask, monkeypatch):
    monkeypatch.setattr("handoff_pickup.workspace.snapshots.MOST_SNAPSHOTS_INHERITED_FROM", 1)
    for day in (1, 2, 3):
        snapshot(
            shop, f"25030{day}-0900-cart-totals.md", f"2025-03-0{day}T09:00:00Z", f"way {day}.", latest=True
        )
    read, unread = ask()["summary"]["inherited"]
    assert read["text"] == "way 2."
    assert "did not read 250301-0900-cart-totals.md" in unread["text"]
