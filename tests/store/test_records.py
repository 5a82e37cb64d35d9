"""Records in the store. The same tests run on SQLite and on PostgreSQL."""

import os

import pytest

from handoff_pickup.verdict.facts import FileState, HandoffKeys, Record, Remembered
from tests.builder import Workspace, codes
from tests.server import Server, eventually


@pytest.fixture
def client(serve, database_url):
    return serve(database_url=database_url)


def stored(sql):
    return sql.exec_driver_sql("SELECT workspace, state FROM pickup_records ORDER BY workspace").all()


def keys(workspace, name):
    return HandoffKeys(workspace, f"text {name}", f"identity {name}")


def test_format_1_is_still_read():
    text = (
        '{"format":1,"branch":"main","head":"0123","files":{"a.py":["9f2c","77aa",false]},'
        '"written_ns":1,"taken_ns":2,"inferred_commit":null}'
    )
    assert Record.from_json(text) == Record("main", "0123", {"a.py": FileState("9f2c", "77aa")}, 1, 2)


def test_a_record_holds_no_content_and_serves_another_replica(shop, serve, ask, database_url, sql, tmp_path):
    shop.write(os.fsdecode(b"caf\xe9.py"), "the secret sauce\n")
    shop.hand_off()
    first = ask()
    ((_, state),) = stored(sql)
    assert not any(text in state for text in ("sauce", "invoice"))
    shop.sh("touch caf* src/cart.py")
    replica = serve(database_url=database_url, state_dir=str(tmp_path / "elsewhere"))
    assert ask(using=replica) == first


def test_the_first_record_wins(client):
    records = client.application.pickup.store.records
    first, second = (Record("main", head, {}, 1, 2) for head in ("aaaa", "bbbb"))
    assert [records.keep(keys("shop", "a"), Remembered(1, each)) for each in (first, second)] == [
        first,
        first,
    ]


def test_a_record_from_before_identities_follows_a_later_correction(shop, serve, ask, database_url, sql):
    shop.write("HANDOFF.md", "Teh goal.\n\n## Next steps\n- Round in `src/cart.py`\n")
    assert ask(handoff="auto")["decision"] == "proceed"
    sql.exec_driver_sql("UPDATE pickup_records SET identity = NULL")
    shop.write("src/cart.py")
    ask(handoff="auto")
    shop.sh("sed -i s/Teh/The/ HANDOFF.md")
    drift = ask(handoff="auto")["drift"]
    assert (drift["status"], drift["since"]["source"]) == ("drifted", "record")


def test_old_records_are_pruned(client, sql, monkeypatch):
    monkeypatch.setattr("handoff_pickup.limits.RECORDS_PER_WORKSPACE", 3)
    records, record = client.application.pickup.store.records, Remembered(1, Record("main", None, {}, 1, 2))
    for workspace in ("abandoned", "other"):
        records.keep(keys(workspace, "0"), record)
    sql.exec_driver_sql("UPDATE pickup_records SET stored_at = 0 WHERE workspace = 'abandoned'")
    for key in "01234":
        records.keep(keys("shop", key), record)
        sql.exec_driver_sql("UPDATE pickup_records SET stored_at = stored_at - 1000")
    assert [key for key in "01234" if records.find(keys("shop", key))] == ["2", "3", "4"]
    assert (records.find(keys("abandoned", "0")), records.find(keys("other", "0"))) == (None, record)


def test_without_the_store_the_verdict_falls_back_says_so_and_recovers(shop, ask, sql):
    shop.write("src/cart.py")
    shop.hand_off()
    ask()
    sql.exec_driver_sql("ALTER TABLE pickup_records RENAME TO away")
    shop.sh("touch src/cart.py; sleep 0.05")
    drift = ask()["drift"]
    assert (drift["since"]["source"], codes(drift)) == (
        "fields",
        ["edited_after_handoff", "record_unavailable"],
    )
    sql.exec_driver_sql("ALTER TABLE away RENAME TO pickup_records")
    assert (ask()["decision"], ask()["drift"]["findings"]) == ("proceed", [])


@pytest.mark.parametrize("watch", ["auto", "off"])
def test_the_server_records_new_handoffs_unasked_and_keeps_them_over_a_restart(
    shop, root, serve, database_url, sql, watch
):
    shop.write("src/cart.py")
    shop.hand_off()
    with Server(root=root, database_url=database_url, watch=watch) as server:
        server.call("GET", "/readyz")
        eventually(lambda: len(stored(sql)) == 1)
        for name, place in (("plain", "docs/HANDOFF.md"), ("team/new", ".claude/handoffs/1.md")):
            workspace = Workspace.make(root / name)
            workspace.write("src/cart.py")
            workspace.write(place, "## Next steps\n- Finish `src/cart.py`\n")
        shop.hand_off(step="Another step")
        eventually(lambda: [row.workspace for row in stored(sql)] == ["plain", "shop", "shop", "team/new"])
    Workspace(root).sh("touch shop/src/cart.py plain/src/cart.py team/new/src/cart.py")
    restarted = serve(database_url=database_url, watch=watch == "auto")
    rows = restarted.get("/v1/workspaces?handoff=auto").json["items"]
    assert [row["status"] for row in rows] == ["consistent"] * 3
