import tempfile
from pathlib import Path

import pytest

from tests.builder import Workspace
from tests.server import Server


@pytest.fixture(scope="package")
def _shared_service(tmp_path_factory):
    root = tmp_path_factory.mktemp("served").resolve()
    with Server(root=root, token="sesame", workers=1) as server:
        server.root = root
        yield server


@pytest.fixture
def service(_shared_service, monkeypatch):
    """A real service, whose token the commands are given."""
    monkeypatch.setenv("PICKUP_TOKEN", "sesame")
    return _shared_service


@pytest.fixture
def served(service):
    """A new workspace in the service's root. The service knows it by the name of its folder."""
    return Workspace.make(Path(tempfile.mkdtemp(dir=service.root)))
