"""The Markdown that the next agent is given: our rules, then the handoff as quoted data."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from service.redaction import printable
from service.verdict.model import Verdict
from service.verdict.wording import Words

# Over budget, the parts lose their last lines in this order. A part that is not listed is kept whole.
_DROP_ORDER = (
    "completed",
    "decisions",
    "working_set",
    "requirements",
    "next_steps",
    "blockers",
    "faults",
    "text",
    "read_first",
)


def estimate_tokens(text: str) -> int:
    """Four ASCII characters make a token, and any other character makes one."""
    plain = len(text.encode("ascii", "ignore"))
    return math.ceil(plain / 4) + len(text) - plain


@dataclass
class _Part:
    lines: list[str]
    least: int = 0  # how many lines are kept whatever the budget
    dropped: int = 0


def write_context(verdict: Verdict) -> str:
    say, budget = Words(verdict.options.lang), verdict.options.max_tokens
    parts = _parts(verdict)
    rules = _rules(verdict, say)
    text = _render(rules, parts, say, budget)
    for name in _DROP_ORDER:
        part = parts[name]
        while (excess := estimate_tokens(text) - budget) > 0 and len(part.lines) > part.least:
            while excess > 0 and len(part.lines) > part.least:
                excess -= estimate_tokens(part.lines.pop() + "\n")
                part.dropped += 1
            text = _render(rules, parts, say, budget)
    if estimate_tokens(text) > budget:
        text += f"\n{say('over_budget', budget=budget)}\n"
    return text


def _rules(verdict: Verdict, say: Words) -> list[str]:
    """Pickup's own paragraphs. An agent obeys these, so no text of the handoff or repository goes in."""
    handoff, drift = verdict.seen.handoff, verdict.drift
    reasons = say("aside", text=", ".join(verdict.reasons)) if verdict.reasons else ""
    opening = [say("status", status=drift.status, decision=verdict.decision, reasons=reasons)]
    if drift.status in ("drifted", "unverified"):
        opening.append(say(f"context.{drift.status}"))
    is_dirty = (drift.current and drift.current.dirty) or (drift.recorded and drift.recorded.dirty)
    applies = {
        verdict.decision: True,
        "dead_ends": handoff.body.dead_ends,
        "read_first": verdict.seen.facts.existing,
        "dirty": is_dirty,
        "transcript": handoff.metadata.transcript,
    }
    rules = "\n".join(f"- {say(f'rule.{name}')}" for name, holds in applies.items() if holds)
    paragraphs = [say("title"), " ".join(opening), rules, say("quotation")]
    if handoff.later_version:
        paragraphs.insert(1, say.sentence(say("later_version", version=handoff.metadata.handoff_version)))
    return paragraphs


def _parts(verdict: Verdict) -> dict[str, _Part]:
    seen, body = verdict.seen, verdict.seen.handoff.body
    metadata = seen.handoff.metadata
    errors = [finding.message for finding in seen.validation.findings if finding.severity == "error"]
    is_plain = seen.handoff.mode == "plain_text"
    return {
        "drift": _bullets(finding.message for finding in verdict.drift.findings),
        "source": _bullets([metadata.snapshot or seen.path]),
        "faults": _bullets(errors),
        "goal": _bullets([body.goal or metadata.spec]),
        "dead_ends": _bullets(body.dead_ends),
        "stop_point": _bullets([body.stop_point]),
        "next_steps": _bullets(body.open_steps, least=1),
        "verification": _bullets(body.verification),
        "read_first": _bullets(seen.facts.existing),
        "blockers": _bullets(body.blockers),
        "requirements": _bullets(
            _noted(f"[{row.status}] {row.text}", row.evidence) for row in body.requirements
        ),
        "working_set": _bullets(_noted(file.path, file.note) for file in body.working_set),
        "decisions": _bullets(body.decisions),
        "completed": _bullets(body.completed),
        "text": _Part(printable(seen.handoff.text).strip().splitlines() if is_plain else []),
    }


def _bullets(texts: Iterable[str | None], least: int = 0) -> _Part:
    return _Part(["- " + printable(text).replace("\n", " ") for text in texts if text], least)


def _noted(text: str, note: str | None) -> str:
    return f"{text}: {note}" if note else text


def _render(rules: list[str], parts: dict[str, _Part], say: Words, budget: int) -> str:
    quoted = "\n\n".join(
        "\n".join([f"{say(f'part.{name}')}:", *part.lines]) for name, part in parts.items() if part.lines
    )
    # Longer than any run of backticks inside, so that nothing inside can close it.
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", quoted))])
    paragraphs = [*rules, f"{fence}text\n{quoted}\n{fence}"]
    dropped = [
        say(f"part.{name}").lower() + say("aside", text=part.dropped)
        for name, part in parts.items()
        if part.dropped
    ]
    if dropped:
        paragraphs.append(say("dropped", budget=budget, parts=say("comma").join(reversed(dropped))))
    return "\n\n".join(paragraphs) + "\n"
