"""One way to digest a series of values."""

import hashlib
from collections.abc import Iterable


def digest_of(parts: Iterable[object]) -> str:
    """Handoffs and the store hold these digests, so the result for given parts must never change."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(ascii(part).encode() + b"\0")
    return digest.hexdigest()
