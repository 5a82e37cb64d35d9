"""The background loop, and the records that a listing leaves to it."""

import sqlite3
import sys
import threading
from contextlib import closing

import pytest

from handoff_pickup.app import background
from handoff_pickup.app.background import Job, Loop
from tests.builder import codes, tick
from tests.server import eventually


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr(background, "_TICK_SECONDS", 0.005)
    monkeypatch.setattr(background, "_SECONDS_AFTER_A_FAILURE", 0)
    loops = []

    def start(*jobs):
        loops.append(Loop(jobs))
        loops[-1].start()
        return loops[-1]

    yield start
    for loop in loops:
        loop.stop()


def test_a_job_that_hangs_or_fails_stops_no_other_and_never_overlaps_itself(run):
    runs, may_end = [], threading.Event()

    def hang():
        runs.append("hang")
        may_end.wait(30)

    def fail():
        runs.append("fail")
        raise KeyError

    run(Job(hang), Job(fail), Job(lambda: runs.append("quick")))
    eventually(lambda: min(runs.count("fail"), runs.count("quick")) > 5)
    assert runs.count("hang") == 1
    may_end.set()
    eventually(lambda: runs.count("hang") > 1)


def test_a_job_keeps_to_its_interval_and_its_share_and_stops_between_steps(run):
    runs, has_ended = [], threading.Event()

    def long_work():
        try:
            while True:
                runs.append("step")
                yield
        finally:
            has_ended.set()

    loop = run(
        Job(lambda: runs.append("rare"), every_seconds=600),
        Job(long_work, core_share=0.5, clock=lambda: 600 * runs.count("step")),
        Job(lambda: runs.append("quick")),
    )
    eventually(lambda: runs.count("quick") > 5)
    loop.stop()
    assert (has_ended.wait(30), runs.count("rare"), runs.count("step")) == (True, 1, 1)


@pytest.fixture
def listed(shop, client):
    """Give a service that has listed `shop`, and whose loop has not yet stored the record."""
    if sys.platform != "linux":
        pytest.skip("inotify is Linux only")
    shop.write("notes.txt", "work that no commit has\n")
    shop.hand_off()
    tick()
    tick()
    service = client.application.pickup
    service.fleet.defers_records = True
    assert client.get("/v1/workspaces").json["items"][0]["status"] == "consistent"
    return service


@pytest.fixture
def sql(client, tmp_path):
    with closing(sqlite3.connect(tmp_path / "state/claims.sqlite", isolation_level=None)) as connection:
        yield connection


def count_records(sql):
    return sql.execute("SELECT count(*) FROM pickup_records WHERE state != ''").fetchone()[0]


def test_a_record_that_is_stored_late_holds_the_state_that_was_listed(listed, shop, ask, sql):
    assert count_records(sql) == 0
    shop.sh("echo edited > src/cart.py; sleep 0.02; touch .agent/handoff/*.md")
    listed.upkeep.store_listed_records()
    drift = ask()["drift"]
    assert (drift["status"], drift["since"]["source"]) == ("drifted", "record")


def test_a_listed_row_is_kept_and_can_be_claimed(listed, client, sql):
    listed.upkeep.store_listed_records()
    assert count_records(sql) == 1
    assert listed.observations.kept_for_rows(listed.fleet.recently_listed())
    state_id = client.get("/v1/workspaces").json["items"][0]["state_id"]
    body = {"workspace": "shop", "holder": "agent", "immediate": True, "state_id": state_id}
    assert client.post("/v1/claims", json=body).status_code == 201


def test_the_record_of_a_worker_that_was_faster_wins(listed, serve, ask, sql):
    ask(using=serve())
    sql.execute("UPDATE pickup_records SET state = json_set(state, '$.taken_ns', 0)")
    listed.upkeep.store_listed_records()
    assert ask()["drift"]["since"]["at"].startswith("1970")


def test_a_record_that_the_store_refuses_is_not_relied_on_and_is_taken_again(listed, ask, sql):
    sql.execute("CREATE TRIGGER no_room BEFORE INSERT ON pickup_records BEGIN SELECT RAISE(FAIL, ''); END")
    listed.upkeep.store_listed_records()
    assert codes(ask()["drift"]) == ["record_unavailable"]
    sql.execute("DROP TRIGGER no_room")
    listed.upkeep.queue_retries()
    list(listed.upkeep.observe_queued())
    assert count_records(sql) == 1


def test_the_loop_stores_what_a_listing_took(listed, sql):
    listed.start_background_work()
    eventually(lambda: count_records(sql) == 1)
