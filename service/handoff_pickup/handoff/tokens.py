"""Runs markdown-it's block parser, and hands over each token instead of keeping them all.

As a list, the tokens of a dense document take a thousand times the memory of its text.
"""

from collections.abc import Callable
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, table
from markdown_it.token import Token


class _StreamingState(StateBlock):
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
    """Short rows are filled up with empty cells, so 256 KiB of wide tables could give ten million.

    Once there are more cells than the text has characters, further tables are read as paragraphs.
    """
    assert isinstance(state, _StreamingState)
    return state.table_cells <= len(state.src) and table(state, start_line, end_line, silent)


_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["reference", "code"])
_PARSER.block.ruler.at("table", _table_within_reason, {"alt": ["paragraph"]})  # it may end a paragraph


def read_tokens(commonmark: str, take: Callable[[Token], None]) -> None:
    """Calls `take` with each token, in order. The text's lines must end in a bare line feed."""
    state = _StreamingState(commonmark.replace("\0", "\ufffd"), take)
    _PARSER.block.tokenize(state, 0, state.lineMax)
    state.hand_over()
