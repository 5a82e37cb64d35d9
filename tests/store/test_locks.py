"""Another program holds a lock on the store, or changes it. The same tests run on both databases."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from handoff_pickup.errors import Problem
from handoff_pickup.settings import Settings
from handoff_pickup.store import database
from handoff_pickup.store.claims import Store
from handoff_pickup.store.database import Database
from handoff_pickup.store.model import ClaimRequest, Takeover
from handoff_pickup.store.postgres import _MIGRATION_LOCK

AN_HOUR = 3600
# What blocks writers and not readers, what blocks both, and what blocks a migration.
POSTGRES_LOCKS = {
    "writes": f"LOCK pickup_claims IN EXCLUSIVE MODE; SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})",
    "table": "LOCK pickup_claims IN ACCESS EXCLUSIVE MODE",
    "migration": f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})",
}


@pytest.fixture(autouse=True)
def _endless_wait(monkeypatch):
    """Whatever waits the full time for a lock now fails `without_waiting`."""
    monkeypatch.setattr(database, "WAIT_SECONDS", AN_HOUR)


@pytest.fixture
def new_store(root, database_url):
    """Each store stands for one worker."""
    databases = []

    def make():
        databases.append(Database(Settings(root=str(root), database_url=database_url)))
        return Store(databases[-1])

    yield make
    for each in databases:
        each.mark_working()
        each.close()


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as threads:
        yield threads


@pytest.fixture
def without_waiting(pool):
    return lambda action, *arguments: pool.submit(action, *arguments).result(timeout=30)


@contextmanager
def locked(sql, what):
    if sql.dialect.name == "sqlite":  # it has one lock for all three
        sql.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        sql.exec_driver_sql(f"BEGIN; {POSTGRES_LOCKS[what]}")
    try:
        yield
    finally:
        sql.exec_driver_sql("ROLLBACK")


def take(store, tree="shop"):
    return store.take(tree, tree, ClaimRequest("agent-1", "state"), "digest", Takeover())


def time_out_once(store):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "WAIT_SECONDS", 0.05)
        with pytest.raises(Problem, match="down or full"):
            take(store, "other")


def test_a_claim_is_refused_if_an_attempt_ended_while_it_waited_for_its_turn(new_store):
    store = new_store()
    store.release(take(store).id, "failed", ())
    with pytest.raises(Problem, match="Another attempt has just ended"):
        take(store)


def test_a_write_that_timed_out_leaves_reads_as_they_were(new_store, sql, without_waiting, monkeypatch):
    store = new_store()
    claim = take(store)
    monkeypatch.setattr(database, "_is_current", lambda _: pytest.fail("the schema was forgotten"))
    with locked(sql, "writes"):
        time_out_once(store)
        assert without_waiting(store.activity.of_tree, "shop").latest_claim == claim
        assert without_waiting(store.activity.of_all_trees)["shop"].latest_claim == claim


def test_a_worker_that_starts_while_the_lock_is_held_reads_at_once(new_store, sql, without_waiting):
    claim = take(new_store())
    with locked(sql, "writes"):
        assert without_waiting(new_store().activity.of_tree, "shop").latest_claim == claim


@pytest.mark.parametrize("what", POSTGRES_LOCKS)
def test_after_a_failed_write_no_worker_waits_for_the_lock_and_all_recover(
    new_store, sql, without_waiting, what
):
    def as_for_a_verdict(store):
        store.activity.of_tree("shop")
        store.check_writable()

    stores = [new_store(), new_store()]
    if what != "migration":  # otherwise the database stays empty
        for store in stores:
            as_for_a_verdict(store)
    with locked(sql, what):
        time_out_once(stores[0])
        for store in stores * 2:
            with pytest.raises(Problem, match="down or full"):
                without_waiting(as_for_a_verdict, store)
    for store in stores:
        as_for_a_verdict(store)
    assert take(stores[1]).fence == 1


def test_a_claim_still_waits_for_the_lock_after_a_failure(new_store, sql, pool):
    store = new_store()
    store.check_writable()
    with locked(sql, "writes"):
        time_out_once(store)
        with pytest.raises(Problem):
            store.check_writable()
        claiming = pool.submit(take, store)
        with pytest.raises(TimeoutError):
            claiming.result(timeout=5 * database.SHORT_WAIT_SECONDS)
    assert claiming.result(timeout=30).fence == 1


def test_a_database_that_was_emptied_is_migrated_again(new_store, sql):
    store = new_store()
    store.check_writable()
    for table in sa.inspect(sql).get_table_names():
        sql.exec_driver_sql(f"DROP TABLE {table}")
    with pytest.raises(Problem):
        store.check_writable(now=True)
    store.check_writable()
    assert take(store).fence == 1
