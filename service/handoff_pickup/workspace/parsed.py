"""Parses handoffs a few at a time, and keeps them by their text, so that a scan costs no second parse."""

import gc
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from cachetools import LRUCache, cached

from handoff_pickup import limits
from handoff_pickup.digests import digest_of
from handoff_pickup.handoff.model import Handoff
from handoff_pickup.handoff.parse import parse
from handoff_pickup.pathnames import is_in_handoff_folder

# Takes a text, and the path of its file unless it was uploaded.
Parser = Callable[[str, str | None], Handoff]

_MOST_FILES = 16_384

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


class _Key(NamedTuple):
    digest: str  # of the text
    in_handoff_folder: bool


class KeptParses:
    """Callers with the same text share one parse. Large handoffs cannot push the ordinary ones out."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._ordinary = _cache_of(limits.PARSED_BYTES)
        self._large = _cache_of(limits.PARSED_LARGE_BYTES)
        self._parse_ordinary = self._parser_with(self._ordinary)
        self._parse_large = self._parser_with(self._large)
        self._last_key_of: LRUCache[str, _Key] = LRUCache(_MOST_FILES)

    def parse(self, text: str, path: str | None) -> Handoff:
        key = _Key(digest_of([text]), bool(path and is_in_handoff_folder(path)))
        if path:
            self._forget_earlier_text(path, key)
        return (self._parse_large if len(text) > limits.LARGE_BYTES else self._parse_ordinary)(key, text)

    def _forget_earlier_text(self, path: str, key: _Key) -> None:
        """Otherwise memory would grow with each rewrite of a handoff, until the cache is full."""
        with self._condition:
            earlier, self._last_key_of[path] = self._last_key_of.get(path, key), key
            if earlier != key:
                self._ordinary.pop(earlier, None)
                self._large.pop(earlier, None)

    def _parser_with(self, kept: LRUCache[_Key, Handoff]) -> Callable[[_Key, str], Handoff]:
        @cached(kept, key=lambda key, text: key, condition=self._condition)
        def parse_once(key: _Key, text: str) -> Handoff:
            return parse_in_turn(text, key.in_handoff_folder)

        return parse_once


def _cache_of(kept_bytes: int) -> LRUCache[_Key, Handoff]:
    # The cache would refuse a handoff that is larger than itself, which is the costliest to parse again.
    return LRUCache(kept_bytes, lambda each: min(size_of_handoff(each), kept_bytes))
