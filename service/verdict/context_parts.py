"""Sorts what the next agent is told into parts, and each part into pieces that can be left out one by one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from service.handoff.model import Body, Passage, SourceHeading
from service.interruption import checkpoint
from service.redaction import printable
from service.verdict.model import Verdict
from service.verdict.wording import Words

# The order in which the parts are shown.
PARTS = (
    *(
        "drift",
        "source",
        "faults",
        "goal",
        "blockers",
        "constraints",
        "dead_ends",
        "stop_point",
        "next_steps",
    ),
    *("verification", "read_first", "requirements", "working_set", "decisions", "completed", "other", "text"),
    "frontmatter",
)
_NEVER_LEFT_OUT = ("drift", "source", "blockers", "constraints", "dead_ends", "stop_point")


@dataclass(frozen=True, eq=False)
class Piece:
    text: str
    headings: tuple[SourceHeading, ...] = ()
    is_essential: bool = False


def context_parts(verdict: Verdict, say: Words) -> dict[str, list[Piece]]:
    seen, handoff = verdict.seen, verdict.seen.handoff
    parts: dict[str, list[Piece]] = {name: [] for name in PARTS}
    parts["drift"] = _bullets(finding.message for finding in verdict.drift.findings)
    parts["source"] = _bullets([handoff.metadata.snapshot or seen.path])
    parts["faults"] = _bullets(
        f"{finding.message} {finding.fix}"
        for finding in seen.validation.findings
        if finding.severity == "error" or finding.code in verdict.concerns
    )
    parts["read_first"] = _bullets(seen.facts.existing)
    if handoff.body.passages:
        _add_passages(parts, handoff.body)
        parts["frontmatter"] = _lines(handoff.frontmatter)
    else:  # a later version, or data that does not parse
        parts["text"] = _lines(handoff.text.strip())
    parts["goal"] = parts["goal"] or _bullets([handoff.metadata.spec])
    for entry in seen.inherited:
        part = "dead_ends" if entry.kind == "dead_end" else "constraints"
        parts[part] += _bullets([entry.text + say("inherited_from", snapshot=entry.snapshot)])
    for name in _NEVER_LEFT_OUT:
        parts[name] = [replace(piece, is_essential=True) for piece in parts[name]]
    parts["goal"][:1] = [replace(piece, is_essential=True) for piece in parts["goal"][:1]]
    return parts


def _add_passages(parts: dict[str, list[Piece]], body: Body) -> None:
    """The handoff's own lines. What the summary drew from the middle of another part is repeated."""
    by_part: dict[str, list[Passage]] = {name: [] for name in PARTS}
    for passage in body.passages:
        by_part[passage.part].append(passage)
    for name, passages in by_part.items():
        if name == "other":  # by lines, so that a long passage can be kept in part
            parts[name] += (piece for each in passages for piece in _lines(each.text, each.headings))
        elif name == "next_steps":
            parts[name] += _steps(passages, body)
        elif name == "verification":  # its commands always stay, and so does its prose if it has none
            commands = {each.line for each in passages if re.search("`|~~~", each.text)}
            parts[name] += (_piece(each, not commands or each.line in commands) for each in passages)
        else:
            parts[name] += (_piece(each, is_essential=False) for each in passages)
    if title := _title(body.passages):
        parts["source"].append(Piece("", (title,)))
    parts["stop_point"] = parts["stop_point"] or _bullets([body.stop_point])
    parts["constraints"] += _bullets(body.constraints_elsewhere)


def _steps(passages: list[Passage], body: Body) -> Iterator[Piece]:
    """The sections go in the order of their steps, which need not be the file's."""
    passage_at = {line: each for each in reversed(passages) for line in _lines_of(each)}
    steps = [step for step in body.next_steps if not step.done]
    first = steps[0] if steps else None
    yield from (
        Piece(_bullet(step.text), is_essential=step is first) for step in steps if step.line not in passage_at
    )
    rank: dict[tuple[SourceHeading, ...], int] = {}
    for number, step in enumerate(steps):
        if step.line in passage_at:
            rank.setdefault(passage_at[step.line].headings, number)
    ranks, current = {}, 0
    for passage in passages:  # a section with no step of its own follows the one above it
        current = ranks[passage.line] = rank.get(passage.headings, current)
    for passage in sorted(passages, key=lambda each: ranks[each.line]):
        yield _piece(passage, first is not None and passage_at.get(first.line) is passage)


def _lines_of(passage: Passage) -> list[int]:
    """Its own lines, and those of its headings, since a heading can be a step."""
    own = range(passage.line, passage.line + passage.text.count("\n") + 1)
    return [*(heading.line for heading in passage.headings), *own]


def _title(passages: tuple[Passage, ...]) -> SourceHeading | None:
    """The heading above the whole text, if there is one and it heads more than one section."""
    outermost = {passage.headings[:1] for passage in passages}
    has_sections = any(len(passage.headings) > 1 for passage in passages)
    return passages[0].headings[0] if len(outermost) == 1 and has_sections else None


def _piece(passage: Passage, is_essential: bool) -> Piece:
    checkpoint()
    return Piece(printable(passage.text), passage.headings, is_essential)


def _lines(text: str, headings: tuple[SourceHeading, ...] = ()) -> list[Piece]:
    return [Piece(line, headings) for line in printable(text).split("\n")] if text or headings else []


def _bullets(texts: Iterable[str | None]) -> list[Piece]:
    return [Piece(_bullet(text)) for text in texts if text]


def _bullet(text: str) -> str:
    return "- " + printable(text).replace("\n", " ")
