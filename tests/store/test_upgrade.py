"""A store that a released Pickup wrote opens whole."""

from pathlib import Path

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from service.store import tables

DUMPS = Path(__file__).parent / "written_by_e30021a"


def test_the_claims_of_the_first_release_survive_the_migration(shop, serve, ask, database_url, sql):
    for statement in (DUMPS / f"{sql.dialect.name}.sql").read_text().split(";\n")[:-1]:
        sql.exec_driver_sql(statement)
    sql.exec_driver_sql("UPDATE pickup_claims SET expires_at = 4000000000000 WHERE ended_at IS NULL")
    held = sql.exec_driver_sql("SELECT id FROM pickup_claims WHERE ended_at IS NULL").scalar_one()
    shop.hand_off()
    client = serve(database_url=database_url)

    verdict = ask(using=client)
    assert (verdict["claimed_by"]["holder"], verdict["drift"]["since"]["source"]) == ("代理-2", "record")
    history = client.get("/v1/claims?workspace=shop").json["items"]
    assert [(item["fence"], item["holder"], item["confirmed_by"], item["status"]) for item in history] == [
        (2, "代理-2", "on-call", "active"),
        (1, "agent-1", "on-call", "released"),
    ]
    assert client.delete(f"/v1/claims/{held}?outcome=done").status_code == 204
    assert [item["outcome"] for item in client.get("/v1/claims?all=true").json["items"]] == ["done", None]
    state = {"workspace": "shop", "state_id": ask(using=client)["state_id"]}
    assert client.post("/v1/approvals", json=state | {"approved_by": "lead"}).status_code == 201
    claim = client.post("/v1/claims", json=state | {"holder": "agent-3"}).json
    assert (claim["fence"], claim["confirmed_by"]) == (3, "lead")
    context = MigrationContext.configure(sql, opts={"version_table": "pickup_version"})
    assert compare_metadata(context, tables.metadata) == []
