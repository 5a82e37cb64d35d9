"""Tells an approach that the writer ruled out from a gotcha or a remark, which `dead_ends` also holds."""

import re
from collections.abc import Iterator

from handoff_pickup.handoff import vocabulary

_FAILED = re.compile(
    r"dead ?ends?|ruled out|rejected|failed|(?:did not|didnt|does not|doesnt) work"
    r"|已排除|已否决|失败|死胡同|走不通"
)
# A name such as "Gotchas and dead ends" does not say which of the two an entry is.
_OTHER_KINDS = re.compile(
    r"gotcha|pitfall|trap|warning|lesson|learning|note|decision|what work|决策|注意|陷阱"
)
_HEADING = re.compile(r"#{1,6} (.+)|<(\w+)>\s*$")
_LIST_MARK = re.compile(r"^\s*(?:[-+*]|\d+[.)])\s+")
_LINES_SEARCHED = 200


def is_ruled_out(entry: str, text: str) -> bool:
    """True if the nearest label or heading over `entry` calls it failed. False when in doubt."""
    for name in _names_over(entry, text):
        words = vocabulary.words(name)
        if _FAILED.search(words):
            return not _OTHER_KINDS.search(words)
        if vocabulary.heading_kind(name) in ("dead_ends", "decisions"):
            return False
    return False


def _names_over(entry: str, text: str) -> Iterator[str]:
    """The label on the entry's own line, the labels that it stands under, and its heading."""
    # An entry may join several lines, with a colon or a dash between them.
    start = re.split(r"[:：;] | — ", entry[:40], maxsplit=1)[0]
    position = text.find(start)
    if position < 0:
        return
    *above, before = text[:position].rsplit("\n", _LINES_SEARCHED)
    yield from _label(before + entry[:100])
    depth = _depth(before)
    for line in reversed(above):
        if heading := _HEADING.match(line):
            yield heading[1] or heading[2]
            return
        if line.strip() and _depth(line) < depth:
            depth = _depth(line)
            yield from _label(line)


def _label(line: str) -> Iterator[str]:
    label = vocabulary.split_label(_LIST_MARK.sub("", line))
    if label and (vocabulary.label_kind(label.name) or not label.rest):
        yield label.name


def _depth(line: str) -> int:
    """A list item is deeper than a paragraph at the same margin."""
    return len(line) - len(line.lstrip()) + bool(_LIST_MARK.match(line))
