"""Claims. The same tests run on SQLite and on PostgreSQL."""

import http.client
import os
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from handoff_pickup.errors import Problem
from handoff_pickup.store import tables
from handoff_pickup.store.database import Database
from tests.builder import Workspace
from tests.server import Server, eventually
from tests.store.releasing import release_as_operator

RACES = 12


@pytest.fixture
def client(serve, shop, database_url):
    shop.write("src/cart.py", "half done\n")
    shop.hand_off()
    return serve(database_url=database_url)


@pytest.fixture
def take(client, ask):
    def claim(key=None, using=client, **changes):
        body = {"workspace": "shop", "holder": "agent-1", "confirmed_by": "on-call"} | changes
        if "state_id" not in body:
            body["state_id"] = ask(workspace=body["workspace"])["state_id"]
        body = {name: value for name, value in body.items() if value is not None}
        return using.post("/v1/claims", json=body, headers={"Idempotency-Key": key} if key else {})

    return claim


def refusal(response):
    return response.status_code, response.json["code"]


def test_a_claim_blocks_everyone_but_its_holder_until_it_is_released(client, serve, database_url, ask, take):
    replica = serve(database_url=database_url)
    etag = replica.get("/v1/pickup?workspace=shop").headers["ETag"]
    response = take()
    claim = response.json
    assert (response.status_code, claim["fence"], claim["status"]) == (201, 1, "active")

    blocked = ask(using=replica)
    assert (blocked["decision"], blocked["reasons"]) == ("blocked", ["workspace_claimed"])
    assert "agent-1" in blocked["summary"]["brief"]
    assert replica.get("/v1/pickup?workspace=shop", headers={"If-None-Match": etag}).status_code == 200
    assert replica.get("/v1/workspaces").json["items"][0]["decision"] == "blocked"
    assert "agent-1 is working on" in replica.get("/").text
    assert [ask(claim=given)["decision"] for given in (claim["id"], "猜")] == ["proceed", "blocked"]
    assert refusal(take(using=replica)) == (409, "workspace_claimed")
    for path in (
        "/v1/pickup?workspace=shop",
        "/v1/claims?workspace=shop",
        "/v1/workspaces",
        "/workspace?workspace=shop",
        "/metrics",
    ):
        assert claim["id"] not in replica.get(path).text

    assert [replica.delete(f"/v1/claims/{claim['id']}").status_code for _ in range(2)] == [204, 204]
    assert ask()["reasons"] == ["attempt_unknown"]
    assert take().json["fence"] == 2


def test_refusals_come_in_their_order(shop, ask, take):
    assert refusal(take(confirmed_by=None)) == (409, "confirmation_required")
    assert refusal(take(confirmed_by=" ")) == (422, "invalid_request")
    assert refusal(take(confirmed_by=None, state_id="old")) == (409, "state_changed")
    shop.hand_off("")
    assert refusal(take(confirmed_by=None, state_id="old")) == (409, "state_changed")
    assert refusal(take(confirmed_by=None)) == (409, "handoff_empty")
    shop.hand_off()
    assert take(confirmed_by=None, immediate=True).json["fence"] == 1
    assert refusal(take(state_id="old")) == (409, "workspace_claimed")


def test_an_edit_after_the_verdict_is_refused_even_in_a_dirty_file_and_with_no_event(
    shop, tmp_path, ask, take
):
    (tmp_path / "outside").hardlink_to(shop.path / "src/cart.py")
    confirmed = ask()["state_id"]
    (tmp_path / "outside").write_text("half gone\n")
    assert refusal(take(state_id=confirmed)) == (409, "state_changed")


def test_an_edit_after_the_verdict_is_refused_where_git_cannot_see_it(root, ask, take):
    plain = Workspace.make(root / "plain", git=False)
    upload = {"workspace": "plain", "content": plain.text(git=False)}
    confirmed = ask(**upload)["state_id"]
    plain.write("src/rates/eur.json")
    assert refusal(take(state_id=confirmed, **upload)) == (409, "state_changed")


def test_a_claim_covers_the_working_tree_and_no_other(shop, root, ask, take):
    Workspace(shop.path / "docs").hand_off()
    shop.git("worktree", "add", "-q", "../linked")
    Workspace(root / "linked").hand_off()
    assert take().status_code == 201
    assert refusal(take(workspace="shop/docs")) == (409, "workspace_claimed")
    assert ask(workspace="shop/docs")["decision"] == "blocked"
    assert take(workspace="linked").json["fence"] == 1


def test_a_retry_gets_the_same_claim_and_nobody_else_does(shop, client, ask, take):
    confirmed = ask()["state_id"]
    first = take("key", state_id=confirmed).json
    shop.write("src/cart.py", "the agent has started\n")
    assert take("key", state_id=confirmed).json == first
    assert take("key", state_id=confirmed, confirmed_by="another", ttl_seconds=7).json == first
    assert refusal(take("key", state_id=confirmed, holder="agent-2")) == (409, "idempotency_key_reused")
    client.delete(f"/v1/claims/{first['id']}")
    assert refusal(take("key", state_id=confirmed)) == (409, "claim_expired")


def test_a_claim_expires_unless_it_is_renewed(client, ask, take):
    claim = take(ttl_seconds=600).json
    renew = f"/v1/claims/{claim['id']}/renew"
    assert client.post(renew, json={"ttl_seconds": 86_400}).json["expires_at"] > claim["expires_at"]
    assert client.post(renew).json["expires_at"] >= claim["expires_at"]
    client.post(renew, json={"ttl_seconds": 1})
    eventually(lambda: ask()["reasons"] == ["attempt_unknown"])
    assert refusal(client.post(renew)) == (409, "claim_expired")
    assert take(holder="agent-2").json["fence"] == 2
    client.delete(f"/v1/claims/{claim['id']}")
    assert ask()["claimed_by"]["holder"] == "agent-2"
    assert (
        refusal(client.post("/v1/claims/abc123/renew"))
        == refusal(client.delete("/v1/claims/%00"))
        == (404, "claim_not_found")
    )


def test_history_and_an_operators_release(root, client, database_url, take):
    holder = "'); DROP TABLE pickup_claims; -- 代理"
    client.delete(f"/v1/claims/{take().json['id']}")
    take(holder=holder)
    settings = {"PICKUP_ROOT": str(root), "PICKUP_DATABASE_URL": database_url}
    assert "Freed `shop`" in release_as_operator("shop", settings).stdout
    assert "not claimed" in release_as_operator("shop", settings).stdout
    assert release_as_operator("shpo", settings).returncode == 3
    first = client.get("/v1/claims?workspace=shop&limit=1").json
    second = client.get(f"/v1/claims?workspace=shop&limit=1&cursor={first['next_cursor']}").json
    assert [
        (item["fence"], item["holder"], item["confirmed_by"], item["status"])
        for item in first["items"] + second["items"]
    ] == [
        (2, holder, "on-call", "freed"),
        (1, "agent-1", "on-call", "released"),
    ]
    assert second["next_cursor"] is None


def test_the_migrations_give_the_schema_and_the_database_itself_allows_one_holder(take, sql):
    take()
    context = MigrationContext.configure(sql, opts={"version_table": "pickup_version"})
    assert compare_metadata(context, tables.metadata) == []
    row = sql.execute(tables.claims.select()).one()._asdict()
    with pytest.raises(sa.exc.IntegrityError):
        sql.execute(tables.claims.insert().values(row | {"id": "another", "fence": 2}))


def assert_down(client, ask, take):
    response = take()
    assert (*refusal(response), "Retry-After" in response.headers) == (503, "store_unavailable", True)
    assert refusal(client.get("/readyz")) == (503, "store_unavailable")
    assert (ask()["decision"], ask()["reasons"]) == ("confirm", ["claims_unavailable"])
    assert client.get("/livez").status_code == client.get("/v1/workspaces").status_code == 200


def assert_up(client, ask, take):
    assert (ask()["decision"], client.get("/readyz").status_code, take().status_code) == ("proceed", 200, 201)


def test_a_store_that_reads_but_cannot_write_lets_nothing_proceed(client, ask, take, sql):
    assert ask()["decision"] == "proceed"
    if sql.dialect.name == "sqlite":
        sql.exec_driver_sql(
            "CREATE TRIGGER no_room BEFORE INSERT ON pickup_claims BEGIN SELECT RAISE(FAIL, 'full'); END"
        )
    else:
        sql.exec_driver_sql("ALTER TABLE pickup_claims ADD CONSTRAINT no_room CHECK (false)")
    assert_down(client, ask, take)
    sql.exec_driver_sql(
        "DROP TRIGGER no_room"
        if sql.dialect.name == "sqlite"
        else "ALTER TABLE pickup_claims DROP CONSTRAINT no_room"
    )
    assert_up(client, ask, take)


def test_a_full_store_hides_neither_a_claim_nor_a_handoffs_age(ask, take, monkeypatch):
    def refuse(*_, **__):
        raise Problem("store_unavailable", "The store is full.")

    take()
    monkeypatch.setattr(Database, "writing", refuse)
    assert ask()["reasons"] == ["workspace_claimed"]
    monkeypatch.setattr(Database, "reading", refuse)
    assert ask(max_age=0)["reasons"] == ["too_old", "claims_unavailable"]


def test_a_moved_working_tree_keeps_its_holder_its_attempts_and_its_fence(root, shop, client, ask, take):
    claim = take().json
    shop.write("src/cart.py", "the agent has started\n")
    shop.commit()
    shop.path.rename(root / "shop2")
    assert ask(workspace="shop2")["claimed_by"]["holder"] == "agent-1"
    assert client.get("/v1/workspaces").json["items"][0]["decision"] == "blocked"
    assert refusal(take(workspace="shop2")) == (409, "workspace_claimed")
    assert ask(workspace="shop2", claim=claim["id"])["claimed_by"] is None

    client.delete(f"/v1/claims/{claim['id']}?outcome=done")
    assert "attempt_done" in ask(workspace="shop2")["reasons"]
    assert take(workspace="shop2").json["fence"] == 2
    assert [each["fence"] for each in client.get("/v1/claims?workspace=shop2").json["items"]] == [2, 1]
    (root / "shop2").rename(shop.path)
    assert ask()["claimed_by"]["fence"] == 2
    assert client.application.pickup.claims.free("shop").claim.fence == 2
    assert take().json["fence"] == 3


def test_a_copy_or_a_new_folder_with_the_same_inode_is_another_tree(root, shop, take, sql):
    take()
    shutil.copytree(shop.path, root / "copy")
    shutil.rmtree(shop.path)
    Workspace.make(root / "stranger").hand_off()
    inode = str((root / "stranger").stat().st_ino)  # ext4 hands it out again by itself, and tmpfs does not
    sql.execute(tables.trees.update().values(inode=inode))
    assert [take(workspace=name).status_code for name in ("copy", "stranger")] == [201, 201]


def test_a_replica_with_the_root_elsewhere_agrees(root, tmp_path, serve, database_url, ask, take):
    take()
    shutil.copytree(root, tmp_path / "mirror")
    assert ask(using=serve(root=str(tmp_path / "mirror"), database_url=database_url))["decision"] == "blocked"
    (root / "shop").rename(root / "shop2")
    replica = serve(root=str(root.rename(tmp_path / "elsewhere")), database_url=database_url)
    assert ask(using=replica, workspace="shop2")["decision"] == "blocked"


def test_a_workspace_whose_name_is_not_utf8_goes_by_the_name_in_its_row(root, database_url):
    name = os.fsdecode(b"caf\xe9")
    Workspace.make(root / name).hand_off(workspace="/elsewhere")
    with Server(root=root, database_url=database_url, workers=1) as server:
        (row,) = server.call("GET", "/v1/workspaces")[1]["items"]
        shown = {"workspace": row["workspace"]}
        state = shown | {"state_id": row["state_id"]}
        assert server.call("POST", "/v1/approvals", state | {"approved_by": "lead"})[0] == 201
        assert "approved by <b>lead</b>" in server.call("GET", "/workspace", **shown)[1]
        claim = server.call("POST", "/v1/claims", state | {"holder": "a"})[1]
        assert (claim["workspace"], claim["confirmed_by"]) == ("caf\\xe9", "lead")
        assert server.verdict(workspace=os.fsencode(name))["decision"] == "blocked"
        refused = server.call("POST", "/v1/claims", state | {"workspace": name, "holder": "b"})[1]
        assert refused["code"] == "workspace_claimed"
        assert server.call("DELETE", f"/v1/claims/{claim['id']}", outcome="done")[0] == 204
        state["state_id"] = server.verdict(**shown)["state_id"]
        assert server.call("POST", "/v1/claims", state | {"holder": "b", "confirmed_by": "lead"})[0] == 201
        assert "Freed" in release_as_operator(row["workspace"], server.settings).stdout
        page = server.call("GET", "/v1/claims", all=True, limit=1)[1]
        assert (
            server.call("GET", "/v1/claims", all=True, cursor=page["next_cursor"])[1]["items"][0]["fence"]
            == 1
        )
        assert len(server.call("GET", "/v1/claims", **shown)[1]["items"]) == 2
        assert [server.call("GET", path)[0] for path in ("/?q=%FF", "/v1/pickup?%FF=1")] == [422, 422]


def test_a_store_that_was_down_is_used_again_without_a_restart(
    request, client, ask, take, database_url, tmp_path
):
    assert ask()["decision"] == "proceed"
    if database_url.startswith("sqlite"):
        (tmp_path / "claims.sqlite").rename(tmp_path / "away")
        (tmp_path / "claims.sqlite").mkdir()
        assert_down(client, ask, take)
        (tmp_path / "claims.sqlite").rmdir()
        (tmp_path / "away").rename(tmp_path / "claims.sqlite")
    else:
        postgres = request.getfixturevalue("postgres")
        postgres.stop()
        try:
            assert_down(client, ask, take)
        finally:
            postgres.start()
    assert_up(client, ask, take)


@pytest.fixture
def _short_wait(monkeypatch):
    monkeypatch.setattr("handoff_pickup.store.database.WAIT_SECONDS", 1)


@pytest.mark.skipif(sys.platform != "linux", reason="finds the server's processes in /proc")
@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
@pytest.mark.usefixtures("_short_wait")
def test_a_paused_postgresql_counts_as_down(postgres, ask):
    assert ask()["decision"] == "proceed"
    with postgres.paused():
        assert ask()["reasons"] == ["claims_unavailable"]
    assert ask()["decision"] == "proceed"


@pytest.fixture
def replicas(shop, root, database_url):
    """Two servers that start together on an empty database."""
    shop.hand_off()
    first, second = (Server(root=root, database_url=database_url) for _ in range(2))
    with first, second:
        yield first, second


def claim_body(server):
    return {
        "workspace": "shop",
        "holder": "a",
        "confirmed_by": "on-call",
        "state_id": server.verdict(workspace="shop")["state_id"],
    }


def test_exactly_one_of_sixteen_wins_each_race(replicas):
    barrier, fences = threading.Barrier(16), []

    def race(number):
        barrier.wait()
        return replicas[number % 2].call("POST", "/v1/claims", body | {"holder": f"agent-{number}"})

    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(lambda number: replicas[number % 2].call("GET", "/readyz")[0], range(16))) == {
            200
        }
        for turn in range(RACES):
            body = claim_body(replicas[0])
            answers = list(pool.map(race, range(16)))
            assert (
                sorted(answer.get("code", "won") for _, answer in answers)
                == ["won"] + ["workspace_claimed"] * 15
            )
            winner = next(answer for status, answer in answers if status == 201)
            fences.append(winner["fence"])
            assert replicas[turn % 2].call("DELETE", f"/v1/claims/{winner['id']}")[0] == 204
    assert fences == list(range(1, RACES + 1))
    assert not any(winner["id"] in server.log for server in replicas)


def test_simultaneous_retries_all_get_the_one_claim(replicas):
    body = claim_body(replicas[0])
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(
            lambda n: replicas[n % 2].call("POST", "/v1/claims", body, {"Idempotency-Key": "k"}), range(8)
        )
        assert len({(status, answer["id"]) for status, answer in answers}) == 1


def test_every_acknowledged_claim_survives_kill_9(replicas, root, database_url):
    acknowledged = []

    def compete(number):
        server, deadline = replicas[number % 2], time.monotonic() + 60
        while time.monotonic() < deadline:
            try:
                status, claim = server.call(
                    "POST", "/v1/claims", claim_body(server) | {"holder": f"agent-{number}"}
                )
                if status == 201:
                    acknowledged.append((claim["fence"], claim["holder"]))
                    server.call("DELETE", f"/v1/claims/{claim['id']}")
            except (OSError, http.client.HTTPException):
                return

    with ThreadPoolExecutor(4) as pool:
        pool.map(compete, range(4))
        eventually(lambda: len(acknowledged) >= 8, 60)
        for server in replicas:
            server.kill()
    with Server(root=root, database_url=database_url, workers=1) as server:
        items = server.call("GET", "/v1/claims", workspace="shop", limit=500)[1]["items"]
        assert set(acknowledged) <= {(item["fence"], item["holder"]) for item in items}
        release_as_operator("shop", server.settings)
        assert server.call("POST", "/v1/claims", claim_body(server))[1]["fence"] > max(acknowledged)[0]
