"""One event gives one finding, and correcting a handoff erases none."""

import pytest

from tests.builder import SNAPSHOT, Workspace, codes, tick
from tests.cli.running import run

PLAIN = "# Handoff\n\nTeh total is wrong.\n\n## Next steps\n- [ ] Finish the discount in `src/cart.py`\n"
BODY = "## Goal\nTeh total is wrong.\n\n## Next Steps\n- [ ] Finish `src/cart.py` and `run.log`\n"


@pytest.fixture(params=["store", "beside", "fingerprint", "times"])
def evidence(request):
    return request.param


@pytest.fixture
def hand_off(shop, client, serve, ask, evidence):
    """Hands off so that Pickup has just this kind of evidence. Returns a function that gives the findings."""
    using = client if evidence in ("store", "beside") else serve(records=False)

    def write():
        if evidence == "beside":
            assert run("write", shop.path, "--task", "cart-totals", input=BODY).returncode == 0
            tick()
        else:
            state = using.get("/v1/state?workspace=shop").json
            shop.hand_off(fingerprint=state["fingerprint"] if evidence == "fingerprint" else None)
        assert ask(using=using)["decision"] == "proceed"
        return lambda: ask(using=using)["drift"]["findings"]

    return write


@pytest.mark.parametrize("before", ["true", "echo half >> src/cart.py"], ids=["clean", "dirty"])
@pytest.mark.parametrize(
    "event",
    ["echo more >> src/cart.py", "sed -i s/1/2/ src/cart.py", "rm src/cart.py", "git mv src/cart.py a.py"],
)
def test_a_change_to_one_file_is_reported_once(shop, hand_off, before, event):
    shop.sh(before)
    findings = hand_off()
    shop.sh(event)
    assert len(findings()) == 1


@pytest.mark.parametrize(
    ("event", "words"),
    [
        ("git stash -qu", "stash"),
        ("git checkout -q .; git clean -qf", "is gone"),
        ("git add -A; git commit -qm work", "1 commit after"),
    ],
)
def test_what_became_of_the_work_is_said_once(shop, hand_off, event, words):
    shop.sh("echo half >> src/cart.py; echo new > new.txt; rm README.md")
    findings = hand_off()
    shop.sh(event)
    (finding,) = findings()
    assert words in finding["message"]
    assert ("is gone" in finding["message"]) == (words == "is gone")


def test_another_worktrees_stash_is_not_taken_for_the_work(shop, hand_off):
    shop.sh("git worktree add -q ../other; echo half >> src/cart.py")
    findings = hand_off()
    shop.sh("git checkout -q .; cd ../other; echo theirs >> src/cart.py; git stash -q")
    (finding,) = findings()
    assert "is gone" in finding["message"]


def test_work_is_in_the_stash_only_while_a_stash_holds_it(shop, ask):
    shop.sh("echo staged > src/cart.py; git add src/cart.py; echo half > src/cart.py; echo new > new.txt")
    shop.hand_off()
    ask()
    shop.sh("git stash -q; echo other > src/cart.py; git stash -q")
    assert "`src/cart.py` is in the stash" in ask()["drift"]["findings"][0]["message"]
    shop.sh("git stash drop -q 'stash@{1}'")
    assert codes(ask()["drift"]) == ["work_lost"]


def test_the_context_speaks_of_uncommitted_work_only_while_there_is_some(shop, client):
    def context():
        return client.get("/v1/summary?workspace=shop", headers={"Accept": "text/markdown"}).text

    shop.write("src/cart.py")
    shop.hand_off()
    assert "There is uncommitted work" in context()
    shop.commit()
    assert "There is uncommitted work" not in context()


@pytest.mark.parametrize("is_seen_in_time", [True, False])
@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize("correction", ["s/Teh/The/", "s/Finish the/finish  the/", "s/^- /* /", "s/$/\\r/"])
def test_correcting_a_handoff_erases_no_drift(root, ask, correction, in_git, is_seen_in_time):
    shop = Workspace.make(root / "shop", git=in_git)
    shop.write("HANDOFF.md", PLAIN)
    tick()
    if is_seen_in_time:
        assert ask(handoff="auto")["decision"] == "proceed"
    shop.write("src/cart.py")
    assert ask(handoff="auto")["drift"]["status"] == "drifted"
    tick()
    shop.sh(f"sed -i '{correction}' HANDOFF.md")
    assert ask(handoff="auto")["drift"]["status"] == "drifted"
    shop.write("HANDOFF.md", f"{PLAIN}- [ ] Round each line\n")
    assert ask(handoff="auto")["decision"] == "proceed"


def test_a_corrected_snapshot_keeps_the_record_beside_it(shop, ask):
    shop.sh("echo half >> src/cart.py; echo a > run.log")
    run("write", shop.path, "--task", "cart-totals", input=BODY)
    shop.sh("echo b > run.log; sleep 0.02; sed -i s/Teh/The/ .agent/handoff/*.md")
    drift = ask()["drift"]
    assert (drift["since"]["source"], drift["findings"][0]["paths"]) == ("record", ["run.log"])


def test_a_new_snapshot_with_the_same_steps_is_a_new_handoff(shop, ask):
    shop.write("src/cart.py")
    shop.hand_off()
    ask()
    shop.write("src/cart.py", "more\n")
    tick()
    shop.hand_off(snapshot=SNAPSHOT.replace("1730", "1731"))
    assert ask()["drift"]["status"] == "consistent"


@pytest.mark.parametrize("records", [True, False])
@pytest.mark.parametrize("branch", ["Branch: main\n", ""])
def test_a_commit_without_dirty_is_compared_like_no_facts(shop, serve, ask, branch, records):
    using = serve(records=records)
    shop.write("HANDOFF.md", f"{branch}Commit: {shop.git('rev-parse', 'HEAD')}\n\n{PLAIN}")
    tick()
    assert ask(handoff="auto", using=using)["decision"] == "proceed"
    shop.sh("git add HANDOFF.md; git commit -qm handoff; git clone -q . ../clone; git checkout -qb other")
    assert ask(workspace="clone", handoff="auto", using=using)["reasons"] == ["baseline_inferred"]
    assert "branch_changed" in codes(ask(handoff="auto", using=using)["drift"])


def test_an_upload_cannot_vouch_for_an_ignored_file_of_the_task(shop, ask):
    shop.write("run.log")
    assert ask(content=shop.text(files=["run.log"]))["drift"]["status"] == "unverified"
