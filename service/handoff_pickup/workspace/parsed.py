"""Parse handoffs a few at a time, and remember the results, so that an edit elsewhere costs no parse."""

import gc
import sys
import threading
from dataclasses import replace

from handoff_pickup import limits
from handoff_pickup.digests import digest_of
from handoff_pickup.disk.memo import Memo
from handoff_pickup.handoff.model import Handoff
from handoff_pickup.handoff.parse import parse
from handoff_pickup.pathnames import is_in_handoff_folder

# A parse can take 400 times the memory of its text, and Python runs one thread at a time anyway. So texts
# take turns, each among those of up to the same length. The memory is the process's, and so are these.
_TURNS_BY_LENGTH = {
    8 * 1024: threading.Semaphore(2),
    limits.LARGE_BYTES: threading.Semaphore(1),
    sys.maxsize: threading.Semaphore(1),
}


def parse_once(text: str, path: str | None, memo: Memo) -> Handoff:
    """Parse the text of a file, or uploaded text if there is no `path`."""
    digest, in_handoff_folder = digest_of([text]), bool(path and is_in_handoff_folder(path))
    subject = ("handoff", path or digest)
    return memo.get(subject, digest, lambda: parse_in_turn(text, in_handoff_folder), size_of_handoff)


def parse_in_turn(text: str, in_handoff_folder: bool) -> Handoff:
    """Parse when it is this text's turn. It never waits for the parse of a much longer text."""
    with next(turns for longest, turns in _TURNS_BY_LENGTH.items() if len(text) <= longest):
        handoff = parse(text, in_handoff_folder=in_handoff_folder)
        return replace(handoff, bytes_in_memory=_bytes_in_memory(handoff))


def _bytes_in_memory(value: object) -> int:
    """Measure the value and all that it holds. A handoff takes from 2 to 150 times its text."""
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
