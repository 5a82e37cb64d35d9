"""Turns blocks into lines of plain text, one for each item or table row."""

import re
from collections.abc import Iterable, Iterator

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.outline import Block, Code, Item, Table, walk

_SAYS_NONE = re.compile(
    r"""
    \W* (?:none|n/?a|nothing|无|無|暂无|暫無|没有|沒有)
    (?:\ yet|\ so\ far|\ known)? \W*
    (?:[—–-]\ .*)?  # a remark after a dash
    """,
    re.IGNORECASE | re.VERBOSE,
)
_DONE_MARK = re.compile(
    r"""
      ^\ ? (?: [✅✔✓☑] | ~~ )
    | ^\W{0,3} (?:done|completed|finished|已完成) (?: \ ?[\])）】:：] | \ [—–-]\  )   # "[DONE] x", "DONE: x"
    | (?: [(\[（【] | [—–] | \ --?\  | [✅✔✓] ) \W{0,3} (?:already\ )?                # "x (DONE)", "x — done"
      (?:done|completed?|finished|已?完成)
      (?: ,?\ (?:(?:in|on|see|[—–-])\ )? (?:commit\ |pr\ )? \(? [\#\w]*\d [\w\ :/.-]{0,20}   # when, or where
        | \ (?:today|yesterday|earlier|already) )?
      (?: \W{0,4}$ | [)\]）】]\ ?[:：—–-] )
    | [✅✔] \W{0,3}$
    """,
    re.VERBOSE,
)
# The tick is the object of the sentence. Example: "Check that the badge shows ✅".
_SPEAKS_OF_A_TICK = re.compile(r"\b(?:shows?|prints?|is|are|to|as|with|an?|all|for) [✅✔]\W{0,3}$")
_PARTLY_DONE = re.compile(r"\b(?:not|partly|partially|half|mostly|almost) (?:yet )?(?:done|completed?)\b")


def plain(text: str) -> str:
    """The start of a text in lower case and without emphasis, for matching its words."""
    return vocabulary.simplified(re.sub(r"[*`\ufe0f]|\b_+|_+\b", "", text[:1000])).lower().strip()


def is_marked_done(text: str) -> bool:
    """True for "Backfill the rows (DONE)", and false for "Mark the ticket as done"."""
    text = plain(text)
    return bool(_DONE_MARK.search(text)) and not (_SPEAKS_OF_A_TICK.search(text) or _PARTLY_DONE.search(text))


def says_none(text: str) -> bool:
    """True for an entry that only says its section is empty. Example: "None so far."."""
    return bool(_SAYS_NONE.fullmatch(text[:300]))


def row_text(cells: tuple[str, ...]) -> str:
    """Joins the cells that hold more than a dash. Example: "cart.py — rounding"."""
    return " — ".join(cell for cell in cells if cell.strip("-—– "))


def with_details(text: str, children: Iterable[Block]) -> str:
    """An item with its nested items, on one line. Example: "Fix the cart: totals; tax"."""
    details = "; ".join(
        " ".join(child.text.split()) if isinstance(child, Code) else "; ".join(entry_texts([child]))
        for child in children
    )
    if not text or not details:
        return text or details
    separator = " " if text.rstrip("*")[-1:] in ":：.。" else ": "
    return f"{text}{separator}{details}"


def entry_texts(blocks: Iterable[Block]) -> list[str]:
    """One line for each item and table row, leaving out those that only say "None"."""
    texts: list[str] = []
    for block in blocks:
        if isinstance(block, Item):
            texts.append(with_details(block.text, block.children))
        elif isinstance(block, Table):
            texts += map(row_text, block.rows)
    return [text for text in texts if text and not says_none(text)]


def all_texts(blocks: list[Block]) -> Iterator[str]:
    """The text of every block and table row, including headings, code and nested items."""
    for block in walk(blocks):
        if isinstance(block, Table):
            yield from map(" ".join, block.rows)
        else:
            yield block.text
