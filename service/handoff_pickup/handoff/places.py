"""Says what the section around each block is about: the present state, work done, plans or something else.

A hash under "Current state" may be the recorded HEAD. The same hash under "Previous session" is not.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.outline import Block, Code, Heading, Item, Table
from handoff_pickup.handoff.vocabulary import STEP_KINDS

# "foreign" is another time or another repository.
Scope = Literal["frontmatter", "state", "other", "done", "planned", "foreign"]

LINE_LENGTH = 600  # characters of a line or value that are searched for metadata


class Place(NamedTuple):
    scope: Scope
    heading_line: int = 0


class PlacedBlock(NamedTuple):
    place: Place
    block: Block


class _OpenHeading(NamedTuple):
    level: int
    place: Place


def place_blocks(blocks: list[Block]) -> Iterator[PlacedBlock]:
    """Each block with the section it stands in. What stands right below the title is state."""
    open_headings = [_OpenHeading(-1, Place("state"))]
    is_first_heading = True
    for block in blocks:
        if isinstance(block, Heading):
            while open_headings[-1].level >= block.level:
                open_headings.pop()
            is_title = is_first_heading and (block.level == 1 or not vocabulary.heading_kind(block.text))
            is_first_heading = False
            scope = "state" if is_title else _scope(block.text, open_headings[-1].place.scope)
            if block.text:
                open_headings.append(_OpenHeading(block.level, Place(scope, block.line)))
        yield from _with_children(open_headings[-1].place, block)


def _scope(heading: str, parent: Scope) -> Scope:
    if parent == "foreign" or vocabulary.is_foreign(heading):
        return "foreign"
    kind = vocabulary.heading_kind(heading)
    if vocabulary.is_about_state(heading) or kind == "stop_point":
        return "state"
    if kind in STEP_KINDS:
        return "planned"
    if kind == "dead_ends":
        return "foreign"
    if kind == "completed":
        return "done"
    return "other" if parent == "state" else parent


def _with_children(place: Place, block: Block) -> Iterator[PlacedBlock]:
    yield PlacedBlock(place, block)
    if isinstance(block, Item) and block.children:
        child_place = Place("foreign") if vocabulary.is_foreign(block.lines[0]) else place
        for child in block.children:
            yield from _with_children(child_place, child)


def prose_lines(block: Block) -> list[str]:
    """The lines that may state metadata. A table has none, and neither has code in a named language."""
    if isinstance(block, Table):
        return []
    if isinstance(block, Code):
        lines = block.text.split("\n") if block.language in ("", "text", "txt", "plain") else []
    else:
        lines = list(block.lines) if isinstance(block, Item) else [block.text]
    return [line.strip()[:LINE_LENGTH] for line in lines if line]


def has_foreign_label(line: str) -> bool:
    """True for a line such as "Previous session: branch `old`"."""
    label = vocabulary.split_label(line)
    return label is not None and vocabulary.is_foreign(label.name)
