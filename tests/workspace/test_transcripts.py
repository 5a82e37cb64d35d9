import os

import pytest

from service.errors import Problem
from service.workspace.paths import Mount
from service.workspace.transcripts import Lookup, look_up


@pytest.fixture
def find(root):
    def look(text, **lookup):
        (root / "log").write_text(text)
        return look_up(str(root / "log"), Lookup(**lookup), Mount(str(root)))

    return look


def pairs(excerpt):
    return [(line.number, line.text) for line in excerpt.lines]


def test_a_query_is_literal(find):
    assert pairs(find("axb\r\na.b a.b\r\n\r\n金额 a.b", query="a.b")) == [(2, "a.b a.b"), (4, "金额 a.b")]


def test_a_range_ends_with_the_file(find):
    assert pairs(find("a\n\nc\n", start=2, end=9)) == [(2, ""), (3, "c")]
    assert pairs(find("a\n", start=5, end=9)) == []


@pytest.mark.parametrize("shift", range(-8, 3))
def test_chunk_edges_lose_no_match_and_no_line(find, shift):
    text = "y\n" * 100 + "x" * (2**20 - 200 + shift) + "needle" + "z" * 50_000 + "\nlast needle"
    long, last = find(text, query="needle").lines
    assert (long.number, long.cut, len(long.text), long.text.index("needle")) == (101, True, 1000, 497)
    assert (last.number, last.text, last.cut) == (102, "last needle", False)
    assert pairs(find(text, start=102, end=102)) == [(102, "last needle")]


def test_lines_bytes_and_time_are_bounded(find, monkeypatch):
    short = find("a\n" * 500, start=1, end=500)
    assert (len(short.lines), short.stopped_by) == (200, "lines")
    long = find(("字" * 900 + "\n") * 500, query="字")
    assert (long.stopped_by, sum(len(line.text.encode()) for line in long.lines) < 32_000) == ("bytes", True)
    monkeypatch.setattr("service.limits.TRANSCRIPT_SECONDS", -1)
    assert find("a\n", query="a").stopped_by == "time"


@pytest.mark.parametrize(
    ("recorded", "code"),
    [
        (None, "transcript_not_found"),
        ("gone", "transcript_not_found"),
        ("fifo", "transcript_not_found"),
        ("../x", "outside_root"),
        ("link", "outside_root"),
    ],
)
def test_only_a_regular_file_under_the_root_is_opened(root, recorded, code):
    os.mkfifo(root / "fifo")
    (root / "link").symlink_to(__file__)
    with pytest.raises(Problem) as caught:
        look_up(recorded, Lookup("a"), Mount(str(root)))
    assert caught.value.code == code
