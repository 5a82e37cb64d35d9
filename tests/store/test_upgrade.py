"""A store that a released Pickup wrote opens whole."""

import os
from pathlib import Path
from unittest import mock

import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from handoff_pickup.store import tables
from tests.builder import Workspace
from tests.server import Server

DUMPS = Path(__file__).parent / "written_by_e30021a"
SECOND_DUMPS = Path(__file__).parent / "written_by_d6376fd"


def workspaces_of_the_second_dumps(root):
    """Make the same commits and handoffs as those that the dumps were written for."""
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-12-01T00:00:00Z")
    with mock.patch.dict(os.environ, dates):
        made = {name: Workspace.make(root / name) for name in ("held", "failed", "wrote", "done", "approved")}
    for workspace in made.values():
        workspace.hand_off(workspace="/elsewhere")
    return made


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


def test_the_store_of_the_second_release_opens_whole(root, tmp_path, monkeypatch, database_url):
    """On SQLite, it lies in the state folder that every root used to share."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    is_sqlite = database_url.startswith("sqlite")
    (tmp_path / "pickup").mkdir()
    url = f"sqlite:///{tmp_path}/pickup/claims.sqlite" if is_sqlite else database_url
    sql = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    with sql.connect() as connection:
        for statement in (SECOND_DUMPS / f"{sql.dialect.name}.sql").read_text().split(";\n")[:-1]:
            connection.exec_driver_sql(statement)
        connection.exec_driver_sql(
            "UPDATE pickup_claims SET expires_at = 4000000000000 WHERE ended_at IS NULL"
        )
        held = connection.exec_driver_sql("SELECT * FROM pickup_claims WHERE ended_at IS NULL").one()
        failed = connection.exec_driver_sql("SELECT id FROM pickup_claims WHERE tree = 'failed'").scalar_one()
        records = set(connection.exec_driver_sql("SELECT workspace, handoff, state FROM pickup_records"))
    made = workspaces_of_the_second_dumps(root)
    made["wrote"].hand_off(workspace="/elsewhere", step="Try decimals")

    with Server(root=root, state_dir=None, database_url=None if is_sqlite else url, workers=1) as server:

        def verdict(name, **more):
            return server.verdict(workspace=name, immediate=True, **more)

        assert {name: verdict(name)["reasons"] for name in made} == {
            "held": ["workspace_claimed"],
            "failed": ["attempt_failed"],
            "wrote": ["attempt_failed"],
            "done": ["attempt_done"],
            "approved": [],
        }
        assert verdict("approved")["approved_reasons"] == ["attempt_failed"]
        assert verdict("held", claim=held.id)["approved_by"] == "lead"
        retry = {"workspace": "held", "holder": held.holder, "state_id": held.state_id}
        assert server.call("POST", "/v1/claims", retry, {"Idempotency-Key": "held"})[1]["id"] == held.id
        assert server.call("POST", f"/v1/claims/{held.id}/renew")[0] == 200
        assert len(server.call("GET", "/v1/claims", all=True)[1]["items"]) == 6

        approvals = server.call("GET", "/v1/approvals")[1]["items"]
        assert [(each["workspace"], each["status"]) for each in approvals] == [("approved", "standing")]
        dismissal = {"workspace": "approved", "task": "cart-totals", "dismissed_by": "lead"}
        assert server.call("POST", "/v1/dismissals", dismissal)[0] == 201
        assert verdict("approved")["decision"] == "blocked"
        assert server.call("DELETE", f"/v1/claims/{failed}", {"note": "No database."})[0] == 204
        assert verdict("failed")["last_claim"]["note"] == "No database."

        made["done"].hand_off(made["done"].text(workspace="/elsewhere").replace("invoice", "bill"))
        made["failed"].hand_off(workspace="/elsewhere", step="Try cents")
        made["held"].path.rename(root / "moved")
        assert [verdict(name)["reasons"] for name in ("done", "failed")] == [["attempt_done"], []]
        assert verdict("moved")["decision"] == "blocked"
        assert server.call("DELETE", f"/v1/claims/{held.id}", {"note": "Stopped."})[0] == 204
        assert verdict("moved")["last_claim"]["note"] == "Stopped."
    with sql.connect() as connection:
        assert len(records) >= 5
        assert records <= set(
            connection.exec_driver_sql("SELECT workspace, handoff, state FROM pickup_records")
        )
