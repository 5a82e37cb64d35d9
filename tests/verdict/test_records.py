"""Drift against Pickup's own record, which it takes when it first sees a handoff."""

import os
import shutil
import time

import pytest

from tests.builder import FILES, Workspace, codes, tick
from tests.verdict.test_drift import DIRTY, SCENARIOS

# Where a record is more exact than file times are.
MORE_EXACT = {
    "task's work thrown away": ["work_lost"],
    "deleted after": ["edited_after_handoff"],
    "untracked task file removed": ["work_lost"],
    "removed from a task folder": ["work_lost"],
    "removed from deep in a task folder": ["work_lost"],
}


def findings(verdict):
    return [(each["code"], each["impact"], each["paths"]) for each in verdict["drift"]["findings"]]


def source(verdict):
    return verdict["drift"]["since"]["source"]


@pytest.mark.parametrize("name", [name for name in SCENARIOS if DIRTY in SCENARIOS[name][0]])
def test_the_scenarios_of_a_dirty_tree(shop, ask, name):
    before, after, status, impact, expected = SCENARIOS[name]
    if name in MORE_EXACT:
        status, impact, expected = "drifted", "relevant", MORE_EXACT[name]
    shop.sh(before)
    shop.hand_off()
    assert source(ask()) == "record"
    shop.sh(after)
    drift = ask(lang="zh")["drift"]
    assert (drift["status"], drift["impact"], codes(drift)) == (status, impact, expected)


@pytest.mark.parametrize(
    "harmless",
    [
        "touch src/cart.py src/money.py run.log .agent/handoff/*",
        "git add -A",
        "git stash -qu; git stash pop -q",
        "git checkout -qb away; git checkout -q main",
        "cp -a src ../copy; rm -rf src; mv ../copy src",
        "cd ..; cp -r shop copy; rm -rf shop; mv copy shop",
        "cp src/cart.py ../was; echo x > src/cart.py; cp ../was src/cart.py",
    ],
)
def test_what_leaves_the_content_alone_is_no_drift(shop, ask, harmless):
    shop.sh(f"{DIRTY}; echo a > run.log")
    shop.hand_off(files=["src/", "run.log"])
    first = ask()["drift"]
    assert (first["basis"], first["since"]["commit"]) == ("fingerprint", shop.git("rev-parse", "HEAD"))
    shop.sh(harmless)
    assert (ask()["decision"], ask()["drift"]) == ("proceed", first)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("git reset -q", ("work_lost", "relevant", ["src/money.py"])),
        ("git add -A", ("work_lost", "relevant", ["src/money.py"])),
        ("git checkout -q README.md", ("work_lost", "unrelated", ["README.md"])),
        ("rm run.log", ("work_lost", "relevant", ["run.log"])),
        ("echo b > run.log", ("edited_after_handoff", "relevant", ["run.log"])),
        ("echo a > planned.log", ("edited_after_handoff", "relevant", ["planned.log"])),
        ("chmod +x src/cart.py", ("edited_after_handoff", "relevant", ["src/cart.py"])),
        ("echo x > notes.txt", ("edited_after_handoff", "unrelated", ["notes.txt"])),
        (
            "cp src/cart.py ../was; echo x > src/cart.py; git add src/cart.py; cp ../was src/cart.py",
            ("edited_after_handoff", "relevant", ["src/cart.py"]),
        ),
    ],
)
def test_a_difference_names_its_paths_and_is_weighed_by_them(shop, ask, change, expected):
    shop.sh("echo staged > src/money.py; git add src/money.py; echo disk > src/money.py")
    shop.sh(f"{DIRTY}; echo a > run.log")
    shop.hand_off(files=["src/", "run.log", "planned.log"])
    ask()
    shop.sh(change)
    assert findings(ask()) == [expected]


def test_a_changed_fingerprint_is_weighed_by_its_paths(shop, ask, client):
    shop.sh(DIRTY)
    shop.hand_off(fingerprint=client.get("/v1/state?workspace=shop").json["fingerprint"])
    ask()
    shop.write("notes.txt")
    verdict = ask(tolerate="unrelated")
    assert (verdict["decision"], findings(verdict)) == (
        "proceed",
        [("fingerprint_changed", "unrelated", ["notes.txt"])],
    )
    shop.write("src/money.py")
    assert findings(ask()) == [("fingerprint_changed", "relevant", ["src/money.py", "notes.txt"])]


@pytest.mark.parametrize("records", [True, False])
class TestNeverConsistentWithOrWithoutARecord:
    @pytest.fixture
    def client(self, serve, records):
        return serve(records=records)

    def test_an_old_copy_of_a_folder_put_back(self, shop, ask):
        shop.sh("echo note >> README.md; cp -a src ../old; echo work > src/rates/eur.json")
        shop.hand_off(files=["src/rates/"], stop="here", completed="that", step="Go on")
        assert ask()["decision"] == "proceed"
        shop.sh("rm -rf src; mv ../old src; echo > src/run.log")
        assert ask()["drift"]["status"] != "consistent"

    def test_an_edit_before_the_committed_handoff_is_checked_out_again(self, shop, ask):
        shop.write("src/cart.py", "half done\n")
        shop.hand_off()
        shop.sh("git add -f .agent; git commit -qm handoff")
        assert ask()["decision"] == "proceed"
        tick()
        shop.sh("echo more >> src/cart.py; sleep 0.02; git checkout -q HEAD~; git checkout -q main")
        assert findings(ask())[-1] == ("edited_after_handoff", "relevant", ["src/cart.py"])

    @pytest.mark.parametrize("with_fingerprint", [False, True])
    def test_other_bytes_of_the_same_size_and_mtime_within_the_second(
        self, shop, ask, client, with_fingerprint
    ):
        shop.sh("echo 'total = 2' > ../other; touch -t 202001010000 ../other")
        time.sleep(1.02 - time.time() % 1)  # the rest must fit in one second for Git to miss it
        shop.sh("touch -r ../other src/cart.py; git add src/cart.py")
        fingerprint = client.get("/v1/state?workspace=shop").json["fingerprint"] if with_fingerprint else None
        shop.hand_off(fingerprint=fingerprint)
        assert ask()["decision"] == "proceed"
        shop.sh("cp -p ../other src/cart.py")
        assert [finding[1:] for finding in findings(ask())] == [("relevant", ["src/cart.py"])]


def test_a_record_holds_an_earlier_edit_that_git_overlooked(shop, ask):
    shop.sh("echo 'total = 2' > ../other; touch -t 202001010000 ../other")
    time.sleep(1.02 - time.time() % 1)
    shop.sh("touch -r ../other src/cart.py; git add src/cart.py; cp -p ../other src/cart.py")
    shop.hand_off()
    assert ask()["decision"] == "proceed"
    shop.sh("rm src/cart.py; git checkout -q src/cart.py")
    assert ask()["drift"]["status"] == "drifted"


def test_no_record_is_taken_of_a_workspace_that_has_drifted(shop, ask):
    shop.sh(DIRTY)
    shop.hand_off()
    shop.write("src/cart.py", "edited before the service looked\n")
    assert [(source(ask()), ask()["drift"]["status"]) for _ in range(2)] == [("fields", "drifted")] * 2


def test_no_record_is_taken_of_an_upload_or_of_a_handoff_that_came_by_clone_or_pull(shop, root, ask):
    shop.sh("git clone -q . ../pulls")
    assert source(ask(content=shop.text())) == "fields"
    shop.hand_off(workspace="/elsewhere")
    shop.sh("git add -f .agent; git commit -qm handoff; git clone -q . ../clone; git -C ../pulls pull -q")
    verdicts = [ask(workspace=name) for name in ("shop", "clone", "pulls")]
    assert [(each["decision"], source(each)) for each in verdicts] == [
        ("proceed", "record"),
        ("proceed", "fields"),
        ("proceed", "fields"),
    ]


def test_a_record_belongs_to_one_text(shop, ask):
    shop.sh(DIRTY)
    first = shop.hand_off()
    ask()
    shop.write("src/cart.py", "more work\n")
    shop.hand_off(step="The next step")
    assert ask()["decision"] == "proceed"
    shop.hand_off(first)
    assert findings(ask()) == [("edited_after_handoff", "relevant", ["src/cart.py"])]


def test_a_copy_with_its_times_takes_over_the_record_and_a_lookalike_does_not(shop, root, ask):
    shop.sh(DIRTY)
    text = shop.hand_off(workspace="/elsewhere")
    ask()
    shop.sh("cp -a . ../copy; cp -a . ../edited; echo x > ../edited/src/cart.py; cp -a . ../lookalike")
    Workspace(root / "lookalike").hand_off(text)
    Workspace(root / "lookalike").sh("touch src/cart.py")
    verdicts = [ask(workspace=name) for name in ("copy", "edited", "lookalike")]
    assert [(each["drift"]["status"], source(each)) for each in verdicts] == [
        ("consistent", "record"),
        ("drifted", "fields"),
        ("drifted", "fields"),
    ]


def test_touching_the_handoff_makes_it_no_younger(shop, ask):
    shop.hand_off()
    for file in (shop.path / ".agent/handoff").iterdir():
        os.utime(file, (time.time() - 7200,) * 2)
    ask()
    shop.sh("touch .agent/handoff/*")
    assert ask(max_age=3600)["reasons"] == ["too_old"]


@pytest.mark.parametrize(
    ("before_the_commit", "status"), [("true", "consistent"), ("echo x >> src/cart.py", "drifted")]
)
def test_committing_a_plain_handoff_with_the_work_that_it_describes(shop, ask, before_the_commit, status):
    shop.sh(DIRTY)
    shop.write("HANDOFF.md", "## Next steps\n- Finish `src/cart.py`\n")
    assert source(ask(handoff="auto")) == "record"
    shop.sh(f"{before_the_commit}; git add -A; git commit -qm 'Hand off'")
    assert ask(handoff="auto")["drift"]["status"] == status


def test_a_record_that_rests_on_the_handoffs_commit_is_not_passed_off_as_more(shop, ask):
    shop.write("HANDOFF.md", "## Next steps\n- Finish `src/cart.py`\n")
    shop.sh(
        "git add -A; echo half >> src/cart.py; git commit -qm 'Hand off'; touch -r src/cart.py HANDOFF.md"
    )
    ask(handoff="auto")
    shop.sh("touch src/cart.py")
    verdict = ask(handoff="auto")
    assert (source(verdict), verdict["reasons"]) == ("commit", ["baseline_inferred"])


def test_a_huge_untracked_file_is_not_read_and_is_unverified(shop, ask):
    shop.sh("echo half >> src/cart.py; truncate -s 100G dump.bin")
    shop.hand_off()
    drift = ask()["drift"]
    assert (drift["status"], drift["findings"][0]["paths"]) == ("unverified", ["dump.bin"])
    assert "256 MiB" in drift["findings"][0]["message"]


def test_a_huge_ignored_task_file_goes_by_its_size_and_times(shop, ask):
    shop.sh("truncate -s 100G run.log")
    shop.hand_off(files=["run.log"])
    statuses = []
    for change in ("true", "touch run.log", "truncate -s 99G run.log"):
        shop.sh(change)
        statuses.append(ask()["drift"]["status"])
    assert statuses == ["consistent", "unverified", "drifted"]


def test_too_many_uncommitted_files_get_no_record_and_are_unverified(shop, ask, monkeypatch):
    monkeypatch.setattr("handoff_pickup.limits.RECORDED_PATHS", 2)
    shop.sh(DIRTY)
    shop.hand_off()
    assert (ask()["drift"]["status"], source(ask())) == ("unverified", "fields")
    assert "too many files to compare (3 > 2)" in ask()["drift"]["findings"][0]["message"]


@pytest.mark.skipif(
    not shutil.which("git-lfs") and not os.environ.get("REQUIRE_ALL_TESTS"), reason="needs git-lfs"
)
@pytest.mark.parametrize("spelling", ["fingerprint", "other_fingerprint"])
def test_an_lfs_file_staged_within_its_second_keeps_its_fingerprint(root, serve, ask, spelling):
    shop = Workspace.make(root / "shop", files=FILES | {".gitattributes": "*.bin filter=lfs\n"})
    shop.git("lfs", "install", "--local")
    client = serve(records=False, state_dir=str(root.parent / "state"))
    # An index no newer than the file is what makes Git read the file again.
    shop.sh("echo data > model.bin; git add model.bin; touch -r model.bin .git/index")
    shop.hand_off(fingerprint=getattr(client.application.pickup.state("shop").git, spelling))
    # A later `git status` leaves the index newer. The other spelling has only ever matched until then.
    shop.sh(
        "touch -d '2 seconds' .git/index" if spelling == "fingerprint" else "touch -r model.bin .git/index"
    )
    assert findings(ask(using=client)) == []


def test_in_a_plain_folder_of_repositories_the_tasks_one_must_not_move(root, ask):
    api, web = Workspace.make(root / "shop/api"), Workspace.make(root / "shop/web")
    Workspace(root / "shop").hand_off(git=False, files=["api/src/cart.py"], stop="a", completed="b", step="c")
    web.sh("git checkout -qb other; git commit -q --allow-empty -m more")
    assert ask()["decision"] == "proceed"
    api.sh("git checkout -qb other; git commit -q --allow-empty -m more")
    assert findings(ask()) == [("edited_after_handoff", "relevant", ["api"])]
