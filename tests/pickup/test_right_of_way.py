import time

import pytest

from service.pickup.right_of_way import RightOfWay


@pytest.fixture
def pauses(monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    return pauses


def test_background_work_pauses_only_while_a_listing_scans(tmp_path, pauses):
    listing, background = RightOfWay(str(tmp_path)), RightOfWay(str(tmp_path))
    with listing.taken():
        with listing.taken():
            pass
        background.give_way()
    assert len(pauses) == 1
    background.give_way()
    assert len(pauses) == 1


@pytest.mark.parametrize("folder", [None, "/no/such/folder"])
def test_without_a_state_folder_nothing_pauses(folder, pauses):
    with RightOfWay(folder).taken():
        RightOfWay(folder).give_way()
    assert pauses == []
