"""A real server that runs as a user who owns nothing, as it does in the image."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from handoff_pickup.api.state_folder import prepare_state_folder
from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.mount import Mount
from handoff_pickup.settings import Settings
from handoff_pickup.workspace.discovery import discover
from tests.builder import Workspace
from tests.server import Server

IMAGES_USER, HOSTS_USER = 10001, 1234


def another_user_can_run_pickup():
    command = [sys.executable, "-c", f"import flask; open({str(Path(__file__).resolve())!r}).close()"]
    try:
        return (
            subprocess.run(command, user=IMAGES_USER, group=IMAGES_USER, capture_output=True).returncode == 0
        )
    except PermissionError:
        return False


@pytest.fixture
def start(public_folder, shop, monkeypatch):
    """Starts a server on `public_folder/root`, with a state folder like the image's volume."""
    if not another_user_can_run_pickup():
        pytest.skip("it needs root, and a Python and a checkout that other users may read")
    monkeypatch.setenv("HOME", str(public_folder))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    state = public_folder / "state"
    state.mkdir()
    state.chmod(0o777)
    return lambda user, **settings: Server(
        user=user, root=public_folder / "root", state_dir=state, workers=1, **settings
    )


@pytest.fixture
def shop(public_folder):
    shop = Workspace.make(public_folder / "root/shop")
    shop.hand_off(more=f"transcript: {public_folder}/logs/a.jsonl\n")
    return shop


def errors_in_fleet(server, **query):
    rows = server.call("GET", "/v1/workspaces", **query)[1]["items"]
    return {row["workspace"]: row["error"] and row["error"]["code"] for row in rows}


def test_private_folders_are_shown_with_a_remedy_that_works(shop, start, public_folder):
    Workspace(public_folder).write("logs/a.jsonl", "{}\n")
    shop.sh(
        f"mkdir -m 700 database ../lost+found; chown -R {HOSTS_USER} . ../../logs; chmod 700 . ../../logs"
    )
    lookup = {"workspace": "shop", "authorized": True, "reason": "a test", "start": 1, "end": 1}
    with start(IMAGES_USER, transcript_root=public_folder / "logs") as server:
        assert errors_in_fleet(server) == errors_in_fleet(server, handoff="auto") == {"shop": "unreadable"}
        for workspace in ("shop", "shop/src"):
            status, problem = server.call("GET", "/v1/pickup", workspace=workspace)
            assert (status, "PICKUP_USER" in problem["detail"]) == (403, True)
        shop.path.chmod(0o755)
        assert errors_in_fleet(server) == {"shop": None}
        status, problem = server.call("POST", "/v1/transcript", lookup)
        assert (status, "PICKUP_USER" in problem["detail"]) == (403, True)
    shop.path.chmod(0o700)
    with start(HOSTS_USER, transcript_root=public_folder / "logs") as server:
        assert server.verdict(workspace="shop", immediate="true")["decision"] == "proceed"
        assert server.call("POST", "/v1/transcript", lookup)[0] == 200


def test_claims_and_index_copies_work_after_the_user_has_changed(shop, start, public_folder):
    with start(IMAGES_USER) as server:
        state_id = server.verdict(workspace="shop")["state_id"]
        claim = {"workspace": "shop", "holder": "first", "state_id": state_id, "confirmed_by": "me"}
        assert server.call("POST", "/v1/claims", claim)[0] == 201
    shop.sh("echo more > notes.txt; git add notes.txt")
    with start(HOSTS_USER) as server:
        assert server.call("GET", "/readyz")[0] == 200
        assert server.verdict(workspace="shop")["claimed_by"]["holder"] == "first"
    assert HOSTS_USER in {path.stat().st_uid for path in (public_folder / "state/indexes").iterdir()}


def test_a_private_database_of_another_user_stops_the_start_with_a_remedy_that_works(start, public_folder):
    (database := public_folder / "state/claims.sqlite").touch(0o600)
    os.chown(database, IMAGES_USER, IMAGES_USER)
    with pytest.raises(AssertionError, match=f"start once with PICKUP_USER={IMAGES_USER}"), start(HOSTS_USER):
        pass
    for user in (IMAGES_USER, HOSTS_USER):
        with start(user) as server:
            assert server.call("GET", "/readyz")[0] == 200


@pytest.mark.parametrize(
    ("mode", "link"), [(0o755, None), (0o1777, None), (0o777, os.symlink), (0o777, os.link)]
)
def test_no_file_is_opened_to_all_in_another_folder_or_through_a_link(tmp_path, mode, link):
    (state := tmp_path / "state").mkdir()
    state.chmod(mode)
    (private := tmp_path / "private" if link else state / "claims.sqlite").touch(0o600)
    if link:
        link(private, state / "claims.sqlite")
    prepare_state_folder(Settings(str(tmp_path), state_dir=str(state)))
    assert stat.S_IMODE(private.stat().st_mode) == 0o600


def test_a_folder_that_is_open_to_all_gets_files_that_are_too(tmp_path):
    tmp_path.chmod(0o777)
    (tmp_path / "claims.sqlite-wal").touch(0o600)
    prepare_state_folder(Settings(str(tmp_path), state_dir=str(tmp_path)))
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert modes == {"claims.sqlite": 0o666, "claims.sqlite-wal": 0o666, "indexes": 0o777}


@pytest.mark.skipif(sys.platform != "linux", reason="it needs setresuid")
def test_a_closed_folder_is_listed_unless_it_is_a_projects_data(shop, public_folder):
    shop.sh("mkdir -m 0 database ../lost+found ../private")
    own_user = os.getuid()
    os.setresuid(own_user or IMAGES_USER, own_user or IMAGES_USER, own_user)  # root may enter any folder
    try:
        names = discover(Disk(Mount(str(public_folder / "root"))), 3)
    finally:
        os.setresuid(own_user, own_user, own_user)
    assert names == ("private", "shop")
