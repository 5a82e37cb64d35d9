"""Digest a series of values."""

import hashlib
from collections.abc import Iterable


def digest_of(parts: Iterable[object]) -> str:
    """Digest the parts. Handoffs and the store hold the results, so they must never change."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(ascii(part).encode() + b"\0")
    return digest.hexdigest()
