import os
import shutil
import sys

import pytest

from handoff_pickup.workspace.resolve import auto_of
from tests.builder import Workspace, tick
from tests.server import eventually


def rows(client, **query):
    return {row["workspace"]: row for row in client.get("/v1/workspaces", query_string=query).json["items"]}


def test_workspaces_are_found_to_the_stated_depth_and_in_linked_worktrees(shop, root, client):
    shop.git("worktree", "add", "-q", ".claude/worktrees/a")
    found = [".", "a/b/c", "shop/.claude/worktrees/a", "shop/packages/api"]
    for name in (*found, "a/b/c/too-deep", "shop/node_modules/x", ".hidden/x"):
        Workspace(root / name).hand_off(shop.text())
    (root / "link").symlink_to("a")
    assert list(rows(client)) == found


def test_the_list_follows_workspaces_that_come_and_go(shop, root, client):
    assert rows(client) == {}
    shop.hand_off()
    assert list(rows(client)) == ["shop"]
    shop.git("worktree", "add", "-q", "../.trees/a")
    assert list(rows(client)) == ["shop"]
    Workspace(root / ".trees/a").hand_off()
    shutil.rmtree(shop.path / ".agent/handoff")
    assert list(rows(client)) == [".trees/a"]


def test_rows_are_filtered_and_paged(root, client):
    for number in range(7):
        workspace = Workspace.make(root / f"w{number}")
        workspace.hand_off()
        if number % 2:
            workspace.write("src/cart.py")
    row = rows(client)["w1"]
    assert (row["task"], row["status"], row["impact"], row["decision"]) == (
        "cart-totals",
        "drifted",
        "relevant",
        "confirm",
    )
    assert 0 <= row["age_seconds"] < 600
    for status, expected in (
        (None, "0123456"),
        ("consistent", "0246"),
        ("drifted", "135"),
        ("unverified", ""),
    ):
        seen, cursor = "", None
        while True:
            page = client.get(
                "/v1/workspaces", query_string={"limit": 2, "status": status, "cursor": cursor}
            ).json
            seen += "".join(row["workspace"][1] for row in page["items"])
            if not (cursor := page["next_cursor"]):
                break
        assert (seen, page["total"]) == (expected, 7)


def test_a_broken_or_slow_workspace_spoils_only_its_own_row(root, serve, monkeypatch):
    monkeypatch.setattr("handoff_pickup.app.fleet._PATIENCE_SECONDS", 2.0)
    scripts = {
        "broken": "echo junk > .git/index",
        "good": "",
        "hung": "mkfifo .git/pipe; git config include.path pipe",
        "latin-1": "printf 'caf\\351' > .agent/handoff/latest.md",
        "no-latest": "rm .agent/handoff/latest.md",
    }
    for name, script in scripts.items():
        Workspace.make(root / name).hand_off()
        Workspace(root / name).sh(script)
    client = serve()
    found = {
        name: (row["status"], row["error"] and row["error"]["code"]) for name, row in rows(client).items()
    }
    client.application.pickup.stop_git()
    assert found == {
        "broken": ("unverified", None),
        "good": ("consistent", None),
        "hung": ("unverified", "overloaded"),
        "latin-1": ("unverified", "not_utf8"),
        "no-latest": ("unverified", "handoff_not_found"),
    }


def test_a_folder_name_that_is_not_utf8_is_listed(root, client):
    Workspace.make(root / os.fsdecode(b"caf\xe9")).hand_off(workspace="/elsewhere")
    assert rows(client)["caf\\xe9"]["status"] == "consistent"
    assert client.get("/").status_code == 200


@pytest.mark.parametrize("hung", [8, 14])
def test_hung_workspaces_leave_the_others_answered(root, serve, ask, monkeypatch, hung):
    monkeypatch.setattr("handoff_pickup.app.fleet._PATIENCE_SECONDS", 5.0)  # room for a busy machine
    for name in [f"hung{number}" for number in range(hung)] + ["shop", "zoo"]:
        Workspace.make(root / name).hand_off()
        if name.startswith("hung"):
            Workspace(root / name).sh("mkfifo .git/pipe; git config include.path pipe")
    client = serve(watch=False)
    try:
        answered = {name: row["status"] for name, row in rows(client).items() if not row["error"]}
        assert answered == {"shop": "consistent", "zoo": "consistent"}
        assert ask(using=client)["decision"] == "proceed"
    finally:
        client.application.pickup.stop_git()


@pytest.fixture
def git_calls(client):
    if sys.platform != "linux":
        pytest.skip("inotify is Linux only")
    calls = []
    client.application.pickup.observations.runner.on_finished = calls.append
    return calls


def test_after_the_warm_up_no_listing_runs_git(root, client, git_calls):
    Workspace.make(root / "own").hand_off()
    Workspace.make(root / "plain").write("HANDOFF.md", "## Next steps\n- Go on\n")
    tick()
    tick()
    pickup = client.application.pickup
    pickup.start_background_work()
    targets = [auto_of(pickup.mount.path(name)) for name in ("own", "plain")]
    eventually(lambda: all(map(pickup.observations.last_scanned_at, targets)))
    git_calls.clear()
    assert (list(rows(client)), list(rows(client, handoff="auto"))) == (["own"], ["own", "plain"])
    assert git_calls == []


def test_a_row_outlives_a_single_verdicts_scan_but_not_an_edit(shop, client, ask, git_calls, monkeypatch):
    shop.hand_off()
    tick()
    rows(client)
    monkeypatch.setattr("handoff_pickup.limits.KEEP_SECONDS", 0)
    git_calls.clear()
    assert (rows(client)["shop"]["status"], git_calls) == ("consistent", [])
    assert (ask()["decision"], bool(git_calls)) == ("proceed", True)
    shop.write("src/cart.py")
    assert rows(client)["shop"]["status"] == "drifted"


def test_a_renewal_finds_a_change_that_raised_no_event(shop, client, tmp_path, git_calls, monkeypatch):
    shop.hand_off()
    tick()
    tick()
    rows(client)
    os.link(shop.path / "README.md", tmp_path / "outside")  # the task does not name it
    (tmp_path / "outside").write_text("through a hard link")
    monkeypatch.setattr("handoff_pickup.limits.KEEP_SECONDS", 0)
    assert rows(client)["shop"]["status"] == "consistent"
    monkeypatch.setattr("handoff_pickup.app.upkeep._RENEW_AFTER_SECONDS", 0)
    client.application.pickup.start_background_work()
    eventually(lambda: rows(client)["shop"]["status"] == "drifted")
