"""Signs that a handoff must not be followed: conflict markers, and a banner that retires it."""

from collections.abc import Iterator

from service.handoff.frontmatter import Frontmatter
from service.handoff.model import Finding
from service.handoff.outline import Block


def warning_signs(
    text: str, frontmatter: Frontmatter, blocks: list[Block], current: list[Block]
) -> Iterator[Finding]:
    """`blocks` are all of the document's, and `current` those outside its older sessions."""
    yield from ()
