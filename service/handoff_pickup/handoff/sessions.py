"""Tell the newest session from the older ones, in a file that has gathered several."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from handoff_pickup.handoff import names
from handoff_pickup.handoff.names import OBSTACLES, STEPS, Section
from handoff_pickup.handoff.times import Day, find_day, sort_keys
from handoff_pickup.handoff.tree import Node, Tree

_NUMBER = re.compile(
    r"(?:\b(?:session|hand-?off|update)|会话|交接) ?#?(\d{1,4})\b(?![-/.:年月]\d)|第 ?(\d{1,4}) ?[次轮]",
    re.IGNORECASE,
)
_EARLIER = re.compile(
    r"(?:previous|prior|earlier|older|old|past|archived) (?:sessions?|hand ?offs?)\b(?! s\b)"
    r"|(?:上一?次|上一个|之前的?|历史)(?:会话|交接)"
)
# Dates and numbers in or under such a heading are those of a plan.
_PLAN = re.compile(
    r"\b(?:(?:plan|roadmap|schedule|timeline)(?:$| for| \d)|milestones?\b|deadlines?\b|due\b|target\b"
    r"|(?:by|before|until) (?:\w+ )?\d)"
    r"|计划|里程碑|截止|排期"
)
_SESSION_WORD = re.compile(r"\b(?:session|hand ?off|hand ?over)\b|会话|交接")
_OPEN_WORK = (*STEPS, *OBSTACLES)


class _Start(NamedTuple):
    """A heading that may start a session."""

    position: int  # among its siblings
    day: Day | None
    number: int | None
    section: Section | None  # set for a dated section, such as "Next steps (20 Dec)"


def may_start_a_session(heading: str) -> bool:
    return bool(find_day(heading) or _NUMBER.search(heading[:200]))


def mark_older_sessions(tree: Tree) -> None:
    """Set `is_old` on all that belongs to an earlier session with steps or blockers of its own."""
    pending = [tree.root]
    while pending:
        parent = pending.pop()
        for older in (*_older_by_date(parent.children), *_called_earlier(parent.children, tree)):
            for node in older.walk():
                node.is_old = True
        pending += (each for each in parent.children if _may_hold_sessions(each, tree))


def _may_hold_sessions(node: Node, tree: Tree) -> bool:
    if node.kind != "heading" or node.is_old:
        return False
    is_about_the_task = node is not tree.title and node.section in (
        *_OPEN_WORK,
        "goal",
        "decisions",
        "dead_ends",
    )
    return not (is_about_the_task or _is_plan(node) or names.words(node.text).endswith("session plan"))


def _is_plan(heading: Node) -> bool:
    words = names.words(heading.text)
    if re.search(r"\bnext session\b|^(?:phase|sprint|week|step|task)\b", words):
        return True
    return bool(_PLAN.search(words)) and not _SESSION_WORD.search(words)


def _older_by_date(siblings: list[Node]) -> list[Node]:
    starts = _comparable(list(_starts(siblings)))
    if len(starts) < 2:
        return []
    ages = _ages(starts)
    newest = max(ages)
    # A section that is dated anew replaces only its own kind: "Completed" does not replace "Next steps".
    replaced = {None, *(start.section for start, age in zip(starts, ages, strict=True) if age == newest)}
    older = [
        node
        for start, age, extent in zip(
            starts, ages, _extents(starts, siblings, ages.index(newest)), strict=True
        )
        if age < newest and start.section in replaced
        for node in extent
    ]
    return older if _has_open_work(older) else []


def _starts(siblings: list[Node]) -> Iterator[_Start]:
    for position, node in enumerate(siblings):
        if node.kind != "heading":
            continue
        day, numbered = find_day(node.text) or _day_below(node), _NUMBER.search(node.text[:200])
        if (day or numbered) and not _is_plan(node):
            yield _Start(position, day, int(numbered[1] or numbered[2]) if numbered else None, _section(node))


def _day_below(heading: Node) -> Day | None:
    """Read a line such as "Date: 2026-12-20" right below a heading."""
    labels = (child.label for child in heading.children[:5] if child.label)
    return next((find_day(rest) for name, rest in labels if names.label_fact(name) == "created"), None)


def _section(heading: Node) -> Section | None:
    """Return None for "2026-12-20: fixed the cart", where the words after the date are only a subject."""
    if re.match(r"\W*\d", heading.text) or _SESSION_WORD.search(names.words(heading.text)):
        return None
    return names.heading_section(names.split_remark(heading.text).name)


def _comparable(starts: list[_Start]) -> list[_Start]:
    """Keep those with a number or those with a date, whichever are more. A lone dated section is none."""
    counts = Counter(start.section for start in starts)
    starts = [start for start in starts if start.section is None or counts[start.section] > 1]
    numbered = [start for start in starts if start.number is not None]
    return max(numbered, [start for start in starts if start.day], key=len)


def _ages(starts: list[_Start]) -> list[tuple[int, ...]]:
    """Make keys that sort the sessions, the newest last. Dates outrank numbers if every session has one."""
    days = [start.day for start in starts if start.day]
    if len(days) < len(starts):
        return [(start.number or 0,) for start in starts]
    return [(*key, start.number or 0) for key, start in zip(sort_keys(days), starts, strict=True)]


def _extents(starts: list[_Start], siblings: list[Node], newest: int) -> list[list[Node]]:
    """Find what belongs to each session. Its sections stand under its heading, or else follow it."""
    nested = [[siblings[start.position]] for start in starts]
    flat = [
        siblings[start:end] for start, end in pairwise([*(each.position for each in starts), len(siblings)])
    ]
    has_own_sections = [len(extent) > 1 for extent in flat]
    # Sections after the last entry alone are the whole file's.
    is_flat = has_own_sections[newest] and any(has_own_sections[:-1]) and not any(map(_has_open_work, nested))
    return flat if is_flat else nested


def _called_earlier(siblings: list[Node], tree: Tree) -> Iterator[Node]:
    """Yield the parts headed "Previous session" or the like, if they have open work of their own."""
    has_had_steps = False
    for position, node in enumerate(siblings):
        if node.kind == "heading" and node is not tree.nodes[0] and _EARLIER.match(names.words(node.text)):
            if _has_open_work(node.children):
                yield node
            elif has_had_steps:
                yield from _flat_earlier_session(siblings, position)
        has_had_steps = has_had_steps or node.section == "next_steps"


def _flat_earlier_session(siblings: list[Node], start: int) -> list[Node]:
    """Take the sections up to the next session, if they repeat the steps that the file had above them."""
    end = start + 1
    while end < len(siblings) and not _names_a_session(siblings[end]):
        end += 1
    return siblings[start:end] if any(each.section == "next_steps" for each in siblings[start:end]) else []


def _names_a_session(node: Node) -> bool:
    words = names.words(node.text) if node.kind == "heading" else ""
    return bool(_EARLIER.match(words) or (_SESSION_WORD.search(words) and node.section not in STEPS))


def _has_open_work(nodes: Iterable[Node]) -> bool:
    return any(
        each.checked is False or (each.named in _OPEN_WORK and not re.match(r"\W*\d{4}", each.text))
        for node in nodes
        for each in node.walk()
    )
