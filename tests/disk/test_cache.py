"""The cache's own rules, on real folders and the real kernel."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from handoff_pickup import limits
from handoff_pickup.disk import cache
from handoff_pickup.disk.cache import Policy, ScanCache, open_inotify
from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.files import signature
from handoff_pickup.disk.mount import Mount
from handoff_pickup.errors import Problem
from tests.builder import tick
from tests.server import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux only")

DISK = Disk(Mount("/"))


@pytest.fixture
def make_cache():
    inotify = open_inotify()
    yield lambda wait_seconds=30, **policy: ScanCache(
        DISK, inotify, wait_seconds, Policy(**{"size_of": lambda value: 1} | policy)
    )
    inotify.close()


@pytest.fixture
def note(root):
    (root / "note").write_text("one")
    tick()
    tick()
    return root / "note"


def reading(file):
    def scan(disk):
        disk.start_at(str(file.parent))
        return disk.read_small(str(file))

    return scan


class HeldScan:
    """A scan that has read the file and does not finish until it is let go."""

    def __init__(self, file):
        self.read = reading(file)
        self.has_read = threading.Event()
        self.let_go = threading.Event()
        self.runs = 0

    def __call__(self, disk):
        self.runs += 1
        value = self.read(disk)
        self.has_read.set()
        assert self.let_go.wait(30)
        return value


def test_a_value_is_kept_until_its_folder_changes(make_cache, note):
    answers = []
    kept = make_cache(on_answer=answers.append)
    assert [kept.get("a", reading(note)), kept.get("a", reading(note)), kept.kept("a")] == ["one"] * 3
    note.write_text("two")
    assert (kept.kept("a"), kept.get("a", reading(note))) == (None, "two")
    assert answers == [False, True, True, False]


def test_a_change_during_the_scan_is_not_taken_for_seen(make_cache, note):
    def scan(disk):
        value = reading(note)(disk)
        note.write_text("two")
        kept.kept("other")
        kept.get("other", reading(note))  # this drains the kernel's queue while our scan is running
        return value

    kept = make_cache()
    assert kept.get("a", scan) == "one"
    assert kept.get("a", reading(note)) == "two"


def test_a_file_that_changed_between_its_reading_and_its_stat_check_is_not_kept(make_cache, note):
    def scan(disk):
        value = note.read_text()  # as Git reads its configuration before Pickup learns the file's name
        note.write_text("two")
        disk.git_reads_file(str(note))
        return value

    kept = make_cache()
    assert (kept.get("a", scan), kept.kept("a")) == ("one", None)


def test_a_stat_check_notices_what_raises_no_event(make_cache, note):
    kept = make_cache()
    kept.get("a", lambda disk: disk.git_reads_file(str(note)) or "value")
    assert kept.kept("a") == "value"
    note.write_text("two")
    assert kept.kept("a") is None


def test_what_the_policy_refuses_is_not_kept(make_cache, note):
    kept = make_cache(may_keep=lambda value: value != "one")
    assert (kept.get("a", reading(note)), kept.kept("a")) == ("one", None)


@pytest.mark.parametrize("cause", ["an event", "distrust", "never kept"])
def test_a_value_holds_no_longer_than_the_one_it_builds_on(make_cache, note, cause):
    inner, outer = make_cache(may_keep=lambda value: cause != "never kept"), make_cache()
    outer.get("a", lambda disk: inner.get("b", reading(note), outer=disk).upper())
    assert outer.kept("a") == (None if cause == "never kept" else "ONE")
    if cause == "an event":
        note.write_text("two")
    elif cause == "distrust":
        inner.distrust("b")
    assert outer.kept("a") is None


def test_a_layout_only_value_ignores_files_and_sees_folders(make_cache, note):
    kept = make_cache(layout_only=True)
    kept.get("a", reading(note))
    note.write_text("two")
    assert kept.kept("a") == "one"
    (note.parent / "folder").mkdir()
    assert kept.kept("a") is None


def test_values_are_evicted_by_size(make_cache, note):
    kept = make_cache(size_of=lambda value: cache._KEPT_BYTES // 3)
    for key in "abcde":
        kept.get(key, reading(note))
    assert [key for key in "abcde" if kept.kept(key)] == ["c", "d", "e"]


def test_a_value_larger_than_the_cache_is_still_answered(make_cache, note):
    assert make_cache(size_of=lambda value: 2 * cache._KEPT_BYTES).get("a", reading(note)) == "one"


def watches_of_the_kernel(kept):
    with open(f"/proc/self/fdinfo/{kept._inotify._inotify.fileno()}") as info:
        return sum(line.startswith("inotify ") for line in info)


def test_the_oldest_keys_give_up_their_watches_and_their_values(make_cache, root, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_SLOTS", 2)
    kept = make_cache()
    for key in "abcd":
        (root / key).mkdir()
        (root / key / "note").write_text(key)
        kept.get(key, reading(root / key / "note"))
    assert ([key for key in "abcd" if kept.kept(key)], watches_of_the_kernel(kept)) == (["c", "d"], 2)


@pytest.mark.parametrize(("changed", "expected", "runs"), [(False, "one", 1), (True, "two", 2)])
def test_waiters_share_a_scan_only_if_it_has_every_change_they_must_see(
    make_cache, note, changed, expected, runs
):
    kept, scan = make_cache(), HeldScan(note)
    with ThreadPoolExecutor(4) as pool:
        first = pool.submit(kept.get, "a", scan)
        assert scan.has_read.wait(30)
        if changed:
            note.write_text("two")
        later = [pool.submit(kept.get, "a", scan) for _ in range(3)]
        eventually(lambda: kept._waiting["a"] == 4)
        scan.let_go.set()
        assert [each.result() for each in (first, *later)] == ["one", *[expected] * 3]
    assert scan.runs == runs


def test_without_inotify_waiters_share_only_a_scan_that_began_after_they_came(note):
    kept, scan = ScanCache(DISK, None, 30, Policy(lambda value: 1)), HeldScan(note)
    with ThreadPoolExecutor(4) as pool:
        pool.submit(kept.get, "a", scan)
        assert scan.has_read.wait(30)
        note.write_text("two")
        later = [pool.submit(kept.get, "a", scan) for _ in range(3)]
        eventually(lambda: kept._waiting["a"] == 4)
        scan.let_go.set()
        assert [each.result() for each in later] == ["two"] * 3
    assert (scan.runs, kept.kept("a")) == (2, None)


def test_past_the_cap_on_waiters_a_queue_is_refused_and_others_are_answered(make_cache, note, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_WAITING", 2)
    kept, scan = make_cache(queue_of=lambda key: key[0]), HeldScan(note)
    with ThreadPoolExecutor(2) as pool:
        waiting = [pool.submit(kept.get, "a1", scan) for _ in range(2)]
        eventually(lambda: kept._waiting["a"] == 2)
        try:
            with pytest.raises(Problem, match="Too many requests are waiting") as refusal:
                kept.get("a2", reading(note))
            assert (refusal.value.code, kept.get("b1", reading(note))) == ("overloaded", "one")
        finally:
            scan.let_go.set()
        assert [each.result() for each in waiting] == ["one", "one"]
    assert (kept.get("a2", reading(note)), kept._waiting) == ("one", {})


@pytest.mark.parametrize(("wait_seconds", "patience"), [(0.01, None), (60, 0.01)])
def test_a_slow_scan_is_not_waited_for_without_end(make_cache, note, wait_seconds, patience):
    kept, scan = make_cache(wait_seconds), HeldScan(note)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(kept.get, "a", scan)
        assert scan.has_read.wait(30)
        try:
            with pytest.raises(Problem, match="has not finished yet"):
                kept.get("a", reading(note), patience=patience)
        finally:
            scan.let_go.set()


def test_patience_counts_from_the_start_of_the_running_scan(make_cache, note, monkeypatch):
    kept, scan = make_cache(), HeldScan(note)
    with ThreadPoolExecutor(3) as pool:
        pool.submit(kept.get, "a", scan)
        assert scan.has_read.wait(30)
        try:
            patient = pool.submit(kept.get, "a", scan, patience=60)
            with pytest.raises(TimeoutError):
                patient.result(timeout=0.05)
            monkeypatch.setattr(cache, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 100))
            with pytest.raises(Problem, match="has not finished yet"):
                pool.submit(kept.get, "a", scan, patience=60).result(timeout=20)
        finally:
            scan.let_go.set()
        assert patient.result() == "one"


def test_a_kept_value_is_answered_while_its_queue_is_full(make_cache, note, monkeypatch):
    kept = make_cache()
    kept.get("a", reading(note))
    monkeypatch.setattr(cache, "_MOST_WAITING", 0)
    assert kept.get("a", reading(note)) == "one"


def test_each_value_is_measured(make_cache, note):
    kept = make_cache(size_of=lambda value: cache._KEPT_BYTES if value == "large" else 1)
    for key in ("small", "large"):
        kept.get(key, lambda disk, key=key: key)
    assert (kept.kept("small"), kept.kept("large")) == (None, "large")


def test_distrust_of_an_unknown_key_leaves_the_others_kept(make_cache, note):
    kept = make_cache()
    kept.get("a", reading(note))
    kept.distrust("unknown")
    assert kept.kept("a") == "one"


def test_a_key_is_evicted_only_when_its_last_user_has_left(make_cache, note, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_SLOTS", 1)
    kept, scan = make_cache(), HeldScan(note)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(kept.get, "a", scan)
        assert scan.has_read.wait(30)
        try:
            with pytest.raises(Problem, match="has not finished yet"):
                kept.get("a", scan, patience=0)
            kept.get("b", reading(note))
        finally:
            scan.let_go.set()
    assert kept.kept("a") == "one"
    kept.get("c", reading(note))
    assert kept.kept("a") is None


def test_what_cannot_be_watched_gives_up_its_watches_and_is_not_tried_again_soon(
    make_cache, folders, monkeypatch
):
    def scan(disk):
        for folder in folders:
            disk.git_reads_folder(folder)
        return "value"

    kept = make_cache()
    with monkeypatch.context() as patch:
        patch.setattr("handoff_pickup.disk.inotify.MOST_WATCHES", len(folders) - 1)
        assert (kept.get("a", scan), kept.kept("a"), watches_of_the_kernel(kept)) == ("value", None, 0)
    assert (kept.get("a", scan), kept.kept("a"), watches_of_the_kernel(kept)) == ("value", None, 0)


def test_the_last_value_is_given_after_a_change_unless_it_was_never_kept(make_cache, note):
    kept = make_cache(may_keep=lambda value: value == "one")
    assert kept.last_value("a") is None
    kept.get("a", reading(note))
    note.write_text("two")
    assert kept.last_value("a") == "one"
    assert (kept.get("a", reading(note)), kept.last_value("a")) == ("two", None)


def test_work_in_the_background_is_no_answer(make_cache, note):
    answers = []
    kept = make_cache(on_answer=answers.append)
    kept.get("a", reading(note), is_answer=False)
    assert (kept.kept("a", is_answer=False), answers) == ("one", [])
    assert (kept.all_kept("ab"), kept.all_kept("ab"), answers) == ({"a": "one"}, {"a": "one"}, [False, True])


def test_a_policy_may_let_kept_give_older_values_than_get(make_cache, note, monkeypatch):
    monkeypatch.setattr(limits, "KEEP_SECONDS", 0)
    inner, outer = make_cache(), make_cache(keep_seconds=3600)
    outer.get("a", lambda disk: inner.get("b", reading(note), outer=disk))
    assert (outer.kept("a"), outer.get("a", lambda disk: "again")) == ("one", "again")


def test_a_waiting_request_learns_what_its_answer_rests_on(make_cache, note):
    kept = make_cache(may_keep=lambda value: value == "one")
    with cache.collecting_dependencies() as dependencies:
        kept.get("a", reading(note))
        kept.kept("a")
        assert ([proof.holds() for proof in dependencies.proofs], dependencies.needs_polling) == (
            [True, True],
            False,
        )
        kept.get("b", lambda disk: "never kept")
    assert (dependencies.needs_polling, cache.current_wait()) == (True, None)


def test_distrust_ends_a_layout_only_value(make_cache, note):
    kept = make_cache(layout_only=True)
    kept.get("a", reading(note))
    kept.distrust("a")
    assert kept.kept("a") is None


def test_a_value_that_is_not_watched_is_read_from_the_plain_disk():
    assert ScanCache(DISK, None, 30, Policy(lambda value: 1)).get("a", lambda disk: disk) is DISK


def test_a_file_that_many_values_rest_on_is_checked_once(make_cache, note, monkeypatch):
    inner, outer, checked = make_cache(), make_cache(), []
    for key in "ab":
        outer.get(key, lambda disk: inner.get("shared", reading(note), outer=disk))
    monkeypatch.setattr(cache, "signature", lambda path: checked.append(path) or signature(path))
    assert (outer.all_kept("ab"), checked) == ({"a": "one", "b": "one"}, [str(note.parent)])
