"""How the process starts: what it imports, from where, and on which systems."""

import json
import signal
import subprocess
import sys

import pytest

from handoff_pickup import __version__
from tests.builder import SNAPSHOT
from tests.installed_git import path_with_git_after
from tests.server import pickup

OF_THE_SERVERS = {"flask", "werkzeug", "gunicorn", "sqlalchemy", "alembic", "structlog", "asyncio"}
OF_THE_SERVERS |= {"inotify_simple", "prometheus_client", "mcp"}
SELDOM_NEEDED = {"importlib.metadata", "xml"}
HTTP_CLIENT = {"http.client", "urllib.request", "ssl"}
PARSER = {"yaml", "markdown_it"}


def imports_of(workspace, *arguments, stdin="{}"):
    """Return a command's output, and the modules that it has imported."""
    done = pickup(*arguments, cwd=workspace.path, input=stdin, env={"PYTHONPROFILEIMPORTTIME": "1"})
    names = [line.rpartition("|")[2].strip() for line in done.stderr.splitlines()]
    assert "handoff_pickup.cli.main" in names
    return done.stdout, {*names, *(name.partition(".")[0] for name in names)}


def test_version_imports_nothing_heavy(shop):
    output, imported = imports_of(shop, "--version")
    assert output == f"pickup, version {__version__}\n"
    assert not imported & {"git", "marshmallow", *OF_THE_SERVERS, *SELDOM_NEEDED, *PARSER}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["check"], "PASS"),
        (["hook"], SNAPSHOT),
        (["brief"], "nothing has changed"),
        (["validate", ".agent/handoff/latest.md"], "PASS"),
        (["write", "--task", "cart-totals"], "cart-totals.md"),
        (["tasks"], "cart-totals"),
        (["done"], "is finished"),
    ],
)
def test_a_short_command_imports_nothing_of_the_servers(shop, arguments, expected):
    body = shop.hand_off().partition("\n---\n")[2]
    output, imported = imports_of(shop, *arguments, stdin=body if arguments[0] == "write" else "{}")
    assert expected in output
    assert imported >= PARSER
    assert not imported & (OF_THE_SERVERS | SELDOM_NEEDED | HTTP_CLIENT)


def test_a_check_by_a_service_imports_neither_git_nor_the_parser(service, served):
    served.hand_off()
    output, imported = imports_of(served, "check", served.path.name, "--url", service.url)
    assert output.startswith("PASS")
    assert not imported & {"git", *OF_THE_SERVERS, *SELDOM_NEEDED, *PARSER}


def test_the_hook_imports_no_check_where_there_is_no_handoff(shop):
    output, imported = imports_of(shop, "hook")
    assert output == ""
    assert "handoff_pickup.backend.nearest" in imported
    assert not imported & {
        "git",
        "marshmallow",
        "handoff_pickup.app.pickup",
        *OF_THE_SERVERS,
        *SELDOM_NEEDED,
        *HTTP_CLIENT,
    }


@pytest.mark.parametrize("pythonpath", [".", "/nowhere:"])
def test_a_projects_own_modules_on_pythonpath_are_not_imported(shop, pythonpath):
    for name in ("service/__init__.py", "git/__init__.py", "click.py", "yaml.py", "secrets.py"):
        shop.write(name, "raise SystemExit(9)")
    shop.hand_off()
    done = pickup("hook", cwd=shop.path, input="{}", env={"PYTHONPATH": pythonpath})
    assert (done.returncode, done.stderr) == (0, "")
    assert SNAPSHOT in json.loads(done.stdout)["systemMessage"]


def test_a_failure_of_git_is_seen_though_the_parent_ignores_its_children(shop):
    shop.hand_off()
    shop.write(".git/index", "junk")
    done = pickup("check", cwd=shop.path, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert "git_unreadable" in done.stdout


def test_a_git_that_is_missing_or_hangs_from_the_start_is_reported(shop, tmp_path):
    shop.hand_off()
    for path in (str(tmp_path / "nowhere"), path_with_git_after("exec sleep 200", tmp_path)):
        done = pickup("check", cwd=shop.path, env={"PATH": path, "PICKUP_GIT_TIMEOUT_SECONDS": "1"})
        assert (done.returncode, done.stderr, "cannot be sure" in done.stdout) == (1, "", True)


# The libraries are imported first, since on the real thing they would take their own ways for Windows.
AS_ON_WINDOWS = """
import os, signal, sys
import click, marshmallow, urllib.request
sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios"]))
del os.fork, os.killpg, os.getuid, os.O_NOFOLLOW, os.O_NONBLOCK, os.O_DIRECTORY
del signal.SIGCHLD, signal.SIGKILL
from handoff_pickup.cli.main import main
main()
"""


def on_windows(*arguments):
    command = [sys.executable, "-c", AS_ON_WINDOWS, *arguments]
    return subprocess.run(command, input="{}", capture_output=True, text=True, timeout=100)


@pytest.mark.parametrize("arguments", [["check"], ["mcp", "--url", "x"], ["--help"], []], ids=str)
def test_on_windows_one_line_says_what_is_not_supported(arguments):
    done = on_windows(*arguments)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "does not run on Windows" in line) == (2, True)


def test_on_windows_the_hook_says_so_and_lets_the_session_start():
    done = on_windows("hook")
    assert (done.returncode, done.stderr) == (0, "")
    assert "does not run on Windows" in json.loads(done.stdout)["systemMessage"]


def test_on_windows_a_service_can_be_asked(service, served):
    served.hand_off()
    done = on_windows("check", served.path.name, f"--url={service.url}")
    assert (done.returncode, done.stdout[:4], done.stderr) == (0, "PASS", "")
    assert on_windows("--version").stdout.startswith("pickup, version")
