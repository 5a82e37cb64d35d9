"""Tells what each line of a Git diff is."""

from typing import Literal, NamedTuple

Kind = Literal["file", "hunk", "added", "removed", "context"]
_KINDS_IN_A_HUNK: dict[str, Kind] = {"@": "hunk", "+": "added", "-": "removed"}


class DiffLine(NamedTuple):
    kind: Kind
    text: str


def diff_lines(diff: str) -> list[DiffLine]:
    """Goes by position: `--- note` is a header before a file's first hunk, and a removed line after it."""
    lines = []
    in_header = True
    for text in diff.rstrip("\n").split("\n"):
        if text.startswith("diff "):
            in_header = True
        elif text.startswith("@@"):
            in_header = False
        lines.append(DiffLine("file" if in_header else _KINDS_IN_A_HUNK.get(text[:1], "context"), text))
    return lines
