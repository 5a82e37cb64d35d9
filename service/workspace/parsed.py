"""Parses handoffs a few at a time, and keeps them by their text, so that a scan costs no second parse."""

import gc
import sys
import threading
from collections.abc import Callable
from dataclasses import replace

from cachetools import LRUCache, cached

from service import limits
from service.handoff.model import Handoff
from service.handoff.parse import parse
from service.interruption import checkpoint

# Takes a text, and whether its file lies in `.agent/handoff/`.
Parser = Callable[[str, bool], Handoff]

# A parse can take 400 times the memory of its text, and Python runs one thread at a time anyway. So texts
# take turns, each among those of up to the same length. The memory is the process's, and so are these.
_TURNS_BY_LENGTH = {
    8 * 1024: threading.Semaphore(2),
    limits.LARGE_BYTES: threading.Semaphore(1),
    sys.maxsize: threading.Semaphore(1),
}


def parse_in_turn(text: str, in_handoff_folder: bool) -> Handoff:
    """Waits as long as it takes, but never for the parse of a much longer text."""
    with next(turns for longest, turns in _TURNS_BY_LENGTH.items() if len(text) <= longest):
        checkpoint()
        handoff = parse(text, in_handoff_folder=in_handoff_folder)
        return replace(handoff, bytes_in_memory=_bytes_in_memory(handoff))


def _bytes_in_memory(value: object) -> int:
    """Of the value and all that it holds. By its shape, a handoff takes from 2 to 150 times its text."""
    total, seen, unseen = 0, set(), [value]
    while unseen:
        each = unseen.pop()
        if id(each) not in seen and not isinstance(each, type):
            seen.add(id(each))
            total += sys.getsizeof(each)
            unseen += gc.get_referents(each)
    return total


def size_of_handoff(handoff: Handoff) -> int:
    return handoff.bytes_in_memory


def remembering_parser() -> Parser:
    """Callers with the same text share one parse. Large handoffs cannot push the ordinary ones out."""
    ordinary, large = _remembering(limits.PARSED_BYTES), _remembering(limits.PARSED_LARGE_BYTES)

    def parse_once(text: str, in_handoff_folder: bool) -> Handoff:
        return (large if len(text) > limits.LARGE_BYTES else ordinary)(text, in_handoff_folder)

    return parse_once


def _remembering(kept_bytes: int) -> Parser:
    # The cache would refuse a handoff that is larger than itself, which is the costliest to parse again.
    kept: LRUCache[object, Handoff] = LRUCache(
        kept_bytes, lambda each: min(size_of_handoff(each), kept_bytes)
    )
    return cached(kept, condition=threading.Condition())(parse_in_turn)
