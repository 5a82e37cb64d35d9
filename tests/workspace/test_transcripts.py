import json
import os

import pytest

from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.mount import Mount
from handoff_pickup.errors import Problem
from handoff_pickup.workspace.transcripts import Lookup, look_up
from tests.test_redaction import GITHUB_TOKEN


@pytest.fixture
def find(root):
    def look(text, **lookup):
        (root / "log").write_text(text)
        return look_up(str(root / "log"), Lookup(**lookup), Disk(Mount(str(root))))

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
    monkeypatch.setattr("handoff_pickup.limits.TRANSCRIPT_SECONDS", -1)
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
        look_up(recorded, Lookup("a"), Disk(Mount(str(root))))
    assert caught.value.code == code


@pytest.mark.parametrize("query", ['say "hi"', r"C:\users\me", "金额 é", "done 🎉", "a\tb", '"\\'])
def test_a_query_is_found_as_json_spells_it(find, query):
    said = f"before {query} after"
    once = [json.dumps(said), json.dumps(said, ensure_ascii=False)]
    lines = [said, *once, *map(json.dumps, once)]
    found = find("\n".join(["other", *lines]), query=query)
    assert pairs(found) == list(enumerate(lines, 2))


@pytest.mark.parametrize(
    ("query", "line"),
    [("é金", r'"\u00E9\u91D1"'), ("a && <b>", r'"a \u0026\u0026 \u003cb\u003e"'), ("a/b", r'"a\/b"')],
)
def test_json_writers_differ(find, query, line):
    assert pairs(find(line, query=query)) == [(1, line)]


@pytest.mark.parametrize("shift", range(-14, 2))
def test_a_chunks_edge_loses_no_escaped_match(find, shift):
    (line,) = find("x" * (2**20 + shift) + r"\u91d1\u989d" + "z" * 2000, query="金额").lines
    assert line.text.index(r"\u91d1") == 494


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize(
    ("before", "secret"),
    [('say "', GITHUB_TOKEN), ("\x1b[32m", GITHUB_TOKEN), ('DB_PASSWORD="', "pässwörd/金额1")],
)
def test_no_query_spells_out_a_secret(find, before, secret, depth):
    line = f'{before}{secret}" end'
    for _ in range(depth):
        line = json.dumps(line)
    assert len(find(line, query=before).lines) == 1
    for length in range(1, len(secret) + 1):
        assert find(line, query=before + secret[:length]).lines == []
        assert find(line, query=f'{secret[-length:]}" end').lines == []
