"""`pickup check`, here and with `--url`, against `/v1/pickup` on the same workspaces."""

import json
from datetime import UTC, datetime

import pytest

from handoff_pickup.cli.output import render
from handoff_pickup.cli.report import check_report
from handoff_pickup.verdict.decision import Gate
from tests.builder import Workspace
from tests.cli.running import run
from tests.server import Server

LATEST = ".agent/handoff/latest.md"
# A script that runs after the handoff, and the reason that it must give.
SCENARIOS = {
    "untouched": ("", None),
    "unrelated": ("echo x > notes.txt", "workspace_drifted"),
    "relevant": ("echo x > src/cart.py", "workspace_drifted"),
    "unreadable": ("echo junk > .git/index", "drift_unverified"),
    "superseded": (f"cp {LATEST} .agent/handoff/261225-0900-cart-totals.md", "superseded"),
    "stale": (
        f"sed 's/cart-totals/totals/; s/T17:30/T18:30/' {LATEST} > .agent/handoff/261224-1830-totals.md",
        "superseded",
    ),
    "foreign": (f"rm -rf .git src tests docs; sed -i '/^git:/d' {LATEST}", "other_workspace"),
    "copied": (f"sed -i 's|/copied$|/untouched|' {LATEST}", "other_workspace"),
    "half-written": (f"sed -i '/^## Next Steps/,$d' {LATEST}", "handoff_incomplete"),
    "invalid": (f"sed -i '/^handoff_version/d' {LATEST}", "handoff_invalid"),
    "empty": (f": > {LATEST}", "handoff_empty"),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("root").resolve()
    for name, (script, _) in SCENARIOS.items():
        workspace = Workspace.make(root / name)
        workspace.hand_off()
        workspace.sh(script)
    with Server(root=root, workers=1) as running:
        yield running


def run_check(server, *arguments):
    return run("check", *arguments, env={"PICKUP_ROOT": server.settings["PICKUP_ROOT"]})


@pytest.mark.parametrize("name", SCENARIOS)
@pytest.mark.parametrize(("fail_on", "tolerate"), [("any", "none"), ("relevant", "unrelated")])
def test_check_passes_just_when_the_service_would_proceed(server, name, fail_on, tolerate):
    verdict = server.verdict(workspace=name, immediate="true", tolerate=tolerate)
    expected = 0 if verdict["decision"] == "proceed" else 1
    local = run_check(server, name, "--fail-on", fail_on)
    remote = run_check(server, name, "--fail-on", fail_on, "--url", server.url)
    assert (local.returncode, remote.returncode) == (expected, expected)
    assert local.stdout.startswith("FAIL" if expected else "PASS")
    assert ("\n  error " in local.stdout) == bool(expected)
    assert local.stdout.replace(f" {name}/.agent", " .agent", 1) == remote.stdout


@pytest.mark.parametrize("name", SCENARIOS)
def test_check_the_verdict_and_the_fleet_row_give_the_same_reasons(server, name):
    verdict = server.verdict(workspace=name)
    printed = json.loads(run_check(server, name, "--format", "json").stdout)
    rows = {row["workspace"]: row for row in server.call("GET", "/v1/workspaces")[1]["items"]}
    assert printed["reasons"] == rows[name]["reasons"] == verdict["reasons"]
    assert (SCENARIOS[name][1] or "confirmation_required") in verdict["reasons"]


@pytest.mark.parametrize("name", ["superseded", "stale", "copied", "foreign"])
def test_no_flag_lets_a_wrong_handoff_pass(server, name):
    done = run_check(server, name, "--fail-on", "relevant", "--allow-unverified")
    assert done.returncode == 1
    assert f"error {SCENARIOS[name][1]} (line " in done.stdout


def test_a_handoff_in_a_sibling_worktree_is_held_back_by_both(shop, root, ask):
    shop.sh("git checkout -q --detach; git worktree add -q --detach ../other")
    Workspace(root / "other").hand_off(shop.text())
    assert ask(workspace="other")["reasons"] == ["other_workspace"]
    done = run("check", root / "other")
    assert (done.returncode, "error other_workspace" in done.stdout) == (1, True)


def test_text_dated_ten_years_ahead_is_too_old(server):
    with open(f"{server.settings['PICKUP_ROOT']}/untouched/{LATEST}") as file:
        text = file.read().replace("2026-12-24", f"{datetime.now(UTC).year + 10}-12-24")
    request = {"workspace": "untouched", "content": text, "immediate": True, "max_age": 3600}
    assert "too_old" in server.call("POST", "/v1/pickup", request)[1]["reasons"]


@pytest.mark.parametrize("format_name", ["text", "github", "junit"])
def test_a_reason_that_only_a_newer_server_knows_is_named(server, format_name):
    body = server.verdict(workspace="untouched") | {"reasons": ["moon_is_full"]}
    report = check_report(body, Gate().judge_body(body), ".")
    assert report.exit_code == 1
    assert "`moon_is_full`" in render(format_name, [report])


@pytest.mark.parametrize(
    ("script", "passes"),
    [
        ("git worktree add -q --detach ../other", False),
        ("git clone -q . ../other; git -C ../other checkout -q --detach", True),
    ],
)
def test_with_no_root_a_sibling_worktree_is_another_workspace_and_a_clone_is_not(shop, root, script, passes):
    shop.sh(f"git checkout -q --detach; {script}")
    Workspace(root / "other").hand_off(shop.text())
    result = run("check", root / "other")
    assert (result.returncode, "other_workspace" in result.stdout) == ((0, False) if passes else (1, True))
