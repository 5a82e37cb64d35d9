"""Turns Markdown, however it was typed, into headings, items, tables and code."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.token import Token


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
_FENCE = re.compile(r"[\s>]*(?:(?:[-*+]|\d{1,3}[.)]) +)?(`{3,}(?=[^`]*$)|~{3,})")
_BULLET = re.compile(
    r"( *)(?:[•·●○◦▪■‣・－＊] *|[–—*+] +|(?:\d{1,3}[、）]|[（(]\d{1,3}[)）]) *|\d{1,3}[.)] +"
    r"|(?:-|\d{1,3}[.)．])(?=[\u3000-\u9fff（`]|\*\*))"  # Chinese leaves out the space
)
_MARKER_SPACE = re.compile(r"^(\s*(?:#{1,6}|[-*+•]|\d{1,3}[.)]))[\t\u3000]+")
_BARE_BOX = re.compile(r"( *)(?:- ?)?(?:\[([ xX]?)\] |([☐☑☒]) ?)")
_TIGHT_HEADING = re.compile(r"(#{2,6}|#(?=Handoff|[^\x00-\x7f]))(?=[^#\s])")
_TAG = re.compile(r" {0,3}<([a-z][a-z0-9_-]{2,40})>(.*)")
_CHECKBOX = re.compile(r"\[([ xX✓✔~/-]?)\](?!\()\s*")
_WIDE = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")


def join_lines(lines: tuple[str, ...]) -> str:
    """Unwraps a paragraph. Chinese wraps without a space."""
    pieces: list[str] = []
    for line in filter(None, lines):
        if pieces and not (_WIDE.match(pieces[-1][-1]) and _WIDE.match(line[0])):
            pieces.append(" ")
        pieces.append(line)
    return "".join(pieces)


def outline(text: str, first_line: int) -> list[Block]:
    lines = list(_plain_markdown(text))
    numbers = [number + first_line for number, _ in lines]
    tokens = _PARSER.parse("\n".join(line for _, line in lines))
    return _Builder(tokens, numbers).blocks()


def _plain_markdown(text: str) -> Iterator[tuple[int, str]]:
    """Rewrites other bullets and section tags as CommonMark, and yields each line's own index."""
    closed_tags = set(re.findall(r"</([a-z][a-z0-9_-]{2,40})>", text)) - {"summary", "details", "div", "code"}
    fence, tag, in_comment = "", "", False
    margin: int | None = None  # how far the list that we are in is indented
    for index, line in enumerate(textwrap.dedent(text).split("\n")):
        line = line.rstrip()
        marker = _FENCE.match(line)
        if fence:
            if marker and marker[1].startswith(fence) and marker.end() == len(line):
                fence = ""
            yield index, line
            continue
        line = _MARKER_SPACE.sub(r"\1 ", line)
        if in_comment or line.lstrip().startswith("<!--"):
            in_comment = "-->" not in line
            line = line.partition("-->")[2]
        elif marker:
            fence = marker[1]
        line = re.sub(r"[\xa0\u2009\u202f]", " ", line.replace("\u200b", "").replace("\ufeff", ""))
        line = re.sub(r"^[\t \u3000]+", lambda indent: indent[0].replace("\u3000", "  ").expandtabs(4), line)
        if (opening := _TAG.match(line)) and opening[1] in closed_tags:
            tag, line = opening[1], opening[2].strip()
            yield index, f"# \x01{tag}"
        ends_tag = bool(tag) and line.endswith(f"</{tag}>")
        if ends_tag:
            line, tag = line.removesuffix(f"</{tag}>"), ""
        if box := _BARE_BOX.match(line):
            line = f"{box[1]}- [{box[2] or ('x' if box[3] in ('☑', '☒') else ' ')}] {line[box.end() :]}"
        elif (bullet := _BULLET.match(line)) and not re.fullmatch(r"[* ]+", line):
            line = f"{bullet[1]}- {line[bullet.end() :]}"
        elif tight := _TIGHT_HEADING.match(line):
            line = f"{tight[1]} {line[tight.end() :]}"
        if line and not fence:
            line, margin = _at_margin(line, margin)
        if not re.match(r" *</?(?:details|summary|div)\b", line):
            yield index, line
        if ends_tag:
            yield index, "# \x01"


def _at_margin(line: str, margin: int | None) -> tuple[str, int | None]:
    """Four spaces before a whole list would make it one paragraph to CommonMark."""
    text = line.lstrip(" ")
    indent = len(line) - len(text)
    if text.startswith("- "):
        margin = indent if margin is None else min(indent, margin)
    elif margin is None or not indent:
        return line, None
    return line[min(indent, margin) :], margin


class _Builder:
    def __init__(self, tokens: list[Token], numbers: list[int]) -> None:
        self._tokens = iter(tokens)
        self._numbers = numbers

    def blocks(self, until: str = "") -> list[Block]:
        found: list[Block] = []
        for token in self._tokens:
            if token.type == until:
                break
            line = self._numbers[token.map[0]] if token.map else 0
            match token.type:
                case "heading_open":
                    text = next(self._tokens).content
                    level = TAG_LEVEL if text.startswith("\x01") else int(token.tag[1])
                    found.append(Heading(level, text.lstrip("\x01"), line, token.markup in ("-", "=")))
                case "paragraph_open":
                    found.append(paragraph(next(self._tokens).content, line))
                case "list_item_open":
                    found += self._list_item(line)
                case "table_open":
                    found.append(self._table(line))
                case "fence":
                    span = token.map[1] - token.map[0] if token.map else 0
                    closed = span >= len(token.content.removesuffix("\n").split("\n")) + 2
                    found.append(Code(token.content, line, token.info.strip(), closed))
        return found

    def _list_item(self, line: int) -> list[Block]:
        children = self.blocks("list_item_close")
        if children and isinstance(children[0], Heading) and children[0].underlined:
            children[0] = paragraph(children[0].text, line)
        if not children or not isinstance(children[0], Item) or children[0].listed:
            return children
        first, *rest = children[0].lines
        box = _CHECKBOX.match(first)
        checked = box[1] in ("x", "X", "✓", "✔") if box else None
        return [Item((first[box.end() :] if box else first, *rest), line, True, checked, tuple(children[1:]))]

    def _table(self, line: int) -> Table:
        rows: list[list[str]] = []
        while (token := next(self._tokens)).type != "table_close":
            if token.type == "tr_open":
                rows.append([])
            elif token.type == "inline":
                rows[-1].append(token.content)
        return Table(tuple(rows[0]), tuple(tuple(row) for row in rows[1:]), line)


def paragraph(text: str, line: int) -> Item:
    return Item(tuple(part.strip() for part in text.split("\n")), line)


def walk(blocks: tuple[Block, ...] | list[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        if isinstance(block, Item):
            yield from walk(block.children)
