"""`pickup check --since`."""

import json

import pytest

from tests.builder import SNAPSHOT, Workspace, everything_in
from tests.cli.branches import LATER_SNAPSHOT, commit_handoff, merge_a_later_handoff_into_main, start_branch
from tests.cli.running import run

OWN = f".agent/handoff/{SNAPSHOT}"


def check(workspace, *arguments, since="main"):
    """The exit code, and the handoff that was checked or else the code that says why none was."""
    done = run("check", f"--since={since}", "--format=json", *arguments, cwd=workspace.path)
    body = json.loads(done.stdout)
    return done.returncode, body.get("code") or body["handoff"]["path"]


def test_a_handoff_from_the_base_neither_counts_nor_supersedes(shop):
    start_branch(shop, "fix", snapshot=None)
    merge_a_later_handoff_into_main(shop)
    shop.sh("git checkout -q fix; git merge -q main")
    assert check(shop) == (0, "no_handoff")
    commit_handoff(shop)
    before = everything_in(shop.path)
    assert check(shop) == (0, OWN)
    assert everything_in(shop.path) == before
    assert "superseded" in run("check", "--handoff", SNAPSHOT, cwd=shop.path).stdout


def test_the_branch_can_retire_its_own_handoff(shop):
    shop.git("checkout", "-qb", "fix")
    shop.write("handoffs/a.md", "Supersedes: b.md\n\n## Next steps\n- Round.\n")
    shop.write("handoffs/b.md", shop.text())
    shop.commit()
    assert "error superseded" in run("check", "--since", "main", cwd=shop.path).stdout
    shop.git("rm", "-q", "handoffs/a.md")
    shop.write("handoffs/b.md", "# Handoff\n\n> **SUPERSEDED** by c.md\n\n## Next steps\n- Round.\n")
    shop.commit()
    assert "error superseded" in run("check", "--since", "main", cwd=shop.path).stdout


@pytest.mark.parametrize("script", [f"git rm -q {OWN}", f"git mv {OWN} HANDOFF.md", f"chmod +x {OWN}"])
def test_a_handoff_with_no_new_text_does_not_count(shop, script):
    commit_handoff(shop)
    shop.sh(f"git checkout -qb fix; {script}; git commit -qam Tidy")
    assert check(shop) == (0, "no_handoff")


def test_the_newest_is_checked(shop):
    start_branch(shop, "fix")
    commit_handoff(shop, LATER_SNAPSHOT)
    shop.sh(f"echo >> {OWN}; git commit -qam 'Touch up the older one'")
    assert check(shop) == (0, f".agent/handoff/{LATER_SNAPSHOT}")
    for name in ("handoffs/z.md", "docs/HANDOFF.md"):
        shop.write(name, shop.text(snapshot="261224-1930-cart-totals.md").replace("T17:30", "T19:30"))
        shop.commit()
    assert check(shop) == (0, "docs/HANDOFF.md")
    shop.sh("rm docs/HANDOFF.md")
    assert check(shop, "--allow-missing") == (3, "handoff_not_found")


def test_a_workspace_in_a_subfolder(root):
    mono = Workspace.make(root, files={"shop/src/cart.py": "a\n", "blog/index.html": "b\n"})
    mono.git("checkout", "-qb", "fix")
    commit_handoff(Workspace(root / "shop"))
    mono.commit("later", "shop/src/cart.py")
    assert [check(mono, "shop"), check(mono, "blog")] == [(1, OWN), (0, "no_handoff")]


@pytest.mark.parametrize("ref", ["nowhere", "", "--all", "^main", "main\nmain", "main:README.md"])
def test_an_unknown_ref_is_not_a_pass(shop, ref):
    assert check(shop, "--allow-missing", since=ref) == (3, "ref_unknown")


def test_a_missing_merge_base_is_not_a_pass(shop, tmp_path):
    start_branch(shop, "fix")
    shop.git("clone", "-q", "--depth=1", "--no-single-branch", f"file://{shop.path}", tmp_path / "clone")
    clone = Workspace(tmp_path / "clone")
    done = run("check", "--since", "origin/main", cwd=clone.path)
    assert (done.returncode, "git fetch --unshallow" in done.stdout) == (3, True)
    clone.git("fetch", "-q", "--unshallow")
    assert check(clone, since="origin/main") == (0, OWN)
    shop.sh("git checkout -q --orphan alone; git commit -qm Alone")
    assert check(shop) == (3, "no_merge_base")


@pytest.mark.parametrize(
    "arguments",
    [["--own-branch"], ["--since=main", "--handoff=x.md"], ["--since=main", "--url=http://"]],
)
def test_wrong_usage(shop, arguments):
    assert run("check", *arguments, cwd=shop.path).returncode == 2
