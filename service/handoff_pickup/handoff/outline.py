"""Turns Markdown into blocks: headings, items, tables and code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it.token import Token

from handoff_pickup.handoff.commonmark import TAG_MARK, to_commonmark
from handoff_pickup.handoff.tokens import read_tokens


@dataclass(frozen=True, slots=True)
class Heading:
    level: int
    text: str
    line: int
    underlined: bool = False


@dataclass(frozen=True, slots=True)
class Item:
    """A list item, or a paragraph (`listed` false). `lines` keeps the line breaks as typed."""

    lines: tuple[str, ...]
    line: int
    listed: bool = False
    checked: bool | None = None
    children: tuple["Block", ...] = ()

    @property
    def text(self) -> str:
        return self.lines[0] if len(self.lines) == 1 else join_lines(self.lines)


@dataclass(frozen=True, slots=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    line: int


@dataclass(frozen=True, slots=True)
class Code:
    text: str
    line: int
    language: str = ""
    closed: bool = True


Block = Heading | Item | Table | Code

TAG_LEVEL = 0  # `<next_action>` outranks any Markdown heading inside it

# "[x]" or "[ ]", but not the link "[x](url)".
_CHECKBOX = re.compile(r"\[([ xX✓✔~/-]?)\](?!\()\s*")
_CHINESE_CHARACTER = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")


def join_lines(lines: tuple[str, ...]) -> str:
    """Unwraps a paragraph. Chinese wraps without a space."""
    pieces: list[str] = []
    for line in filter(None, lines):
        if pieces and not (_CHINESE_CHARACTER.match(pieces[-1][-1]) and _CHINESE_CHARACTER.match(line[0])):
            pieces.append(" ")
        pieces.append(line)
    return "".join(pieces)


def outline(text: str, first_line: int) -> list[Block]:
    """The blocks of a text that starts on line `first_line` of its file."""
    lines = list(to_commonmark(text))
    builder = _BlockBuilder([first_line + line.offset for line in lines])
    read_tokens("\n".join(line.text for line in lines), builder.add)
    return builder.blocks


class _BlockBuilder:
    """Builds nested blocks from the parser's flat stream of tokens."""

    def __init__(self, line_numbers: list[int]) -> None:
        self.blocks: list[Block] = []  # of the innermost open list item, or else of the document
        self._line_numbers = line_numbers
        self._open_items: list[tuple[int, list[Block]]] = []  # each one's line, and the blocks it will join
        self._opening = Token("", "", 0)  # of the latest heading, paragraph or table
        self._rows: list[list[str]] = []

    def add(self, token: Token) -> None:
        match token.type:
            case "inline":
                self._add_text(token.content)
            case "heading_open" | "paragraph_open" | "table_open":
                self._opening = token
            case "list_item_open":
                self._open_items.append((self._line_of(token), self.blocks))
                self.blocks = []
            case "list_item_close":
                children = self.blocks
                line, self.blocks = self._open_items.pop()
                self.blocks += _list_item(children, line)
            case "tr_open":
                self._rows.append([])
            case "table_close":
                header, *rows = map(tuple, self._rows)
                self.blocks.append(Table(header, tuple(rows), self._line_of(self._opening)))
                self._rows = []
            case "fence":
                self.blocks.append(_code(token, self._line_of(token)))

    def _add_text(self, text: str) -> None:
        opening = self._opening
        if opening.type == "table_open":
            self._rows[-1].append(text)
        elif opening.type == "heading_open":
            self.blocks.append(_heading(opening, text, self._line_of(opening)))
        else:
            self.blocks.append(paragraph(text, self._line_of(opening)))

    def _line_of(self, token: Token) -> int:
        return self._line_numbers[token.map[0]] if token.map else 0


def _heading(opening: Token, text: str, line: int) -> Heading:
    level = TAG_LEVEL if text.startswith(TAG_MARK) else int(opening.tag.removeprefix("h"))
    return Heading(level, text.lstrip(TAG_MARK), line, underlined=opening.markup in ("-", "="))


def _list_item(children: list[Block], line: int) -> list[Block]:
    if children and isinstance(children[0], Heading) and children[0].underlined:
        children[0] = paragraph(children[0].text, line)
    if not children or not isinstance(children[0], Item) or children[0].listed:
        return children
    first, *rest = children[0].lines
    box = _CHECKBOX.match(first)
    checked = box[1] in ("x", "X", "✓", "✔") if box else None
    lines = (first[box.end() :] if box else first, *rest)
    return [Item(lines, line, listed=True, checked=checked, children=tuple(children[1:]))]


def _code(fence: Token, line: int) -> Code:
    """A closed block is two lines longer than its content: one for each fence."""
    block_lines = fence.map[1] - fence.map[0] if fence.map else 0
    content_lines = len(fence.content.removesuffix("\n").split("\n"))
    return Code(fence.content, line, fence.info.strip(), closed=block_lines >= content_lines + 2)


def is_list_item(block: Block | None) -> bool:
    return isinstance(block, Item) and block.listed


def has_checkbox(block: Block) -> bool:
    return isinstance(block, Item) and block.checked is not None


def is_unchecked(block: Block) -> bool:
    return isinstance(block, Item) and block.checked is False


def paragraph(text: str, line: int) -> Item:
    return Item(tuple(part.strip() for part in text.split("\n")), line)


def walk(blocks: tuple[Block, ...] | list[Block]) -> Iterator[Block]:
    """Every block, each followed by those nested in it."""
    for block in blocks:
        yield block
        if isinstance(block, Item) and block.children:
            yield from walk(block.children)
