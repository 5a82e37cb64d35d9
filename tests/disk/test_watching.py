"""An unchanged workspace is answered without Git, and a changed one never from memory."""

import errno
import os
import shutil
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from handoff_pickup.app.observations import Meters
from handoff_pickup.app.pickup import Pickup
from handoff_pickup.disk import inotify
from handoff_pickup.settings import Settings
from handoff_pickup.verdict.model import Options
from handoff_pickup.workspace.resolve import Selection
from tests.builder import Workspace, tick

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux only")


class Counted:
    def __init__(self, root, **settings):
        self.calls = []
        self.pickup = Pickup(Settings(str(root), **settings), meters=Meters(git_finished=self.calls.append))

    def look(self, workspace="shop"):
        """The drift status, and whether Git was run for it."""
        self.calls.clear()
        return self.pickup.verdict(Selection(workspace), Options()).drift.status, bool(self.calls)

    def settle(self, workspace="shop"):
        tick()
        tick()
        self.look(workspace)
        assert self.look(workspace) == ("consistent", False)


@pytest.fixture
def counted(root, tmp_path):
    made = []

    def make(**settings):
        made.append(Counted(root, state_dir=str(tmp_path / "state"), **settings))
        return made[-1]

    yield make
    for each in made:
        each.pickup.close()


def test_git_runs_only_after_a_change_that_could_matter(shop, counted):
    shop.sh("mkdir -p build/deep empty/deep; git update-index --split-index")
    shop.hand_off()
    service = counted()
    service.settle()
    shop.write("build/deep/out.o")
    assert service.look() == ("consistent", False)
    shop.write("empty/deep/a")
    assert [service.look(), service.look()] == [("drifted", True), ("drifted", False)]


def test_watching_can_be_turned_off(shop, counted):
    shop.hand_off()
    service = counted(watch=False)
    assert [service.look(), service.look()] == [("consistent", True)] * 2


def test_a_renamed_parent_is_noticed_and_its_replacement_watched(root, counted):
    Workspace.make(root / "team/shop").hand_off()
    service = counted()
    service.settle("team/shop")
    shutil.copytree(root / "team", root / "new")
    Workspace(root / "new/shop").write("src/cart.py")
    (root / "team").rename(root / "old")
    (root / "new").rename(root / "team")
    assert service.look("team/shop") == ("drifted", True)
    shop = Workspace(root / "team/shop")
    shop.git("checkout", "-q", ".")
    service.settle("team/shop")
    shop.write("docs/guide.md")
    assert service.look("team/shop") == ("drifted", True)


def test_a_change_to_the_operators_ignore_file_is_noticed(shop, counted, tmp_path):
    (tmp_path / "ignore").write_text("litter/\n")
    shop.hand_off()
    (shop.path / "litter").mkdir()
    service = counted(git_excludes=str(tmp_path / "ignore"))
    service.settle()
    (tmp_path / "ignore").write_text("")
    service.settle()
    shop.write("litter/a")
    assert service.look()[0] == "drifted"


def test_a_linked_worktree_sees_its_branch_move_from_elsewhere(shop, root, counted):
    shop.git("worktree", "add", "-q", "-b", "team/topic", "../linked")
    Workspace(root / "linked").hand_off()
    shop.commit("more", "README.md")
    service = counted()
    service.settle("linked")
    shop.git("update-ref", "refs/heads/team/topic", "main")
    assert service.look("linked")[0] == "drifted"


def test_a_change_lost_to_queue_overflow_is_still_seen(shop, root, counted):
    size = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if size > 100_000:
        pytest.skip("the kernel's queue is too long to fill quickly")
    noisy = Workspace.make(root / "noisy")
    service = counted()
    for workspace in (shop, noisy):
        workspace.hand_off()
        service.settle(workspace.path.name)
    for number in range(size + 10):  # two files in turn, since the kernel merges repeats
        os.utime(noisy.path / ("README.md", ".gitignore")[number % 2])
    shop.write("new/folder/a")
    assert service.look() == ("drifted", True)
    (shop.path / "new/folder/a").unlink()
    assert service.look() == ("consistent", True)


@pytest.mark.parametrize("lack", ["watches", "kernel watches", "local file system"])
def test_what_cannot_be_watched_is_scanned_every_time(shop, counted, monkeypatch, lack):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    if lack == "watches":
        monkeypatch.setattr(inotify, "MOST_WATCHES", 8)
    elif lack == "kernel watches":
        monkeypatch.setattr(inotify.INotify, "add_watch", refuse)
    else:
        monkeypatch.setattr(inotify, "_LOCAL_FILE_SYSTEMS", {})
    shop.hand_off()
    service = counted()
    assert [service.look() for _ in range(3)] == [("consistent", True)] * 3
    shop.write("src/rates/eur.json")
    assert service.look() == ("drifted", True)


def test_a_write_that_raises_no_event_is_seen_once_the_answer_expires(shop, tmp_path, counted, monkeypatch):
    shop.hand_off()
    service = counted()
    service.settle()
    os.link(shop.path / "README.md", tmp_path / "outside")  # the task does not name it
    (tmp_path / "outside").write_text("through a hard link")
    monkeypatch.setattr("handoff_pickup.limits.KEEP_SECONDS", 0)
    assert service.look() == ("drifted", True)


@pytest.mark.parametrize(
    ("call", "number", "setting"),
    [("add_watch", errno.ENOSPC, "max_user_watches"), ("__init__", errno.EMFILE, "max_user_instances")],
)
def test_a_limit_of_the_kernel_is_logged_once(shop, counted, monkeypatch, caplog, call, number, setting):
    def refuse(*_, **__):
        raise OSError(number, os.strerror(number))

    inotify._warn_once.cache_clear()
    monkeypatch.setattr(inotify.INotify, call, refuse)
    shop.hand_off()
    assert [counted().look() for _ in range(2)] == [("consistent", True)] * 2
    (record,) = caplog.records
    assert record.levelname == "WARNING"
    assert f"Raise the sysctl fs.inotify.{setting}" in record.getMessage()


@pytest.mark.parametrize("handoff", [None, "auto"])
@pytest.mark.parametrize("log", ["app.log", "src/app.log", "src/rates/app.log", "docs/app.log"])
def test_writes_to_an_ignored_file_cause_no_look_at_all(shop, root, tmp_path, handoff, log):
    shop.write(log)
    if handoff == "auto":
        shop.write("HANDOFF.md", shop.text())
    else:
        shop.hand_off()
    tick()
    tick()
    were_kept = []
    settings = Settings(str(root), state_dir=str(tmp_path / "state"))
    with closing(Pickup(settings, meters=Meters(answered=were_kept.append))) as pickup:
        for number in range(4):
            pickup.verdict(Selection("shop", handoff), Options())
            shop.write(log, f"line {number}")
    assert were_kept == [False, True, True, True]


def test_a_write_to_an_ignored_file_counts_if_the_handoff_names_it(shop, counted):
    shop.write("results.log")
    tick()
    shop.hand_off(files=["results.log"])
    service = counted()
    service.settle()
    shop.write("results.log", "other results")
    assert service.look()[0] == "drifted"


def test_a_write_to_an_ignored_handoff_is_read(shop, ask):
    shop.commit("ignore it", ".gitignore")
    shop.write(".git/info/exclude", "HANDOFF*\n")
    for name in ("HANDOFF-2.md", "HANDOFF.md", "HANDOFF-2.md", "HANDOFF-2.md"):
        step = f"Step {time.time()}"
        shop.write(name, shop.text(step=step))
        tick()
        tick()
        assert ask(handoff="auto")["summary"]["next_steps"][0]["text"] == step


def test_a_write_counts_again_once_the_file_is_no_longer_ignored(shop, ask, client):
    shop.write("app.log")
    for rules in ("*.log\n", ""):
        shop.write(".gitignore", rules)
        tick()
        tick()
        before = client.get("/v1/state?workspace=shop").json["fingerprint"]
        shop.write("app.log", f"with {rules}")
        assert (client.get("/v1/state?workspace=shop").json["fingerprint"] == before) is bool(rules)


def test_a_recorded_file_is_still_watched_after_it_became_ignored(shop, ask):
    shop.write("data/notes.txt")
    shop.write("src/cart.py")
    tick()
    shop.hand_off()
    ask()
    shop.write(".git/info/exclude", "data/\n")
    tick()
    tick()
    assert [ask()["drift"]["status"] for _ in range(2)] == ["consistent"] * 2
    shop.write("data/notes.txt", "edited")
    assert ask()["drift"]["status"] == "drifted"


@pytest.mark.parametrize(
    ("setting", "rule"),
    [("core.excludesFile rules", "notes.txt"), ("include.path ../rules", "[core]\nexcludesFile = .git/more")],
)
def test_an_edit_to_gits_settings_in_the_working_tree_is_more_than_one_changed_file(
    shop, client, setting, rule
):
    def untracked():
        tick()
        tick()
        return {each["path"] for each in client.get("/v1/changes?workspace=shop&handoff=none").json["files"]}

    shop.sh(f"echo notes.txt > .git/more; touch notes.txt; git config {setting}")
    shop.write("rules", rule)
    assert untracked() == untracked() == {"rules"}
    shop.write("rules", "")
    assert untracked() == {"rules", "notes.txt"}
