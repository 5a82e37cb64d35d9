"""Cuts a tool's result down to what an agent should be given in one call."""

import hashlib
import json
import re
from collections.abc import Sequence

from handoff_pickup.client import Body
from handoff_pickup.errors import Problem

# Claude Code refuses a result of over 25,000 tokens, and a token is never less than a byte.
_PAGE_BYTES = 20_000
_LISTED_BESIDE = 5
_PIECE_OF_DIFF = re.compile(r"[^\n]{0,500}\n|[^\n]{1,500}")
_CURSOR = re.compile(r"(?P<digest>[0-9a-f]{16})(?P<file>[0-9a-f]{8})(?P<piece>[0-9a-f]{8})")


def page_of_changes(body: Body, cursor: str | None) -> Body:
    """Take the next files and the next part of the diff. Every page has the drift check."""
    digest = hashlib.sha256(json.dumps([body["files"], body["diff"]], sort_keys=True).encode()).hexdigest()[
        :16
    ]
    first_file, first_piece = _position(cursor, digest) if cursor else (0, 0)
    page = _with_short_lists(body) | {"files": [], "diff": ""}
    files, pieces = body["files"][first_file:], _PIECE_OF_DIFF.findall(body["diff"])[first_piece:]
    room = _PAGE_BYTES - _size(page)
    file_count = _how_many_fit(files, max(room // 2, room - _size(pieces)))
    piece_count = _how_many_fit(pieces, room - _size(files[:file_count]))
    is_last = (file_count, piece_count) == (len(files), len(pieces))
    return page | {
        "files": files[:file_count],
        "diff": "".join(pieces[:piece_count]),
        "next_cursor": None
        if is_last
        else f"{digest}{first_file + file_count:08x}{first_piece + piece_count:08x}",
    }


def _position(cursor: str, digest: str) -> tuple[int, int]:
    if not (parts := _CURSOR.fullmatch(cursor)):
        raise Problem("invalid_request", "`cursor`: Must be a `next_cursor` of `changes`, unchanged.")
    if parts["digest"] != digest:
        raise Problem(
            "state_changed", "The diff has changed since the last page. Ask again without `cursor`."
        )
    return int(parts["file"], 16), int(parts["piece"], 16)


def _with_short_lists(body: Body) -> Body:
    """Shorten the lists beside a result's own data. The `pickup` tool gives them whole."""

    def short(part: Body, *names: str) -> Body:
        return part | {name: part[name][:_LISTED_BESIDE] for name in names}

    findings = [short(finding, "paths", "commits") for finding in body["drift"]["findings"]]
    return body | {
        "handoff": short(body["handoff"], "alternatives"),
        "validation": short(body["validation"], "findings"),
        "drift": body["drift"] | {"findings": findings},
    }


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode())


def _how_many_fit(items: Sequence[object], room: int) -> int:
    """Count at least one, so that every page makes progress."""
    for count, item in enumerate(items):
        room -= _size(item) + len(", ")
        if room < 0 and count:
            return count
    return len(items)


def part_of_transcript(body: Body) -> Body:
    """Keep at most half of a log's lines, since the protocol forbids reading even a short one whole."""
    most = max((body.get("lines_total") or 0) // 2, 1)
    if body.get("lines_total") and len(body["lines"]) > most:
        body = body | {"lines": body["lines"][:most], "truncated": True, "stopped_by": "lines"}
    return _with_short_lists(body)
