"""Handoffs that name no commit. Each way in which the inferred state could be wrong has a test."""

import os
import time
from datetime import date, timedelta

import pytest

from tests.builder import Workspace, codes, tick
from tests.cli.running import run

PLAIN = "# Handoff\n\n## Next steps\n- Finish the discount in `src/cart.py`, then `src/rates/`\n"
WORK = "echo x >> src/cart.py; git commit -qm 'Later work' src/cart.py"
COMMIT_IT = "git add HANDOFF.md; git commit -qm 'Hand off'"


@pytest.fixture
def client(serve):
    return serve(records=False)


@pytest.fixture
def drift(ask):
    return lambda workspace="shop": ask(workspace=workspace, handoff="auto")["drift"]


def hand_off(shop, text=PLAIN, then="true"):
    tick()
    shop.write("HANDOFF.md", text)
    tick()
    shop.sh(then)
    tick()


def subjects(drift):
    return [commit["subject"] for finding in drift["findings"] for commit in finding["commits"]]


def doubt(drift):
    assert (drift["status"], codes(drift)[-1]) == ("unverified", "not_recorded")
    return drift["findings"][-1]["message"]


class TestByItsCommit:
    def test_it_is_consistent_and_then_names_the_later_commit(self, shop, ask):
        hand_off(shop, then=COMMIT_IT)
        head, first = shop.git("rev-parse", "HEAD"), ask(handoff="auto")
        assert (first["drift"]["status"], first["drift"]["findings"]) == ("consistent", [])
        assert (first["decision"], first["reasons"]) == ("confirm", ["baseline_inferred"])
        assert run("check", shop.path, "--handoff", "auto").returncode == 0
        shop.sh(WORK)
        later = ask(handoff="auto")["drift"]
        assert (later["status"], later["impact"], subjects(later)) == ("drifted", "relevant", ["Later work"])
        assert (later["since"]["source"], later["since"]["commit"], later["recorded"]) == (
            "commit",
            head,
            None,
        )

    @pytest.mark.parametrize(
        "rewrite",
        [
            "echo x >> src/cart.py; git commit -qa --amend -m amended",
            f"{WORK}; git reset -q --soft HEAD~2; git commit -qm squashed",
            f"{WORK}; git checkout -q main; git merge -q --squash topic; git commit -qm squashed",
            f"git checkout -q main; {WORK}; git checkout -q topic; git rebase -q main",
        ],
        ids=["amend", "squash", "squash merge", "rebase"],
    )
    def test_rewriting_shows_here_and_needs_a_person_in_a_clone(self, shop, ask, drift, rewrite):
        shop.git("checkout", "-qb", "topic")
        hand_off(shop, then=f"{COMMIT_IT}; {rewrite}; git clone -q . ../clone")
        assert (drift()["status"], drift()["findings"][-1]["paths"]) == ("drifted", ["src/cart.py"])
        assert ask(workspace="clone", handoff="auto")["reasons"] == ["baseline_inferred"]

    @pytest.mark.parametrize("move", ["git mv HANDOFF.md docs/", "chmod +x HANDOFF.md; git add -A"])
    def test_moving_the_file_hides_no_commit(self, shop, drift, move):
        hand_off(shop, then=f"{COMMIT_IT}; {WORK}; {move}; git commit -qm Tidy; git clone -q . ../clone")
        assert subjects(drift()) == subjects(drift("clone")) == ["Tidy", "Later work"]

    def test_a_shallow_clone_cannot_tell_until_it_is_deepened(self, shop, root, drift):
        hand_off(shop, then=f"{COMMIT_IT}; {WORK}; git clone -q --depth 1 file://$PWD ../shallow")
        assert "too little history" in doubt(drift("shallow"))
        Workspace(root / "shallow").git("fetch", "-q", "--unshallow")
        assert subjects(drift("shallow")) == ["Later work"]

    def test_a_clone_without_old_trees_cannot_tell(self, shop, drift):
        clone = "git config uploadpack.allowFilter true; git clone -q --filter=tree:0 file://$PWD ../partial"
        hand_off(shop, then=f"{COMMIT_IT}; {WORK}; {clone}")
        assert "too little history" in doubt(drift("partial"))

    @pytest.mark.parametrize(
        ("days_ago", "status"), [(0, "consistent"), (1, "consistent"), (3, "unverified")]
    )
    @pytest.mark.parametrize("then", [COMMIT_IT, "true"], ids=["committed late", "saved again later"])
    def test_a_date_long_before_the_commit_or_the_file(self, shop, drift, then, days_ago, status):
        day = date.fromtimestamp(time.time() + time.timezone) - timedelta(days=days_ago)
        hand_off(shop, f"Date: {day}\n\n{PLAIN}", then)
        assert drift()["status"] == status

    def test_uncommitted_work_that_it_speaks_of_must_be_there(self, shop, drift):
        shop.write("src/cart.py")
        text = f"{PLAIN}\nThe changes to `src/cart.py` are uncommitted.\n"
        hand_off(shop, text, f"{COMMIT_IT}; git clone -q . ../clone")
        assert drift()["status"] == "consistent"
        assert "speaks of uncommitted work" in doubt(drift("clone"))
        shop.git("checkout", "-q", ".")
        assert "speaks of uncommitted work" in doubt(drift())

    def test_after_a_pull_older_edits_are_not_taken_for_the_writers(self, shop, drift):
        shop.sh("git clone -q . ../other; echo mine > ../other/src/cart.py")
        hand_off(shop, then=f"{COMMIT_IT}; git -C ../other pull -q")
        assert (codes(drift("other")), drift("other")["impact"]) == (["edited_after_handoff"], "relevant")

    def test_an_unknown_recorded_commit_still_gets_the_later_commits(self, shop, drift):
        hand_off(shop, f"Commit: abcdef1\n\n{PLAIN}", f"{COMMIT_IT}; {WORK}")
        assert codes(drift())[:2] == ["head_unknown", "head_ahead"]
        assert (subjects(drift()), drift()["since"]["source"]) == (["Later work"], "commit")

    def test_an_upload_of_the_committed_file_is_compared_in_the_same_way(self, shop, ask):
        hand_off(shop, then=f"{COMMIT_IT}; {WORK}")
        assert subjects(ask(content=PLAIN)["drift"]) == ["Later work"]
        other = ask(content=f"{PLAIN}- More\n")["drift"]
        assert (other["status"], other["since"]) == ("unverified", None)


class TestByTheReflog:
    @pytest.mark.parametrize(
        "before", ["true", "echo HANDOFF.md >> .git/info/exclude", f"echo old > HANDOFF.md; {COMMIT_IT}"]
    )
    def test_it_is_consistent_and_then_names_the_later_commit(self, shop, ask, drift, before):
        shop.sh(f"{before}; git checkout -qb topic; echo half >> src/money.py")
        hand_off(shop)
        head = shop.git("rev-parse", "HEAD")
        assert (ask(handoff="auto")["decision"], drift()["since"]["source"]) == ("proceed", "reflog")
        shop.sh(WORK)
        assert (codes(drift()), subjects(drift())) == (["head_ahead"], ["Later work"])
        assert drift()["since"]["commit"] == head

    @pytest.mark.parametrize(
        ("change", "expected"),
        [
            ("git checkout -qb other", ["branch_changed"]),
            ("git checkout -qb other; git checkout -q main", ["maybe_removed"]),
            ("git gc -q", []),
            ("git commit -q --amend -m reworded", ["head_diverged"]),
            ("echo more >> src/cart.py", ["edited_after_handoff"]),
            ("git checkout -q src/cart.py", ["maybe_removed"]),
            ("git stash -q", ["maybe_removed"]),
            ("rm src/rates/new.json", ["maybe_removed"]),
        ],
    )
    def test_a_later_change(self, shop, drift, change, expected):
        shop.sh("echo half >> src/cart.py; echo x > src/rates/new.json")
        hand_off(shop, then=change)
        assert codes(drift()) == expected

    def test_a_save_by_rename_is_no_change(self, shop, drift):
        shop.write("draft", f"{PLAIN}- Write `planned/file.py`\n")
        tick()
        shop.sh("mv draft HANDOFF.md")
        assert drift()["status"] == "consistent"

    @pytest.mark.parametrize("loss", ["git reflog expire --expire=now --all", "rm -r .git/logs"])
    def test_an_expired_reflog_cannot_tell(self, shop, drift, loss):
        hand_off(shop)
        tick()
        assert drift()["status"] == "consistent"
        shop.sh(loss)
        assert "no longer knows" in doubt(drift())
        assert drift()["since"] is None

    def test_a_handoff_older_than_the_clone_cannot_tell(self, shop, drift):
        hand_off(shop, then="touch -d '1 hour ago' HANDOFF.md")
        assert "no longer knows" in doubt(drift())

    def test_a_move_that_is_not_logged_is_said(self, shop, drift):
        shop.sh("git worktree add -q ../other; git -C ../other commit -q --allow-empty -m elsewhere")
        hand_off(shop, then="git -C ../other update-ref refs/heads/main other")
        assert "cannot tell when" in drift()["findings"][-1]["message"]

    def test_a_clock_that_is_behind_hides_no_commit(self, shop, drift):
        hand_off(shop, then="GIT_COMMITTER_DATE='2020-01-01T00:00Z' git commit -q --allow-empty -m Skewed")
        assert subjects(drift()) == ["Skewed"]

    def test_a_clock_that_is_behind_hides_no_switch(self, shop, drift):
        hand_off(shop, then="GIT_COMMITTER_DATE='2020-01-01T00:00Z' git checkout -qb other")
        assert "cannot tell when" in doubt(drift())

    def test_a_handoff_dated_ahead_hides_no_commit(self, shop, drift):
        hand_off(shop, then=f"touch -d '1 hour' HANDOFF.md; sleep 0.02; {WORK}")
        assert subjects(drift()) == ["Later work"]

    @pytest.mark.parametrize("copy", ["cp -r", "cp -a"])
    def test_a_copy_hides_no_commit(self, shop, root, drift, copy):
        hand_off(shop, then=f"{WORK}; sleep 0.02; {copy} . ../copy")
        if copy == "cp -r":
            os.utime(root / "copy/HANDOFF.md")  # as if it was copied last
        assert drift("copy")["status"] != "consistent"

    def test_a_handoff_that_came_with_another_repository_goes_by_its_commit_there(self, shop, root, drift):
        notes = Workspace.make(root / "notes", files={"handoffs/a.md": PLAIN})
        notes.sh("GIT_COMMITTER_DATE='2020-01-01T00:00Z' git commit -q --amend -m old")
        shop.sh("echo thoughts >> .git/info/exclude; mkdir thoughts; git clone -q ../notes ../fresh")
        shop.sh("ln -s ../../fresh thoughts/shared")
        assert drift()["status"] != "consistent"

    def test_a_dbk_handoff_without_its_git_block_stays_unverified_and_gets_the_commits(self, shop, ask):
        shop.hand_off(git=False)
        assert codes(ask()["drift"]) == ["not_recorded"]
        shop.sh(WORK)
        assert (codes(ask()["drift"]), subjects(ask()["drift"])) == (
            ["head_ahead", "not_recorded"],
            ["Later work"],
        )
