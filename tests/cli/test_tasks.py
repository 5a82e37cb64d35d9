"""`pickup tasks`, `--task`, and the task that the hook takes."""

import json
import os
from functools import partial

import pytest

from handoff_pickup.backend import backend
from tests.builder import Workspace, everything_in
from tests.cli.running import run, stand_in
from tests.cli.tasks import PLAIN, hand_off, items, worktree
from tests.cli.test_hook import context_of, hook


def places(folder, *arguments):
    return [(each["task"], each["workspace"]) for each in items(folder, *arguments)]


def test_it_lists_the_project_from_anywhere_and_a_folder_of_projects(shop, root, monkeypatch):
    hand_off(shop, "cart-totals")
    hand_off(worktree(shop, "vat", "-b"), "vat-rates")
    Workspace.make(root / "blog").write("HANDOFF.md", PLAIN)
    before = everything_in(root)
    assert places(shop.path) == [("vat-rates", "../shop-vat"), ("cart-totals", ".")]
    assert places(shop.path / "src") == [("vat-rates", "../../shop-vat"), ("cart-totals", "..")]
    assert places(root, "shop-vat") == [("vat-rates", "shop-vat"), ("cart-totals", "shop")]
    assert places(root) == [("HANDOFF.md", "blog"), ("vat-rates", "shop-vat"), ("cart-totals", "shop")]
    assert places(root.parent, "root/blog") == [("HANDOFF.md", "root/blog")]
    monkeypatch.setenv("PICKUP_ROOT", str(root))
    assert places(root.parent, "blog") == places(root / "blog/src") == [("HANDOFF.md", "blog")]
    assert len(places(root.parent)) == 3
    assert everything_in(root) == before


def test_the_top_of_a_monorepo_lists_its_packages(shop):
    hand_off(Workspace(shop.path / "src"), "cart-totals")
    assert places(shop.path) == [("cart-totals", "src")]
    hand_off(shop, "vat-rates")
    assert places(shop.path) == [("vat-rates", "."), ("cart-totals", "src")]
    assert places(shop.path / "src/rates") == [("cart-totals", "..")]


def test_the_table_has_one_safe_line_for_each_task(shop):
    assert "No task is open" in run("tasks", cwd=shop.path).stdout
    shop.write(".claude/handoffs/::error::a\nb\x1b[2J.md", PLAIN)
    hand_off(
        shop, "cart-totals", "- [ ] Run ##[error] \x1b]0;x\x07 with --password hunter2hunter2 " + "x " * 99
    )
    output = run("tasks", cwd=shop.path).stdout
    heading, first, second = output.splitlines()
    assert heading.split() == ["TASK", "STATUS", "BRANCH", "UPDATED", "NEXT", "STEP"]
    assert heading.index("STATUS") == first.index("open") == second.index("open")
    assert first.endswith("…")
    assert not any(each in output for each in ("\x1b", "\x07", "##[", "hunter2"))


def test_it_follows_every_page(service, served, monkeypatch):
    monkeypatch.setattr(backend, "LARGEST_PAGE_SIZE", 2)
    for number in range(5):
        served.write(f".claude/handoffs/task-{number}.md", f"## Next steps\n- Fix bug {number}\n")
    there = items(served.path, served.path.name, "--url", service.url)
    assert len(there) == 5
    assert [each | {"workspace": "."} for each in there] == items(served.path)


def test_a_missing_workspace_is_an_error(root):
    result = run("tasks", "nowhere", cwd=root)
    assert (result.returncode, result.stdout) == (3, "")
    assert "no folder `nowhere`" in result.stderr
    assert (
        json.loads(run("tasks", "nowhere", "--format", "json", cwd=root).stdout)["code"]
        == "workspace_not_found"
    )


def test_a_task_is_taken_by_its_name(service, served):
    for name in ("cart-totals", "vat-rates"):
        hand_off(served, name)
    for command in (["brief"], ["check"], ["check", served.path.name, "--url", service.url]):
        ask = partial(run, *command, cwd=served.path)
        found, unknown = ask("--task", "cart-totals"), ask("--task", "refunds")
        assert found.returncode == 0
        assert "cart-totals" in found.stdout
        assert unknown.returncode == 3
        assert "`vat-rates`, `cart-totals`" in unknown.stdout + unknown.stderr
        assert ask("--task", "cart-totals", "--handoff", "latest.md").returncode == 2
        assert ask("--task", "").returncode == 2
    assert run("check", "--task", "cart-totals", "--since", "main", cwd=served.path).returncode == 2
    assert run("check", "--task", "refunds", "--allow-missing", cwd=served.path).returncode == 3


@pytest.mark.parametrize(
    ("command", "status", "problem"),
    [
        (["tasks"], 404, {"code": "not_found"}),
        (
            ["check", "--task", "a-b"],
            422,
            {"code": "invalid_request", "errors": {"task": ["Unknown parameter."]}},
        ),
    ],
)
def test_an_older_service_is_named_as_the_cause(command, status, problem):
    with stand_in(status, json.dumps(problem | {"detail": "No."})) as (url, _):
        result = run(*command, "--url", url)
    assert result.returncode == 3
    assert "does not know tasks" in result.stdout + result.stderr


@pytest.fixture(params=["alone", "with_a_service"])
def session(request, service):
    """Start a session in a folder, and return the hook's output."""

    def start(folder):
        output = hook(folder, PICKUP_URL=service.url if request.param == "with_a_service" else "")
        assert "without the service" not in str(output)
        return output

    return start


def test_a_finished_task_does_not_silence_an_open_one(served, session):
    hand_off(served, "cart-totals")
    hand_off(served, "tiny-fix", "None.")
    assert "Get cart-totals to work" in context_of(session(served.path))
    run("done", served.path)
    assert session(served.path) is None


def test_each_branch_gets_its_own_task(served, session):
    for branch in ("a", "b"):
        served.git("checkout", "-qb", branch)
        hand_off(served, f"task-{branch}")
    served.git("checkout", "-q", "a")
    assert "Get task-a to work" in context_of(session(served.path))
    assert "Nothing has changed" in context_of(session(served.path))
    run("done", served.path)
    assert session(served.path) == {"systemMessage": "No task is open on this branch. On others: `task-b`."}


def test_a_newer_file_of_another_tool_comes_before_latest(served, session):
    hand_off(served, "cart-totals")
    served.write(".claude/handoffs/vat.md", PLAIN)
    later = (served.path / ".agent/handoff/latest.md").stat().st_mtime + 1
    os.utime(served.path / ".claude/handoffs/vat.md", (later, later))
    assert "Rewrite `docs/guide.md`" in context_of(session(served.path))


def test_a_new_worktree_gets_the_task_of_its_branch_and_no_other(served, session):
    served.git("checkout", "-qb", "cart")
    hand_off(served, "cart-totals")
    served.git("checkout", "-q", "main")
    context = context_of(session(worktree(served, "cart").path / "src"))
    assert "Get cart-totals to work" in context
    assert "Nothing has changed" in context
    assert session(worktree(served, "other", "-b").path) is None


def test_a_new_worktree_gets_the_task_of_a_package(served, session):
    served.git("checkout", "-qb", "cart")
    hand_off(Workspace(served.path / "src"), "cart-totals")
    served.git("checkout", "-q", "main")
    assert "Get cart-totals to work" in context_of(session(worktree(served, "cart").path / "src/rates"))


def test_a_dismissed_task_is_passed_over_only_with_the_service(service, served):
    def dismiss(task):
        body = {"workspace": served.path.name, "task": task, "dismissed_by": "on-call"}
        assert service.call("POST", "/v1/dismissals", body, {"Authorization": "Bearer sesame"})[0] == 201

    for name in ("cart-totals", "vat-rates"):
        hand_off(served, name)
    dismiss("vat-rates")
    assert "Get cart-totals to work" in context_of(hook(served.path, PICKUP_URL=service.url))
    dismiss("cart-totals")
    assert hook(served.path, PICKUP_URL=service.url) is None
    assert "Get vat-rates to work" in context_of(hook(served.path))
