import os
import shutil

from tests.builder import Workspace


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
    monkeypatch.setattr("service.pickup.fleet._PATIENCE_SECONDS", 2.0)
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
