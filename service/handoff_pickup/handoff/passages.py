"""Cuts a handoff's text into passages, so that every line belongs to exactly one part.

The text is cut at the line on which each block starts. A line that is no block, such as a comment, stays
with the block above it. So no layout can lose a line: the worst that can happen is that it lands in `other`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from handoff_pickup.handoff.model import Passage, PassagePart, SourceHeading
from handoff_pickup.handoff.outline import Block, Heading, Item, walk

_LONGEST_HEADING = 200


class Owner(NamedTuple):
    part: PassagePart
    line: int  # of the block that the passage starts with; nested items share their parent's


class Source(NamedTuple):
    lines: Sequence[str]
    first_line: int  # the number that the first of them has in the blocks

    def between(self, start: int, end: int) -> str:
        return "\n".join(
            line.rstrip() for line in self.lines[start - self.first_line : end - self.first_line]
        )

    @property
    def end(self) -> int:
        return self.first_line + len(self.lines)


class _Piece(NamedTuple):
    line: int
    text: str
    owner: Owner | None
    heading: Heading | None  # set if the piece is nothing but a heading


@dataclass
class _OpenHeadings:
    levels: list[int] = field(default_factory=list)
    headings: list[SourceHeading] = field(default_factory=list)

    def enter(self, heading: Heading, text: str) -> None:
        while self.levels and self.levels[-1] >= heading.level:
            self.levels.pop()
            self.headings.pop()
        if heading.text:  # a closing tag opens nothing
            self.levels.append(heading.level)
            self.headings.append(
                SourceHeading(" ".join(heading.text.split())[:_LONGEST_HEADING], text, heading.line)
            )


def cut_into_passages(source: Source, blocks: list[Block], owners: Mapping[int, Owner]) -> list[Passage]:
    """`owners` gives the part of each block, by its line. A heading goes with the passages below it."""
    passages: list[Passage] = []
    open_headings = _OpenHeadings()
    pieces = _joined(_pieces(source, blocks, owners))
    for piece, following in pairwise([*pieces, None]):
        assert piece
        if piece.heading is None:
            part = piece.owner.part if piece.owner else "other"
            passages.append(Passage(part, piece.text, piece.line, tuple(open_headings.headings)))
            continue
        # Whatever stands below the heading's own line without being a block, such as a comment.
        own_line, _, remainder = piece.text.partition("\n")
        open_headings.enter(piece.heading, own_line)
        if not piece.heading.text:
            remainder = piece.text
        if _has_words(remainder) or (piece.heading.text and _has_nothing_below(piece.heading, following)):
            text = remainder.strip("\n") if _has_words(remainder) else ""
            passages.append(Passage("other", text, piece.line, tuple(open_headings.headings)))
    return passages


def _has_words(text: str) -> bool:
    """False for blank lines, rules, underlines and the closing tag of a section."""
    lines = (line.strip() for line in text.split("\n"))
    return any(map(str.isalnum, "".join(line for line in lines if not _is_closing_tag(line))))


def _is_closing_tag(line: str) -> bool:
    return line.startswith("</") and line.endswith(">") and " " not in line and line.count("<") == 1


def _has_nothing_below(heading: Heading, following: _Piece | None) -> bool:
    return following is None or (following.heading is not None and following.heading.level <= heading.level)


def _pieces(source: Source, blocks: list[Block], owners: Mapping[int, Owner]) -> Iterator[_Piece]:
    starting_at: dict[int, list[Block]] = {}
    for block in walk(blocks):
        starting_at.setdefault(block.line, []).append(block)
    inherited = _owners_of_unsorted(blocks, owners)
    top_level = {id(block) for block in blocks}
    for start, end in pairwise(sorted({source.first_line, *starting_at, source.end})):
        text = source.between(start, end)
        here = starting_at.get(start, [])
        owner = owners.get(start) or inherited.get(start)
        is_heading = bool(here) and all(isinstance(each, Heading) and id(each) in top_level for each in here)
        if here and isinstance(here[0], Heading) and id(here[0]) in top_level and not is_heading:
            # One line holds a heading and its first item, as in `<next_action>Run the tests`.
            yield _Piece(start, "", None, here[0])
        if is_heading and owner is None:
            yield _Piece(start, text, None, here[0] if isinstance(here[0], Heading) else None)
        elif here or _has_words(text):
            yield _Piece(start, text, owner, None)


def _owners_of_unsorted(blocks: list[Block], owners: Mapping[int, Owner]) -> dict[int, Owner]:
    """A label such as "- Dead ends:" is in no section itself. It goes with the first item below it."""
    found = {}
    for block in walk(blocks):
        if isinstance(block, Item) and block.line not in owners:
            below = (owners[each.line] for each in walk(block.children) if each.line in owners)
            found[block.line] = next(below, Owner("other", block.line))
    return found


def _joined(pieces: Iterator[_Piece]) -> Iterator[_Piece]:
    """An item and the items nested in it become one piece."""
    for owner, group in groupby(pieces, key=lambda piece: piece.owner):
        if owner is None:
            yield from (piece._replace(text=piece.text.strip("\n")) for piece in group)
        else:
            first, *rest = group
            yield first._replace(text="\n".join(piece.text for piece in (first, *rest)).strip("\n"))
