"""The middle of the brief: what the handoff says of its goal, and of what comes next."""

import re
from collections.abc import Sequence

from service.facts.observation import Observation
from service.handoff.model import Body, Handoff, InheritedKind
from service.handoff.ruled_out import is_ruled_out
from service.handoff.verification import find_check
from service.verdict.excerpt import LONGEST_NAME, excerpt, opening, quoted
from service.verdict.wording import Words, code

_ASIDE_WIDTH = 70
# A file's name in a code span, at the start of a stop point. Example: "`src/cart.py:88`, at the discount".
_PLACE = re.compile(r"`[^`\s]{1,100}\.[A-Za-z]\w*(?:[:#][^`\s]{1,40})?`")
# The words of a title that say nothing about the task, as in "Session Handoff, 2026-04-30".
_STOCK_WORDS = re.compile(
    r"hand.?off|handover|session|next|active|context|document|notes?|交接(?:文[档檔]|报告)?|[\W\d_]",
    re.IGNORECASE,
)


def task_sentences(seen: Observation, say: Words) -> list[str]:
    """One or two sentences. Only a handoff that gives nothing to quote is said to lack something."""
    handoff = seen.handoff
    if handoff.mode == "plain_text":
        is_empty = seen.validation.has("body_empty")
        sentences = [say("empty" if is_empty else "plain_text"), _joined(_warnings(seen, say), say)]
    else:
        sentences = [_goal_sentence(handoff, say), _joined(_warnings(seen, say) + _way_on(seen, say), say)]
    return [sentence for sentence in sentences if sentence] or [say("nothing_to_quote")]


def _joined(clauses: Sequence[str | None], say: Words) -> str:
    return say("semicolon").join(filter(None, clauses))


def _goal_sentence(handoff: Handoff, say: Words) -> str:
    goal = _goal(handoff, say)
    standing = _joined([_progress(handoff, say), _stop_point(handoff.body, say)], say)
    return goal + say("aside", text=standing) if goal and standing else goal or standing


def _goal(handoff: Handoff, say: Words) -> str | None:
    metadata = handoff.metadata
    if excerpt(goal := opening(handoff.body.goal or "")):
        return say("goal", goal=quoted(goal))
    if metadata.spec:
        return say("goal.spec", spec=_name(metadata.spec))
    if metadata.task:
        return say("goal.task", task=quoted(metadata.task))
    if handoff.title and _STOCK_WORDS.sub("", handoff.title):
        return say("goal.title", title=quoted(handoff.title))
    return None


def _name(text: str) -> str:
    return quoted(text) if " " in text or len(text) > LONGEST_NAME else code(text)


def _progress(handoff: Handoff, say: Words) -> str | None:
    body = handoff.body
    if body.requirements:
        done = sum(row.status == "done" for row in body.requirements)
        key = "progress.requirement" if len(body.requirements) == 1 else "progress.requirements"
        return say(key, done=done, total=len(body.requirements))
    # Other formats spread finished work over lists of any grain, so a count of it would mislead.
    if handoff.format == "dbk" and (done := len(body.completed)):
        return say("progress.one" if done == 1 else "progress.many", done=done)
    return None


def _stop_point(body: Body, say: Words) -> str | None:
    """A stop point may be the first line of a status section, so only a place is called "stopped at"."""
    text = body.stop_point or ""
    if place := _PLACE.match(text):
        return say("stop.place", place=place[0])
    return say("stop.status", status=quoted(text, _ASIDE_WIDTH)) if excerpt(text) else None


def _warnings(seen: Observation, say: Words) -> list[str | None]:
    """The first open blocker and the first constraint, which a person must read before the step."""
    blockers = seen.handoff.task_state.open_blockers
    constraints = [text for text in seen.handoff.body.constraints if text not in blockers]
    return [
        _first_of("blocker", blockers, say),
        _first_of("constraint", constraints, say) or _inherited(seen, "constraint", say),
    ]


def _first_of(key: str, entries: Sequence[str], say: Words) -> str | None:
    if not entries:
        return None
    count = say("first_of", total=len(entries)) if len(entries) > 1 else ""
    return say(key, text=quoted(entries[0]), count=count)


def _inherited(seen: Observation, kind: InheritedKind, say: Words) -> str | None:
    texts = [entry.text for entry in seen.inherited if entry.kind == kind]
    return say(f"earlier.{kind}", text=quoted(texts[0])) if texts else None


def _way_on(seen: Observation, say: Words) -> list[str | None]:
    handoff = seen.handoff
    if handoff.task_state.is_finished:
        return []
    steps, test = handoff.body.open_steps, _test(handoff.body, say)
    step = say("step", step=quoted(steps[0])) if steps else None
    action = say("step_and_test", step=step, test=test) if step and test else step or test
    return [action, _dead_end(handoff, say) or _inherited(seen, "dead_end", say)]


def _test(body: Body, say: Words) -> str | None:
    check = find_check(body.verification)
    if not check or len(check.command) > LONGEST_NAME:
        return None
    folder = say("test.folder", folder=code(check.folder)) if check.folder else ""
    return say("test" if check.runs_tests else "test.check", command=code(check.command), folder=folder)


def _dead_end(handoff: Handoff, say: Words) -> str | None:
    if not handoff.body.dead_ends:
        return None
    first = handoff.body.dead_ends[0]
    key = "ruled_out" if is_ruled_out(first, handoff.text) else "remark"
    return say(key, text=quoted(first))
