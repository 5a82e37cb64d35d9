"""Dismissals. The same tests run on SQLite and on PostgreSQL."""

import pytest

from handoff_pickup.store.claims import Store
from tests.builder import SNAPSHOT, Workspace
from tests.store.operating import Operator, plain

OLDER, NEWER, VAT = "261223-0900-cart-totals.md", "261225-0900-cart-totals.md", "261222-0900-vat.md"


def hand_off_vat(shop):
    shop.hand_off(shop.text(snapshot=VAT).replace("cart-totals", "vat"), VAT)


def is_dismissed(operator, **inputs):
    verdict = operator.verdict(**inputs)
    assert "task_dismissed" not in verdict["reasons"] or verdict["decision"] == "blocked"
    return "task_dismissed" in verdict["reasons"]


def open_rows(sql):
    return sql.exec_driver_sql("SELECT count(*) FROM pickup_dismissals WHERE ended_at IS NULL").scalar_one()


def test_no_way_of_naming_the_handoff_and_no_yes_gets_past_a_dismissal(operator, shop):
    shop.hand_off(snapshot=OLDER, step="Try floats")
    text = shop.hand_off()
    operator.approve()
    dismissal = operator.dismiss("Cart Totals", reason=" Out of date ").json
    assert (dismissal["task"], dismissal["reason"]) == ("cart-totals", "Out of date")
    named = [{"handoff": each} for each in ("auto", SNAPSHOT, OLDER)]
    for source in ({}, *named, {"task": "cart-totals"}, {"content": text}):
        assert is_dismissed(operator, **source), source
        codes = {operator.take(person, **source).json["code"] for person in (None, "ana")}
        assert codes == {"task_dismissed"}
    for query in ({}, {"handoff": "auto"}):
        assert operator.listed("workspaces", "decision", **query) == ["blocked"]
    assert "`ana` has dismissed the task (“Out of date”)" in operator.verdict()["summary"]["brief"]
    assert (operator.listed("tasks"), operator.listed("tasks", all=True)) == ([], ["dismissed"])
    assert [operator.undo(dismissal).status_code for _ in range(2)] == [204, 204]
    assert (operator.listed("dismissals"), operator.take().status_code) == (["undone"], 201)


def test_a_dismissal_wins_against_a_claim_that_is_under_way(operator, shop, serve, database_url, monkeypatch):
    shop.hand_off()
    operator.approve()
    replica, take = Operator(serve(database_url=database_url)), Store.take

    def dismiss_first(*arguments):
        assert replica.dismiss().status_code == 201
        return take(*arguments)

    monkeypatch.setattr(Store, "take", dismiss_first)
    assert operator.take("ana").json.get("code") == "task_dismissed"
    assert operator.listed("approvals") == ["standing"]


@pytest.mark.parametrize("name", ["shop", "moved"])
def test_auto_and_the_lists_pass_over_it_also_after_a_rename(operator, shop, root, name):
    hand_off_vat(shop)
    shop.hand_off()
    operator.dismiss()
    shop.path.rename(root / name)
    assert is_dismissed(operator, workspace=name)
    verdict = operator.verdict(workspace=name, handoff="auto")
    assert (verdict["handoff"]["snapshot"], verdict["other_tasks"]) == (VAT, [])
    assert operator.listed("workspaces", "task", handoff="auto") == ["vat"]
    assert operator.listed("tasks", "task") == operator.listed("tasks", "task", workspace=name) == ["vat"]
    assert "Dismissed by ana" in operator.client.get("/?group=ended").text
    claim = operator.take("ana", workspace=name, handoff="auto").json
    assert (claim["task"], claim["fence"]) == ("vat", 1)

    again = operator.dismiss(workspace=name).json
    assert operator.listed("dismissals", workspace=name) == ["standing", "lapsed"]
    operator.undo(again)
    assert not is_dismissed(operator, workspace=name)


@pytest.mark.parametrize("noticed_by", ["verdict", "list"])
def test_a_new_handoff_ends_it_and_a_correction_does_not(operator, shop, sql, noticed_by):
    text = shop.hand_off()
    operator.dismiss()
    shop.hand_off(text.replace("invoice", "bill"))
    assert (is_dismissed(operator), operator.listed("dismissals")) == (True, ["standing"])
    shop.hand_off(snapshot=NEWER)
    assert not is_dismissed(operator) if noticed_by == "verdict" else operator.listed("dismissals")
    assert open_rows(sql) == 0
    assert (operator.listed("dismissals"), operator.listed("tasks")) == (["lapsed"], ["open"])


def test_it_outlasts_a_visit_to_another_branch_and_a_save_that_is_seen_half_done(operator, shop):
    shop.write("HANDOFF.md", plain("Try floats"))
    shop.commit()
    shop.git("checkout", "-qb", "cents")
    shop.write("HANDOFF.md", plain())
    shop.commit()
    operator.dismiss("HANDOFF.md")
    shop.git("checkout", "-q", "main")
    assert not is_dismissed(operator, handoff="auto")
    shop.git("checkout", "-q", "cents")
    shop.write("HANDOFF.md", "# Ca")
    operator.verdict(handoff="HANDOFF.md")
    shop.write("HANDOFF.md", plain(goal="Totals are wrong."))
    assert is_dismissed(operator, handoff="auto")


@pytest.mark.parametrize("is_dismissed_first", [True, False])
def test_it_holds_in_the_worktree_of_the_handoff_and_in_that_of_its_branch(
    operator, shop, root, is_dismissed_first
):
    shop.git("checkout", "-qb", "cents")
    shop.hand_off()
    if is_dismissed_first:
        operator.dismiss()
    shop.git("checkout", "-q", "main")
    shop.git("worktree", "add", "-q", root / "second", "cents")
    if not is_dismissed_first:
        operator.dismiss()
    assert is_dismissed(operator)
    assert is_dismissed(operator, workspace="second", task="cart-totals")
    assert operator.listed("tasks") == operator.listed("tasks", workspace="second") == []
    Workspace(root / "second").write("HANDOFF.md", plain())
    (shop.path / ".agent/handoff/latest.md").touch()  # so that the dismissed task is the newer
    assert operator.verdict(workspace="second", handoff="auto")["handoff"]["path"] == "HANDOFF.md"


def test_it_is_about_one_workspace(operator, root):
    repository = Workspace.make(root / "shop")
    for name in ("a", "b"):
        repository.write(f"{name}/HANDOFF.md", plain())
    operator.dismiss("HANDOFF.md", workspace="shop/a")
    assert is_dismissed(operator, workspace="shop/a", handoff="auto")
    assert operator.take("ana", workspace="shop/b", handoff="auto").status_code == 201


def test_what_does_not_exist_is_named(operator, shop):
    hand_off_vat(shop)
    shop.hand_off()
    refused = operator.dismiss("tax")
    assert (refused.status_code, refused.json["tasks"]) == (404, ["cart-totals", "vat"])
    assert "No `workspace` was given" in operator.dismiss(workspace="").json["detail"]
    assert operator.undo({"id": "0f"}).json["code"] == "dismissal_not_found"
    assert operator.client.get("/v1/dismissals?workspace=shpo").json["code"] == "workspace_not_found"


def test_a_store_that_cannot_be_read_never_gives_proceed(operator, shop, sql):
    shop.hand_off()
    operator.dismiss()
    sql.exec_driver_sql("ALTER TABLE pickup_dismissals RENAME TO out_of_reach")
    for source in ({}, {"handoff": "auto"}, {"task": "cart-totals"}):
        assert "claims_unavailable" in operator.reasons(**source)
        assert operator.take("ana", **source).status_code == 503
    assert operator.listed("workspaces", "decision", handoff="auto", immediate=True) == ["confirm"]
    assert operator.client.get("/v1/tasks").status_code == operator.dismiss().status_code == 503
