"""Git settings that Pickup reads itself, or that a container lacks."""

import os
import subprocess

import pytest

from tests.builder import Workspace, codes, tick
from tests.installed_git import needs_git


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The operator's. Git's default ignore file there has `*.default`."""
    home = Workspace(tmp_path / "home")
    home.write(".config/git/ignore", "*.default\n")
    home.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
    monkeypatch.setenv("HOME", str(home.path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("GIT_CONFIG_GLOBAL")
    return home


def changed(client):
    return [file["path"] for file in client.get("/v1/changes?workspace=shop").json["files"]]


@pytest.mark.parametrize("scope", ["--local", "--global"])
def test_an_optional_ignore_file_counts_while_it_exists(home, shop, root, client, scope):
    shop.git("config", scope, "core.excludesFile", f":(optional){root}/rules")
    shop.hand_off()
    shop.sh("touch a.default b.listed")
    assert changed(client) == ["b.listed"]
    (root / "rules").write_text("*.listed\n")
    assert changed(client) == ["a.default"]


def test_an_optional_attributes_file_applies(home, windows_shop, ask):
    windows_shop.git("config", "--global", "core.attributesFile", ":(optional)~/attributes")
    assert codes(ask()["drift"]) == ["became_dirty"]
    home.write("attributes", "* text=auto\n")
    assert ask()["drift"]["findings"] == []


@pytest.mark.usefixtures("home")
def test_a_path_from_gits_install_prefix(shop, root, client):
    needs_git(2, 34)
    (root / "rules").write_text("*.listed\n")
    prefix = shop.git("config", "--type=path", "--default", "%(prefix)/", "--get", "no.such")
    shop.git("config", "--global", "core.excludesFile", f"%(prefix)/{os.path.relpath(root, prefix)}/rules")
    shop.hand_off()
    shop.sh("touch a.default b.listed")
    assert changed(client) == ["a.default"] == shop.git("ls-files", "-o", "--exclude-standard").split()


@pytest.mark.usefixtures("home")
@pytest.mark.parametrize("value", ["", os.devnull])
def test_a_repository_may_switch_the_global_ignore_file_off(shop, client, value):
    shop.git("config", "core.excludesFile", value)
    shop.hand_off()
    shop.write("a.default")
    assert changed(client) == ["a.default"] == shop.git("ls-files", "-o", "--exclude-standard").split()


def test_a_missing_order_file_does_no_harm(shop, ask):
    shop.hand_off()
    shop.commit("later", "README.md")
    shop.git("config", "diff.orderFile", "/on/the/host/only")
    assert (codes(ask()["drift"]), ask()["drift"]["impact"]) == (["head_ahead"], "unrelated")


@pytest.fixture
def windows_shop(root, tmp_path):
    """Checked out with an `autocrlf` that is in none of its own files, and then mounted elsewhere."""
    origin = Workspace.make(tmp_path / "origin")
    subprocess.run(["git", "-c", "core.autocrlf=true", "clone", "-q", origin.path, root / "shop"], check=True)
    shop = Workspace(root / "shop")
    shop.hand_off(origin.text(workspace=shop.path))
    for name in shop.git("ls-files").split():
        os.utime(shop.path / name, (1, 1))
    tick()
    return shop


def test_the_remedy_names_the_setting_for_a_hosts_autocrlf_and_the_setting_works(windows_shop, serve, ask):
    for lang in ("en", "zh"):
        assert "PICKUP_GIT_AUTOCRLF=true" in ask(lang=lang)["drift"]["findings"][0]["remedy"]
    client = serve(git_autocrlf="true", records=False)
    assert ask(using=client)["drift"]["findings"] == []
    windows_shop.write("src/cart.py", "total = 2\r\n")
    (finding,) = ask(using=client)["drift"]["findings"]
    assert (finding["paths"], "AUTOCRLF" in finding["remedy"]) == (["src/cart.py"], False)


def test_a_repositorys_own_autocrlf_comes_first(windows_shop, serve, ask):
    windows_shop.git("config", "core.autocrlf", "false")
    assert codes(ask(using=serve(git_autocrlf="true"))["drift"]) == ["became_dirty"]


def test_a_file_that_was_committed_with_crlf_brings_no_such_remedy(shop, ask):
    shop.sh("printf 'a\\r\\n' > run.bat; git add run.bat; git commit -qm bat")
    shop.hand_off()
    shop.sh("printf 'b\\r\\n' > run.bat")
    assert "AUTOCRLF" not in ask()["drift"]["findings"][0]["remedy"]
