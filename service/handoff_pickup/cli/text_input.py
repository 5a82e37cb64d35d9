"""Reads a handoff from a file that a command line names, or from standard input."""

import sys

from handoff_pickup import limits
from handoff_pickup.errors import Problem
from handoff_pickup.handoff.decoding import decode

STANDARD_INPUT = "-"


def read_text(file: str) -> str:
    """Reads one byte more than a handoff may have, so that `decode` notices one that is too large."""
    if file == STANDARD_INPUT:
        return decode(sys.stdin.buffer.read(limits.HANDOFF_BYTES + 1))
    try:
        with open(file, "rb") as stream:
            return decode(stream.read(limits.HANDOFF_BYTES + 1))
    except OSError as error:
        code = "handoff_not_found" if isinstance(error, FileNotFoundError) else "unreadable"
        raise Problem(code, f"`{file}` cannot be read: {error.strerror}.") from None
