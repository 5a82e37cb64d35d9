"""Rewrites Markdown, however it was typed, as the CommonMark that the parser expects.

For example, "• item" becomes "- item", and a section tag such as `<next_action>` becomes a heading.
"""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

# Starts the text of a heading that was made from a tag. The closing tag gives a heading of only this.
TAG_MARK = "\x01"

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


class SourceLine(NamedTuple):
    offset: int  # which line of the original text it came from, counting from 0
    text: str


def to_commonmark(text: str) -> Iterator[SourceLine]:
    rewriter = _Rewriter(section_tags=set(_CLOSING_TAG.findall(text)) - _HTML_TAGS)
    for offset, line in enumerate(textwrap.dedent(text).split("\n")):
        for rewritten in rewriter.rewrite(line.rstrip()):
            yield SourceLine(offset, rewritten)


class _Rewriter:
    """Rewrites line by line, and remembers which code block, comment, tag or list is open."""

    def __init__(self, section_tags: set[str]) -> None:
        self._section_tags = section_tags
        self._open_fence = ""
        self._open_tag = ""
        self._in_comment = False
        self._list_indent: int | None = None

    def rewrite(self, line: str) -> Iterator[str]:
        """Yields the lines that take this line's place. Code is left as it is."""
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
            yield f"# {TAG_MARK}{self._open_tag}"
        closing_tag = f"</{self._open_tag}>"
        if self._open_tag and line.endswith(closing_tag):
            self._open_tag = ""
            yield from self._content(line.removesuffix(closing_tag))
            yield f"# {TAG_MARK}"
        else:
            yield from self._content(line)

    def _content(self, line: str) -> Iterator[str]:
        line = _with_plain_marker(line)
        if line and not self._open_fence:
            line = self._without_list_indent(line)
        yield "" if _HTML_LAYOUT_LINE.match(line) else line

    def _without_list_indent(self, line: str) -> str:
        """Moves a list to the left edge. CommonMark reads a list indented by four spaces as a paragraph."""
        text = line.lstrip(" ")
        indent = len(line) - len(text)
        if text.startswith("- "):
            self._list_indent = indent if self._list_indent is None else min(indent, self._list_indent)
        elif self._list_indent is None or not indent:
            self._list_indent = None
            return line
        return line[min(indent, self._list_indent) :]


def _with_plain_spaces(line: str) -> str:
    """Drops zero-width characters, and turns no-break spaces and any indent into ordinary spaces."""
    line = line.replace("\u200b", "").replace("\ufeff", "")
    line = re.sub(r"[\xa0\u2009\u202f]", " ", line)
    return re.sub(r"^[\t \u3000]+", lambda indent: indent[0].replace("\u3000", "  ").expandtabs(4), line)


def _with_plain_marker(line: str) -> str:
    """Examples: "☑ a" becomes "- [x] a", "1、a" becomes "- a", and "##Goal" becomes "## Goal"."""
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
