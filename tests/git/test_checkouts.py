"""Every kind of checkout that people mount, and all that a repository could make Git run."""

import json
import os
import shutil
import sys
import time

import pytest

from handoff_pickup.app.pickup import Pickup
from handoff_pickup.errors import Problem
from handoff_pickup.git.runner import OLDEST_GIT
from handoff_pickup.schemas import outputs
from handoff_pickup.schemas.bodies import verdict_body
from handoff_pickup.settings import Settings
from handoff_pickup.verdict.model import Options
from handoff_pickup.workspace.resolve import Selection
from tests.builder import FILES, Workspace, codes, everything_in
from tests.installed_git import needs_git

LFS_POINTER = "sh -c 'cat >/dev/null; echo pointer'"

# Each script runs in an empty root beside `../origin`, and leaves a workspace at `shop`.
CHECKOUTS = {
    "shallow": "git clone -q --depth 1 file://$PWD/../origin shop",
    "partial": "git clone -q --filter=blob:none file://$PWD/../origin shop",
    "sparse": "git clone -q ../origin shop; cd shop; git sparse-checkout set src tests",
    "sparse index": "git clone -q ../origin shop; cd shop; git sparse-checkout set --sparse-index src tests",
    "split index": "git clone -q ../origin shop; cd shop; git config core.splitIndex true; "
    "git update-index --split-index",
    "index version 4": "git clone -q -c feature.manyFiles=true ../origin shop",
    "detached": "git clone -q ../origin shop; cd shop; git checkout -q --detach",
    "no commits": "cp -r ../origin shop; cd shop; rm -rf .git; git init -q",
    "sha-256": "cp -r ../origin shop; cd shop; rm -rf .git; git init -q --object-format=sha256; "
    "git add -A; git commit -qm a",
    "copied": "cp -r ../origin shop",
    "linked worktree": "git clone -q ../origin main; git -C main worktree add -q ../shop",
    "separate git folder": "git clone -q --separate-git-dir store ../origin shop",
    "borrowed objects": "git clone -q ../origin main; git clone -q --shared main shop",
    "monorepo": "git init -q; cp -r ../origin shop; rm -rf shop/.git; git add -A; git commit -qm a",
    "submodule itself": "git init -q; git submodule -q add $PWD/../origin shop; git commit -qm a",
    "task in a submodule": "git clone -q ../origin lib; git clone -q ../origin shop; cd lib; git rm -rq .; "
    "cp -r ../shop/src/* .; git add -A; git commit -qm a; cd ../shop; git rm -rq src; "
    "git submodule -q add $PWD/../lib src; git config submodule.src.ignore all; git commit -qam a",
    "held index.lock": "git clone -q ../origin shop; touch shop/.git/index.lock",
    "assume-unchanged": "git clone -q ../origin shop; "
    "cd shop; git update-index --assume-unchanged src/cart.py",
    "skip-worktree": "git clone -q ../origin shop; git -C shop update-index --skip-worktree src/cart.py",
    "lax stat checks": "git clone -q -c core.ignoreStat=true -c core.trustctime=false ../origin shop",
    "crlf": "git clone -q -c core.autocrlf=true ../origin shop; touch shop/src/*.py",
    "relative worktree": "git clone -q ../origin main; git -C main worktree add -q --relative-paths ../shop",
    "reftable": "git clone -q --ref-format=reftable ../origin shop",
}
MADE_SINCE_GIT = {"sparse index": (2, 35), "reftable": (2, 45), "relative worktree": (2, 48)}


@pytest.fixture
def origin(tmp_path):
    origin = Workspace.make(tmp_path / "origin")
    origin.commit("second", "README.md")
    origin.git("config", "uploadpack.allowFilter", "true")
    return origin


def without_shared_index_times(state):
    """Git touches the shared half of a split index, and a sparse index's packs, even to read them."""
    touched = ("sharedindex.", "/objects/")
    return {
        path: data if any(part in str(path) for part in touched) else (at, data)
        for path, (at, data) in state.items()
    }


@pytest.mark.usefixtures("origin")
@pytest.mark.parametrize("name", CHECKOUTS)
def test_a_checkout_is_consistent_until_a_task_file_changes_and_is_never_written_to(root, ask, client, name):
    needs_git(*MADE_SINCE_GIT.get(name, OLDEST_GIT))
    Workspace(root).sh(CHECKOUTS[name])
    shop = Workspace(root / "shop")
    shop.hand_off()
    assert (ask()["drift"]["findings"], ask()["decision"]) == ([], "proceed")
    shop.write("src/cart.py", "total = 2\n")
    before = without_shared_index_times(everything_in(root))
    drift = ask()["drift"]
    assert (drift["status"], drift["impact"], drift["findings"][0]["paths"][0]) == (
        "drifted",
        "relevant",
        "src/cart.py",
    )
    assert "src/cart.py" in [file["path"] for file in client.get("/v1/changes?workspace=shop").json["files"]]
    assert without_shared_index_times(everything_in(root)) == before


@pytest.mark.usefixtures("origin")
@pytest.mark.parametrize(
    "name", ["linked worktree", "separate git folder", "borrowed objects", "task in a submodule"]
)
def test_host_paths_in_git_files_are_mapped(root, tmp_path, serve, ask, name):
    host = tmp_path / "host"
    host.mkdir()
    Workspace(host).sh(CHECKOUTS[name])
    if name == "task in a submodule":
        (host / "shop/src/.git").write_text(f"gitdir: {host}/shop/.git/modules/src\n")
    Workspace(host / "shop").hand_off()
    host.replace(root)
    unmapped = ask()["drift"]
    assert unmapped["status"] == "unverified"
    assert "PICKUP_HOST_ROOT" in unmapped["findings"][0]["remedy"]
    mapped = serve(host_root=str(host))
    assert ask(using=mapped)["drift"]["findings"] == []
    Workspace(root / "shop").write("src/cart.py")
    assert ask(using=mapped)["drift"]["impact"] == "relevant"


def test_a_monorepos_other_folders_are_unrelated_and_its_top_must_be_in_the_root(root, ask, serve):
    mono = Workspace.make(
        root, files={f"{folder}/{name}": text for folder in ("shop", "web") for name, text in FILES.items()}
    )
    Workspace(root / "shop").hand_off()
    mono.commit("web", "web/src/cart.py")
    finding = ask()["drift"]["findings"][0]
    assert (finding["impact"], finding["paths"]) == ("unrelated", ["../web/src/cart.py"])
    assert codes(ask(using=serve(root=str(root / "shop")), workspace=".")["drift"]) == ["git_unreadable"]


@pytest.mark.usefixtures("origin")
def test_a_commit_inside_a_submodule_is_seen(root, ask):
    Workspace(root).sh(CHECKOUTS["task in a submodule"])
    Workspace(root / "shop").hand_off(files=["cart.py"], completed="a", stop="b", step="c")
    Workspace(root / "shop/src").commit("inner", "cart.py")
    assert (codes(ask()["drift"]), ask()["drift"]["impact"]) == (["became_dirty"], "relevant")


@pytest.mark.parametrize("before", ["", "git checkout -q --detach", "git commit -q --allow-empty -m a"])
def test_a_submodule_that_moves_is_seen_in_a_tree_that_was_dirty_already(root, origin, ask, before):
    Workspace(root).sh(CHECKOUTS["task in a submodule"])
    shop, inner = Workspace(root / "shop"), Workspace(root / "shop/src")
    inner.sh(before)
    shop.write("README.md")
    shop.hand_off()
    shop.git("status")
    assert ask()["decision"] == "proceed"
    inner.git("commit", "-q", "--allow-empty", "-m", "later")
    assert (codes(ask()["drift"]), ask()["drift"]["impact"]) == (["edited_after_handoff"], "relevant")


def test_a_path_may_be_written_from_a_monorepos_top(root, ask):
    top = Workspace.make(root, files={"apps/api/a.py": "", "apps/api/b.py": "", "libs/ui/c.ts": ""})
    Workspace(root / "apps/api").hand_off(files=["a.py", "apps/api/b.py", "libs/ui/c.ts"])
    for changed in ("apps/api/b.py", "libs/ui/c.ts"):
        top.write(changed)
        assert ask(workspace="apps/api")["drift"]["impact"] == "relevant"
        top.git("checkout", ".")


def test_a_shallow_clone_says_why_the_commit_is_unknown(root, origin, ask):
    text = origin.text()
    origin.commit("third", "README.md")
    Workspace(root).sh(CHECKOUTS["shallow"])
    Workspace(root / "shop").hand_off(text)
    assert "only part of the history" in ask()["drift"]["findings"][0]["message"]
    Workspace(root / "shop").git("fetch", "-q", "--unshallow")
    assert codes(ask()["drift"]) == ["head_ahead"]


def test_a_partial_clone_fetches_nothing(root, origin, ask):
    text = origin.text()
    origin.commit("third", "README.md")
    Workspace(root).sh("git clone -q --filter=tree:0 file://$PWD/../origin shop")
    Workspace(root / "shop").hand_off(text)
    before = everything_in(root)
    assert (codes(ask()["drift"]), ask()["drift"]["impact"]) == (["head_ahead"], "unknown")
    assert everything_in(root) == before


def test_hiding_untracked_files_hides_nothing(shop, ask):
    shop.git("config", "status.showUntrackedFiles", "no")
    shop.hand_off()
    shop.write("docs/rounding.md")
    assert codes(ask()["drift"]) == ["became_dirty"]


def test_an_edit_that_was_hidden_before_the_handoff_is_no_drift(shop, ask):
    shop.sh("git update-index --skip-worktree src/cart.py; echo local > src/cart.py")
    shop.hand_off()
    assert ask()["drift"]["status"] == "consistent"
    shop.sh("rm src/cart.py")
    assert codes(ask()["drift"]) == ["work_lost"]


def test_the_operators_ignore_file_applies(shop, serve, ask, tmp_path):
    shop.hand_off()
    shop.write(".DS_Store")
    (tmp_path / "ignore").write_text(".DS_Store\n")
    assert ask()["drift"]["status"] == "drifted"
    assert ask(using=serve(git_excludes=str(tmp_path / "ignore")))["drift"]["status"] == "consistent"


@pytest.mark.parametrize("real_lfs", [False, True])
def test_a_filtered_file_is_unchanged_by_size_and_mtime_or_else_unverified(shop, root, ask, real_lfs):
    if not real_lfs:
        shop.git("config", "filter.lfs.clean", LFS_POINTER)
    elif shutil.which("git-lfs") or os.environ.get("REQUIRE_ALL_TESTS"):
        shop.git("lfs", "install", "--local")
    else:
        pytest.skip("git-lfs is not installed")
    shop.write(".gitattributes", "*.bin filter=lfs -text\n")
    shop.commit("model", "model.bin")
    shop.hand_off()
    copy = Workspace(shutil.copytree(shop.path, root / "copy"))
    assert [ask(workspace=name)["drift"]["status"] for name in ("shop", "copy")] == ["consistent"] * 2
    copy.write("model.bin", "other\n")
    drift = ask(workspace="copy")["drift"]
    assert (drift["status"], drift["findings"][0]["paths"]) == ("unverified", ["model.bin"])


ODD_NAMES = {
    "a b.py": "a b.py",
    "购物车.py": "购物车.py",
    "-x.py": "-x.py",
    ":(top)a": ":(top)a",
    'q"\n.py': 'q"\n.py',
}
ODD_NAMES |= {os.fsdecode(b"caf\xe9.py"): "caf\\xe9.py"} if sys.platform == "linux" else {}


@pytest.mark.parametrize("name", ODD_NAMES, ids=ascii)
def test_odd_file_names(shop, ask, client, name):
    shop.hand_off(files=["src/cart.py", "a b.py", "购物车.py"])
    shop.commit("add", name)
    shop.write(name, "edited\n")
    impact = "relevant" if name in ("a b.py", "购物车.py") else "unrelated"
    found = [(finding["impact"], finding["paths"]) for finding in ask()["drift"]["findings"]]
    assert found == [(impact, [ODD_NAMES[name]])] * 2
    assert "+edited" in client.get("/v1/changes?workspace=shop").json["diff"]


def test_nothing_that_a_repository_configures_is_run(root, origin, tmp_path, ask, client):
    Workspace(root).sh(CHECKOUTS["task in a submodule"])
    shop, inner = Workspace(root / "shop"), Workspace(root / "shop/src")
    shop.hand_off()
    shop.commit("ahead", "README.md")
    signed = shop.git("cat-file", "commit", "HEAD").replace(
        "\n\n", "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n\n", 1
    )
    (tmp_path / "commit").write_text(signed + "\n")
    shop.git("update-ref", "HEAD", shop.git("hash-object", "-t", "commit", "-w", tmp_path / "commit"))
    trap = tmp_path / "hooks/post-index-change"
    trap.parent.mkdir()
    trap.write_text(f"#!/bin/sh\necho $0 $@ >> {tmp_path}/ran\n")
    trap.chmod(0o755)
    (tmp_path / "included").write_text(f'[filter "a=b.c"]\nclean = {trap}\nrequired = true\n')
    for workspace in (shop, inner):
        workspace.write(".gitattributes", "*.md filter=a=b.c\ncart.py filter=p\n*.py diff=d\n")
        programs = (
            "core.fsmonitor",
            "core.pager",
            "filter.p.process",
            "diff.d.textconv",
            "diff.d.command",
            "diff.external",
            "gpg.program",
        )
        settings = dict.fromkeys(programs, trap) | {
            "core.hooksPath": trap.parent,
            "log.showSignature": "true",
        }
        for key, value in (
            settings | {"include.path": tmp_path / "included", "diff.submodule": "diff"}
        ).items():
            workspace.git("config", key, value)
    for name in ("docs/guide.md", "tests/test_cart.py", "src/cart.py", "src/money.py"):
        shop.write(name, FILES[name].upper())
    assert codes(ask()["drift"])[:2] == ["head_ahead", "became_dirty"]
    assert "+CENTS = 1" in client.get("/v1/changes?workspace=shop").json["diff"]
    assert not (tmp_path / "ran").exists()
    shop.git("status", check=False)
    assert (tmp_path / "ran").exists()  # the traps were live


def test_a_configured_work_tree_or_inherited_git_dir_redirects_nothing(shop, origin, ask, monkeypatch):
    shop.hand_off()
    shop.git("config", "core.worktree", origin.path)
    for name in ("GIT_DIR", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"):
        monkeypatch.setenv(name, str(origin.path / ".git"))
    assert ask()["drift"]["findings"] == []


def test_the_private_index_is_one_per_repository_and_misses_no_same_second_edit(shop, serve, ask, tmp_path):
    client = serve(watch=False)
    for number in range(5):
        shop.write("src/cart.py", f"total = {number}\n")
        shop.commit()
        shop.hand_off()
        assert ask(using=client)["drift"]["status"] == "consistent"
        shop.write("src/cart.py", "total = x\n")
        assert ask(using=client)["drift"]["status"] == "drifted"
    assert len(os.listdir(tmp_path / "state/indexes")) == 1


def test_index_copies_are_bounded_in_size(root, serve, ask, tmp_path, monkeypatch):
    monkeypatch.setattr("handoff_pickup.limits.INDEX_COPIES_BYTES", 4000)
    for number in range(8):
        Workspace.make(root / str(number)).hand_off()
        assert ask(workspace=str(number))["decision"] == "proceed"
    assert 0 < sum(path.stat().st_size for path in (tmp_path / "state/indexes").iterdir()) <= 4000


def as_another_user(root):
    """The verdict, or the problem's code, in a child process that owns nothing here."""
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            if os.geteuid() == 0:
                os.setgroups([])
                os.setgid(65534)
                os.setuid(65534)
            os.environ["GIT_CONFIG_GLOBAL"] = os.devnull
            try:
                verdict = Pickup(Settings(str(root), watch=False)).verdict(Selection("shop"), Options())
                result = verdict_body(outputs.Verdict, verdict)["drift"]
            except Problem as problem:
                result = {"status": problem.code}
            os.write(writer, json.dumps(result).encode())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(pid, 0)
    with os.fdopen(reader) as pipe:
        return json.load(pipe)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    ("closed", "status"),
    [
        (None, "consistent"),
        ("src/cart.py", "unverified"),
        ("docs", "unverified"),
        ("src/rates", "unverified"),
        (".git", "unverified"),
        (".git/index", "unverified"),
        (".git/refs/heads/main", "unverified"),
        (".agent/handoff/latest.md", "unreadable"),
        (".agent", "unreadable"),
    ],
)
def test_another_owner_and_unreadable_files(public_folder, closed, status):
    shop = Workspace.make(public_folder / "shop")
    shop.hand_off()
    if closed:
        (shop.path / closed).chmod(0)
        if closed == "src/cart.py":
            os.utime(shop.path / closed, (time.time() + 5,) * 2)
    drift = as_another_user(public_folder)
    assert drift["status"] == status
    if status == "unverified":
        assert set(codes(drift)) == {"git_unreadable"}
