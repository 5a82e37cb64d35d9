"""Finds standing rules such as "DO NOT PUSH", wherever they stand."""

import re
from collections.abc import Iterator

from handoff_pickup.handoff.outline import Block, Heading, Item, Table

_SENTENCE_END = re.compile(r"(?<=[.!])[*_]{0,2} (?=[\W_]{0,4}[A-Z])|(?<=[。！；])")
_RULE = re.compile(
    r"""
      ^ [\W_]{0,8} (?: \w{1,12} [*_]{0,2} [:：] [*_\ ]{0,4} )?      # perhaps after a label such as "Note:"
      (?i: (?:please\ )? (?: never(?!\ mind) | do\ not | don['’]t | (?:you\ )?must\ not )
           [*_]{0,2} \s (?!know)
         | 请? (?: 不要 | 切勿 | 勿 | 禁止 | 严禁 | 嚴禁 | 不得(?!不) ) )
    | \b (?: DO\ NOT | DON['’]T | NEVER | MUST\ NOT ) \b            # anywhere, if in capitals
    """,
    re.VERBOSE,
)


def is_only_a_rule(item: Item) -> bool:
    """True for an item of one sentence that forbids something. With a checkbox, it is a step."""
    return item.checked is None and bool(_RULE.search(item.text)) and len(_sentences(item.text)) == 1


def rules_in(block: Block) -> Iterator[str]:
    """The block's own sentences that forbid something. Nested items and code are not looked into."""
    texts: list[str] = []
    if isinstance(block, Table):
        texts = [cell for row in block.rows for cell in row]
    elif isinstance(block, Item | Heading):
        texts = [block.text]
    for text in texts:
        yield from filter(_RULE.search, _sentences(text))


def _sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]
