"""What is kept of the files beside a handoff."""

import weakref
from dataclasses import dataclass

import pytest

from handoff_pickup.workspace import snapshots
from handoff_pickup.workspace.snapshots import Remembered


@dataclass
class Result:
    text: str


@pytest.fixture
def note(tmp_path):
    path = tmp_path / "note.md"
    path.write_text("one\n")
    return path


def test_a_rewrite_frees_what_was_read_from_the_earlier_text(note):
    results = Remembered(Result)
    earlier = weakref.ref(results.of(str(note)))
    assert earlier() == Result("one\n")
    note.write_text("two\n")
    assert results.of(str(note)) == Result("two\n")
    assert earlier() is None


def test_a_file_that_is_saved_with_the_same_text_is_not_parsed_again(note):
    results = Remembered(Result)
    first = results.of(str(note))
    note.write_text("one\n")
    assert results.of(str(note)) is first


def test_a_rewrite_within_one_tick_of_a_coarse_clock_is_seen(note, monkeypatch):
    unchanged = snapshots.signature(str(note))
    monkeypatch.setattr(snapshots, "signature", lambda path: unchanged)
    monkeypatch.setattr(snapshots, "_SETTLED_NS", 3600 * 10**9)
    results = Remembered(Result)
    results.of(str(note))
    note.write_text("two\n")
    assert results.of(str(note)) == Result("two\n")
