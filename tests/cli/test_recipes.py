"""The CI recipes of action.yml and the docs, on real repositories. Only the installation is left out."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.builder import SNAPSHOT, Workspace, everything_in
from tests.cli.branches import commit_handoff, merge_a_later_handoff_into_main, start_branch

TOP = Path(__file__).parents[2]
PAGE = (TOP / "docs/orchestrators.md").read_text()
ACTION = yaml.safe_load((TOP / "action.yml").read_text())
PROGRAMS = Path(sys.executable).parent
NO_COMMIT = "0" * 40


def block(heading):
    return re.search(rf"### {heading}\n.*?```\w+\n(.*?)```", PAGE, re.S)[1]


def run(command, folder, variables=None):
    environment = os.environ | {"PATH": f"{PROGRAMS}:{os.environ['PATH']}"} | (variables or {})
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=100)
    return done.returncode, done.stdout + done.stderr


def checked_out(origin, commit, *fetch_options):
    """A detached clone that holds only what `commit` leads to."""
    clone = Workspace(tempfile.mkdtemp(dir=origin.path.parent.parent))
    clone.sh(f"git init -q; git remote add origin file://{origin.path}")
    clone.git("fetch", "-q", *fetch_options, "origin", commit)
    clone.git("checkout", "-q", "--detach", commit)
    return clone


def merge_commit(origin, branch):
    origin.sh(f"git checkout -q --detach main; git merge -q --no-ff {branch}")
    commit = origin.git("rev-parse", "HEAD")
    origin.git("update-ref", "refs/pull/1/merge", commit)
    origin.git("checkout", "-q", branch)
    return commit


def action(clone, context, **variables):
    """Runs the last step as a runner does, and asserts that it leaves nothing behind."""
    step = ACTION["runs"]["steps"][-1]
    defaults = {f"inputs.{name}": each["default"] for name, each in ACTION["inputs"].items()}
    context = defaults | {"github.event.repository.default_branch": "main"} | context
    variables |= {name: context.get(expression.strip("${ }"), "") for name, expression in step["env"].items()}
    before = everything_in(clone.path)
    with tempfile.TemporaryDirectory() as temp:
        Path(temp, "pickup-venv").symlink_to(PROGRAMS.parent)
        variables |= {"RUNNER_TEMP": temp, "GITHUB_SHA": clone.git("rev-parse", "HEAD")}
        result = run(["bash", "-eo", "pipefail", "-c", step["run"]], clone.path, variables)
        assert os.listdir(temp) == ["pickup-venv"]
    assert everything_in(clone.path) == before
    return result


def pull_request(origin, branch, inputs=None):
    clone = checked_out(origin, merge_commit(origin, branch), "--depth=1")
    clone.write("src/cart.py", "what an earlier step built\n")
    context = {
        "github.event.pull_request.head.sha": origin.git("rev-parse", branch),
        "github.event.pull_request.base.ref": "main",
    }
    return action(clone, context | (inputs or {}), GITHUB_HEAD_REF=branch, GITHUB_REF="refs/pull/1/merge")


def push_event(origin, branch, before=NO_COMMIT):
    clone = checked_out(origin, origin.git("rev-parse", branch), "--depth=1")
    return action(clone, {"github.event.before": before}, GITHUB_REF=f"refs/heads/{branch}")


def merge_request(origin, branch):
    clone = checked_out(origin, merge_commit(origin, branch))
    variables = {
        "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": branch,
        "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": origin.git("rev-parse", branch),
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": origin.git("merge-base", "main", branch),
    }
    script = "\n".join(yaml.safe_load(block("GitLab CI"))["handoff"]["script"][1:])
    status, _ = run(["sh", "-ec", script], clone.path, variables)
    return status, (clone.path / "pickup.xml").read_text()


def assert_result(result, status, text):
    assert (result[0], text in result[1]) == (status, True), result[1]


@pytest.mark.parametrize("pipeline", [pull_request, push_event, merge_request])
def test_no_handoff_then_a_good_one_then_a_stale_one(shop, pipeline):
    merge_a_later_handoff_into_main(shop)
    start_branch(shop, "fix/cart", snapshot=None)
    assert_result(pipeline(shop, "fix/cart"), 0, "no_handoff")
    commit_handoff(shop)
    shop.git("checkout", "-q", "main")
    shop.commit("The base moves on, in a file of the task", "tests/test_cart.py")
    assert_result(pipeline(shop, "fix/cart"), 0, SNAPSHOT)
    shop.git("checkout", "-q", "fix/cart")
    shop.commit("A later fix", "src/money.py")
    status, output = pipeline(shop, "fix/cart")
    assert (status, "which changed `src/money.py`" in output, "A later fix" in output) == (1, True, True)


def test_two_agents_branches_do_not_collide(shop):
    start_branch(shop, "fix")
    merge_a_later_handoff_into_main(shop)
    assert_result(pull_request(shop, "fix"), 0, SNAPSHOT)
    shop.git("merge", "-q", "main")
    assert_result(pull_request(shop, "fix"), 0, "::warning")
    assert_result(pull_request(shop, "fix", {"inputs.fail-on": "any"}), 1, "head_ahead")


@pytest.mark.parametrize(
    "merge", ["git merge -q --no-ff fix", "git merge -q --squash fix; git commit -qm Fix"]
)
def test_a_push_to_the_default_branch(shop, merge):
    assert_result(push_event(shop, "main"), 0, "no_handoff")
    before = shop.git("rev-parse", "main")
    start_branch(shop, "fix", snapshot="261224-1930-rates.md")
    shop.sh(f"git checkout -q main; {merge}")
    assert_result(push_event(shop, "main", before), 0, "other_branches")
    commit_handoff(shop)
    shop.commit("A later fix", "src/money.py")
    assert_result(push_event(shop, "main", before), 1, "A later fix")


def test_the_action_does_not_pass_what_it_cannot_fetch(shop):
    assert_result(push_event(shop, "main", before="1" * 40), 3, "could not be fetched")


def test_the_action_takes_inputs_as_text_and_needs_no_variables(shop):
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])
    assert not re.search(r"\b(vars|secrets)\.", str(ACTION) + block("GitHub Actions"))
    start_branch(shop, "fix")
    assert_result(pull_request(shop, "fix", {"inputs.workspace": "--help"}), 3, "workspace_not_found")


def test_the_pre_push_hook(shop, tmp_path):
    shop.sh(f"git init -q --bare {tmp_path}/remote.git; git remote add origin {tmp_path}/remote.git")
    shop.write(".git/hooks/pre-push", block("Before a push"))
    shop.sh("chmod +x .git/hooks/pre-push")

    def push(*refs, folder=shop.path):
        return run(["git", "push", "origin", *refs], folder)

    assert_result(push("main"), 0, "no handoff")
    merge_a_later_handoff_into_main(shop)
    assert_result(push("main"), 0, "other_branches")
    start_branch(shop, "plain", snapshot=None)
    assert_result(push("plain"), 0, "no handoff")

    start_branch(shop, "fix")
    shop.write("src/cart.py", "not committed\n")
    assert_result(push("fix"), 0, SNAPSHOT)
    assert shop.git("status", "--porcelain") == "M src/cart.py"

    pushed = shop.git("rev-parse", "fix")
    shop.commit("A later fix")
    shop.git("worktree", "add", "-q", tmp_path / "linked", "main")
    assert_result(push("fix", folder=tmp_path / "linked"), 1, "A later fix")
    assert shop.git("ls-remote", "origin", "fix").startswith(pushed)

    shop.git("tag", "v1")
    assert_result(push(":fix", "v1"), 0, "[deleted]")
