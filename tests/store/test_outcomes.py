"""How an attempt ended, and a task's first agent. The same tests run on SQLite and on PostgreSQL."""

import time

import pytest

from tests.builder import Workspace


@pytest.fixture
def client(serve, database_url):
    return serve(database_url=database_url)


@pytest.fixture
def take(client, ask):
    def claim(workspace="shop", **inputs):
        state_id = ask(workspace=workspace, handoff=inputs.get("handoff"))["state_id"]
        body = {"workspace": workspace, "holder": "agent-1", "immediate": True, "state_id": state_id}
        return client.post("/v1/claims", json=body | inputs).json

    return claim


def release(client, claim, outcome):
    assert client.delete(f"/v1/claims/{claim['id']}?outcome={outcome}").status_code == 204


def test_a_failed_attempt_waits_for_a_person_and_its_edits_are_put_down_to_it(client, shop, ask, take):
    shop.hand_off()
    assert ask()["last_claim"] is None
    claim = take()
    shop.write("src/cart.py", "half an edit\n")
    release(client, claim, "failed")
    release(client, claim, "done")  # the first outcome stands

    verdict = ask()
    assert verdict["reasons"] == ["workspace_drifted", "attempt_failed"]
    last = verdict["last_claim"]
    assert (last["holder"], last["status"], last["outcome"]) == ("agent-1", "released", "failed")
    assert "probably the work of `agent-1`, whose claim ended as failed" in verdict["summary"]["brief"]
    assert client.get("/v1/workspaces?immediate=true").json["items"][0]["reasons"] == verdict["reasons"]
    assert take()["reasons"] == verdict["reasons"]

    release(client, take(confirmed_by="on-call"), "done")
    assert ask()["reasons"] == ["workspace_drifted"]


def test_a_handoff_written_after_a_failure_starts_afresh(client, shop, ask, take):
    shop.write("HANDOFF.md", "# Cart\n\n## Next steps\n- Round each line of `src/cart.py`\n")
    release(client, take(handoff="HANDOFF.md", confirmed_by="on-call"), "failed")
    shop.write("HANDOFF.md", "# Cart\n\n## Next steps\n- Try decimals in `src/cart.py`\n")
    verdict = ask(handoff="HANDOFF.md")
    assert ("attempt_failed" in verdict["reasons"], verdict["last_claim"]) == (False, None)


def test_a_handoff_that_the_failing_agent_wrote_is_held_too(client, shop, ask, take):
    shop.hand_off()
    claim = take()
    shop.write("HANDOFF.md", "# Cart\n\n## Next steps\n- Try decimals in `src/cart.py`\n")
    time.sleep(0.05)
    release(client, claim, "failed")
    assert "attempt_failed" in ask(handoff="HANDOFF.md")["reasons"]


def test_a_claim_that_expired_after_its_agent_wrote_a_handoff_is_the_last_claim(shop, ask, take, sql):
    shop.hand_off()
    take()
    shop.write("HANDOFF.md", "# Cart\n\n## Next steps\n- Try decimals in `src/cart.py`\n")
    time.sleep(0.05)
    sql.exec_driver_sql(f"UPDATE pickup_claims SET expires_at = {int(time.time() * 1000) - 1}")
    assert ask(handoff="HANDOFF.md")["last_claim"]["status"] == "expired"


def test_a_claim_on_another_handoff_in_the_tree_does_not_clear_a_failure(client, shop, ask, take):
    shop.write("web/HANDOFF.md", "# Web\n\n## Next steps\n- Draw the cart\n")
    shop.hand_off()
    release(client, take(), "failed")
    release(client, take("shop/web", handoff="HANDOFF.md", confirmed_by="on-call"), "done")
    assert ask()["reasons"] == ["attempt_failed"]
    assert "attempt_failed" not in ask(workspace="shop/web", handoff="HANDOFF.md")["reasons"]


def test_nor_does_it_clear_a_handoff_that_the_failing_agent_wrote(client, shop, ask, take):
    shop.write("web/HANDOFF.md", "# Web\n\n## Next steps\n- Draw the cart\n")
    shop.hand_off()
    claim = take()
    shop.hand_off(step="Try decimals")
    time.sleep(0.05)
    release(client, claim, "failed")
    release(client, take("shop/web", handoff="HANDOFF.md", confirmed_by="on-call"), "done")
    assert ask()["reasons"] == ["attempt_failed"]
    release(client, take(confirmed_by="on-call"), "done")
    assert ask()["decision"] == "proceed"


def test_an_expired_claim_takes_an_outcome_until_the_next_is_taken(client, shop, ask, take, sql):
    shop.hand_off()
    first = take()
    sql.exec_driver_sql("UPDATE pickup_claims SET expires_at = taken_at")
    assert (ask()["decision"], ask()["last_claim"]["status"]) == ("proceed", "expired")
    second = take()
    sql.exec_driver_sql("UPDATE pickup_claims SET expires_at = taken_at")
    release(client, first, "failed")
    assert ask()["decision"] == "proceed"
    release(client, second, "failed")
    assert ask()["reasons"] == ["attempt_failed"]


def test_a_first_agent_claims_the_state_that_it_read_with_no_handoff(client, shop):
    def claim(state):
        body = {"workspace": "shop", "handoff": "none", "holder": "first", "state_id": state["state_id"]}
        return client.post("/v1/claims", json=body)

    before = client.get("/v1/state?workspace=shop").json
    shop.write("notes.txt", "new\n")
    assert claim(before).json["code"] == "state_changed"
    changes = client.get("/v1/changes?workspace=shop&handoff=none").json
    assert ([file["path"] for file in changes["files"]], changes["drift"]) == (["notes.txt"], None)
    assert "+new" in changes["diff"]

    state = client.get("/v1/state?workspace=shop").json
    taken = claim(state)
    assert (taken.status_code, claim(state).json["code"]) == (201, "workspace_claimed")
    shop.hand_off()
    release(client, taken.json, "done")
    assert claim(state).json["code"] == "state_changed"  # the task has had its first agent


def test_the_history_of_the_whole_fleet_pages_newest_first(client, root, shop, take, sql):
    for workspace in (shop, Workspace.make(root / "商店 2")):
        workspace.hand_off()
    for name in ("shop", "商店 2", "shop"):
        release(client, take(name), "done")

    def pages(cursor=None):
        query = {"all": "true", "limit": 1} | ({"cursor": cursor} if cursor else {})
        page = client.get("/v1/claims", query_string=query).json
        found = [(item["workspace"], item["fence"]) for item in page["items"]]
        return found + (pages(page["next_cursor"]) if page["next_cursor"] else [])

    assert pages() == [("shop", 2), ("商店 2", 1), ("shop", 1)]
    sql.exec_driver_sql("UPDATE pickup_claims SET taken_at = 1000")
    assert sorted(pages()) == [("shop", 1), ("shop", 2), ("商店 2", 1)]
    assert client.get("/v1/claims?all=true&workspace=shop").status_code == 422
