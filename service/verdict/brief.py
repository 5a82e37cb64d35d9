"""The three or four sentences that a person reads before saying yes. They only quote the handoff."""

import re
from itertools import takewhile

from service.facts.observation import Observation
from service.handoff.model import Body, Handoff
from service.verdict.decision import BLOCKING
from service.verdict.model import CurrentGit, Verdict
from service.verdict.wording import PHRASES, Words, code

_QUOTED_CHARACTERS = 200
_FINDINGS_NAMED = 4
_SET_UP_COMMAND = re.compile(r"(?:cd|export|source|\.) [^&;]+")  # prepares a test, but tests nothing
_SENTENCE_END = re.compile(r"(?<=\w{3}[.!?]) (?=[A-Z])|(?<=[。！？])")


def write_brief(verdict: Verdict) -> str:
    say, handoff = Words(verdict.options.lang), verdict.seen.handoff
    sentences = [_state(verdict, say)]
    if handoff.later_version:
        sentences.insert(0, say("later_version", version=handoff.metadata.handoff_version))
    elif handoff.mode == "plain_text":
        sentences.append(say("empty" if "handoff_empty" in verdict.reasons else "plain_text"))
    else:
        sentences += [_goal(handoff, say), _step(handoff, say)]
    brief = say("full_stop").join([*sentences, _decision(verdict, say), ""]).strip()
    # Chinese sets no space beside its own punctuation, though it does beside Latin text.
    return re.sub(r"(?<=”) (?=[和等验])|(?<=[和用]) (?=“)", "", brief) if say.language == "zh" else brief


def _quoted(text: str) -> str:
    """The first sentence, so that the brief keeps to its own few."""
    text = " ".join(re.sub(r"\*\*([^*`]+)\*\*", r"\1", text[: 4 * _QUOTED_CHARACTERS]).split())
    first = _SENTENCE_END.split(text, maxsplit=1)[0]
    if len(first) > _QUOTED_CHARACTERS:
        first = first[:_QUOTED_CHARACTERS].rstrip() + "…"
    first = first.rstrip(".。;；,，:： ") or first
    if first.count("`") % 2:  # the cut fell inside a code span
        first += "`"
    return f"“{first}”"


def _state(verdict: Verdict, say: Words) -> str:
    drift, seen = verdict.drift, verdict.seen
    handoff = _handoff_name(seen, say)
    if drift.status == "consistent" and drift.current:
        return say("consistent", handoff=handoff, state=_git_state(drift.current, say))
    if drift.status == "not_applicable" and not seen.facts.anchored:
        return say("not_applicable.unanchored", handoff=handoff)
    clauses = [finding.clause for finding in drift.findings if finding.impact != "none"]
    return say(drift.status, handoff=handoff, how=say("semicolon").join(clauses[:_FINDINGS_NAMED]))


def _handoff_name(seen: Observation, say: Words) -> str:
    if snapshot := seen.handoff.metadata.snapshot:
        return say("snapshot", name=code(snapshot[:_QUOTED_CHARACTERS]))
    return say("file", name=code(seen.path)) if seen.path else say("upload")


def _git_state(git: CurrentGit, say: Words) -> str:
    return say(
        "state" if git.head else "state.unborn",
        branch=code(git.branch) if git.branch else say("detached"),
        head=code((git.head or "")[:7]),
        dirty=say("dirty" if git.dirty else "clean"),
    )


def _goal(handoff: Handoff, say: Words) -> str:
    body, task = handoff.body, handoff.metadata.task or handoff.title
    if body.goal:
        goal = say("goal", goal=_quoted(body.goal))
    elif handoff.metadata.spec:
        goal = say("goal.spec", spec=code(handoff.metadata.spec[:_QUOTED_CHARACTERS]))
    else:
        goal = say("goal.task", task=_quoted(task)) if task else say("goal.none")
    stop = say("stop", stop=_quoted(body.stop_point)) if body.stop_point else say("stop.none")
    return say("goal_sentence", goal=goal, progress=_progress(body, say), stop=stop)


def _progress(body: Body, say: Words) -> str:
    if body.requirements:
        done = sum(row.status == "done" for row in body.requirements)
        verb = "is" if done == 1 else "are"
        return say("progress.requirements", done=done, total=len(body.requirements), verb=verb)
    if total := len(body.completed):
        key = "progress.one" if total == 1 else "progress.many"
        return say(key, first=_quoted(body.completed[0]), rest=total - 1, total=total)
    return say("progress.none")


def _step(handoff: Handoff, say: Words) -> str:
    body = handoff.body
    count = len(body.dead_ends)
    dead_ends = say(
        {0: "dead_ends.none", 1: "dead_ends.one"}.get(count, "dead_ends.many"),
        dead_ends=say.series([_quoted(text) for text in body.dead_ends[:3]], count),
    )
    step = say("step", step=_quoted(body.open_steps[0])) if body.open_steps else say("step.none")
    # The first real test, with up to two commands that prepare it.
    set_up = len(list(takewhile(_SET_UP_COMMAND.fullmatch, body.verification[:2])))
    commands = [_command(text) for text in body.verification[: set_up + 1]]
    test = say("test", command=say.series(commands)) if commands else say("test.none")
    return say("step_sentence", dead_ends=dead_ends, step=step, test=test)


def _command(text: str) -> str:
    is_prose = re.match(r"[A-Z][a-z]+ |[^\x00-\x7f]", text)
    return _quoted(text) if is_prose else code(text[:_QUOTED_CHARACTERS])


def _decision(verdict: Verdict, say: Words) -> str:
    claim = verdict.standing.claimed_by
    details = (
        {"holder": _quoted(claim.holder), "until": f"{claim.expires_at:%Y-%m-%d %H:%M} UTC"} if claim else {}
    )
    # Drift and the plain-text mode have had their sentence already.
    reasons = [reason for reason in verdict.reasons if reason in PHRASES]
    if verdict.decision == "blocked":
        reasons = [reason for reason in reasons if reason in BLOCKING]
    causes = [say(reason, **details) for reason in reasons]
    if not causes:
        return say(verdict.decision)
    joined = "，".join(causes) if say.language == "zh" else " and ".join(causes)
    return say("because", decision=say(verdict.decision), causes=joined)
