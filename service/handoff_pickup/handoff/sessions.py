"""Tells the newest session from the older ones, in a file that has gathered several."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.implied_headings import BOLD_LEVEL, with_implied_headings
from handoff_pickup.handoff.outline import Block, Heading, Item, is_unchecked, walk
from handoff_pickup.handoff.placement import kind_of, placed
from handoff_pickup.handoff.times import Day, find_day, sort_keys
from handoff_pickup.handoff.vocabulary import STEP_KINDS, Kind

_NUMBER = re.compile(
    r"(?:\b(?:session|hand-?off|update)|会话|交接) ?#?(\d{1,4})\b(?![-/.:年月]\d)|第 ?(\d{1,4}) ?[次轮]",
    re.IGNORECASE,
)
_EARLIER = re.compile(
    r"^(?:previous|prior|earlier|older|old|past|archived) (?:sessions?|hand ?offs?)\b(?! s\b)"
    r"|^(?:上一?次|上一个|之前的?|历史)(?:会话|交接)"
)
# Dates and numbers in or under such a heading are those of a plan.
_PLAN = re.compile(
    r"\b(?:(?:plan|roadmap|schedule|timeline)(?:$| for| \d)|milestones?\b|deadlines?\b|due\b|target\b"
    r"|(?:by|before|until) (?:\w+ )?\d)"
    r"|计划|里程碑|截止|排期"
)
_SESSION_WORD = re.compile(r"\b(?:session|hand ?off|hand ?over)\b|会话|交接")
_BOLD_LINE = re.compile(r"\*\*([^*]{1,80})\*\*:?")
_OPEN_WORK: tuple[Kind, ...] = (*STEP_KINDS, "blockers")


class Sessions(NamedTuple):
    current: list[Block]  # the newest session, and all that belongs to no session
    older: list[Block]


class _Start(NamedTuple):
    """A heading that may start a session."""

    position: int  # among the blocks
    heading: Heading
    day: Day | None
    number: int | None


def split_sessions(blocks: list[Block]) -> Sessions:
    outline = [_bold_as_heading(block) for block in blocks]
    older: set[int] = set()
    starts = list(_starts(outline))
    for level in sorted({start.heading.level for start in starts}):
        peers = [start for start in starts if start.heading.level == level and start.position not in older]
        older.update(_older_positions(_without_lone_sections(peers), outline))
    older.update(_called_earlier(outline))
    return Sessions(
        [block for position, block in enumerate(blocks) if position not in older],
        [block for position, block in enumerate(blocks) if position in older],
    )


def _bold_as_heading(block: Block) -> Block:
    """Only a bold line with a date or a session's number: the others are sections within it."""
    if not isinstance(block, Item) or block.listed or not (bold := _BOLD_LINE.fullmatch(block.lines[0])):
        return block
    is_start = find_day(bold[1]) or _NUMBER.search(bold[1])
    return Heading(BOLD_LEVEL, bold[1], block.line) if is_start and len(block.lines) == 1 else block


def _starts(blocks: list[Block]) -> Iterator[_Start]:
    for position, (block, above) in enumerate(placed(blocks)):
        if not isinstance(block, Heading):
            continue
        day = find_day(block.text) or _day_below(blocks[position + 1 : position + 4])
        numbered = _NUMBER.search(block.text[:200])
        if (day or numbered) and not _is_plan(block) and not any(map(_holds_no_sessions, above)):
            yield _Start(position, block, day, int(numbered[1] or numbered[2]) if numbered else None)


def _day_below(blocks: list[Block]) -> Day | None:
    """The date of a line such as "Date: 2026-12-20" right below a heading."""
    for block in blocks:
        if not isinstance(block, Item):
            break
        for label in filter(None, map(vocabulary.split_label, block.lines)):
            if vocabulary.label_fact(label.name) == "created":
                return find_day(label.rest)
    return None


def _is_plan(heading: Heading) -> bool:
    words = vocabulary.words(heading.text)
    if re.search(r"\bnext session\b|^(?:phase|sprint|week|step|task)\b", words):
        return True
    return bool(_PLAN.search(words)) and not _SESSION_WORD.search(words)


def _holds_no_sessions(heading: Heading) -> bool:
    if _is_plan(heading) or vocabulary.words(heading.text).endswith("session plan"):
        return True
    return heading.level != 1 and kind_of(heading) in (*_OPEN_WORK, "goal", "decisions", "dead_ends")


def _without_lone_sections(starts: list[_Start]) -> list[_Start]:
    """A dated section, such as "Next steps (20 Dec)", starts a session only if it is repeated."""
    kinds = [_section_kind(start.heading) for start in starts]
    counts = Counter(kinds)
    return [start for start, kind in zip(starts, kinds, strict=True) if kind is None or counts[kind] > 1]


def _section_kind(heading: Heading) -> Kind | None:
    """None for "2026-12-20: fixed the cart", where the words after the date are only a subject."""
    if re.match(r"\W*\d", heading.text) or _SESSION_WORD.search(vocabulary.words(heading.text)):
        return None
    name = re.split(r"[:：(（—–]| - ", heading.text, maxsplit=1)[0]
    return vocabulary.heading_kind(name)


def _older_positions(starts: list[_Start], blocks: list[Block]) -> Iterator[int]:
    older = _older_extents(_comparable(starts), blocks)
    if any(_has_open_work(blocks[extent.start : extent.stop]) for extent in older):
        yield from (position for extent in older for position in extent)


def _comparable(starts: list[_Start]) -> list[_Start]:
    """Those with a number, or those with a date, whichever are more."""
    numbered = [start for start in starts if start.number is not None]
    return max(numbered, [start for start in starts if start.day], key=len)


def _older_extents(starts: list[_Start], blocks: list[Block]) -> list[range]:
    if len(starts) < 2:
        return []
    ages = _ages(starts)
    newest = max(ages)
    extents = _extents(starts, blocks, newest=ages.index(newest))
    # A section that is dated anew replaces only its own kind: "Completed" does not replace "Next steps".
    kinds = [_section_kind(start.heading) for start in starts]
    replaced = {None, *(kind for kind, age in zip(kinds, ages, strict=True) if age == newest)}
    return [
        extent
        for extent, kind, age in zip(extents, kinds, ages, strict=True)
        if age < newest and kind in replaced
    ]


def _ages(starts: list[_Start]) -> list[tuple[int, ...]]:
    """Keys that sort the sessions, the newest last. Dates outrank numbers where every session has one."""
    days = [start.day for start in starts if start.day]
    if len(days) < len(starts):
        return [(start.number or 0,) for start in starts]
    return [(*key, start.number or 0) for key, start in zip(sort_keys(days), starts, strict=True)]


def _extents(starts: list[_Start], blocks: list[Block], newest: int) -> list[range]:
    """A nested session ends at the next heading of its level. A flat one runs on to the next session."""
    nested = [_section_at(start.position, blocks) for start in starts]
    limits = [*(start.position for start in starts[1:]), len(blocks)]
    flat = [
        range(start.position, _end(start.position, limit, start.heading.level - 1, blocks))
        for start, limit in zip(starts, limits, strict=True)
    ]
    has_own_sections = [len(wide) > len(narrow) for wide, narrow in zip(flat, nested, strict=True)]
    nests_work = any(_has_open_work(blocks[extent.start : extent.stop]) for extent in nested)
    # Sections after the last entry alone are the whole file's.
    is_flat = has_own_sections[newest] and any(has_own_sections[:-1]) and not nests_work
    return flat if is_flat else nested


def _section_at(position: int, blocks: list[Block]) -> range:
    heading = blocks[position]
    level = heading.level if isinstance(heading, Heading) else BOLD_LEVEL
    return range(position, _end(position, len(blocks), level, blocks))


def _end(position: int, limit: int, level: int, blocks: list[Block]) -> int:
    """Where the next heading of this level or a higher one stands."""
    for later in range(position + 1, limit):
        block = blocks[later]
        if isinstance(block, Heading) and block.level <= level:
            return later
    return limit


def _called_earlier(blocks: list[Block]) -> Iterator[int]:
    """The parts headed "Previous session" or the like, if they have open work of their own."""
    first_steps = _first_steps_heading(blocks)
    for position, block in enumerate(blocks):
        if position and isinstance(block, Heading) and _EARLIER.match(vocabulary.words(block.text)):
            extent = _section_at(position, blocks)
            if _has_open_work(blocks[extent.start + 1 : extent.stop]):
                yield from extent
            elif first_steps is not None and first_steps < position:
                yield from _flat_earlier_session(position, block.level, blocks)


def _flat_earlier_session(position: int, level: int, blocks: list[Block]) -> range:
    """The sections after the heading, if they repeat the section of steps that the file had above it."""
    end = position + 1
    while end < len(blocks) and not _ends_flat_session(blocks[end], level):
        end += 1
    return range(position, end) if _first_steps_heading(blocks[position:end]) is not None else range(0)


def _ends_flat_session(block: Block, level: int) -> bool:
    if not isinstance(block, Heading) or block.level > level:
        return False
    words = vocabulary.words(block.text)
    if _EARLIER.match(words):
        return True
    return block.level < level or (bool(_SESSION_WORD.search(words)) and kind_of(block) not in STEP_KINDS)


def _first_steps_heading(blocks: list[Block]) -> int | None:
    for position, block in enumerate(blocks):
        if isinstance(block, Heading) and kind_of(block) == "next_steps":
            return position
    return None


def _has_open_work(blocks: list[Block]) -> bool:
    """True if the blocks have steps or blockers of their own."""
    for block in walk(list(with_implied_headings(blocks))):
        if (
            isinstance(block, Heading)
            and not re.match(r"\W*\d{4}", block.text)
            and kind_of(block) in _OPEN_WORK
        ):
            return True
        if isinstance(block, Item):
            label = vocabulary.kind_label(block.text)
            if is_unchecked(block) or (label and label.kind in _OPEN_WORK):
                return True
    return False
