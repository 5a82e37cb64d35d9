"""Turns Markdown into blocks: headings, items, tables and code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.token import Token

from service.handoff.commonmark import TAG_MARK, to_commonmark


@dataclass(frozen=True)
class Heading:
    level: int
    text: str
    line: int
    underlined: bool = False


@dataclass(frozen=True)
class Item:
    """A list item, or a paragraph (`listed` false). `lines` keeps the line breaks as typed."""

    lines: tuple[str, ...]
    line: int
    listed: bool = False
    checked: bool | None = None
    children: tuple["Block", ...] = ()

    @property
    def text(self) -> str:
        return join_lines(self.lines)


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    line: int


@dataclass(frozen=True)
class Code:
    text: str
    line: int
    language: str = ""
    closed: bool = True


Block = Heading | Item | Table | Code

TAG_LEVEL = 0  # `<next_action>` outranks any Markdown heading inside it

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "reference", "code"])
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
    line_numbers = [first_line + line.offset for line in lines]
    tokens = _PARSER.parse("\n".join(line.text for line in lines))
    return _BlockReader(tokens, line_numbers).blocks()


class _BlockReader:
    """Builds nested blocks from the parser's flat list of tokens."""

    def __init__(self, tokens: list[Token], line_numbers: list[int]) -> None:
        self._tokens = iter(tokens)
        self._line_numbers = line_numbers

    def blocks(self, until: str = "") -> list[Block]:
        found: list[Block] = []
        for token in self._tokens:
            if token.type == until:
                break
            line = self._line_numbers[token.map[0]] if token.map else 0
            match token.type:
                case "heading_open":
                    found.append(self._heading(token, line))
                case "paragraph_open":
                    found.append(paragraph(next(self._tokens).content, line))
                case "list_item_open":
                    found += self._list_item(line)
                case "table_open":
                    found.append(self._table(line))
                case "fence":
                    found.append(_code(token, line))
        return found

    def _heading(self, opening: Token, line: int) -> Heading:
        text = next(self._tokens).content
        level = TAG_LEVEL if text.startswith(TAG_MARK) else int(opening.tag.removeprefix("h"))
        return Heading(level, text.lstrip(TAG_MARK), line, underlined=opening.markup in ("-", "="))

    def _list_item(self, line: int) -> list[Block]:
        children = self.blocks("list_item_close")
        if children and isinstance(children[0], Heading) and children[0].underlined:
            children[0] = paragraph(children[0].text, line)
        if not children or not isinstance(children[0], Item) or children[0].listed:
            return children
        first, *rest = children[0].lines
        box = _CHECKBOX.match(first)
        checked = box[1] in ("x", "X", "✓", "✔") if box else None
        lines = (first[box.end() :] if box else first, *rest)
        return [Item(lines, line, listed=True, checked=checked, children=tuple(children[1:]))]

    def _table(self, line: int) -> Table:
        rows: list[list[str]] = []
        while (token := next(self._tokens)).type != "table_close":
            if token.type == "tr_open":
                rows.append([])
            elif token.type == "inline":
                rows[-1].append(token.content)
        return Table(tuple(rows[0]), tuple(tuple(row) for row in rows[1:]), line)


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
        if isinstance(block, Item):
            yield from walk(block.children)
