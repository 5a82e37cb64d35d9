"""Keeps parsed handoffs by their text, so that a change in the workspace costs no second parse."""

import threading
from collections.abc import Callable

from cachetools import LRUCache, cached

from service.handoff.model import Handoff
from service.handoff.parse import parse

_KEPT_BYTES = 32 * 1024 * 1024

# Takes a text, and whether its file lies in `.agent/handoff/`.
Parser = Callable[[str, bool], Handoff]


def size_of_handoff(handoff: Handoff) -> int:
    """Roughly its bytes in memory."""
    return 4096 + 30 * len(handoff.text)


def remembering_parser() -> Parser:
    """Callers with the same text share one parse. No caller waits for the parse of another text."""

    @cached(LRUCache(_KEPT_BYTES, getsizeof=size_of_handoff), condition=threading.Condition())
    def parse_once(text: str, in_handoff_folder: bool) -> Handoff:
        return parse(text, in_handoff_folder=in_handoff_folder)

    return parse_once
