from contextlib import closing

import pytest

from tests.histories.player import Player


@pytest.fixture(scope="package")
def player(tmp_path_factory):
    with closing(Player(tmp_path_factory.mktemp("histories").resolve())) as shared:
        yield shared
