import sys

import pytest

from handoff_pickup.disk.cache import open_inotify


@pytest.fixture
def kernel():
    if sys.platform != "linux":
        pytest.skip("inotify is Linux only")
    inotify = open_inotify()
    yield inotify
    inotify.close()


@pytest.fixture
def folders(root):
    """The paths of three empty folders."""
    for name in "abc":
        (root / name).mkdir()
    return [str(root / name) for name in "abc"]
