"""Pairs each block with the headings that it stands under."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.outline import Block, Heading
from handoff_pickup.handoff.vocabulary import Kind


class Placed(NamedTuple):
    block: Block
    above: tuple[Heading, ...]  # the outermost first; a heading does not stand under itself


def placed(blocks: Iterable[Block]) -> Iterator[Placed]:
    above: tuple[Heading, ...] = ()
    for block in blocks:
        if isinstance(block, Heading):
            above = tuple(heading for heading in above if heading.level < block.level)
        yield Placed(block, above)
        if isinstance(block, Heading) and block.text:  # a closing tag has no text, and opens nothing
            above = (*above, block)


def kind_of(heading: Heading) -> Kind | None:
    return vocabulary.dbk_heading(heading.text) or vocabulary.heading_kind(heading.text)
