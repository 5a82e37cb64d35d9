"""Gives a section's text with its subheadings and code, where leaving those out would change its meaning."""

from collections.abc import Iterable

from handoff_pickup.handoff.block_text import entry_texts
from handoff_pickup.handoff.outline import Block, Code, Heading, Item, is_list_item, join_lines


def whole_texts(blocks: Iterable[Block]) -> list[str]:
    """One text for each entry. A code block continues the entry above it."""
    texts: list[str] = []
    for block in blocks:
        if isinstance(block, Code):
            above = [texts.pop()] if texts else []
            texts.append("\n".join([*above, block.text.rstrip("\n")]))
        else:
            texts += [block.text] if isinstance(block, Heading) else entry_texts([block])
    return texts


def running_text(blocks: Iterable[Block]) -> str:
    """Paragraphs run on. Each list item, table row, subheading and code block starts a line."""
    lines: list[str] = []
    runs_on = False
    for block in blocks:
        is_paragraph = isinstance(block, Item) and not block.listed
        for text in whole_texts([block]):
            if is_paragraph and runs_on:
                text = join_lines((lines.pop(), text))
            lines.append(f"- {text}" if is_list_item(block) and lines else text)
            runs_on = is_paragraph
    return "\n".join(lines)
