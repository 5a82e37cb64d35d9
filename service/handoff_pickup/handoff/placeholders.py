"""Finds the template's placeholders that were never filled in."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from handoff_pickup.handoff.outline import Block, Heading, Item, Table, walk

# A placeholder stands where a whole value should: `List<String>` and "fix the `<div>`" are prose.
_PLACEHOLDER = re.compile(
    r"""
      (?: ^ | [:：]\**\ ? | ^\d+\.\  )           # at the start, after a label, or after a number
      (?P<value> `?
        (?: <(?![a-z]+://)[^<>@=]{1,120}>       # <the goal>, but not a URL or an e-mail address
          | \{\{[^{}]{1,80}\}\}                 # {{goal}}
          | \[TODO\b[^\]]{0,200}\]              # [TODO: the goal]
        ) `? )
      (?: $ | [:：（] )
    | ^(?:待办|Todo)\ ?\d+[:：]\ ? (?P<dots>\.\.\.|…) $   # "Todo 1: ..."
    | ^(?P<whole_line>
          \{[^\W\d][\w\ ]{1,80}\}                        # {the goal}
        | \[(?!REDACTED)[^\W\d][\w\ /、，]{3,120}\]       # [Describe the goal]
      )$
    """,
    re.VERBOSE,
)
_HTML_ELEMENT = re.compile(r"`?<(?:/\w+|\w+ ?/|br|hr|div|span|img|input|button|table|form|[A-Z][a-z]\w*)>`?")


class TextAtLine(NamedTuple):
    line: int
    text: str


def find_placeholders(blocks: list[Block]) -> Iterator[TextAtLine]:
    for block in walk(blocks):
        if isinstance(block, Item) and not block.children and block.text in ("TODO", "TBD"):
            yield TextAtLine(block.line, block.text)
        for line, text in _texts(block):
            if placeholder := _placeholder_in(text):
                yield TextAtLine(line, placeholder)


def _texts(block: Block) -> list[TextAtLine]:
    """Each cell, heading or line of an item. Code may hold anything, so it gives none."""
    if isinstance(block, Table):
        first_row_line = block.line + 2  # below the header and its row of dashes
        return [TextAtLine(line, cell) for line, row in enumerate(block.rows, first_row_line) for cell in row]
    if isinstance(block, Heading):
        return [TextAtLine(block.line, block.text)]
    if isinstance(block, Item):
        return [TextAtLine(line, text) for line, text in enumerate(block.lines, block.line)]
    return []


def _placeholder_in(text: str) -> str | None:
    match = _PLACEHOLDER.search(text)
    if not match or _HTML_ELEMENT.fullmatch(match["value"] or ""):
        return None
    return match["value"] or match["dots"] or match["whole_line"]
