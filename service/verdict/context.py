"""The Markdown that the next agent is given: our rules, then the handoff as quoted data."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

from service.handoff.model import RecordedGit, SourceHeading
from service.interruption import checkpoint
from service.redaction import printable
from service.verdict.context_parts import Piece, context_parts
from service.verdict.model import Verdict
from service.verdict.wording import Words

# Over budget, the parts lose their last pieces in this order. An essential piece is never left out.
_DROP_ORDER = (
    *("frontmatter", "other", "completed", "decisions", "working_set", "requirements", "verification"),
    *("goal", "next_steps", "faults", "text", "read_first"),
)


def estimate_tokens(text: str) -> int:
    """Four ASCII characters make a token, and any other character makes one."""
    plain = len(text.encode("ascii", "ignore"))
    return math.ceil(plain / 4) + len(text) - plain


def write_context(verdict: Verdict) -> str:
    say, budget = Words(verdict.options.lang), verdict.options.max_tokens
    context = _Context(verdict, say, context_parts(verdict, say))
    droppable = [
        piece for name in _DROP_ORDER for piece in reversed(context.parts[name]) if not piece.is_essential
    ]

    def without(count: int) -> str:
        return context.render(left_out=set(droppable[:count]))

    def fits(count: int) -> bool:
        return estimate_tokens(without(count)) <= budget

    if fits(0):
        return without(0)
    fewest = bisect_left(range(len(droppable) + 1), True, key=fits)
    if fewest <= len(droppable):
        return without(fewest)
    return without(len(droppable)) + f"\n{say('over_budget', budget=budget)}\n"


@dataclass(frozen=True)
class _Context:
    verdict: Verdict
    say: Words
    parts: dict[str, list[Piece]]

    def render(self, left_out: set[Piece]) -> str:
        quoted = "\n\n".join(self._quoted_parts(left_out))
        # Longer than any run of backticks inside, so that nothing inside can close it.
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", quoted))])
        paragraphs = [*_rules(self.verdict, self.say), f"{fence}text\n{quoted}\n{fence}"]
        if left_out:
            paragraphs.append(self._what_was_dropped(left_out))
        return "\n\n".join(paragraphs) + "\n"

    def _quoted_parts(self, left_out: set[Piece]) -> Iterator[str]:
        shown: set[SourceHeading] = set()
        for name, pieces in self.parts.items():
            if kept := [piece for piece in pieces if piece not in left_out]:
                # In `other`, only its heading says what a passage is about, so there it is repeated.
                lines = _under_headings(kept, shown, repeat_innermost=name == "other")
                yield "\n".join([f"{self.say(f'part.{name}')}:", *lines])
        if left_out:
            yield "\n".join(self._names_of_what_is_left_out(left_out))

    def _names_of_what_is_left_out(self, left_out: set[Piece]) -> Iterator[str]:
        """Headings and file names are the handoff's text, so they stand inside the quotation."""
        path = self.verdict.seen.path
        yield (
            self.say("left_out", file=printable(path).replace("\n", " "))
            if path
            else self.say("left_out.upload")
        )
        names = (
            piece.headings[-1].name if piece.headings else self.say(f"part.{name}")
            for name, pieces in self.parts.items()
            for piece in pieces
            if piece in left_out
        )
        yield from (f"- {printable(name)}".replace("\n", " ") for name in dict.fromkeys(names))

    def _what_was_dropped(self, left_out: set[Piece]) -> str:
        say = self.say
        counts = {name: sum(piece in left_out for piece in self.parts[name]) for name in _DROP_ORDER}
        del counts["frontmatter"]
        parts = [
            say(f"part.{name}").lower() + say("aside", text=count) for name, count in counts.items() if count
        ]
        dropped = [say("dropped", budget=self.verdict.options.max_tokens, parts=say("comma").join(parts))]
        return " ".join([*(dropped if parts else []), say("see_left_out")])


def _under_headings(
    pieces: list[Piece], shown: set[SourceHeading], *, repeat_innermost: bool
) -> Iterator[str]:
    """Each heading is written once, above the first piece that stands under it."""
    above: tuple[SourceHeading, ...] = ()
    for piece in pieces:
        checkpoint()
        for heading in piece.headings:
            is_repeated = repeat_innermost and heading is piece.headings[-1] and piece.headings != above
            if heading.text and (heading not in shown or is_repeated):
                shown.add(heading)
                yield printable(heading.text)
        if piece.text or piece.headings == above:  # else it is a heading with nothing below it
            yield piece.text
        above = piece.headings


def _rules(verdict: Verdict, say: Words) -> list[str]:
    """Pickup's own paragraphs. An agent obeys these, so no text of the handoff or repository goes in."""
    handoff, drift = verdict.seen.handoff, verdict.drift
    reasons = say("aside", text=", ".join(verdict.reasons)) if verdict.reasons else ""
    opening = [say("status", status=drift.status, decision=verdict.decision, reasons=reasons)]
    if lifted := [reason for reason in verdict.approved_reasons if reason != "confirmation_required"]:
        opening.append(say("context.approved_despite", reasons=", ".join(lifted)))
    if drift.status in ("drifted", "unverified"):
        opening.append(say(f"context.{drift.status}"))
    rules = "\n".join(f"- {say(f'rule.{name}')}" for name in _rules_that_apply(verdict))
    paragraphs = [say("title"), " ".join(opening), rules, say("quotation")]
    if handoff.later_version:
        paragraphs.insert(1, say.sentence(say("later_version", version=handoff.metadata.handoff_version)))
    return paragraphs


def _rules_that_apply(verdict: Verdict) -> list[str]:
    seen, drift = verdict.seen, verdict.drift
    inherited = {entry.kind for entry in seen.inherited}
    applies = {
        "approved" if verdict.approved_reasons else verdict.decision: True,
        "task_finished": "task_finished" in verdict.reasons,
        "task_blocked": "task_blocked" in verdict.reasons,
        "wrong_handoff": {"superseded", "other_workspace"}.intersection(verdict.reasons),
        "constraints": seen.handoff.body.constraints or "constraint" in inherited,
        "dead_ends": seen.handoff.body.dead_ends or "dead_end" in inherited,
        "read_first": seen.facts.existing,
        "dirty": (drift.current or drift.recorded or RecordedGit()).dirty,
        "transcript": seen.handoff.metadata.transcript,
    }
    return [name for name, holds in applies.items() if holds]
