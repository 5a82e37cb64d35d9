"""Turn Markdown, however it was typed, into a flat list of headings, paragraphs, items, tables and code."""

import re
import textwrap
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, table
from markdown_it.token import Token

from handoff_pickup.handoff import names
from handoff_pickup.handoff.sessions import may_start_a_session
from handoff_pickup.handoff.tree import BOLD_LEVEL, TAG_LEVEL, Node


def read_markdown(text: str, first_line: int) -> list[Node]:
    """Read a text that starts on line `first_line` of its file."""
    lines = list(_to_commonmark(text))
    builder = _Builder([first_line + line.offset for line in lines])
    state = _StreamingState("\n".join(line.text for line in lines).replace("\0", "\ufffd"), builder.add)
    _PARSER.block.tokenize(state, 0, state.lineMax)
    state.hand_over()
    return [each for node in builder.nodes for each in _with_implied_heading(node)]


# From the text to CommonMark.

# Starts the text of a heading that was made from a tag. The closing tag gives a heading of only this.
_TAG_MARK = "\x01"

# A code fence, which may stand in a quote or a list item. Group 1 is its backticks or tildes.
_FENCE = re.compile(r"[\s>]*(?:(?:[-*+]|\d{1,3}[.)]) +)?(`{3,}(?=[^`]*$)|~{3,})")
_BULLET = re.compile(
    r"""
    (\ *)
    (?: [•·●○◦▪■‣・－＊]\ *
      | [–—*+]\ +
      | (?:\d{1,3}[、）]|[（(]\d{1,3}[)）])\ *                # "1、" or "(1)"
      | \d{1,3}[.)]\ +                                      # "1. " or "1) "
      | (?:-|\d{1,3}[.)．]) (?=[\u3000-\u9fff（`]|\*\*)      # Chinese leaves out the space
    )
    """,
    re.VERBOSE,
)
# A tab or a wide space after the marker of a heading or an item.
_MARKER_SPACE = re.compile(r"^(\s*(?:#{1,6}|[-*+•]|\d{1,3}[.)]))[\t\u3000]+")
# A checkbox that may lack its bullet. Examples: "[x] a", "-[ ] a", "☐ a".
_BARE_BOX = re.compile(r"( *)(?:- ?)?(?:\[([ xX]?)\] |([☐☑☒]) ?)")
# A heading with no space after its hashes, such as "##Goal". "#12" and "#tag" are not headings.
_TIGHT_HEADING = re.compile(r"(#{2,6}|#(?=Handoff|[^\x00-\x7f]))(?=[^#\s])")
_TAG = re.compile(r" {0,3}<([a-z][a-z0-9_-]{2,40})>(.*)")
_CLOSING_TAG = re.compile(r"</([a-z][a-z0-9_-]{2,40})>")
_HTML_TAGS = {"summary", "details", "div", "code"}
_HTML_LAYOUT_LINE = re.compile(r" *</?(?:details|summary|div)\b")


class _SourceLine(NamedTuple):
    offset: int  # which line of the original text it came from, counting from 0
    text: str


def _to_commonmark(text: str) -> Iterator[_SourceLine]:
    """Rewrite Markdown, however it was typed, as the parser expects it: "• item" becomes "- item"."""
    rewriter = _Rewriter(section_tags=set(_CLOSING_TAG.findall(text)) - _HTML_TAGS)
    for offset, line in enumerate(textwrap.dedent(text).split("\n")):
        for rewritten in rewriter.rewrite(line.rstrip()):
            yield _SourceLine(offset, rewritten)


class _Rewriter:
    """Rewrites line by line, and remembers which code block, comment, tag or list is open."""

    def __init__(self, section_tags: set[str]) -> None:
        self._section_tags = section_tags
        self._open_fence = ""
        self._open_tag = ""
        self._in_comment = False
        self._list_indent: int | None = None

    def rewrite(self, line: str) -> Iterator[str]:
        """Yield the lines that take this line's place. Code is left as it is."""
        fence = _FENCE.match(line)
        if self._open_fence:
            if fence and fence[1].startswith(self._open_fence) and fence.end() == len(line):
                self._open_fence = ""
            yield line
            return
        line = _MARKER_SPACE.sub(r"\1 ", line)
        if self._in_comment or line.lstrip().startswith("<!--"):
            self._in_comment = "-->" not in line
            line = line.partition("-->")[2]
        elif fence:
            self._open_fence = fence[1]
        yield from self._with_tags_as_headings(_with_plain_spaces(line))

    def _with_tags_as_headings(self, line: str) -> Iterator[str]:
        opening = _TAG.match(line)
        if opening and opening[1] in self._section_tags:
            self._open_tag, line = opening[1], opening[2].strip()
            yield f"# {_TAG_MARK}{self._open_tag}"
        closing_tag = f"</{self._open_tag}>"
        if self._open_tag and line.endswith(closing_tag):
            self._open_tag = ""
            yield from self._content(line.removesuffix(closing_tag))
            yield f"# {_TAG_MARK}"
        else:
            yield from self._content(line)

    def _content(self, line: str) -> Iterator[str]:
        line = _with_plain_marker(line)
        if line and not self._open_fence:
            line = self._without_list_indent(line)
        yield "" if _HTML_LAYOUT_LINE.match(line) else line

    def _without_list_indent(self, line: str) -> str:
        """Move a list to the left edge. CommonMark reads a list indented by four spaces as a paragraph."""
        text = line.lstrip(" ")
        indent = len(line) - len(text)
        if text.startswith("- "):
            self._list_indent = indent if self._list_indent is None else min(indent, self._list_indent)
        elif self._list_indent is None or not indent:
            self._list_indent = None
            return line
        return line[min(indent, self._list_indent) :]


def _with_plain_spaces(line: str) -> str:
    """Drop zero-width characters, and turn no-break spaces and any indent into ordinary spaces."""
    line = line.replace("\u200b", "").replace("\ufeff", "")
    line = re.sub(r"[\xa0\u2009\u202f]", " ", line)
    return re.sub(r"^[\t \u3000]+", lambda indent: indent[0].replace("\u3000", "  ").expandtabs(4), line)


def _with_plain_marker(line: str) -> str:
    """Turn "☑ a" into "- [x] a", "1、a" into "- a", and "##Goal" into "## Goal"."""
    if box := _BARE_BOX.match(line):
        indent, typed_mark, symbol = box.groups()
        mark = typed_mark or ("x" if symbol in ("☑", "☒") else " ")
        return f"{indent}- [{mark}] {line[box.end() :]}"
    bullet = _BULLET.match(line)
    if bullet and not re.fullmatch(r"[* ]+", line):  # "* * *" is a horizontal rule
        return f"{bullet[1]}- {line[bullet.end() :]}"
    if hashes := _TIGHT_HEADING.match(line):
        return f"{hashes[1]} {line[hashes.end() :]}"
    return line


# From CommonMark to nodes.


class _StreamingState(StateBlock):
    """Hands over each token. As a list, those of a dense document take a thousand times its memory."""

    def __init__(self, text: str, take: Callable[[Token], None]) -> None:
        super().__init__(text, _PARSER, {}, [])
        self.table_cells = 0
        self._take = take

    def push(self, ttype: str, tag: str, nesting: Literal[-1, 0, 1]) -> Token:
        self.hand_over()  # only now, as a rule fills in its token after it has pushed it
        if ttype == "td_open":
            self.table_cells += 1
        return super().push(ttype, tag, nesting)

    def hand_over(self) -> None:
        if self.tokens:
            self._take(self.tokens.pop())


def _table_within_reason(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """Read further tables as paragraphs once there are more cells than the text has characters.

    Short rows are filled up with empty cells, so 256 KiB of wide tables could give ten million.
    """
    assert isinstance(state, _StreamingState)
    return state.table_cells <= len(state.src) and table(state, start_line, end_line, silent)


_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["reference", "code"])
_PARSER.block.ruler.at("table", _table_within_reason, {"alt": ["paragraph"]})  # it may end a paragraph


# "[x]" or "[ ]", but not the link "[x](url)".
_CHECKBOX = re.compile(r"\[([ xX✓✔~/-]?)\](?!\()\s*")
_BOLD_LABEL = re.compile(r"\*\*[^*]{1,40}(?:\*\*[:：]|[:：]\*\*)")
_BOLD_LINE = re.compile(r"\*\*([^*]{1,80})\*\*:?")


class _Builder:
    """Builds nodes from the parser's stream of tokens. Only list items and tables get children here."""

    def __init__(self, line_numbers: list[int]) -> None:
        self.nodes: list[Node] = []  # of the innermost open list item, or else of the document
        self._line_numbers = line_numbers
        self._open_items: list[tuple[int, list[Node]]] = []  # each one's line, and the nodes it will join
        self._opening = Token("", "", 0)  # of the latest heading, paragraph or table
        self._rows: list[list[str]] = []

    def add(self, token: Token) -> None:
        match token.type:
            case "inline":
                self._add_text(token.content)
            case "heading_open" | "paragraph_open" | "table_open":
                self._opening = token
            case "list_item_open":
                self._open_items.append((self._line_of(token), self.nodes))
                self.nodes = []
            case "list_item_close":
                line, outer = self._open_items.pop()
                outer += _list_item(self.nodes, line)
                self.nodes = outer
            case "tr_open":
                self._rows.append([])
            case "table_close":
                self.nodes.append(_table(self._rows, self._line_of(self._opening)))
                self._rows = []
            case "fence":
                self.nodes.append(_code(token, self._line_of(token)))

    def _add_text(self, text: str) -> None:
        opening, line = self._opening, self._line_of(self._opening)
        if opening.type == "table_open":
            self._rows[-1].append(text)
        elif opening.type == "heading_open" and self._is_meant_as_heading(text):
            level = TAG_LEVEL if text.startswith(_TAG_MARK) else int(opening.tag.removeprefix("h"))
            self.nodes.append(Node("heading", (text.lstrip(_TAG_MARK),), line, level=level))
        else:
            self.nodes += _paragraphs(text, line)

    def _is_meant_as_heading(self, text: str) -> bool:
        """Rule out prose with `---` typed right below it, which Markdown also takes for a heading."""
        markup = self._opening.markup
        if markup not in ("-", "=") or self._open_items:
            return markup not in ("-", "=")
        is_prose = re.search(r"[\n.。:：,，`]", text) or len(text.split()) > 5
        return markup == "=" or bool(
            names.dbk_section(text) or (not is_prose and names.heading_section(text))
        )

    def _line_of(self, token: Token) -> int:
        return self._line_numbers[token.map[0]] if token.map else 0


def _paragraphs(text: str, line: int) -> Iterator[Node]:
    """Split labelled lines typed one below the other, which Markdown reads as one paragraph."""
    lines = tuple(part.strip() for part in text.split("\n"))
    starts = [index for index in range(1, len(lines)) if _starts_paragraph(lines[index], lines[index - 1])]
    for start, end in pairwise([0, *starts, len(lines)]):
        yield Node("paragraph", lines[start:end], line + start)


def _starts_paragraph(line: str, line_above: str) -> bool:
    label = names.split_label(line)
    is_known = label and (names.label_section(label.name) or names.label_fact(label.name))
    return bool(is_known or _BOLD_LABEL.match(line) or _BOLD_LINE.fullmatch(line_above))


def _list_item(nodes: list[Node], line: int) -> list[Node]:
    if not nodes or nodes[0].kind != "paragraph":
        return nodes
    first, *rest = nodes[0].lines
    box = _CHECKBOX.match(first)
    checked = box[1] in ("x", "X", "✓", "✔") if box else None
    return [Node("item", (first[box.end() :] if box else first, *rest), line, nodes[1:], checked=checked)]


def _table(rows: list[list[str]], line: int) -> Node:
    header, *body = map(tuple, rows)
    below_the_dashes = enumerate(body, line + 2)
    return Node("table", header, line, [Node("row", cells, number) for number, cells in below_the_dashes])


def _code(fence: Token, line: int) -> Node:
    """Make a code node. A closed block is two lines longer than its content: one for each fence."""
    block_lines = fence.map[1] - fence.map[0] if fence.map else 0
    lines = tuple(fence.content.removesuffix("\n").split("\n"))
    return Node("code", lines, line, language=fence.info.strip(), is_closed=block_lines >= len(lines) + 2)


# A bold name with a remark in brackets, which may be long and hold code: "**Done (pushed to `main`):**".
_NAME_WITH_REMARK = re.compile(r"\*\*([^*(（]{1,30})[(（][^*]{1,200}[)）][:：]?\*\*[:：]?")


def _with_implied_heading(node: Node) -> Iterator[Node]:
    """Turn a paragraph such as "**Next steps:**" into the heading that it is meant as."""
    label = names.split_label(node.text) if node.kind == "paragraph" else None
    if node.kind == "paragraph" and (name := _heading_name(node.text, label)):
        yield Node("heading", (name,), node.line, level=BOLD_LEVEL)
    elif label and label.rest.endswith((":", "：")) and names.label_section(label.name) in names.STEPS:
        # "Next: the export, in this order:" opens the list below it.
        yield Node("heading", (node.text.removesuffix(label.rest),), node.line, level=BOLD_LEVEL)
        yield Node("item", (label.rest,), node.line)
    else:
        yield node


def _heading_name(text: str, label: names.Label | None) -> str | None:
    if len(text) <= 50 and names.dbk_section(text):
        return text
    is_bare_label = label and not label.rest and len(label.name) <= 50 and ". " not in label.name[4:]
    if label and is_bare_label and (names.heading_section(label.name) or names.label_section(label.name)):
        return label.name
    if (bold := _BOLD_LINE.fullmatch(text)) and may_start_a_session(bold[1]):
        return bold[1]
    remarked = _NAME_WITH_REMARK.fullmatch(text)
    return remarked[1] if remarked and names.label_section(remarked[1]) else None
