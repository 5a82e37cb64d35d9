"""Approvals. The same tests run on SQLite and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from handoff_pickup.app.judging import Judge
from handoff_pickup.verdict.decision import Gate
from handoff_pickup.verdict.model import Options
from handoff_pickup.workspace.resolve import Selection
from tests.builder import Workspace


@pytest.fixture
def client(serve, shop, database_url):
    shop.hand_off()
    shop.write("src/cart.py", "edited after the handoff\n")
    return serve(database_url=database_url)


def verdict(client, workspace="shop", **query):
    return client.get("/v1/pickup", query_string={"workspace": workspace} | query).json


def approve(client, **changes):
    body = {"workspace": "shop", "approved_by": "on-call", "state_id": verdict(client)["state_id"]}
    return client.post("/v1/approvals", json=body | changes)


def take(client, **changes):
    body = {"workspace": "shop", "holder": "agent-1", "state_id": verdict(client)["state_id"]}
    return client.post("/v1/claims", json=body | changes)


def test_an_approval_lets_one_claim_start_on_any_replica(client, serve, database_url):
    replica = serve(database_url=database_url)
    assert approve(client).status_code == 201

    approved = verdict(replica)
    assert (approved["decision"], approved["reasons"], approved["approved_by"]) == ("proceed", [], "on-call")
    assert approved["approved_reasons"] == ["confirmation_required", "workspace_drifted"]
    assert "`on-call` said yes" in approved["summary"]["brief"]
    row = replica.get("/v1/workspaces?decision=proceed").json["items"][0]
    assert (row["approved_by"], row["state_id"]) == ("on-call", approved["state_id"])

    claim = take(replica).json
    assert claim["confirmed_by"] == "on-call"
    assert verdict(client, claim=claim["id"])["decision"] == "proceed"
    client.delete(f"/v1/claims/{claim['id']}")
    assert (verdict(client)["decision"], take(client).json["code"]) == ("confirm", "confirmation_required")


def test_an_approval_does_not_make_a_check_pass(client):
    approve(client)
    assert Gate().judge_body(verdict(client)).failing_reasons == ("workspace_drifted",)


def test_a_state_that_has_changed_cannot_be_approved(client, shop):
    seen = verdict(client)["state_id"]
    shop.write("src/cart.py", "edited again\n")
    refused = approve(client, state_id=seen)
    assert (refused.status_code, refused.json["code"]) == (409, "state_changed")
    assert "32 hex digits" in approve(client, state_id=seen[:8]).json["detail"]
    assert verdict(client)["approved_by"] is None


def test_an_approval_ends_with_a_change_and_does_not_return_when_that_is_undone(client, shop):
    approved = approve(client).json["state_id"]
    shop.write("src/cart.py", "edited again\n")
    assert verdict(client)["decision"] == "confirm"
    shop.write("src/cart.py", "edited after the handoff\n")
    undone = verdict(client)
    assert (undone["state_id"], undone["decision"]) == (approved, "confirm")


@pytest.mark.parametrize("query", ["?outcome=failed", "?outcome=done", "", None])
def test_a_yes_does_not_cover_an_attempt_that_ended_since(client, sql, query):
    before = verdict(client)["state_id"]
    claim = take(client, confirmed_by="lead").json
    assert approve(client, state_id=before).status_code == 201
    if query is None:
        sql.exec_driver_sql("UPDATE pickup_claims SET expires_at = taken_at")
    else:
        client.delete(f"/v1/claims/{claim['id']}{query}")
    assert verdict(client)["decision"] == "confirm"
    assert approve(client, state_id=before).json["code"] == "state_changed"
    assert take(client, state_id=before, confirmed_by="lead").json["code"] == "state_changed"
    now = verdict(client)["state_id"]
    assert f'data-state-id="{now}"' in client.get("/workspace?workspace=shop").text
    assert (approve(client).json["state_id"], verdict(client)["decision"]) == (now, "proceed")


@pytest.mark.parametrize("skew_ms", [-60_000, 60_000])
def test_only_a_change_after_an_approval_ends_it_whatever_the_clocks_say(client, shop, sql, skew_ms):
    pickup = client.application.pickup
    older = pickup.verdict(Selection("shop"), Options()).observation
    shop.write("src/cart.py", "approved\n")
    approve(client)
    sql.exec_driver_sql(f"UPDATE pickup_approvals SET approved_at = approved_at + {skew_ms}")
    Judge(pickup.observations, pickup.store).verdict(older, Options())
    assert verdict(client)["decision"] == "proceed"
    for text in ("edited again\n", "approved\n"):
        shop.write("src/cart.py", text)
        assert verdict(client)["decision"] == "confirm"


def test_an_approval_is_for_its_own_workspace_and_not_for_a_copy(client, shop, root):
    other = Workspace.make(root / "other")
    other.hand_off()
    approve(client)
    assert [verdict(client, name)["decision"] for name in ("other", "shop")] == ["confirm", "proceed"]


def test_a_withdrawn_approval_is_gone_even_if_it_was_given_twice(client):
    approve(client)
    given = approve(client).json["id"]
    assert [client.delete(f"/v1/approvals/{given}").status_code for _ in range(2)] == [204, 204]
    assert verdict(client)["decision"] == "confirm"
    assert client.delete("/v1/approvals/abc").json["code"] == "approval_not_found"


@pytest.mark.parametrize("outcome", ["done", "failed"])
def test_an_approval_never_lifts_a_block_and_ends_with_the_running_agents_outcome(client, outcome):
    claim = take(client, confirmed_by="lead").json
    assert approve(client).status_code == 201
    assert (verdict(client)["decision"], take(client).json["code"]) == ("blocked", "workspace_claimed")
    client.delete(f"/v1/claims/{claim['id']}?outcome={outcome}")
    assert verdict(client)["decision"] == "confirm"


def test_the_holder_of_a_confirmed_claim_is_told_to_start_only_in_the_confirmed_state(client, shop):
    claim = take(client, confirmed_by="lead").json
    own = verdict(client, claim=claim["id"])
    assert (own["decision"], own["approved_by"]) == ("proceed", "lead")
    query, markdown = {"workspace": "shop", "claim": claim["id"]}, {"Accept": "text/markdown"}
    context = client.get("/v1/summary", query_string=query, headers=markdown).text
    assert "confirmed it, knowing that the workspace has changed" in context
    assert "so do not wait" in context
    shop.write("src/cart.py", "edited again\n")
    assert verdict(client, claim=claim["id"])["decision"] == "confirm"


def test_claimants_that_race_and_release_at_once_use_an_approval_only_once(client, serve, database_url):
    replicas = [serve(database_url=database_url) for _ in range(6)]

    def take_and_release(replica):
        response = take(replica)
        if response.status_code == 201:
            replica.delete(f"/v1/claims/{response.json['id']}")
        return response.status_code

    for _ in range(3):
        approve(client)
        with ThreadPoolExecutor(len(replicas)) as pool:
            assert sorted(pool.map(take_and_release, replicas)) == [201] + [409] * 5


def test_the_list_says_what_became_of_each_approval(operator, shop, root):
    Workspace.make(root / "other").hand_off()
    operator.approve(workspace="other")
    shop.hand_off()
    operator.approve()
    operator.release(operator.take().json)
    operator.delete("approvals", operator.approve().json)
    operator.approve()
    last = operator.approve().json
    assert operator.listed("approvals", workspace="shop") == ["standing", "lapsed", "withdrawn", "used"]
    first = operator.client.get("/v1/approvals?limit=2").json
    assert first["items"][0] == last
    assert (last["approved_by"], last["ended_at"], bool(first["items"][1]["ended_at"])) == ("ana", None, True)
    assert operator.listed("approvals", "workspace", cursor=first["next_cursor"]) == ["shop", "shop", "other"]


@pytest.mark.parametrize("change", ["edit", "no handoff", "no workspace", "edit under an upload"])
def test_an_approval_that_the_list_shows_as_lapsed_never_comes_back(operator, shop, root, change):
    text = shop.hand_off()
    source = {"content": text} if change == "edit under an upload" else {}
    operator.approve(**source)
    assert operator.listed("approvals") == ["standing"]
    moved = {"no handoff": ".agent", "no workspace": ""}.get(change, "docs/guide.md")
    (shop.path / moved).rename(root / "aside")
    assert operator.listed("approvals") == ["lapsed"]
    (root / "aside").rename(shop.path / moved)
    assert (operator.verdict(**source)["approved_by"], operator.listed("approvals")) == (None, ["lapsed"])


@pytest.mark.parametrize("is_upload", [False, True])
def test_an_approval_is_listed_as_lapsed_once_an_attempt_has_expired(operator, shop, sql, is_upload):
    text = shop.hand_off()
    operator.take()
    operator.approve(**{"content": text} if is_upload else {})
    sql.exec_driver_sql("UPDATE pickup_claims SET expires_at = taken_at")
    assert operator.listed("approvals") == ["lapsed"]
