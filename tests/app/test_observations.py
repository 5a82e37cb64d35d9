"""What is kept between requests is never stale, and one kept part is not redone for another."""

import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from handoff_pickup.git.runner import GitFailure, GitRunner
from handoff_pickup.workspace import parsed
from tests.builder import SNAPSHOT, Workspace, codes, tick

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux only")


@pytest.fixture
def git_calls(monkeypatch):
    """The subcommand of each Git call."""
    calls, run = [], GitRunner.run

    def counted(runner, folder, arguments, *rest, **options):
        calls.append(arguments[0])
        return run(runner, folder, arguments, *rest, **options)

    monkeypatch.setattr(GitRunner, "run", counted)
    return calls


@pytest.fixture
def settle(ask, git_calls):
    """Asks until the answer is a kept one."""

    def until_kept(**inputs):
        tick()
        tick()
        ask(**inputs)
        git_calls.clear()
        assert (ask(**inputs)["decision"], git_calls) == ("proceed", [])

    return until_kept


def test_another_handoff_an_upload_and_the_state_need_no_new_scan(shop, ask, client, settle, git_calls):
    shop.hand_off()
    text = shop.text(step="Another step")
    settle()
    ask(handoff=SNAPSHOT)
    ask(content=text)
    client.get("/v1/state?workspace=shop")
    shop.hand_off(text)
    assert (ask()["summary"]["next_steps"][0]["text"], git_calls) == ("Another step", [])


def test_an_edit_needs_no_new_parse_however_long_the_handoff(shop, ask, monkeypatch):
    texts, parse = [], parsed.parse
    monkeypatch.setattr(parsed, "parse", lambda text, **where: texts.append(text) or parse(text, **where))
    shop.hand_off(completed="A long report. " * 3000)
    ask()
    shop.write("src/cart.py")
    assert (ask()["drift"]["status"], len(texts)) == ("drifted", 1)


def test_a_verdict_does_not_wait_for_the_parse_of_an_upload(shop, ask, client, monkeypatch):
    is_parsing, may_finish, parse = threading.Event(), threading.Event(), parsed.parse

    def slow_for_the_upload(text, **where):
        if text.startswith("## Next"):
            is_parsing.set()
            assert may_finish.wait(30)
        return parse(text, **where)

    monkeypatch.setattr(parsed, "parse", slow_for_the_upload)
    shop.hand_off()
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(
            ask, "validate", using=client.application.test_client(), content="## Next\n- a\n"
        )
        assert is_parsing.wait(30)
        shop.write("src/cart.py")
        assert (ask()["drift"]["status"], upload.done()) == ("drifted", False)
        may_finish.set()
        assert upload.result()["validation"]["valid"]


@pytest.mark.parametrize("failing", ["status", "rev-list"])
@pytest.mark.parametrize("cause", ["broken", "timeout"])
def test_a_failure_of_git_is_not_kept(shop, ask, monkeypatch, failing, cause):
    shop.hand_off()
    shop.commit("later", "README.md")
    tick()
    tick()
    run = GitRunner.run

    def out_of_memory(runner, folder, arguments, *rest, **options):
        if arguments[0] == failing:
            raise GitFailure(cause)
        return run(runner, folder, arguments, *rest, **options)

    with monkeypatch.context() as patch:
        patch.setattr(GitRunner, "run", out_of_memory)
        assert codes(ask()["drift"]) == ["git_unreadable"]
    assert codes(ask()["drift"]) == ["head_ahead"]


def test_a_failure_of_git_in_a_nested_repository_is_not_kept(shop, ask, monkeypatch):
    Workspace.make(shop.path / "nested")
    shop.hand_off()
    tick()
    tick()
    run = GitRunner.run

    def out_of_memory(runner, folder, arguments, *rest, **options):
        if arguments[0] == "status" and folder.endswith("/nested"):
            raise GitFailure("broken")
        return run(runner, folder, arguments, *rest, **options)

    with monkeypatch.context() as patch:
        patch.setattr(GitRunner, "run", out_of_memory)
        assert "git_unreadable" in codes(ask()["drift"])
    assert "git_unreadable" not in codes(ask()["drift"])


@pytest.mark.parametrize("moved", ["team", "team/shop"])
def test_a_workspace_whose_name_became_a_link_sees_a_claim_under_its_new_name(
    root, ask, client, settle, moved
):
    Workspace.make(root / "team/shop").hand_off(workspace="/elsewhere")
    settle(workspace="team/shop")
    (root / moved).rename(root / "new")
    (root / moved).symlink_to(root / "new")
    body = {"workspace": "team/shop", "immediate": True, "holder": "a"}
    state_id = ask(workspace="team/shop")["state_id"]
    assert client.post("/v1/claims", json=body | {"state_id": state_id}).status_code == 201
    assert client.get("/v1/pickup?workspace=team/shop&immediate=true").json["decision"] == "blocked"
    assert [row["decision"] for row in client.get("/v1/workspaces").json["items"]] == ["blocked"]


def loose_object(name):
    return f"rm -f .git/objects/$(git rev-parse '{name}' | sed 's,..,&/,')"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "rm -rf .git/objects/??"),
        ("", "rm -f .git/objects/??/*"),
        ("", loose_object("HEAD")),
        ("", loose_object("HEAD^{tree}")),
        ("git gc -q", "rm -f .git/objects/pack/*"),
    ],
)
@pytest.mark.parametrize("checkout", ["own objects", "linked worktree", "borrowed objects"])
def test_lost_objects_end_a_kept_answer(shop, root, ask, settle, checkout, before, after):
    shop.sh(before)
    scripts = {
        "linked worktree": "git worktree add -q ../other",
        "borrowed objects": "git clone -qs . ../other",
    }
    shop.sh(scripts.get(checkout, ""))
    name = "other" if checkout in scripts else "shop"
    Workspace(root / name).hand_off()
    settle(workspace=name)
    shop.sh(after)
    assert ask(workspace=name)["drift"]["status"] == "unverified"


def test_a_claim_corrects_a_kept_answer_that_no_event_had_ended(root, tmp_path, ask, client, settle):
    for name, git in (("shop", True), ("plain", False)):
        workspace = Workspace.make(root / name, git=git)
        (tmp_path / name).hardlink_to(workspace.path / "src/cart.py")
        tick()
        workspace.hand_off(git=git)
        settle(workspace=name)
        body = {"workspace": name, "holder": "a", "state_id": ask(workspace=name)["state_id"]}
        (tmp_path / name).write_text("through a hard link")
        assert client.post("/v1/claims", json=body).json["code"] == "state_changed"
        assert ask(workspace=name)["drift"]["status"] == "drifted"


def test_a_removed_repository_ends_a_kept_answer(shop, ask, settle):
    shop.hand_off()
    settle()
    shutil.rmtree(shop.path / ".git")
    assert codes(ask()["drift"]) == ["git_unreadable"]
