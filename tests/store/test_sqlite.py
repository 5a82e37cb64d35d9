"""SQLite's files are taken away under a running server, or SQLite is too old."""

import os
import shutil
import signal
import sqlite3
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from handoff_pickup.settings import Settings, SettingsError
from handoff_pickup.store.database import Database
from tests.server import Server, eventually

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")


def delete(*suffixes):
    def harm(state):
        for suffix in suffixes:
            (state / f"claims.sqlite{suffix}").unlink()

    return harm


def replace(suffix):
    def harm(state):
        (state / "other").touch()
        (state / "other").replace(state / f"claims.sqlite{suffix}")

    return harm


HARMS = {
    "both logs deleted": delete("-wal", "-shm"),
    "-wal deleted": delete("-wal"),
    "-shm deleted": delete("-shm"),
    "database deleted": delete(""),
    "folder deleted": shutil.rmtree,
    "-wal replaced": replace("-wal"),
    "database replaced": replace(""),
}


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def claim(server):
    state_id = server.call("GET", "/v1/state", workspace="shop")[1]["state_id"]
    body = {"workspace": "shop", "handoff": "none", "holder": "agent-1", "state_id": state_id}
    return server.call("POST", "/v1/claims", body)[0]


def workers(server):
    pid = server.process.pid
    return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


@contextmanager
def paused(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("harm", HARMS)
def test_a_store_whose_files_are_gone_is_down(shop, client, ask, state, harm):
    shop.hand_off()
    body = {"workspace": "shop", "holder": "a", "confirmed_by": "b", "state_id": ask()["state_id"]}
    held = client.post("/v1/claims", json=body).json
    HARMS[harm](state)
    for _ in range(2):
        assert ask()["reasons"] == ["claims_unavailable"]
        assert client.post("/v1/claims", json=body).status_code == 503
        assert client.post(f"/v1/claims/{held['id']}/renew").status_code == 503
        assert client.get("/readyz").status_code == 503


@on_linux
@pytest.mark.parametrize("harm", ["both logs deleted", "folder deleted"])
def test_a_worker_that_starts_afterwards_makes_no_second_store(shop, root, state, harm):
    with Server(root=root, state_dir=state, workers=2) as server:
        eventually(lambda: len(workers(server)) == 2)
        first, second = workers(server)
        with paused(second):
            assert claim(server) == 201
        with paused(first):
            HARMS[harm](state)
            os.kill(second, signal.SIGKILL)
            assert claim(server) == 503
        assert "was deleted or replaced while in use" in server.log


@on_linux
def test_a_worker_that_ends_in_good_order_is_no_loss(shop, root, state):
    with Server(root=root, state_dir=state, workers=1) as server:
        assert claim(server) == 201
        (worker,) = workers(server)
        os.kill(worker, signal.SIGTERM)
        eventually(lambda: worker not in workers(server))
        assert claim(server) == 409


def test_the_claims_in_a_deleted_log_are_there_after_the_restart(shop, root, state):
    with Server(root=root, state_dir=state, workers=1) as server:
        assert claim(server) == 201
        HARMS["both logs deleted"](state)
        assert claim(server) == 503
    with Server(root=root, state_dir=state, workers=1) as server:
        assert claim(server) == 409


def test_the_start_names_the_version_needed(root, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(SettingsError, match=r"needs SQLite 3\.24 or newer"):
        Database(Settings(root=str(root)))
