"""The ways in which a PostgreSQL is reached and set up."""

import os
from urllib.parse import quote

import psycopg
import pytest
import sqlalchemy as sa

from handoff_pickup.settings import Settings, SettingsError
from handoff_pickup.store.database import Database
from tests.postgres import PGBOUNCER


@pytest.fixture
def take(shop, ask):
    shop.write("src/金额.py")
    shop.hand_off()

    def claim(client, holder="代理"):
        verdict = ask(using=client)
        assert (verdict["decision"], verdict["drift"]["since"]["source"]) == ("proceed", "record")
        body = {"workspace": "shop", "holder": holder, "immediate": True, "state_id": verdict["state_id"]}
        return client.post("/v1/claims", json=body)

    return claim


@pytest.mark.parametrize("pool_mode", ["session", "transaction"])
def test_claims_work_through_pgbouncer_and_leave_nothing_on_its_connections(
    postgres, shop, serve, take, pool_mode
):
    if not PGBOUNCER:
        assert not os.environ.get("REQUIRE_ALL_TESTS"), "PgBouncer is not installed"
        pytest.skip("PgBouncer is not installed")
    with postgres.pgbouncer(pool_mode) as port:
        url = f"{postgres.new_database()}&port={port}"
        replicas = [serve(database_url=url), serve(database_url=url)]
        for fence, client in enumerate(replicas, 1):
            claim = take(client).json
            assert claim["fence"] == fence
            for _ in range(8):  # the driver would prepare a statement at its sixth use
                assert client.post(f"/v1/claims/{claim['id']}/renew").status_code == 200
            shop.hand_off(step=f"Take step {fence}")
            assert client.delete(f"/v1/claims/{claim['id']}").status_code == 204
        with psycopg.connect(url.replace("+psycopg", "")) as other_program:
            left = "SELECT current_setting('lock_timeout'), count(*) FROM pg_prepared_statements"
            assert other_program.execute(left).fetchone() == ("0", 0)


@pytest.mark.parametrize(
    "address",
    [
        "pickup@{socket}/{name}",
        "pickup:a/b,c%40d@{socket}:5432/{name}?application_name=a,b",
        "pickup@{socket}%2Fnone:5433,{socket}:5432/{name}?target_session_attrs=read-write",
        "pickup@{socket}%2Fnone,{socket}/{name}",
        "pickup@/{name}?host={socket}/none,{socket}&port=5433,5432",
    ],
)
def test_a_url_may_name_sockets_and_several_hosts(postgres, serve, take, address):
    name = sa.make_url(postgres.new_database()).database
    url = "postgresql+psycopg://" + address.format(socket=quote(postgres.folder, safe=""), name=name)
    assert take(serve(database_url=url)).status_code == 201


def test_broken_hosts_stop_the_start(root):
    with pytest.raises(SettingsError, match="not a valid URL"):
        Database(Settings(root=str(root), database_url="postgresql+psycopg://pickup@%zz/pickup"))


@pytest.mark.parametrize(
    ("encoding", "holder"), [("SQL_ASCII", "代理"), ("LATIN1", "Zoë"), ("EUC_JP", "代理")]
)
def test_a_database_need_not_be_in_utf_8(postgres, serve, ask, take, encoding, holder):
    client = serve(database_url=postgres.new_database(encoding))
    assert take(client, holder).status_code == 201
    assert ask(using=client)["claimed_by"]["holder"] == holder


def test_text_that_the_encoding_lacks_is_refused_by_name(postgres, serve, take):
    client = serve(database_url=postgres.new_database("LATIN1"))
    refused = take(client, "代理")
    assert (refused.json["code"], "encoding" in refused.json["detail"]) == ("invalid_request", True)
    assert take(client, "agent-1").json["fence"] == 1
