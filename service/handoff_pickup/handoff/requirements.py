"""Reads the table of requirements: what was asked for, how far it got, and the evidence."""

import re
from collections.abc import Iterator

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.block_text import row_text
from handoff_pickup.handoff.model import Progress, Requirement
from handoff_pickup.handoff.outline import Block, Table, walk

# The first row that matches wins.
_PROGRESS: list[tuple[Progress, re.Pattern[str]]] = [
    # A mark outranks the words beside it, as in "✅ done, pending review".
    ("in_progress", re.compile(r"🚧")),
    ("todo", re.compile(r"⏳|❌")),
    ("done", re.compile(r"✅|✔")),
    (
        "in_progress",
        re.compile(
            r"进行中|部分|基本|接近|一半|in.progress|wip|partial"
            r"|almost|nearly|mostly|half|(?<!\d)[1-9]\d? ?%",
            re.IGNORECASE,
        ),
    ),
    ("todo", re.compile(r"待|未|没|not |to.?do|to be|pending|incomplete|undone|(?<!\d)0 ?%", re.IGNORECASE)),
    ("done", re.compile(r"完成|done|complete|pass", re.IGNORECASE)),
]
# The number in "1. Export", but not the start of "1.5 s time-out".
_ROW_NUMBER = re.compile(r"^\d+[.、)] ?(?!\d)")
_LONGEST_STATUS = len("inprogress")


def read_requirements(blocks: list[Block]) -> Iterator[Requirement]:
    """The requirement stands left of the status column, and the evidence right of it."""
    for block in walk(blocks):
        if not isinstance(block, Table) or len(block.header) < 2:
            continue
        column = _status_column(block.header)
        for row in block.rows:
            text = _ROW_NUMBER.sub("", row[column - 1])
            is_plain = len(vocabulary.words(row[column]).replace(" ", "")) <= _LONGEST_STATUS
            evidence = row_text(row[column + 1 :])
            yield Requirement(text, _progress(row[column]), evidence, row[column] if is_plain else "")


def _status_column(header: tuple[str, ...]) -> int:
    """The column that is headed "Status", or else the second."""
    for column, name in enumerate(header[1:], start=1):
        if vocabulary.words(name) in ("状态", "status", "state"):
            return column
    return 1


def _progress(status: str) -> Progress:
    status = vocabulary.simplified(status)
    return next((progress for progress, words in _PROGRESS if words.search(status)), "todo")
