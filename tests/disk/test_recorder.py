"""A proof holds until something that its scan named has changed."""

import os
import time
from pathlib import Path

import pytest

from handoff_pickup import limits
from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.files import signature
from handoff_pickup.disk.mount import Mount
from handoff_pickup.disk.recorder import Recorder, Watches, plan_rechecks
from handoff_pickup.disk.watches import Scope
from tests.builder import Workspace, tick


@pytest.fixture
def record(kernel):
    """Starts another scan of the same value."""
    watches = Watches(Scope())
    return lambda: Recorder(kernel, watches)


@pytest.fixture
def ends_proof(kernel):
    """Whether a new file in the folder ends the scan's proof, which must hold until then."""

    def check(recorder, folder):
        proof = recorder.proof()
        kernel.drain()
        assert proof.holds()
        Path(folder, "new").touch()
        kernel.drain()
        return not proof.holds()

    return check


def test_a_change_before_the_scan_does_not_end_its_proof(record, root, ends_proof):
    record().folder(str(root))
    (root / "earlier").touch()
    assert ends_proof(record(), root)


@pytest.mark.parametrize("folder", ["", "a", "a/deep", "c"])
def test_a_folder_that_git_reads_with_all_below_is_watched_on_each_level(
    record, root, folders, ends_proof, folder
):
    (root / "a/deep").mkdir()
    recorder = record()
    Disk(Mount("/"), recorder=recorder).git_reads_folder(str(root), and_below=True)
    assert ends_proof(recorder, root / folder)


@pytest.mark.parametrize("changed", ["nothing", "the rules", "the layout", "the top"])
def test_a_tree_is_gone_through_again_only_after_a_change(record, folders, ends_proof, changed):
    top, rules = folders[0], "rules"
    record().tree(top, rules, folders[:1])
    if changed == "the rules":
        rules = "other rules"
    elif changed == "the layout":
        os.mkdir(f"{top}/folder")
    elif changed == "the top":
        top = folders[1]
    recorder = record()
    recorder.tree(top, rules, folders)
    assert ends_proof(recorder, folders[2]) is (changed != "nothing")


def test_a_folder_made_while_a_tree_is_gone_through_is_watched_by_the_next_scan(
    kernel, record, root, ends_proof
):
    recorder = record()
    recorder.folder(str(root))
    (root / "late").mkdir()
    kernel.drain()
    recorder.tree(str(root), "rules", [str(root)])
    recorder = record()
    recorder.tree(str(root), "rules", [str(root), str(root / "late")])
    assert ends_proof(recorder, root / "late")


def test_one_unwatchable_folder_leaves_no_proof_and_its_tree_is_tried_again(
    kernel, record, folders, ends_proof, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(kernel, "_is_remote", lambda folder: folder == folders[1])
        recorder = record()
        recorder.tree(folders[0], "rules", folders)
        recorder.folder(folders[2])
        assert recorder.proof() is None
    recorder = record()
    recorder.tree(folders[0], "rules", folders)
    assert ends_proof(recorder, folders[1])


def test_the_folder_that_takes_the_place_of_a_watched_one_is_watched(record, root, ends_proof):
    top = str(root / "team/shop")

    def scan():
        recorder = record()
        recorder.file(top)
        recorder.tree(top, "rules", [top])
        return recorder

    os.makedirs(top)
    first = scan().proof()
    scan()
    assert first.holds()
    (root / "team").rename(root / "old")
    os.makedirs(top)
    assert not first.holds()
    assert ends_proof(scan(), top)


def test_a_file_is_held_to_what_it_was_when_the_scan_first_named_it(record, root):
    recorder = record()
    recorder.file(str(root / "config"))
    (root / "config").touch()
    recorder.file(str(root / "config"))
    assert not recorder.proof().holds()


@pytest.mark.parametrize(("age_ms", "has_proof"), [(-1000, False), (10, False), (1000, True)])
def test_a_file_that_may_have_changed_during_the_scan_leaves_no_proof(
    record, root, monkeypatch, age_ms, has_proof
):
    (root / "config").touch()
    monkeypatch.setattr(time, "time_ns", lambda: (root / "config").stat().st_ctime_ns + age_ms * 10**6)
    recorder = record()
    recorder.file(str(root / "config"))
    assert (recorder.proof() is not None) is has_proof


def test_a_proof_expires(record, monkeypatch):
    proof = record().proof()
    assert proof.holds()
    monkeypatch.setattr(limits, "KEEP_SECONDS", 0)
    assert not proof.holds()


def test_a_scan_and_each_use_of_its_proof_keep_the_scope_from_being_idle(record):
    before = time.monotonic()
    proof = record().proof()
    assert proof.scope.used_at >= before
    proof.scope.used_at = 0
    assert (proof.holds(), proof.scope.used_at >= before) == (True, True)


@pytest.mark.parametrize(
    ("before", "change"),
    [
        ("", "echo new > top/deep/config"),
        ("", "mv top old; cp -a old top"),
        ("", "mv top/deep old; cp -a old top/deep"),
        ("ln top/deep/config twin", "echo new > twin"),
        ("mv top/deep/config real; ln -s ../../real top/deep/config", "echo new > real"),
        ("rm top/deep/config; ln -s ../../real top/deep/config", "echo new > real"),
        ("mv top/deep real; ln -s real link; ln -s ../link top/deep", "cp -a real other; ln -sfn other link"),
    ],
)
@pytest.mark.parametrize("how", ["folder", "listing"])
@pytest.mark.parametrize("is_anchored", [True, False])
def test_a_file_in_a_watched_folder_is_never_changed_unnoticed(
    kernel, record, root, before, change, how, is_anchored
):
    place = Workspace(root / "team")
    place.write("top/deep/config")
    place.sh(before)
    time.sleep(0.03)
    recorder, top = record(), str(root / "team/top")
    if is_anchored:
        recorder.file(top)
    else:
        change = "mv ../team ../old; cp -a ../old ../team"
    recorder.file(f"{top}/deep/config")
    recorder.folder(top)
    getattr(recorder, how)(f"{top}/deep")
    proof = recorder.proof()
    assert proof.holds()
    place.sh("echo new > real" if "rm top" in before and not is_anchored else change)
    kernel.drain()
    assert not proof.holds()


def test_a_change_before_the_files_folder_was_watched_is_noticed(record, root):
    recorder = record()
    recorder.file(str(root))
    recorder.file(str(root / "config"))
    (root / "config").touch()
    recorder.folder(str(root))
    assert not recorder.proof().holds()


def test_an_event_shows_in_each_proof_that_relies_on_its_own(kernel, record, root):
    inner, outer = record(), Recorder(kernel, Watches(Scope()))
    inner.folder(str(root))
    outer.rely_on(inner.proof())
    assert not outer.proof().has_had_an_event()
    (root / "new").touch()
    kernel.drain()
    assert outer.proof().has_had_an_event()


@pytest.mark.parametrize("change", [Path.unlink, lambda file: file.write_text("longer")])
def test_a_rechecked_file_ends_the_proof_without_an_event(record, root, monkeypatch, change):
    (root / "file").touch()
    too_soon = record()
    monkeypatch.setattr(too_soon, "_started_ns", (root / "file").stat().st_ctime_ns)
    monkeypatch.setattr(time, "time_ns", lambda: 2**62)
    recorder = record()
    for each in (too_soon, recorder):
        each.recheck([str(root / "file"), str(root / "missing")])
    assert (too_soon.proof(), recorder.proof().holds()) == (None, True)
    change(root / "file")
    assert not recorder.proof().holds()


@pytest.mark.parametrize("position", [0, 9])
def test_a_recheck_compares_every_byte(root, monkeypatch, position):
    monkeypatch.setattr(limits, "REREAD_BYTES", 3)
    (root / "file").write_bytes(bytes(10))
    (recheck,) = plan_rechecks([str(root / "file")])
    assert recheck.holds()
    (root / "file").write_bytes(bytes(position) + b"x" + bytes(9 - position))
    assert not recheck._replace(version=signature(str(root / "file"))).holds()


@pytest.mark.parametrize(
    ("files", "size", "changed_lately", "expected"),
    [(2, 99, False, "dc"), (9, 6, False, "dcb"), (9, 5, False, "dc"), (0, 0, True, "dcb")],
)
def test_the_newest_files_are_read_again_within_the_limits(
    root, monkeypatch, files, size, changed_lately, expected
):
    for name, text in {"a": "big", "b": "12", "c": "12", "d": "12"}.items():
        (root / name).write_text(text)
        tick()
    (root / "folder").mkdir()
    monkeypatch.setattr(limits, "REREAD_FILES", files)
    monkeypatch.setattr(limits, "REREAD_BYTES", size)
    monkeypatch.setattr(limits, "HASHED_FILE_BYTES", 2)
    monkeypatch.setattr(time, "time_ns", lambda: 0 if changed_lately else 2**62)
    rechecks = plan_rechecks(map(str, sorted(root.iterdir())))
    assert [each.path[-1] for each in rechecks if each.holds()] == list("dcba")
    assert [each.path[-1] for each in rechecks if each.checksum is not None] == list(expected)


@pytest.mark.parametrize(("watched", "is_checked"), [(["", "a", "a/b"], False), (["", "a/b"], True)])
def test_a_path_needs_no_stat_check_if_every_folder_down_to_it_is_watched(record, root, watched, is_checked):
    (root / "a/b/c").mkdir(parents=True)
    recorder, path = record(), str(root / "a/b/c")
    recorder.file(str(root))
    for folder in watched:
        recorder.folder(str(root / folder))
    recorder.file(path)
    assert (path in recorder.proof().stat_checks) == is_checked


def test_a_file_that_cannot_be_read_is_rechecked_by_its_version(root, monkeypatch):
    def refuse(*_):
        raise PermissionError

    (root / "file").write_text("text")
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)  # file modes would not stop a test that runs as root
        (recheck,) = plan_rechecks([str(root / "file")])
    assert (recheck.checksum, recheck.holds()) == (None, True)
