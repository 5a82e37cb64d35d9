"""Each row of the drift table, on real repositories, by what the handoff itself recorded."""

import os
import shutil
import time

import pytest

from tests.builder import SNAPSHOT, Workspace, codes

DIRTY = "echo half >> src/cart.py; echo note >> README.md; echo x > src/rates/new.json"
TWO_SIDES = (
    "git checkout -qb side; echo a > README.md; git commit -qam a; "
    "git checkout -q main; echo b > README.md; git commit -qam b"
)
TASK_COMMIT = "echo x >> src/cart.py; git commit -qam task"
OTHER_COMMIT = "echo x >> README.md; git commit -qam other"

# name: (before the handoff, after it, status, impact, codes)
SCENARIOS = {
    "untouched": ("", "", "consistent", "none", []),
    "untouched and dirty": (DIRTY, "git status; git diff; git log", "consistent", "none", []),
    "repacked": ("", "git gc -q; git tag v1; git branch spare", "consistent", "none", []),
    "other branch": ("", "git checkout -qb other", "drifted", "relevant", ["branch_changed"]),
    "detached now": ("", "git checkout -q --detach", "drifted", "relevant", ["branch_changed"]),
    "detached then": (
        "git checkout -q --detach",
        "git checkout -q main",
        "drifted",
        "relevant",
        ["branch_changed"],
    ),
    "commit to the task": ("", TASK_COMMIT, "drifted", "relevant", ["head_ahead"]),
    "commit elsewhere": ("", OTHER_COMMIT, "drifted", "unrelated", ["head_ahead"]),
    "commit into a task folder": (
        "",
        "echo x > src/rates/a; git add -A; git commit -qm a",
        "drifted",
        "relevant",
        ["head_ahead"],
    ),
    "commit of a planned file": (
        "",
        "echo x > docs/rounding.md; git add -A; git commit -qm a",
        "drifted",
        "relevant",
        ["head_ahead"],
    ),
    "rename away": (
        "",
        "git mv src/cart.py basket.py; git commit -qm a",
        "drifted",
        "relevant",
        ["head_ahead"],
    ),
    "commit and revert": ("", f"{TASK_COMMIT}; git revert HEAD", "drifted", "relevant", ["head_ahead"]),
    "empty commit": ("", "git commit -q --allow-empty -m a", "drifted", "unrelated", ["head_ahead"]),
    "commit of the handoff": (
        "",
        "git add -f .agent; git commit -qm a",
        "consistent",
        "none",
        ["head_ahead"],
    ),
    "tag named like the hash": (
        "",
        f"h=$(git rev-parse --short HEAD); {TASK_COMMIT}; git tag $h",
        "drifted",
        "relevant",
        ["head_ahead"],
    ),
    "reset": (OTHER_COMMIT, "git reset -q --hard HEAD~", "drifted", "relevant", ["head_behind"]),
    "reworded": (TASK_COMMIT, "git commit -q --amend -m reworded", "drifted", "unrelated", ["head_diverged"]),
    "amended": (
        OTHER_COMMIT,
        "echo y > README.md; git commit -qa --amend -m a",
        "drifted",
        "relevant",
        ["head_diverged"],
    ),
    "pruned": (
        OTHER_COMMIT,
        "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now",
        "drifted",
        "relevant",
        ["head_unknown"],
    ),
    "task file edited": ("", "echo x >> src/cart.py", "drifted", "relevant", ["became_dirty"]),
    "task file deleted": ("", "rm src/cart.py", "drifted", "relevant", ["became_dirty"]),
    "untracked file": ("", "echo x > notes.txt", "drifted", "unrelated", ["became_dirty"]),
    "ignored file": ("", "mkdir build; echo x > build/a; echo x > a.log", "consistent", "none", []),
    "work committed": (
        DIRTY,
        "git add -A; git commit -qm a",
        "drifted",
        "relevant",
        ["head_ahead"],
    ),
    "work stashed": (DIRTY, "git stash -qu", "drifted", "relevant", ["became_clean"]),
    "dirty file edited again": (
        DIRTY,
        "echo more >> src/cart.py",
        "drifted",
        "relevant",
        ["edited_after_handoff"],
    ),
    "edit with its mtime set back": (
        DIRTY,
        "echo more >> src/cart.py; touch -t 200101010000 src/cart.py",
        "drifted",
        "relevant",
        ["edited_after_handoff"],
    ),
    "task's work thrown away": (
        DIRTY,
        "git checkout -q src/cart.py",
        "drifted",
        "relevant",
        ["edited_after_handoff"],
    ),
    "other dirty file edited": (
        DIRTY,
        "echo more >> README.md",
        "drifted",
        "unrelated",
        ["edited_after_handoff"],
    ),
    "older folder swapped in": (
        f"{DIRTY}; mkdir build; cp -r tests build/t; echo x > build/t/test_cart.py",
        "mv tests build/old; mv build/t tests",
        "drifted",
        "relevant",
        ["edited_after_handoff"],
    ),
    "deleted before": (f"{DIRTY}; rm docs/guide.md; mkdir docs/a", "", "consistent", "none", []),
    "deleted after": (DIRTY, "rm tests/test_cart.py", "unverified", "unknown", ["maybe_removed"]),
    "untracked task file removed": (
        f"{DIRTY}; echo x > docs/rounding.md",
        "rm docs/rounding.md",
        "unverified",
        "unknown",
        ["maybe_removed"],
    ),
    "removed from a task folder": (
        DIRTY,
        "rm src/rates/new.json",
        "unverified",
        "unknown",
        ["maybe_removed"],
    ),
    "removed from deep in a task folder": (
        f"{DIRTY}; mkdir -p src/rates/a/b; echo x > src/rates/a/b/c.json",
        "rm -r src/rates/a/b",
        "unverified",
        "unknown",
        ["maybe_removed"],
    ),
    "ignored output in a task folder": (
        f"{DIRTY}; mkdir src/rates/build; echo x > src/rates/build/a",
        "echo x > src/rates/build/b",
        "consistent",
        "none",
        [],
    ),
    "merge": (
        TWO_SIDES,
        "git merge -q --no-commit -s ours side",
        "drifted",
        "relevant",
        ["operation_in_progress"],
    ),
    "bisect": ("", "git bisect start", "drifted", "relevant", ["operation_in_progress"]),
    "cherry-pick": (
        TWO_SIDES,
        "git cherry-pick side || :",
        "drifted",
        "relevant",
        ["operation_in_progress", "became_dirty"],
    ),
    "revert": (
        OTHER_COMMIT,
        "git revert -n HEAD",
        "drifted",
        "relevant",
        ["operation_in_progress", "became_dirty"],
    ),
    "rebase": (
        "",
        "git rebase --root -f -x false || :",
        "drifted",
        "relevant",
        ["operation_in_progress", "branch_changed"],
    ),
    "conflicts": (
        f"echo a > README.md; git stash -q; {OTHER_COMMIT}",
        "git stash pop || :",
        "drifted",
        "relevant",
        ["operation_in_progress", "became_dirty"],
    ),
    "no repository": ("", "rm -rf .git", "unverified", "unknown", ["git_unreadable"]),
    "broken index": ("", "echo junk > .git/index", "unverified", "unknown", ["git_unreadable"]),
    "broken HEAD": ("", "echo junk > .git/HEAD", "unverified", "unknown", ["git_unreadable"]),
    "broken config": ("", "echo '[' > .git/config", "unverified", "unknown", ["git_unreadable"]),
}


@pytest.fixture
def client(serve):
    """With no records. test_records.py has the same scenarios with them."""
    return serve(records=False)


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(shop, ask, name):
    before, after, status, impact, expected = SCENARIOS[name]
    shop.sh(before)
    shop.hand_off()
    assert ask()["drift"]["status"] == "consistent"
    shop.sh(after)
    drift = ask()["drift"]
    found = [
        code for code in codes(drift) if name != "rebase" or code != "head_diverged"
    ]  # by the clock's second
    assert (drift["status"], drift["impact"], found) == (status, impact, expected)
    assert all(finding["message"] and finding["remedy"] for finding in ask(lang="zh")["drift"]["findings"])
    assert (ask()["decision"] == "proceed") == (status == "consistent")
    assert (ask(tolerate="unrelated")["decision"] == "proceed") == (impact in ("none", "unrelated"))


@pytest.mark.parametrize(
    ("command", "name"),
    [("git format-patch -1 --stdout side | git am", "git am"), ("git rebase --apply side", "rebase")],
)
def test_git_am_is_told_from_a_rebase_that_uses_the_same_folder(shop, ask, command, name):
    shop.sh(TWO_SIDES)
    shop.hand_off()
    shop.sh(f"{command} || :")
    assert f"a {name} is in progress" in ask()["drift"]["findings"][0]["message"].lower()


@pytest.mark.parametrize(
    ("after", "word"),
    [
        ("git commit -qam a", "1 commit after"),
        (f"git checkout -q .; {OTHER_COMMIT}", "lost"),
        ("git stash -q", "stashed"),
        ("git checkout -q .", "lost"),
    ],
)
def test_the_fate_of_uncommitted_work_is_said(shop, ask, after, word):
    shop.write("src/cart.py")
    shop.hand_off()
    shop.sh(after)
    assert word in ask()["drift"]["findings"][-1]["message"]


@pytest.mark.parametrize(
    ("named", "changed", "impact"),
    [
        ({"files": ["guide.md"]}, "docs/guide.md", "relevant"),
        ({"files": ["docs/*.md"]}, "docs/guide.md", "relevant"),
        ({"files": ["docs/**/*.md"]}, "docs/guide.md", "relevant"),
        ({"files": ["docs/{guide,faq}.md"]}, "docs/guide.md", "relevant"),
        ({"files": ["docs"]}, "docs/guide.md", "relevant"),
        ({"files": ["Docs/Guide.md#L3"]}, "docs/guide.md", "relevant"),
        ({"files": ["/old/machine/shop/docs/guide.md"]}, "docs/guide.md", "relevant"),
        ({"files": ["~/code/shop/docs/guide.md"]}, "docs/guide.md", "relevant"),
        ({"files": ["shop/docs/guide.md"]}, "docs/guide.md", "relevant"),
        ({"files": ["lib/.../Cart.java"]}, "lib/a/b/Cart.java", "relevant"),
        ({"step": "See @docs/guide.md"}, "docs/guide.md", "relevant"),
        ({"step": "Ship\n### Known issues\n- `docs/guide.md` is old"}, "docs/guide.md", "relevant"),
        ({"more": "spec: [README.md, docs/guide.md]\n"}, "docs/guide.md", "relevant"),
        ({"completed": "a\n## Key files\n- docs/My Notes.md: notes"}, "docs/My Notes.md", "relevant"),
        ({"files": ["app/[id]/page.tsx"]}, "app/[id]/page.tsx", "relevant"),
        ({"more": "spec: docs/guide.md\n"}, "docs/guide.md", "relevant"),
        ({"completed": "已更新docs/guide.md的说明"}, "docs/guide.md", "relevant"),
        ({"step": "Run `lint docs/guide.md::intro`"}, "docs/guide.md", "relevant"),
        ({}, "vendor/src/cart.py", "unrelated"),
        ({}, "src/cart.py.orig", "unrelated"),
        ({}, "src/rates-old/a", "unrelated"),
        ({"files": ["gone.py"], "completed": "a", "stop": "b", "step": "c"}, "README.md", "unknown"),
    ],
)
def test_impact_goes_by_the_tasks_paths(shop, ask, named, changed, impact):
    shop.hand_off(**named)
    shop.commit("change", changed)
    assert ask()["drift"]["impact"] == impact


def test_an_edit_behind_a_link_or_to_an_ignored_task_file_counts(shop, ask):
    shop.sh("ln -s docs/guide.md GUIDE.md; echo a > run.log; git add -A; git commit -qm link")
    shop.hand_off(files=["GUIDE.md", "run.log"])
    shop.write("run.log")
    assert (codes(ask()["drift"]), ask()["drift"]["impact"]) == (["edited_after_handoff"], "relevant")
    shop.hand_off(files=["GUIDE.md"])
    shop.write("docs/guide.md")
    assert (codes(ask()["drift"]), ask()["drift"]["impact"]) == (["became_dirty"], "relevant")


@pytest.mark.parametrize("git", [True, False])
def test_a_file_named_without_its_folder_may_have_been_removed_from_any(root, ask, git):
    shop = Workspace.make(root / "shop", git=git)
    shop.sh(f"{DIRTY}; echo x > docs/draft.md")
    shop.hand_off(files=["draft.md"], step="Go on", git=git)
    assert ask()["decision"] == "proceed"
    shop.sh("rm docs/draft.md")
    assert codes(ask()["drift"]) == ["maybe_removed"]


def test_a_workspace_that_an_outer_repository_ignores_is_checked_by_time(root, ask):
    Workspace.make(root, files={".gitignore": "/shop\n"})
    shop = Workspace.make(root / "shop", git=False)
    shop.hand_off()
    assert ask()["decision"] == "proceed"
    shop.write("src/rates/eur.json")
    assert (codes(ask()["drift"]), ask()["drift"]["impact"]) == (["edited_after_handoff"], "relevant")


@pytest.mark.parametrize("with_fingerprint", [False, True])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("echo x >> src/cart.py", "edited_after_handoff"),
        ("rm src/cart.py", "maybe_removed"),
        ("rm src/rates/eur.json", "maybe_removed"),
    ],
)
def test_neither_a_clean_tree_nor_a_fingerprint_vouches_for_an_ignored_workspace(
    root, ask, client, with_fingerprint, change, expected
):
    Workspace.make(root, files={".gitignore": "/shop\n"})
    shop = Workspace.make(root / "shop", git=False)
    fingerprint = client.get("/v1/state?workspace=shop").json["fingerprint"] if with_fingerprint else None
    shop.hand_off(fingerprint=fingerprint)
    assert (ask()["decision"], ask()["drift"]["basis"]) == ("proceed", "timestamps")
    assert codes(ask(content=shop.text(fingerprint=fingerprint))["drift"]) == ["not_recorded"]
    shop.sh(change)
    assert (ask()["decision"], codes(ask()["drift"])) == ("confirm", [expected])


def test_committing_the_file_that_was_uploaded_is_no_drift(shop, ask):
    text = shop.text()
    shop.write("HANDOFF.md", text)
    shop.commit("hand off")
    assert ask(content=text)["decision"] == "proceed"
    assert ask(content=f"{text}- `make`\n")["drift"]["status"] == "drifted"


def test_lists_are_cut_with_the_true_total_beside_them(shop, ask):
    shop.hand_off()
    shop.sh(
        "for n in $(seq 55); do git commit -q --allow-empty -m c$n; done; mkdir a; cd a; touch $(seq 250)"
    )
    shop.commit("last", "src/cart.py")
    finding = ask()["drift"]["findings"][0]
    assert (len(finding["commits"]), finding["commits_total"], finding["commits"][0]["subject"]) == (
        50,
        56,
        "last",
    )
    assert (len(finding["paths"]), finding["paths_total"], finding["paths"][0]) == (200, 251, "src/cart.py")


def test_a_hash_matches_at_any_length_and_case(shop, ask):
    for head in (shop.git("rev-parse", "HEAD"), shop.git("rev-parse", "HEAD")[:9].upper()):
        shop.hand_off(head=head)
        assert ask()["drift"]["status"] == "consistent"


@pytest.mark.parametrize("missing", [{"git": False}, {"head": None}, {"head": '""'}])
def test_what_is_not_recorded_is_unverified(shop, ask, missing):
    shop.hand_off(**missing)
    assert (ask()["drift"]["status"], codes(ask()["drift"])) == ("unverified", ["not_recorded"])


def test_uploaded_content_needs_a_fingerprint_for_dirty_work(shop, ask, client):
    assert ask(content=shop.text())["decision"] == "proceed"
    shop.sh(DIRTY)
    assert codes(ask(content=shop.text())["drift"]) == ["not_recorded"]
    fingerprint = client.get("/v1/state?workspace=shop").json["fingerprint"]
    assert ask(content=shop.text(fingerprint=fingerprint))["decision"] == "proceed"


@pytest.mark.parametrize("setup", ["true", DIRTY])
def test_a_fingerprint_does_not_vouch_for_an_ignored_task_file(shop, ask, client, setup):
    shop.sh(f"{setup}; echo a > run.log; echo a > other.log")
    shop.hand_off(files=["run.log"], fingerprint=client.get("/v1/state?workspace=shop").json["fingerprint"])
    shop.write("other.log")
    assert ask()["decision"] == "proceed"
    shop.write("run.log")
    assert (codes(ask()["drift"]), ask()["drift"]["impact"]) == (["edited_after_handoff"], "relevant")


@pytest.mark.parametrize("named", ["src/cart.py", "linked/cart.py", "../lib/tax.py"])
def test_a_fingerprint_vouches_for_a_tracked_file_however_it_is_named(root, ask, client, named):
    outer = Workspace.make(root, files={"lib/tax.py": "a\n"})
    shop = Workspace.make(root / "shop", git=False)
    outer.sh("ln -s src shop/linked; git add -A; git commit -qm shop")
    shop.hand_off(files=[named], fingerprint=client.get("/v1/state?workspace=shop").json["fingerprint"])
    shop.sh(f"touch {named}")
    assert codes(ask()["drift"]) == []


def test_the_fingerprint_is_exact_and_survives_a_copy(shop, root, ask, client):
    shop.sh(DIRTY)
    shop.hand_off(fingerprint=client.get("/v1/state?workspace=shop").json["fingerprint"])
    shop.sh("touch src/cart.py; git add -A")
    shutil.copytree(shop.path, root / "copy")
    for workspace in ("shop", "copy"):
        drift = ask(workspace=workspace)["drift"]
        assert (drift["status"], drift["basis"]) == ("consistent", "fingerprint")
    shop.sh("git checkout -q HEAD README.md")  # which the check by time cannot see
    assert codes(ask()["drift"]) == ["fingerprint_changed"]


def test_a_handoff_touched_later_or_dated_ahead_hides_no_edit(shop, ask):
    shop.sh(DIRTY)
    shop.hand_off()
    os.utime(shop.path / ".agent/handoff" / SNAPSHOT, (time.time() + 9999,) * 2)
    shop.sh("sleep 0.02; echo more >> src/cart.py; sleep 0.02; touch .agent/handoff/latest.md")
    assert codes(ask()["drift"]) == ["edited_after_handoff"]


@pytest.mark.parametrize(
    ("after", "status", "expected"),
    [
        ("echo x > README.md", "not_applicable", []),
        ("echo x > src/cart.py", "drifted", ["edited_after_handoff"]),
        ("echo x > src/rates/eur.json", "drifted", ["edited_after_handoff"]),
        ("rm src/money.py", "unverified", ["maybe_removed"]),
        ("git init -q", "unverified", ["maybe_removed", "not_recorded"]),
    ],
)
def test_without_git_the_tasks_files_are_checked_by_time(root, ask, after, status, expected):
    shop = Workspace.make(root / "shop", git=False)
    shop.hand_off(git=False)
    assert ask()["decision"] == "proceed"
    shop.sh(after)
    assert (ask()["drift"]["status"], codes(ask()["drift"])) == (status, expected)


def test_branch_stands_in_only_for_a_detached_head(shop, ask):
    shop.hand_off()
    assert ask(branch="other")["drift"]["status"] == "consistent"
    shop.git("checkout", "-q", "--detach")
    assert [ask(branch=name)["drift"]["status"] for name in ("main", "other")] == ["consistent", "drifted"]


def test_expect_head(shop, ask, client):
    shop.hand_off()
    assert ask(expect_head=shop.git("rev-parse", "--short", "HEAD"))["decision"] == "proceed"
    response = client.get("/v1/drift?workspace=shop&expect_head=0000000")
    assert (response.status_code, response.json["code"]) == (409, "state_changed")


def test_max_age_goes_by_the_file_or_else_by_created(shop, ask):
    shop.hand_off()
    assert ask(max_age=3600)["reasons"] == []
    os.utime(shop.path / ".agent/handoff" / SNAPSHOT, (time.time() - 7200,) * 2)
    assert ask(max_age=3600)["reasons"] == ["too_old"]
    assert ask(max_age=3600, content=shop.text().replace("2026-12-24", "2020-01-01"))["reasons"] == [
        "too_old"
    ]


def test_state_id_follows_the_state_and_not_the_options(shop, ask, serve):
    shop.sh(DIRTY)
    shop.hand_off()
    seen = {ask()["state_id"]}
    assert {ask(lang="zh", immediate=False, tolerate="unrelated", branch="x")["state_id"]} == seen
    assert {ask(using=serve(watch=False, records=False))["state_id"]} == seen
    for change in (
        "echo 1 >> src/cart.py",
        "echo 2 >> src/cart.py",
        "echo >> .agent/handoff/latest.md",
        "git checkout -qb b",
    ):
        shop.sh(change)
        assert ask()["state_id"] not in seen
        seen.add(ask()["state_id"])
