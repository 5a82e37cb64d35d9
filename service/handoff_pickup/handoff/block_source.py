"""Writes blocks out as Markdown, for a handoff in JSON or YAML, whose own lines say nothing of its layout."""

from collections.abc import Iterable
from dataclasses import replace

from handoff_pickup.handoff.outline import Block, Code, Heading, Item

_BOXES = {None: "", True: "[x] ", False: "[ ] "}


def written_out(blocks: Iterable[Block], lines: list[str], indent: str = "") -> list[Block]:
    """Appends the text to `lines`. Returns the same blocks, numbered by their place there, from 1."""
    numbered: list[Block] = []
    for block in blocks:
        line = len(lines) + 1
        if isinstance(block, Heading):
            lines.append(f"## {block.text}")
        elif isinstance(block, Code):
            lines += ["```", *block.text.split("\n"), "```"]
        elif isinstance(block, Item):
            first, *rest = block.lines
            lines += [f"{indent}- {_BOXES[block.checked]}{first}", *(f"{indent}  {text}" for text in rest)]
            block = replace(block, children=tuple(written_out(block.children, lines, f"{indent}  ")))
        numbered.append(replace(block, line=line))
    return numbered
