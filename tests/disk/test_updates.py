"""A kept value is brought up to date from the changed files, but only if they are all that changed."""

import os

import pytest

from handoff_pickup.disk.cache import Policy, ScanCache
from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.mount import Mount
from handoff_pickup.disk.watches import MOST_FILES
from tests.builder import Workspace

SCANNED = "scanned in full"


@pytest.fixture
def top(root):
    (root / "outside").touch()
    return Workspace.make(root / "top", files={"a": "", "b": "", "log": ""}, git=False)


@pytest.fixture
def cache(kernel, top):
    """Its value is SCANNED, or after an update the names of the files that changed."""

    def update(earlier, paths):
        assert earlier
        names = {os.path.relpath(path, top.path) for path in paths}
        return None if "refused" in names else names

    policy = Policy(len, update=update, ignored_files=lambda value: value and {str(top.path / "log")})
    return ScanCache(Disk(Mount("/")), kernel, 30, policy)


@pytest.fixture
def get(cache, top):
    def scan(disk):
        disk.start_at(str(top.path))
        disk.git_reads_folder(str(top.path))
        return SCANNED

    assert cache.get("key", scan) == SCANNED
    return lambda: cache.get("key", scan)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("echo x > a", {"a"}),
        ("echo x > new; rm b", {"new", "b"}),
        ("rm a; echo x > a", {"a"}),
        ("mv a new", {"a", "new"}),
        ("mv a ../elsewhere", {"a"}),
        ("mv ../outside a", {"a"}),
        ("echo x > new; mv new a", {"new", "a"}),
        ("echo x > a; mv a new; touch a", {"new", "a"}),
        ("mkdir folder", SCANNED),
        ("touch refused", SCANNED),
        # In each of these, a written file has or may have had another name, which raised no event.
        ("ln a ../twin; echo x > a", SCANNED),
        ("ln a ../twin; echo x > a; mv a new", SCANNED),
        ("echo x > a; rm a; touch a", SCANNED),
        ("echo x > a; mv b a", SCANNED),
        ("echo x > a; mv a ../elsewhere", SCANNED),
        ("echo x > a; mv a ../elsewhere; mv ../outside new", SCANNED),
    ],
)
def test_an_update_is_told_of_exactly_the_changed_files(top, get, change, expected):
    top.sh(change)
    assert get() == expected


@pytest.mark.parametrize("count", [MOST_FILES, MOST_FILES + 1])
def test_many_changed_files_cause_a_full_scan(top, get, count):
    for number in range(count):
        top.write(str(number))
    assert (get() == SCANNED) == (count > MOST_FILES)


def test_an_updated_value_is_kept_and_can_be_updated_again(top, cache, get):
    for name in "aba":
        top.write(name)
        assert (cache.kept("key"), get(), cache.kept("key")) == (None, {name}, {name})


def test_distrust_causes_a_full_scan(top, cache, get):
    top.write("a")
    cache.distrust("key")
    assert get() == SCANNED


def test_a_change_that_raised_no_event_causes_a_full_scan(root, top, get):
    top.write("a")
    os.rename(root, f"{root}.old")
    top.write("a")
    assert get() == SCANNED


def test_a_failed_scan_does_not_hide_the_changes_before_it(top, cache, get):
    top.write("refused")
    with pytest.raises(ZeroDivisionError):
        cache.get("key", lambda disk: 1 / 0)
    top.write("a")
    assert get() == SCANNED


@pytest.mark.parametrize(
    ("change", "is_kept"),
    [("echo x > log", True), ("rm log", False), ("ln log ../twin; echo x > log", False)],
)
def test_only_a_write_to_an_ignored_file_with_one_name_is_no_change(top, cache, get, change, is_kept):
    top.sh(change)
    assert (cache.kept("key") is not None) == is_kept


def test_no_file_is_ignored_while_a_scan_runs(top, cache, get, kernel):
    def scan(disk):
        top.write("log")
        kernel.drain()
        return SCANNED

    cache.distrust("key")
    cache.get("key", scan)
    assert cache.kept("key") is None
