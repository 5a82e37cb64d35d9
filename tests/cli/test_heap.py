"""The heap settings that `pickup serve` starts with."""

import platform
from pathlib import Path

import pytest

from tests.installed_git import path_with_git_after
from tests.server import Server

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it needs glibc")


@pytest.mark.parametrize("users", ["", "glibc.malloc.mxfast=0"])
def test_the_server_has_the_settings_and_git_has_only_the_users(root, shop, tmp_path, monkeypatch, users):
    shop.hand_off()
    seen_by_git = tmp_path / "seen"
    monkeypatch.setenv("PATH", path_with_git_after(f'echo "$GLIBC_TUNABLES" >> {seen_by_git}', tmp_path))
    monkeypatch.setenv("GLIBC_TUNABLES", users)
    with Server(root=root) as server:
        assert server.verdict(workspace="shop")["drift"]["status"] == "consistent"
        at_start = Path(f"/proc/{server.process.pid}/environ").read_bytes()
    assert b"glibc.malloc.arena_max=1" in at_start
    assert b"glibc.malloc.tcache_count=0" in at_start
    assert set(seen_by_git.read_text().splitlines()) == {users}
