"""A Git that is too old for Pickup, or for one repository."""

import json

import pytest

from handoff_pickup.git.runner import unknown_format
from tests.builder import Workspace, codes
from tests.installed_git import GIT_VERSION, needs_git, path_with_git_after
from tests.server import pickup

# What each version does differently from the installed Git.
OLD_GITS = {
    "2.30.2": "unset GIT_CONFIG_COUNT",
    "2.25.1": 'case "$*" in *--show-scope*) echo "error: unknown option \\`show-scope\'" >&2; exit 129; esac',
}


@pytest.mark.parametrize("version", OLD_GITS)
def test_an_old_git_is_refused_before_it_runs_a_repositorys_program(shop, tmp_path, version):
    body = shop.hand_off().split("---\n", 2)[2]
    shop.git("config", "core.fsmonitor", f"touch {tmp_path}/ran; false")
    script = f'[ "$1" = version ] && exec echo git version {version}\n{OLD_GITS[version]}'
    env = {"PATH": path_with_git_after(script, tmp_path), "PICKUP_BIND": "127.0.0.1:0"}
    env["PICKUP_STATE_DIR"] = str(tmp_path / "state")
    for command, text, exit_code in [
        ("check --allow-unverified", "", 3),
        ("check --since HEAD", "", 3),
        ("brief", "", 3),
        ("write --task cart-totals", body, 1),
        ("hook", json.dumps({"source": "startup"}), 0),
        ("serve", "", 2),
    ]:
        done = pickup(*command.split(), cwd=shop.path, env=env, input=text)
        assert f"needs Git 2.31 or later, and PATH has git version {version}" in done.stdout + done.stderr
        assert done.returncode == exit_code, command
    assert not (tmp_path / "ran").exists()
    shop.git("status")
    assert (tmp_path / "ran").exists()  # the trap was live


@pytest.mark.parametrize(
    ("key", "value", "known_since", "named"),
    [
        ("extensions.relativeWorktrees", "true", (2, 48), "extensions.relativeWorktrees needs Git 2.48"),
        ("extensions.refStorage", "reftable", (2, 45), "needs Git 2.45"),
        ("extensions.yetToCome", "true", None, "extensions.yettocome needs"),
        ("extensions.objectFormat", "sha999", None, "extensions.objectformat needs"),
        ("core.repositoryFormatVersion", "7", None, "core.repositoryFormatVersion=7 needs"),
    ],
)
def test_a_format_that_git_does_not_know_is_named(
    shop, ask, client, tmp_path, key, value, known_since, named
):
    if known_since and known_since <= GIT_VERSION:
        pytest.skip("this Git knows it")
    shop.hand_off()
    shop.git("config", "filter.trap.clean", f"touch {tmp_path}/ran")
    shop.sh("echo '* filter=trap' > .git/info/attributes; touch src/cart.py")
    shop.git("config", "core.repositoryFormatVersion", "1")
    shop.git("config", key, value)
    (finding,) = ask()["drift"]["findings"]
    assert (finding["code"], named in finding["message"]) == ("git_unreadable", True)
    assert "Upgrade" in finding["remedy"]
    assert named in client.get("/v1/state?workspace=shop").json["detail"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("stderr", "named"),
    [
        (
            "fatal: unknown repository extensions found:\n\trefstorage\n\trelativeworktrees\n",
            ["2.45", "2.48"],
        ),
        ("error: invalid value for 'extensions.refstorage': 'reftable'\nfatal: bad config line 7", ["2.45"]),
        ("error: index uses sdir extension, which we do not understand\nfatal: index file corrupt", ["2.32"]),
    ],
)
def test_the_messages_of_other_versions(stderr, named):
    assert [version for version in named if version in unknown_format(stderr)] == named


def test_refs_outside_the_git_folder_are_unverified_since_nothing_watches_them(shop, ask, root):
    needs_git(2, 54)
    shop.hand_off()
    shop.sh(f"mkdir {root}/store; cp -r .git/refs .git/HEAD {root}/store")
    shop.git("config", "core.repositoryFormatVersion", "1")
    shop.git("config", "extensions.refStorage", f"files://{root}/store")
    assert shop.git("branch", "--show-current") == "main"
    assert codes(ask()["drift"]) == ["git_unreadable"]


def test_a_relative_worktree_is_found_after_the_root_has_moved(root, tmp_path, client):
    needs_git(2, 48)
    main = Workspace.make(tmp_path / "host/main")
    main.sh("echo .trees > .git/info/exclude; git worktree add -q --relative-paths .trees/a")
    Workspace(main.path / ".trees/a").hand_off(workspace=root / "main/.trees/a")
    main.path.replace(root / "main")
    rows = client.get("/v1/workspaces").json["items"]
    assert [(row["workspace"], row["status"]) for row in rows] == [("main/.trees/a", "consistent")]
