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
    query = f"?outcome={outcome}" if outcome else ""
    assert client.delete(f"/v1/claims/{claim['id']}{query}").status_code == 204


def attempts_in(verdict):
    return [reason for reason in verdict["reasons"] if reason.startswith("attempt_")]


def plain(step, note="Totals are off."):
    return f"# Cart\n\n## Goal\n{note}\n\n## Next steps\n- {step} in `src/cart.py`\n"


@pytest.mark.parametrize("outcome", ["done", "failed", None])
def test_a_loop_that_claims_whatever_is_proceed_runs_each_handoff_once(client, shop, outcome):
    def runs(agent):
        started = 0
        for _ in range(4):
            for row in client.get("/v1/workspaces?immediate=true&decision=proceed").json["items"]:
                body = {"workspace": "shop", "holder": "loop", "immediate": True, "state_id": row["state_id"]}
                claim = client.post("/v1/claims", json=body).json
                started += 1
                agent()
                release(client, claim, outcome)
        return started

    shop.hand_off()
    client.application.pickup.start_background_work()
    assert runs(lambda: None) == 1
    shop.hand_off(step="Try decimals")
    assert runs(lambda: shop.hand_off(step="Try cents")) == (1 if outcome == "failed" else 2)


@pytest.mark.parametrize(
    ("outcome", "reason", "english", "chinese"),
    [
        ("done", "attempt_done", "ended as done", "已报告完成"),
        ("failed", "attempt_failed", "failed", "失败了"),
        (None, "attempt_unknown", "reported no outcome", "没有报告结果"),
    ],
)
def test_an_attempt_stays_with_its_handoff_however_that_is_named_or_corrected(
    client, shop, ask, take, outcome, reason, english, chinese
):
    shop.write("HANDOFF.md", plain("Round each line"))
    release(client, take(handoff="auto"), outcome)
    corrected = plain("Round each line", "Totals are wrong.")
    shop.write("HANDOFF.md", corrected)
    for source in ({"handoff": "auto"}, {"handoff": "HANDOFF.md"}, {"content": corrected}):
        assert attempts_in(ask(**source)) == [reason]
    assert english in ask(handoff="auto")["summary"]["brief"]
    assert chinese in ask(handoff="auto", lang="zh")["summary"]["brief"]
    assert attempts_in(client.get("/v1/workspaces?handoff=auto").json["items"][0]) == [reason]
    assert "Held back because the last agent" in client.get("/workspace?workspace=shop").text


@pytest.mark.parametrize("skew_ms", [-60_000, 60_000])
def test_no_clock_decides_which_handoff_failed(client, shop, ask, take, sql, skew_ms):
    def fail(claim):
        release(client, claim, "failed")
        sql.exec_driver_sql(
            f"UPDATE pickup_claims SET taken_at = taken_at + {skew_ms}, ended_at = ended_at + {skew_ms}"
        )

    shop.write("notes/plan.md", plain("Round each line"))
    claim = take(handoff="notes/plan.md")
    shop.write("notes/plan.md", plain("Try decimals"))
    fail(claim)
    assert attempts_in(ask(handoff="notes/plan.md")) == ["attempt_failed"]
    fail(take(handoff="notes/plan.md", confirmed_by="on-call"))
    shop.write("notes/plan.md", plain("Try cents"))
    assert attempts_in(ask(handoff="notes/plan.md")) == []


def test_a_failure_leaves_alone_the_handoffs_that_its_agent_did_not_touch(client, shop, ask, take):
    shop.write("HANDOFF.md", plain("Round each line"))
    shop.hand_off()
    release(client, take(), "failed")
    assert attempts_in(ask(handoff="HANDOFF.md")) == []


@pytest.mark.parametrize("ending", ["expired", "freed"])
def test_what_a_lost_agent_wrote_waits_for_its_outcome_or_a_new_handoff(client, shop, ask, take, sql, ending):
    def lose_an_agent_that_writes(step):
        claim = take()
        shop.hand_off(step=step)
        if ending == "freed":
            client.application.pickup.claims.free("shop")
        else:
            sql.exec_driver_sql("UPDATE pickup_claims SET expires_at = taken_at")
        assert ask()["reasons"] == ["attempt_unknown"]
        return claim

    shop.hand_off()
    lose_an_agent_that_writes("One")
    shop.hand_off(step="Written by a person")
    release(client, lose_an_agent_that_writes("Two"), "done")
    claim = lose_an_agent_that_writes("Three")
    shop.hand_off(step="Written by the agent, which ran on")
    release(client, claim, "failed")
    assert ask()["reasons"] == ["attempt_failed"]


def test_a_late_failure_does_not_reach_a_handoff_from_after_the_release(client, shop, ask, take):
    shop.hand_off()
    claim = take()
    release(client, claim, None)
    shop.hand_off(step="Written by a person")
    release(client, claim, "failed")
    assert ask()["decision"] == "proceed"


def test_a_first_agent_that_fails_holds_what_it_wrote_and_outdates_the_state(client, shop, ask):
    def claim(state):
        body = {"workspace": "shop", "handoff": "none", "holder": "first", "state_id": state["state_id"]}
        return client.post("/v1/claims", json=body).json

    state = client.get("/v1/state?workspace=shop").json
    release(client, claim(state), "done")
    assert claim(state)["code"] == "state_changed"
    taken = claim(client.get("/v1/state?workspace=shop").json)
    shop.hand_off()
    release(client, taken, "failed")
    assert ask()["reasons"] == ["attempt_failed"]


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
    assert "probably the work of `agent-1`, whose turn here ended in failure" in verdict["summary"]["brief"]
    assert client.get("/v1/workspaces?immediate=true").json["items"][0]["reasons"] == verdict["reasons"]
    assert take()["reasons"] == verdict["reasons"]

    release(client, take(confirmed_by="on-call"), "done")
    assert ask()["reasons"] == ["workspace_drifted", "attempt_done"]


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
    release(client, claim, "failed")
    assert "attempt_failed" in ask(handoff="HANDOFF.md")["reasons"]


def test_a_claim_that_expired_after_its_agent_wrote_a_handoff_is_the_last_claim(shop, ask, take, sql):
    shop.hand_off()
    take()
    shop.write("HANDOFF.md", "# Cart\n\n## Next steps\n- Try decimals in `src/cart.py`\n")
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
    release(client, claim, "failed")
    release(client, take("shop/web", handoff="HANDOFF.md", confirmed_by="on-call"), "done")
    assert ask()["reasons"] == ["attempt_failed"]
    release(client, take(confirmed_by="on-call"), "done")
    assert ask()["reasons"] == ["attempt_done"]


def test_an_expired_claim_takes_an_outcome_until_the_next_is_taken(client, shop, ask, take, sql):
    shop.hand_off()
    first = take()
    sql.exec_driver_sql("UPDATE pickup_claims SET expires_at = taken_at")
    assert (ask()["reasons"], ask()["last_claim"]["status"]) == (["attempt_unknown"], "expired")
    second = take(confirmed_by="on-call")
    sql.exec_driver_sql("UPDATE pickup_claims SET expires_at = taken_at")
    release(client, first, "failed")
    assert ask()["reasons"] == ["attempt_unknown"]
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
    assert "+new" not in changes["diff"]  # no task names it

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
        release(client, take(name, confirmed_by="on-call"), "done")

    def pages(cursor=None):
        query = {"all": "true", "limit": 1} | ({"cursor": cursor} if cursor else {})
        page = client.get("/v1/claims", query_string=query).json
        found = [(item["workspace"], item["fence"]) for item in page["items"]]
        return found + (pages(page["next_cursor"]) if page["next_cursor"] else [])

    assert pages() == [("shop", 2), ("商店 2", 1), ("shop", 1)]
    sql.exec_driver_sql("UPDATE pickup_claims SET taken_at = 1000")
    assert sorted(pages()) == [("shop", 1), ("shop", 2), ("商店 2", 1)]
    assert client.get("/v1/claims?all=true&workspace=shop").status_code == 422
