"""Each root has its own state folder by default."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from handoff_pickup.api.state_folder import with_own_state_folder
from handoff_pickup.settings import load_settings
from tests.builder import Workspace
from tests.server import Server
from tests.store.releasing import release_as_operator


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    return tmp_path / "home/pickup"


def claim(server, holder):
    state_id = server.verdict(workspace="shop")["state_id"]
    body = {"workspace": "shop", "holder": holder, "confirmed_by": "lead", "state_id": state_id}
    return server.call("POST", "/v1/claims", body)[0]


def test_the_first_root_takes_over_the_shared_folder_and_the_next_gets_its_own(tmp_path, home):
    one, two = tmp_path / "one/code", tmp_path / "two/code"
    for root in (one, two):
        Workspace.make(root / "shop").hand_off()
    with Server(root=one, state_dir=home, workers=1) as earlier:
        assert claim(earlier, "one") == 201
        with Server("--demo", state_dir=None, workers=1):
            pass
        with (
            Server(root=one, state_dir=None, workers=1) as first,
            Server(root=two, state_dir=None, workers=1) as second,
        ):
            assert (claim(first, "again"), claim(second, "two")) == (409, 201)
            assert "which two held" in release_as_operator("shop", second.settings).stdout
            assert "which one held" in release_as_operator("shop", first.settings).stdout
            assert earlier.verdict(workspace="shop")["claimed_by"] is None


def test_roots_that_start_at_once_get_a_folder_each_and_find_it_again(tmp_path, home):
    environments = [
        {"XDG_STATE_HOME": str(home.parent), "PICKUP_ROOT": str(tmp_path / name)} for name in "abcdef"
    ]
    for name in "abcdef":
        (tmp_path / name).mkdir()
    with ThreadPoolExecutor(6) as pool:
        folders = [
            each.state_dir for each in pool.map(with_own_state_folder, list(map(load_settings, environments)))
        ]
    assert (len(set(folders)), folders.count(str(home))) == (6, 1)
    assert [load_settings(each).state_dir for each in environments] == folders


def test_a_root_with_another_database_leaves_the_shared_claims_to_their_owner(home):
    environment = {"XDG_STATE_HOME": str(home.parent), "PICKUP_DATABASE_URL": "postgresql://pickup@db/pickup"}
    assert with_own_state_folder(load_settings(environment)).state_dir != str(home)
