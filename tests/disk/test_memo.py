"""What is remembered about a file is never stale, and takes bounded memory."""

import weakref
from dataclasses import dataclass

import pytest

from handoff_pickup import limits
from handoff_pickup.disk import files
from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.memo import Memo
from handoff_pickup.disk.mount import Mount
from handoff_pickup.workspace import snapshots
from handoff_pickup.workspace.parsed import parse_once
from handoff_pickup.workspace.snapshots import read_once

SMALL = "## Next\n- Small"
LARGE = "## Next\n" + "- a\n" * 8000  # over 1 MiB in memory


@dataclass
class Result:
    text: str


@pytest.fixture
def note(tmp_path):
    path = tmp_path / "note.md"
    path.write_text("one\n")
    return path


@pytest.fixture
def read(note):
    disk = Disk(Mount("/"))
    return lambda: read_once(Result, str(note), disk)


@pytest.mark.parametrize("settles_after_ns", [-(10**9), 3600 * 10**9])
def test_a_rewrite_frees_what_was_read_from_the_earlier_text(note, read, monkeypatch, settles_after_ns):
    monkeypatch.setattr(snapshots, "_SETTLED_NS", settles_after_ns)
    earlier = weakref.ref(read())
    assert read() is earlier() == Result("one\n")
    note.write_text("another\n")
    assert read() == Result("another\n")
    assert earlier() is None


def test_a_file_that_is_saved_with_the_same_text_is_not_parsed_again(note, read, monkeypatch):
    monkeypatch.setattr(snapshots, "_SETTLED_NS", 3600 * 10**9)
    first = read()
    note.write_text("one\n")
    assert read() is first


def test_a_rewrite_within_one_tick_of_a_coarse_clock_is_seen(note, read, monkeypatch):
    unchanged = files.signature(str(note))
    monkeypatch.setattr(files, "signature", lambda path: unchanged)
    monkeypatch.setattr(snapshots, "_SETTLED_NS", 3600 * 10**9)
    read()
    note.write_text("two\n")
    assert read() == Result("two\n")


def test_memory_is_bounded_and_large_handoffs_push_out_no_ordinary_one(monkeypatch):
    monkeypatch.setattr(limits, "REMEMBERED_BYTES", 100_000)
    monkeypatch.setattr(limits, "REMEMBERED_LARGE_BYTES", 1000)
    memo = Memo()
    ordinary, large = parse_once(SMALL, None, memo), parse_once(LARGE, None, memo)
    assert parse_once(LARGE, None, memo) is large  # although it is larger than the cache
    parse_once(LARGE + "more", None, memo)
    assert parse_once(LARGE, None, memo) is not large
    assert parse_once(SMALL, None, memo) is ordinary
    parse_once("## Next\n" + "- a\n" * 1000, None, memo)  # 4 kB of text, and far more in memory
    assert parse_once(SMALL, None, memo) is not ordinary


@pytest.mark.parametrize("text", [SMALL, LARGE], ids=["small", "large"])
def test_a_rewritten_handoff_leaves_no_parse_of_its_earlier_text_behind(text):
    memo = Memo()
    first = weakref.ref(parse_once(text, "/a/HANDOFF.md", memo))
    parse_once("## Next\n- Other", "/b/HANDOFF.md", memo)
    assert parse_once(text, "/a/HANDOFF.md", memo) is first()
    parse_once("## Next\n- Rewritten", "/a/HANDOFF.md", memo)
    assert first() is None


def test_a_computation_that_raises_is_tried_again():
    memo = Memo()
    with pytest.raises(ZeroDivisionError):
        memo.get("subject", 1, lambda: 1 / 0)
    assert memo.get("subject", 1, lambda: "value") == "value"
