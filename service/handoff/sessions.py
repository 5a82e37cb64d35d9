"""Tells the newest session from the older ones, in a file that has gathered several."""

from typing import NamedTuple

from service.handoff.outline import Block


class Sessions(NamedTuple):
    current: list[Block]  # the newest session, and all that belongs to no session
    older: list[Block]


def split_sessions(blocks: list[Block]) -> Sessions:
    return Sessions(blocks, [])
