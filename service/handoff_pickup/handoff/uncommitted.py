"""Tells whether a handoff says that there is uncommitted work."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from handoff_pickup.handoff.block_text import all_texts
from handoff_pickup.handoff.outline import Block, Heading, Item, Table, walk

_UNCOMMITTED = re.compile(
    r"uncommitted|(?:\bnot|n['’]t|\bnothing)(?: is| has)?(?: yet)?(?: been)? committed|not staged for commit"
    r"|(?:未|[还還][没沒]有?) ?(?:提交|commit)"
)
# The words just before it, in the same clause, deny it or make it something to look for.
_DENIED_BEFORE = re.compile(
    r"\b(?:no|nothing|without|zero|0|any|if|whether|check (?:for|what))\b"
    r"[^\s,;:.(]*(?: [^\s,;:.(]+){0,2} \W{0,3}$"
    r"|(?:[没沒]有|[无無]|不存在|是否|如果?有|[检檢]查)\w{0,3}$"
)
# It is a label, and the value is empty: "Uncommitted changes: none".
_DENIED_AFTER = re.compile(
    r"[^,;:：.]{0,30}[:：][\s*`(（]*(?:(?:none|no|nothing|n/a|false|0|clean)\b|[无無]|[没沒]有|\[\])"
)


def speaks_of_uncommitted_work(blocks: list[Block]) -> bool:
    for statement in _statements(blocks):
        text = statement.lower().replace("_", " ")
        for match in _UNCOMMITTED.finditer(text):
            before = text[max(0, match.start() - 60) : match.start()]
            if not _DENIED_BEFORE.search(before) and not _DENIED_AFTER.match(text, match.end()):
                return True
    return False


def _statements(blocks: list[Block]) -> Iterator[str]:
    """Each block's text. A heading or a bare label is joined to what it heads, or else left out."""
    flat = list(walk(blocks))
    for block, following in zip_longest(flat, flat[1:]):
        if isinstance(block, Table):
            yield from map(": ".join, block.rows)
        elif not isinstance(block, Heading) and not block.text.rstrip("*").endswith((":", "：")):
            yield block.text
        elif following and _heads(block, following):
            yield f"{block.text.rstrip('*:：')}: {next(all_texts([following]), '')}"


def _heads(label: Block, following: Block) -> bool:
    if isinstance(following, Heading):
        return isinstance(label, Heading) and following.level > label.level
    return bool(label.children) if isinstance(label, Item) and label.listed else True
