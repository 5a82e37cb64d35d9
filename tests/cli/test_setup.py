"""`pickup setup`, always with a scratch home folder."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from handoff_pickup.cli.setup import setup
from tests.builder import everything_in
from tests.server import PROGRAM

OTHER = {"hooks": [{"type": "command", "command": "echo 'it's"}]}
BUSY = {"名前": "é", "hooks": {"Stop": [OTHER], "SessionStart": [OTHER]}, "z": 1.0}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    monkeypatch.delenv("CODEX_HOME", raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def settings(home):
    (home / ".claude").mkdir()
    return home / ".claude/settings.json"


def run(*arguments, exit_code=0):
    result = CliRunner().invoke(setup, arguments, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def handlers(file):
    groups = json.loads(file.read_bytes())["hooks"]["SessionStart"]
    return [handler for group in groups for handler in group["hooks"]]


def install(folder, monkeypatch):
    """Makes `folder/bin/pickup` the program that is running."""
    program = folder / "bin/pickup"
    program.parent.mkdir(parents=True)
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(PROGRAM)} "$@"\n')
    program.chmod(0o755)
    monkeypatch.setattr(sys, "argv", [str(program)])
    return program


@pytest.mark.parametrize(
    ("agent", "file", "timeout", "advice"),
    [
        ("claude", ".claude/settings.json", 10, "now runs"),
        ("codex", ".codex/hooks.json", 10, "/hooks."),
        ("gemini", ".gemini/settings.json", 10_000, "trust"),
    ],
)
def test_it_makes_one_file_does_nothing_twice_and_leaves_nothing(home, agent, file, timeout, advice):
    assert advice in run(agent)
    assert [handler["timeout"] for handler in handlers(home / file)] == [timeout]
    assert set(home.rglob("*")) == {home / file, (home / file).parent}
    before = everything_in(home)
    assert "already" in run(agent)
    assert everything_in(home) == before
    run(agent, "--remove")
    assert "no hook" in run(agent, "--remove")
    assert list(home.iterdir()) == []


@pytest.mark.parametrize(("agent", "variable"), [("claude", "CLAUDE_CONFIG_DIR"), ("codex", "CODEX_HOME")])
def test_a_moved_folder_is_used_and_stays_though_it_is_empty(home, tmp_path, monkeypatch, agent, variable):
    (moved := tmp_path / "moved").mkdir()
    monkeypatch.setenv(variable, str(moved))
    run(agent)
    assert len(handlers(next(moved.iterdir()))) == 1
    run(agent, "--remove")
    assert list(moved.iterdir()) == list(home.iterdir()) == []


@pytest.mark.parametrize(
    "text",
    [
        *("", "\n", "\ufeff", "{}", "{}\n", "{\n}\n", '{"hooks":{}}', '{"a":"\\u00e9\\/","b":1e3}\n'),
        '{\n  "hooks": {\n    "SessionStart": []\n  }\n}\n',
        '{ "hooks": { "SessionStart": [ ] } }',
        json.dumps(BUSY),
        json.dumps(BUSY, indent="\t", ensure_ascii=False),
        "\ufeff" + json.dumps(BUSY, indent=4, ensure_ascii=False).replace("\n", "\r\n") + "\r\n",
    ],
)
def test_removing_gives_back_the_earlier_bytes_and_permissions(settings, text):
    settings.write_bytes(text.encode())
    settings.chmod(0o640)
    run("claude")
    assert handlers(settings)[-1]["command"].endswith(" hook")
    run("claude", "--remove")
    assert settings.read_bytes() == text.encode()
    assert settings.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("indent", [2, 4, "\t"])
def test_the_entry_follows_the_files_layout(settings, indent):
    def saved(value):
        return (json.dumps(value, indent=indent, ensure_ascii=False) + "\n").replace("\n", "\r\n").encode()

    settings.write_bytes(saved(BUSY))
    run("claude")
    assert settings.read_bytes() == saved(json.loads(settings.read_bytes()))
    assert handlers(settings)[0] == OTHER["hooks"][0]


def test_what_was_added_since_stays(settings):
    run("claude")
    changed = json.loads(settings.read_text()) | {"model": "x"}
    changed["hooks"]["SessionStart"][0]["hooks"] += [{"command": "pickup hook | tee log"}]
    settings.write_text(json.dumps(changed, indent=2))
    run("claude", "--remove")
    del changed["hooks"]["SessionStart"][0]["hooks"][0]
    assert settings.read_text() == json.dumps(changed, indent=2)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"{\n// mine\n}", "line 2"),
        (b'{"a": {"b": 1, "b": 2}}', '"b" is repeated'),
        (b'{"a": NaN}', "NaN"),
        (b"[]", "top level"),
        (b'{"hooks": null}', "`hooks` is not an object"),
        (b'{"hooks": {"SessionStart": {}}}', "not a list"),
        (b'{"hooks": {"SessionStart": ["x"]}}', "an item"),
        ("{}".encode("utf-16"), "UTF-8"),
        pytest.param(b"[" * 100_000, "deeply", id="deep"),
    ],
)
def test_a_file_that_is_not_understood_is_left_alone(home, settings, data, cause):
    settings.write_bytes(data)
    before = everything_in(home)
    error, by_hand = run("claude", exit_code=1).split("by hand:\n")
    assert cause in error
    assert list(json.loads(by_hand)["hooks"]) == ["SessionStart"]
    assert cause in run("claude", "--remove", exit_code=1)
    assert everything_in(home) == before


def test_a_failed_write_changes_nothing(settings, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    settings.write_text("{}")
    monkeypatch.setattr(os, "fsync", full_disk)
    assert "No space" in run("claude", exit_code=1)
    assert [file.read_text() for file in settings.parent.iterdir()] == ["{}"]


def test_the_users_link_is_followed(settings, tmp_path):
    (dotfile := tmp_path / "dotfile.json").write_text("{}")
    settings.symlink_to(dotfile)
    run("claude")
    assert settings.is_symlink()
    assert len(handlers(dotfile)) == 1


@pytest.mark.parametrize("link", [".claude", ".claude/settings.json"])
def test_no_link_is_followed_out_of_a_project(shop, settings, monkeypatch, link):
    settings.write_text("{}")
    (shop.path / link).parent.mkdir(exist_ok=True)
    (shop.path / link).symlink_to(Path.home() / link)
    monkeypatch.chdir(shop.path)
    assert "leads out" in run("claude", "--project", exit_code=1)
    assert settings.read_text() == "{}"


def test_a_moved_program_replaces_its_entry_and_runs_in_a_shell(settings, tmp_path, monkeypatch):
    install(tmp_path / "old", monkeypatch)
    run("claude")
    program = install(tmp_path / "it's my $venv", monkeypatch)
    run("claude")
    (handler,) = handlers(settings)
    assert shlex.split(handler["command"]) == [str(program), "hook"]
    done = subprocess.run(handler["command"], shell=True, input="x", capture_output=True, text=True)
    assert "not a JSON object" in done.stdout


def test_a_checkout_that_is_not_installed_runs_beside_a_projects_own_service(settings, tmp_path, monkeypatch):
    monkeypatch.setattr("sysconfig.get_path", lambda _: str(tmp_path))
    (tmp_path / "service.py").write_text("raise SystemExit(9)")
    run("claude")
    assert "already" in run("claude")
    done = subprocess.run(handlers(settings)[0]["command"], shell=True, input=b"x", capture_output=True)
    assert b"not a JSON object" in done.stdout


@pytest.mark.parametrize("case", ["system", "virtual", "another"])
def test_a_project_gets_the_plain_command_only_if_that_is_this_program(shop, tmp_path, monkeypatch, case):
    on_path = program = install(tmp_path / "prefix", monkeypatch)
    if case == "virtual":
        (tmp_path / "prefix/pyvenv.cfg").touch()
    if case == "another":
        program = install(tmp_path / "another", monkeypatch)
    monkeypatch.setenv("PATH", str(on_path.parent))
    monkeypatch.chdir(shop.path / "src")
    run("claude", "--project")
    command = handlers(shop.path / ".claude/settings.json")[0]["command"]
    assert command == ("pickup hook" if case == "system" else f"{program} hook")
