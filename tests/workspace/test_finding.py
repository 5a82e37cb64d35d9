"""`handoff=auto`: which file it takes, and that a kept answer follows the disk."""

import os
import sys

import pytest

from handoff_pickup.app.pickup import Pickup
from handoff_pickup.git.runner import GitRunner
from handoff_pickup.settings import Settings, SettingsError, load_settings
from handoff_pickup.workspace import discovery
from tests.builder import Workspace, tick
from tests.server import Server, pickup

needs_inotify = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux only")

NOTE = "# Handoff\n\n## Goal\nFix the total.\n\n## Next Steps\n- [ ] Edit `src/cart.py`\n"


@pytest.fixture
def chosen(ask):
    """The chosen file, followed by the alternatives."""

    def paths(**inputs):
        handoff = ask(handoff="auto", **inputs)["handoff"]
        return [handoff["path"], *handoff["alternatives"]]

    return paths


def write(workspace, *names):
    for name in names:
        workspace.write(name, f"{NOTE}- [ ] Read {name}\n")
        tick()


def commit_on(workspace, day, *names):
    write(workspace, *names)
    workspace.sh(f"git add -A; GIT_COMMITTER_DATE=2020-01-{day:02}T12:00:00Z git commit -qm handoff")


def listed(client):
    return {row["workspace"]: row["path"] for row in client.get("/v1/workspaces?handoff=auto").json["items"]}


def test_every_place_is_searched_whatever_the_case(shop, chosen):
    names = [
        *(
            "HANDOFF.md",
            "Session_Hand-Off.MD",
            "Docs/handover.md",
            "docs/NEXT_SESSION.md",
            "CONTINUE_HERE.md",
        ),
        *(
            "whats-next.md",
            ".agent/HANDOFF.md",
            ".ai/HANDOFF.md",
            ".codex/handoff.md",
            ".claude/handoffs/a.md",
        ),
        *(".planning/phases/1/.continue-here.md", ".planning/HANDOFF.json", "memory-bank/activeContext.md"),
        *("thoughts/shared/handoffs/cart/b.yaml", "handoffs/2026-01-01-email-template.md"),
    ]
    write(shop, *names)
    assert chosen() == names[::-1]


def test_what_only_looks_like_a_handoff_is_passed_over(shop, chosen):
    write(
        shop, "HANDOFF.md", "HANDOFF_TEMPLATE.md", "handoff.py", "handoffs/README.md", "handoffs/_template.md"
    )
    write(shop, ".claude/commands/handoff.md", ".claude/skills/handoff/SKILL.md", ".claude/agents/handoff.md")
    write(shop, ".claude/worktrees/a/HANDOFF.md", "handoffs/archive/a.md", "handoffs/node_modules/a/b.md")
    write(shop, "vendor/HANDOFF.md", "handoff.json", ".github/handoff.prompt.md", "._HANDOFF.md")
    Workspace.make(shop.path / "agent-handoff")
    assert chosen() == ["HANDOFF.md"]


def test_only_a_candidate_in_another_folder_makes_it_a_guess(shop, ask):
    write(shop, "handoffs/a.md", "handoffs/b.md")
    assert "handoff_guessed" not in ask(handoff="auto")["reasons"]
    write(shop, "HANDOFF.md")
    assert "handoff_guessed" in ask(handoff="auto")["reasons"]


def test_a_clone_goes_by_commits_and_a_shallow_one_guesses_by_names(shop, root, chosen, ask):
    commit_on(shop, 1, "handoffs/9.md", "handoffs/10.md")
    commit_on(shop, 2, "handoffs/1.md")
    shop.sh(f"git clone -q . ../full; git clone -q --depth 1 file://{shop.path} ../shallow")
    shop.sh("touch ../full/handoffs/9.md ../shallow/handoffs/9.md")
    assert chosen(workspace="full") == ["handoffs/1.md", "handoffs/10.md", "handoffs/9.md"]
    assert chosen(workspace="shallow") == ["handoffs/10.md", "handoffs/9.md", "handoffs/1.md"]
    guessed = [
        "handoff_guessed" in ask(workspace=name, handoff="auto")["reasons"] for name in ("full", "shallow")
    ]
    assert guessed == [False, True]
    Workspace(root / "shallow").git("fetch", "-q", "--unshallow")
    assert chosen(workspace="shallow") == chosen(workspace="full")


@pytest.mark.parametrize("folder", ["docs", ".agent", "build-handoffs"])
def test_the_kept_answer_follows_each_kind_of_change(shop, chosen, folder):
    other = f"{folder}/handoff.md"
    commit_on(shop, 5, "HANDOFF.md")
    assert chosen() == chosen() == ["HANDOFF.md"]
    write(shop, other)
    assert chosen() == chosen() == [other, "HANDOFF.md"]
    commit_on(shop, 1)
    assert chosen() == chosen() == ["HANDOFF.md", other]
    shop.write(other, NOTE)
    assert chosen() == chosen() == [other, "HANDOFF.md"]
    os.utime(shop.path / other, (1, 1))
    assert chosen() == chosen() == ["HANDOFF.md", other]
    shop.sh("rm HANDOFF.md")
    assert chosen() == chosen() == [other]
    shop.hand_off()
    assert chosen() == [".agent/handoff/latest.md"]


def test_a_file_that_was_committed_once_and_is_now_ignored_goes_by_its_mtime(shop, chosen):
    commit_on(shop, 1, "HANDOFF.md")
    shop.sh("git rm -q HANDOFF.md; echo /HANDOFF.md >>.gitignore")
    commit_on(shop, 2)
    commit_on(shop, 3, "docs/HANDOFF.md")
    write(shop, "HANDOFF.md")
    assert chosen() == ["HANDOFF.md", "docs/HANDOFF.md"]


def test_a_merge_that_resolves_a_conflict_counts_as_a_change(shop, chosen):
    shop.git("checkout", "-qb", "side")
    commit_on(shop, 1, "HANDOFF.md")
    shop.git("checkout", "-q", "main")
    shop.write("HANDOFF.md", "Another text.\n")
    commit_on(shop, 2)
    commit_on(shop, 3, "SESSION_HANDOFF.md")
    shop.git("merge", "side", check=False)
    shop.write("HANDOFF.md", NOTE)
    commit_on(shop, 4)
    assert chosen() == ["HANDOFF.md", "SESSION_HANDOFF.md"]


def test_a_linked_folder_is_followed_only_under_the_root(shop, root, ask, chosen, client):
    notes = Workspace.make(root / "notes", files={"handoffs/a.md": NOTE}, git=False)
    Workspace.make(root.parent / "outside", files={"z.md": NOTE}, git=False)
    shop.sh("mkdir thoughts; ln -s ../../notes thoughts/shared; ln -s ../../outside handoffs")
    notes.sh("ln -s . handoffs/loop; mkdir handoffs/cart")
    first = "thoughts/shared/handoffs/a.md"
    assert chosen() == chosen() == [first]
    assert client.get("/v1/pickup?workspace=shop").json["other_handoffs"] == [first]
    assert ask(handoff=first)["handoff"]["path"] == first
    tick()
    assert chosen() == chosen() == [first]
    write(notes, "handoffs/cart/b.yaml")
    assert chosen() == ["thoughts/shared/handoffs/cart/b.yaml", first]


def test_json_and_yaml_are_read_only_in_their_places(shop, root, ask, client):
    write(shop, ".planning/HANDOFF.json", "handoffs/a.yml", "config/secret.yaml", "config/secret.json")
    Workspace.make(root / "handoffs", files={"secret.yaml": "key: 1\n"})
    shop.sh("ln -s ../config/secret.yaml handoffs/b.yaml; ln -s ../config/secret.json handoffs/c.md")
    shop.sh("ln -s ../config docs/handoffs")
    for name in (".planning/HANDOFF.json", "handoffs/a.yml"):
        assert ask(handoff=name)["handoff"]["path"] == name
    for name in ("config/secret.json", "handoffs/b.yaml", "docs/handoffs/secret.yaml"):
        assert client.get(f"/v1/pickup?workspace=shop&handoff={name}").status_code == 422
    assert client.get("/v1/pickup?workspace=shop&handoff=handoffs/c.md").status_code == 404
    assert client.get("/v1/pickup?handoff=handoffs/secret.yaml").status_code == 422
    assert ask(handoff="auto")["handoff"]["alternatives"] == [".planning/HANDOFF.json"]


def test_the_users_globs_add_places(shop, serve, chosen):
    write(shop, "HANDOFF.md", "Notes/a/b/state.md", "notes/key.pem")
    assert chosen(using=serve(handoff_globs=("notes/**",))) == ["Notes/a/b/state.md", "HANDOFF.md"]


def test_a_search_that_stops_at_its_limit_is_a_guess(shop, ask, monkeypatch):
    monkeypatch.setattr("handoff_pickup.workspace.places.MOST_FOLDERS", 4)
    write(shop, *(f"handoffs/{number}/a.md" for number in range(3)))
    verdict = ask(handoff="auto")
    assert (verdict["handoff"]["alternatives"], "handoff_guessed" in verdict["reasons"]) == ([], True)


def test_the_fleet_lists_the_owner_of_each_file_and_only_with_auto(shop, root, client):
    write(shop, "docs/HANDOFF.md", "templates/handoff.md", "docs/api/handoff.md", "apps/web/HANDOFF.md")
    Workspace.make(root / "plain", files={"handoffs/handoff-1.md": NOTE}, git=False)
    Workspace.make(root / "skills", files={"HANDOFF.md": NOTE})
    Workspace.make(root / "empty")
    assert listed(client) == {
        "plain": "handoffs/handoff-1.md",
        "shop": "docs/HANDOFF.md",
        "shop/apps/web": "HANDOFF.md",
        "skills": "HANDOFF.md",
    }
    assert client.get("/v1/workspaces").json["items"] == []


def test_the_kept_list_follows_a_handoff_that_comes_or_goes(shop, client):
    shop.sh("mkdir -p .claude/handoffs")
    for name in ("HANDOFF.md", "docs/NEXT_SESSION.md", ".claude/handoffs/a.md"):
        assert listed(client) == {}
        write(shop, name)
        assert listed(client) == {"shop": name}
        shop.sh(f"mv {name} gone.txt")
    assert listed(client) == {}


@needs_inotify
def test_git_is_asked_a_fixed_number_of_times_and_not_for_a_kept_answer(shop, chosen, monkeypatch):
    calls, run = [], GitRunner.run

    def counted(runner, folder, arguments, *rest, **options):
        calls.append(arguments)
        return run(runner, folder, arguments, *rest, **options)

    def datings():
        calls.clear()
        tick()
        tick()
        chosen()
        return sum(arguments[:2] == ("log", "--stdin") for arguments in calls)

    monkeypatch.setattr(GitRunner, "run", counted)
    commit_on(shop, 1, "HANDOFF.md")
    assert datings() == 0
    commit_on(shop, 2, *(f"handoffs/{number}.md" for number in range(20)))
    assert datings() == 1
    assert (datings(), calls) == (0, [])
    shop.write("src/cart.py")
    assert datings() == 0


@needs_inotify
def test_editing_and_committing_source_files_does_not_walk_the_root_again(shop, root, monkeypatch):
    walks, folders = [], discovery._folders
    monkeypatch.setattr(discovery, "_folders", lambda *arguments: walks.append(1) or folders(*arguments))
    plain = Workspace.make(root / "plain", git=False)
    application = Pickup(Settings(str(root)))
    assert application.observations.workspace_lists.possible() == ("shop",)
    shop.sh("echo 2 >src/.cart.py.tmp; mv src/.cart.py.tmp src/cart.py; echo more >>README.md")
    shop.commit("more", "src/new.py")
    assert (application.observations.workspace_lists.possible(), len(walks)) == (("shop",), 1)
    write(plain, "HANDOFF.md")
    assert application.observations.workspace_lists.possible() == ("plain", "shop")
    application.close()


def test_the_board_finds_a_handoff_unasked_and_links_to_the_others(shop, client):
    write(shop, "HANDOFF.md", "docs/HANDOFF.md")
    assert "docs/HANDOFF.md" in client.get("/").text
    page = client.get("/workspace?workspace=shop").text
    assert "<code>docs/HANDOFF.md</code>" in page
    assert 'href="/workspace?workspace=shop&amp;task=HANDOFF.md"' in page
    assert "<code>HANDOFF.md</code>" in client.get("/workspace?workspace=shop&handoff=./HANDOFF.md").text


def test_the_404_suggests_auto_only_if_it_would_find_something(shop, client):
    assert "auto" not in client.get("/v1/pickup?workspace=shop").json["detail"]
    write(shop, ".ai/HANDOFF.md")
    assert "`handoff=auto`" in client.get("/v1/pickup?workspace=shop").json["detail"]


def test_check_in_a_subfolder_says_where_the_handoff_is(shop):
    shop.hand_off()
    done = pickup("check", cwd=shop.path / "src/rates")
    assert done.returncode == 3
    assert f"`.agent/handoff/latest.md` in `{shop.path}`" in done.stdout


def test_a_new_worktree_is_told_of_its_siblings_under_the_root(shop, root, client, serve):
    shop.sh("git worktree add -q ../new; git worktree add -q ../other; git worktree add -q ../../outside")
    shop.hand_off()
    for holder in (shop.path, root / "other", root.parent / "outside", root.parent):
        write(Workspace(holder), "HANDOFF.md")
    detail = client.get("/v1/pickup?workspace=new&handoff=auto").json["detail"]
    assert detail.endswith("has a handoff: `.agent/handoff/latest.md` in `shop`, `HANDOFF.md` in `other`.")
    for narrow_root in (root / "new", shop.path / "src"):
        assert (
            serve(root=str(narrow_root))
            .get("/v1/pickup")
            .json["detail"]
            .endswith("no handoff in `.agent/handoff/`.")
        )


def test_a_glob_that_leaves_the_workspace_is_refused():
    assert load_settings({"PICKUP_HANDOFF_GLOBS": "./a/*.md, b.md,"}).handoff_globs == ("a/*.md", "b.md")
    for glob in ("../*.md", "/notes/*.md", "notes/"):
        with pytest.raises(SettingsError, match="PICKUP_HANDOFF_GLOBS"):
            load_settings({"PICKUP_HANDOFF_GLOBS": glob})


def test_every_route_and_command_takes_auto_from_a_real_server(shop, root):
    shop.commit("a file that `--handoff auto` must not take for the handoff", "auto")
    shop.sh("printf 'HANDOFF.md\nsession.jsonl\n' >.git/info/exclude")
    write(shop, "docs/HANDOFF.md")
    shop.write("session.jsonl", "rounding\n")
    shop.write("HANDOFF.md", shop.text(more=f"transcript: {shop.path}/session.jsonl\n"))
    auto = {"workspace": "shop", "handoff": "auto"}
    with Server(root=root, transcript_root=root) as server:
        verdict = server.verdict(**auto, immediate=True)
        assert (verdict["decision"], verdict["reasons"]) == ("confirm", ["handoff_guessed"])
        assert server.call("GET", "/v1/changes", **auto)[0] == 200
        lookup = {"authorized": True, "reason": "a detail", "query": "rounding"}
        assert server.call("POST", "/v1/transcript", auto | lookup)[0] == 200
        for where in ([], ["shop", "--url", server.url]):
            done = pickup("check", *where, "--handoff", "auto", cwd=shop.path)
            assert done.returncode == 0, done.stdout
            assert "warning handoff_guessed" in done.stdout
            assert "- docs/HANDOFF.md" in done.stdout
        claim = auto | {"holder": "next", "state_id": verdict["state_id"], "immediate": True}
        assert server.call("POST", "/v1/claims", claim)[1]["code"] == "confirmation_required"
        assert server.call("POST", "/v1/claims", claim | {"confirmed_by": "me"})[0] == 201
    assert "match the invoice" in pickup("brief", "--handoff", "auto", cwd=shop.path).stdout
