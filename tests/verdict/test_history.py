"""Rebases, and branches whose work was merged."""

import pytest

from tests.builder import codes, everything_in

LINES = "seq 40 > src/cart.py; git commit -qam lines"
ON_TOPIC = (
    f"{LINES}; git checkout -qb topic; sed -i 's/^3$/three/' src/cart.py; git commit -qam three; "
    "echo x > src/money.py; git commit -qam money"
)
OTHER = "echo x > LICENSE; git add LICENSE; git commit -qm licence"
SAME_FILE = "sed -i 's/^38$/far/' src/cart.py; git commit -qam far"
SQUASH = "git merge -q --squash topic; git commit -qm squashed"


@pytest.mark.parametrize(
    ("upstream", "afterwards", "impact"),
    [
        (OTHER, "true", "unrelated"),
        (SAME_FILE, "true", "relevant"),
        (f"{SAME_FILE}; git revert HEAD", "true", "relevant"),
        (OTHER, "git reset -q --hard HEAD~", "relevant"),
        (OTHER, "echo ' x' > src/money.py; git commit -qa --amend -m money", "relevant"),
    ],
    ids=["clean", "onto the task's file", "onto a reverted change", "a patch dropped", "only spaces differ"],
)
def test_a_rebase_that_keeps_every_patch_is_weighed_like_a_merge(shop, ask, upstream, afterwards, impact):
    shop.sh(ON_TOPIC)
    shop.hand_off()
    shop.sh(f"git checkout -q main; {upstream}; git checkout -q topic; git rebase -q main; {afterwards}")
    drift = ask()["drift"]
    assert (codes(drift), drift["impact"]) == (["head_diverged"], impact)


@pytest.mark.parametrize(
    "merge",
    [
        "git merge -q topic",
        f"{OTHER}; git merge -q topic",
        SQUASH,
        f"{SAME_FILE}; {SQUASH}",
        f"{SQUASH}; echo later > src/cart.py; git commit -qam later",
        f"{OTHER}; git cherry-pick topic~ topic",
    ],
    ids=["fast-forward", "merge", "squash", "squash beside an edit", "squash and more", "rebase and merge"],
)
@pytest.mark.parametrize("afterwards", ["git branch -qD topic", "true"])
def test_merged_work_is_said_and_nobody_is_sent_back(shop, ask, merge, afterwards):
    shop.sh(ON_TOPIC)
    shop.hand_off()
    shop.sh(f"git checkout -q main; {merge}; {afterwards}")
    before = everything_in(shop.path)
    findings = ask()["drift"]["findings"]
    assert findings[0]["message"] == "The work committed on `topic` has been merged into `main`."
    assert not any("Switch back" in finding["remedy"] for finding in findings)
    assert everything_in(shop.path) == before


@pytest.mark.parametrize(
    ("move", "remedy"),
    [
        ("git checkout -q main", "Switch back"),
        (f"git checkout -qb further; {OTHER}", "Switch back"),
        (f"git checkout -q main; {OTHER}; git cherry-pick topic~", "Switch back"),
        (f"git checkout -q main; {SAME_FILE}; git branch -qD topic", "not here any more"),
    ],
    ids=["left", "branched from", "half picked", "deleted"],
)
def test_work_that_was_not_merged_is_not_said_to_be(shop, ask, move, remedy):
    shop.sh(ON_TOPIC)
    shop.hand_off()
    shop.sh(move)
    drift = ask()["drift"]
    assert ("work_merged" in codes(drift), remedy in drift["findings"][0]["remedy"]) == (False, True)
