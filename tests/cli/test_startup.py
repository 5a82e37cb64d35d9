"""What makes the commands start quickly. `bench/commands.py` times them."""

import copy
import re
import subprocess
import sys
from abc import ABC

import pytest
from click.testing import CliRunner

from handoff_pickup.cli.commands import commands
from handoff_pickup.cli.startup import DeferredPattern
from tests.server import Server

OF_THE_SERVERS = {"flask", "werkzeug", "gunicorn", "sqlalchemy", "alembic", "structlog", "asyncio"}
OF_THE_SERVERS |= {"git", "inotify_simple", "prometheus_client", "mcp", "handoff_pickup.app.pickup"}
SELDOM_NEEDED = {"importlib.metadata", "xml"}
HTTP_CLIENT = {"http.client", "urllib.request", "ssl", "email"}
PARSER = {"yaml", "markdown_it"}

# `-X importtime` would miss the hook's child process, whose standard error leads nowhere.
LOGGING_IMPORTS = """
import sys
log = open(sys.argv.pop(1), "a", buffering=1)
sys.addaudithook(lambda event, details: event == "import" and print(details[0], file=log))
from handoff_pickup.cli.main import main
main()
"""


@pytest.fixture
def run(shop, tmp_path):
    """Gives a command's output, and the modules that it has imported."""

    def run(*arguments, stdin="{}"):
        log = tmp_path / "imports.txt"
        command = [sys.executable, "-c", LOGGING_IMPORTS, log, *arguments]
        done = subprocess.run(command, cwd=shop.path, input=stdin, capture_output=True, text=True)
        names = log.read_text().split()
        return done.stdout, {*names, *(name.partition(".")[0] for name in names)}

    return run


def test_version_imports_no_library_and_says_what_click_would(run):
    output, imported = run("--version")
    assert output == CliRunner().invoke(commands, ["--version"]).output
    assert "handoff_pickup.cli.main" in imported
    assert not imported & {"click", "dataclasses", *OF_THE_SERVERS, *SELDOM_NEEDED, *PARSER}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["check"], "PASS"),
        (["hook"], "261224-1730-cart-totals.md"),
        (["brief"], "Git is as"),
        (["validate", ".agent/handoff/latest.md"], "PASS"),
        (["write", "--task", "cart-totals"], "cart-totals.md"),
    ],
)
def test_a_short_command_imports_nothing_heavy_but_the_parser(shop, run, arguments, expected):
    shop.hand_off()
    body = shop.text().partition("\n---\n")[2]
    output, imported = run(*arguments, stdin=body if arguments[0] == "write" else "{}")
    assert expected in output
    assert imported >= PARSER
    assert not imported & (OF_THE_SERVERS | SELDOM_NEEDED | HTTP_CLIENT)


def test_a_check_by_a_service_imports_no_parser(shop, root, run):
    shop.hand_off()
    with Server(root=root, workers=1) as server:
        output, imported = run("check", "shop", "--url", server.url)
    assert output.startswith("PASS")
    assert not imported & (OF_THE_SERVERS | SELDOM_NEEDED | PARSER | {"handoff_pickup.git.runner"})


def test_the_hook_imports_no_check_where_there_is_no_handoff(run):
    output, imported = run("hook")
    assert output == ""
    assert "handoff_pickup.cli.hook_check" in imported
    assert not imported & (OF_THE_SERVERS | SELDOM_NEEDED | HTTP_CLIENT | {"handoff_pickup.app.pickup"})


def test_a_deferred_pattern_works_as_a_compiled_one():
    pattern = DeferredPattern("(?P<letter>a)b", re.IGNORECASE)
    assert pattern.search("xAB")["letter"] == "A"
    assert re.sub(pattern, "-", "xABx") == "x-x"
    assert DeferredPattern(pattern).flags == copy.deepcopy(pattern).flags == re.IGNORECASE | re.UNICODE


def test_a_deferred_pattern_is_not_compiled_until_it_is_used():
    class Holder(ABC):  # noqa: B024
        unbalanced = DeferredPattern("(")

    assert Holder.unbalanced.pattern == "("
    with pytest.raises(re.error):
        Holder.unbalanced.match("")


def test_a_dataclass_keeps_its_rules_in_a_short_run():
    script = """
import dataclasses
from handoff_pickup.cli.startup import tune_for_a_short_run
tune_for_a_short_run()

@dataclasses.dataclass(frozen=True)
class Point:
    name: int
    tags: tuple = dataclasses.field(default_factory=tuple)

point = dataclasses.replace(Point(name=1), name=2)
print(point, point == Point(2), point == Point(1), len({point, Point(2)}))
point.name = 3
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "Point(name=2, tags=()) True False 1\n"
    assert "FrozenInstanceError" in done.stderr
