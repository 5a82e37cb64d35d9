"""Collects what an answer rests on while it is made, so that a waiting request knows when to ask again."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from service.watching.scope import Proof


@dataclass
class Grounds:
    proofs: list[Proof] = field(default_factory=list)
    stored: dict[str, object] = field(default_factory=dict)  # what the store said about each working tree
    ends_at: float = math.inf  # when the clock alone changes the answer, in seconds since 1970
    needs_polling: bool = False  # it rests on something whose changes are not reported

    def rely_on(self, proof: Proof | None) -> None:
        if proof:
            self.proofs.append(proof)
        else:
            self.needs_polling = True


_COLLECTED: ContextVar[Grounds | None] = ContextVar("grounds", default=None)


def grounds_being_collected() -> Grounds | None:
    """None unless a request waits on the answer that is being made."""
    return _COLLECTED.get()


@contextmanager
def collecting_grounds() -> Iterator[Grounds]:
    grounds = Grounds()
    token = _COLLECTED.set(grounds)
    try:
        yield grounds
    finally:
        _COLLECTED.reset(token)
