"""Write the three or four sentences that a person reads before saying yes."""

import re
import unicodedata
from collections.abc import Sequence

from handoff_pickup.handoff.commands import find_check
from handoff_pickup.handoff.model import Body, Handoff, InheritedKind
from handoff_pickup.redaction import printable
from handoff_pickup.verdict.decision import BLOCKING
from handoff_pickup.verdict.facts import Observation
from handoff_pickup.verdict.model import CurrentGit, Drift, DriftFinding, Verdict
from handoff_pickup.verdict.phrases import PHRASES, Words, code

_WIDTH = 100  # of a quotation, in columns. A Chinese character takes two.
_ASIDE_WIDTH = 70
_LONGEST_NAME = 160  # a path or a command is shown whole or not at all


def write_brief(verdict: Verdict) -> str:
    say, observation = Words(verdict.options.lang), verdict.observation
    sentences = [_state_sentence(verdict, say)]
    if observation.handoff.later_version:
        sentences.insert(0, say("later_version", version=observation.handoff.metadata.handoff_version))
    else:
        sentences += observation.derive(("brief", say.language), lambda: _task_sentences(observation, say))
    sentences.append(_decision_sentence(verdict, say))
    if say.language == "zh":  # no space stands between Chinese words
        return "".join(map(say.sentence, sentences)).replace(" " + say("upload"), say("upload"))
    return " ".join(map(say.sentence, sentences))


# The first sentence: how the workspace compares with the handoff.

_FINDINGS_NAMED = 4
_LONGEST_PATH_LIST = 70
_FILE_NAME = re.compile(r"\S{1,120}")


def _state_sentence(verdict: Verdict, say: Words) -> str:
    drift, observation = verdict.drift, verdict.observation
    handoff = _handoff_name(observation, say)
    source = drift.since.source if drift.since else None
    inferred = say(f"inferred.{source}") if source in ("commit", "reflog") else ""
    if drift.status == "consistent" and drift.current:
        state = _git_state(drift.current, observation, say)
        return say("consistent", handoff=handoff, inferred=inferred, state=state)
    if drift.status == "not_applicable" and not observation.facts.anchored:
        return say("not_applicable.unanchored", handoff=handoff)
    differences = _differences(drift, say)
    last_claim = verdict.dispatch_state.last_claim
    if drift.status == "drifted" and last_claim:
        ending = say(f"ended.{last_claim.outcome or last_claim.status}")
        suspect = say("probably_by", holder=code(last_claim.holder), ending=ending)
        differences = say.clauses([differences, suspect])
    return say(drift.status, handoff=handoff, inferred=inferred, how=differences)


def _handoff_name(observation: Observation, say: Words) -> str:
    snapshot = observation.handoff.metadata.snapshot
    name = snapshot if snapshot and _FILE_NAME.fullmatch(snapshot) else observation.path
    return code(name) if name else say("upload")


def _git_state(git: CurrentGit, observation: Observation, say: Words) -> str:
    branch = code(git.branch) if git.branch else say("detached")
    place = say("state" if git.head else "state.unborn", branch=branch, head=code((git.head or "")[:7]))
    if not git.dirty:
        return place if git.dirty is None else place + say("uncommitted.none")
    changes = observation.facts.git.changes if observation.facts.git else ()
    count = sum(change.kind != "doubtful" for change in changes)
    return place + say("uncommitted.one" if count == 1 else "uncommitted.many", count=count)


def _differences(drift: Drift, say: Words) -> str:
    clauses = [_clause(finding, say) for finding in drift.findings if finding.impact != "none"]
    if len(clauses) > _FINDINGS_NAMED:
        clauses[_FINDINGS_NAMED:] = [say("more_findings", count=len(clauses) - _FINDINGS_NAMED)]
    return say.clauses(clauses)


def _clause(finding: DriftFinding, say: Words) -> str:
    """Name only the first path if the list is long. The finding itself holds them all."""
    listed = say.paths(finding.paths, finding.paths_total)
    if len(listed) <= _LONGEST_PATH_LIST:
        return finding.clause
    return finding.clause.replace(listed, say.paths(finding.paths[:1], finding.paths_total))


# The middle sentences: the task.

# A file's name in a code span, at the start of a stop point. Example: "`src/cart.py:88`, at the discount".
_PLACE = re.compile(r"`[^`\s]{1,100}\.[A-Za-z]\w*(?:[:#][^`\s]{1,40})?`")
# The words of a title that say nothing about the task, as in "Session Handoff, 2026-04-30".
_STOCK_WORDS = re.compile(
    r"hand.?off|handover|session|next|active|context|document|notes?|交接(?:文[档檔]|报告)?|[\W\d_]",
    re.IGNORECASE,
)


def _task_sentences(observation: Observation, say: Words) -> list[str]:
    """Write one or two sentences. Only a handoff that gives nothing to quote is said to lack something."""
    warnings = _warnings(observation, say)
    if observation.handoff.mode == "plain_text":
        is_empty = observation.validation.has("body_empty")
        sentences = [say("empty" if is_empty else "plain_text"), say.clauses(warnings)]
    else:
        goal = _goal_sentence(observation.handoff, say)
        sentences = [goal, say.clauses(warnings + _what_comes_next(observation, say))]
    return [sentence for sentence in sentences if sentence] or [say("nothing_to_quote")]


def _goal_sentence(handoff: Handoff, say: Words) -> str:
    goal = _goal(handoff, say)
    status = say.clauses([_progress(handoff, say), _stop_point(handoff.body, say)])
    return goal + say.aside(status) if goal else status


def _goal(handoff: Handoff, say: Words) -> str | None:
    metadata = handoff.metadata
    if excerpt(goal := opening(handoff.body.goal or "")):
        return say("goal", goal=_quoted(goal))
    if metadata.spec:
        return say("goal.spec", spec=_name(metadata.spec))
    if metadata.task:
        return say("goal.task", task=_quoted(metadata.task))
    if handoff.title and _STOCK_WORDS.sub("", handoff.title):
        return say("goal.title", title=_quoted(handoff.title))
    return None


def _name(text: str) -> str:
    return _quoted(text) if " " in text or len(text) > _LONGEST_NAME else code(text)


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
    """Say "stopped at" only of a place, since a stop point may be the first line of a status section."""
    text = body.stop_point or ""
    if place := _PLACE.match(text):
        return say("stop.place", place=place[0])
    return say("stop.status", status=_quoted(text, _ASIDE_WIDTH)) if excerpt(text) else None


def _warnings(observation: Observation, say: Words) -> list[str | None]:
    """Quote the first open blocker and the first constraint, which a person must read before the step."""
    blockers = observation.handoff.task_state.open_blockers
    constraints = [text for text in observation.handoff.body.constraints if text not in blockers]
    return [
        _first_of("blocker", blockers, say),
        _first_of("constraint", constraints, say) or _inherited(observation, "constraint", say),
    ]


def _first_of(key: str, entries: Sequence[str], say: Words) -> str | None:
    if not entries:
        return None
    count = say("first_of", total=len(entries)) if len(entries) > 1 else ""
    return say(key, text=_quoted(entries[0]), count=count)


def _inherited(observation: Observation, kind: InheritedKind, say: Words) -> str | None:
    texts = [entry.text for entry in observation.inherited if entry.kind == kind]
    return say(f"earlier.{kind}", text=_quoted(texts[0])) if texts else None


def _what_comes_next(observation: Observation, say: Words) -> list[str | None]:
    handoff = observation.handoff
    if handoff.task_state.is_finished:
        return []
    steps, check = handoff.body.open_steps, _check(handoff.body, say)
    step = say("step", step=_quoted(steps[0])) if steps else None
    action = say("step_and_test", step=step, test=check) if step and check else step or check
    return [action, _dead_end(handoff, say) or _inherited(observation, "dead_end", say)]


def _check(body: Body, say: Words) -> str | None:
    check = find_check(body.verification)
    if not check or len(check.command) > _LONGEST_NAME:
        return None
    folder = say("test.folder", folder=code(check.folder)) if check.folder else ""
    return say("test" if check.runs_tests else "test.check", command=code(check.command), folder=folder)


def _dead_end(handoff: Handoff, say: Words) -> str | None:
    if not handoff.body.dead_ends:
        return None
    first = handoff.body.dead_ends[0]
    key = "ruled_out" if first in handoff.body.ruled_out else "remark"
    return say(key, text=_quoted(first))


# The last sentence: the decision.


def _decision_sentence(verdict: Verdict, say: Words) -> str:
    """Give each cause, with its remedy. Causes that have none end in the plain request to confirm."""
    if verdict.approved_reasons and verdict.dispatch_state.approved_by:
        return say("approved", person=code(verdict.dispatch_state.approved_by))
    causes = _causes(verdict)
    blocking = [_blocking_cause(name, verdict, say) for name in causes if name in BLOCKING]
    plain = [say(f"cause.{name}") for name in causes if name not in BLOCKING and f"cause.{name}" in PHRASES]
    remedies = [say(f"held.{name}") for name in causes if f"held.{name}" in PHRASES]
    if blocking:
        clauses = [say("blocked", causes=say("and").join(blocking)), *plain, *remedies]
    elif plain and not remedies:
        clauses = [say("confirm.because", causes=say("and").join(plain))]
    else:
        clauses = [*plain, *remedies] or [say(verdict.decision)]
    return say.clauses(clauses)


def _causes(verdict: Verdict) -> list[str]:
    """List the reasons, without those that another one explains."""
    causes: list[str] = list(verdict.reasons)
    explained = set()
    if verdict.observation.validation.has("conflict_markers"):
        causes.insert(0, "conflict_markers")
    if "conflict_markers" in causes or "handoff_empty" in causes:
        explained.add("handoff_invalid")
    if len(causes) > 1:  # the first sentence has said that the state is inferred
        explained.add("baseline_inferred")
    return [cause for cause in causes if cause not in explained]


def _blocking_cause(name: str, verdict: Verdict, say: Words) -> str:
    claim = verdict.dispatch_state.claimed_by
    if claim is None:
        return say(f"cause.{name}")
    return say(f"cause.{name}", holder=code(claim.holder), until=f"{claim.expires_at:%Y-%m-%d %H:%M} UTC")


# How the handoff's own text is quoted.

_CHARACTERS_READ = 1500

_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
# While the prose is cleaned and cut, this character stands in for each code span.
_SPAN = "\ue000"
_LINK = re.compile(r"!?\[([^\[\]]*)\]\((?:[^()\s]|\([^()\s]*\))*\)")
_STRUCK = re.compile(r"~~[^~]+~~")  # withdrawn by the writer
_EMPHASIS = re.compile(r"(?<![A-Za-z0-9/*.])(\*{1,3})(?=[^\s*/.])(.+?)(?<=[^\s*/])\1(?![A-Za-z0-9*])")
_UNDERSCORES = re.compile(r"(?<![\w/.])(_{1,2})([^\s_][^_]*)(?<=\S)\1(?![\w/(]|\.\w)")
_NOISE = re.compile(
    r"""
      [`"“”„«»「」『』＂]                          # a stray backtick, and quotation marks
    | </?(?:b|i|em|strong|br|code|kbd)\ ?/?>
    | (?<![/*])\*\*(?![/*])                       # bold that is never closed, but not the glob `**/`
    | [\u2600-\u27bf\u2b00-\u2bff\u23e9-\u23fa\u2139\U0001f000-\U0001faff\ufe0f\u200d\u20e3]  # emoji
    """,
    re.VERBOSE,
)
_LEADING_MARKS = re.compile(r"^(?:(?:[-+*>]|#+|\d{1,3}[.)]|\[[ xX~/-]?\]) |\d{1,3}、|[\s.。])+")
_SENTENCE_END = re.compile(
    r"""
      (?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\bcf)(?<!\bDr)(?<!\bMr)(?<!\bProf) [.!?]+ (?=[)'’]*(?:\s|$))
    | [。！？]
    """,
    re.VERBOSE,
)
# What a cut never divides: a path, even a Chinese one; a run of Latin text; any other character.
_WORD = re.compile(
    r" ?(?:[\w.-]*/[\w./-]*\.[A-Za-z][A-Za-z0-9]*(?::\d+)?|[^\s\u2e80-\ud7ff\uf900-\uffef]+|\S)"
)
_LEAD_IN = re.compile(r".*[:：]|[\w ]{1,20}")  # "Two things:", or "Why"
_TRAILING_MARKS = " .。;；,，、:：(（—–-"


def _quoted(text: str, width: int = _WIDTH) -> str:
    """Put the excerpt in quotation marks that it cannot close, so that it never reads as Pickup's."""
    return f"“{excerpt(text, width) or '…'}”"


def excerpt(text: str, width: int = _WIDTH) -> str:
    """Return the first sentence without its markup, cut at a word. Code spans stay whole."""
    line = " ".join(printable(text[:_CHARACTERS_READ]).replace(_SPAN, "").split())
    line = _replace_outside_code(_STRUCK, "", _replace_outside_code(_LINK, r"\1", line))
    spans = (_as_span(match[2]) for match in _CODE_SPAN.finditer(line))
    prose = _SENTENCE_END.split(_without_markup(_CODE_SPAN.sub(_SPAN, line)), maxsplit=1)[0]
    words = [re.sub(_SPAN, lambda _: next(spans), word) for word in _WORD.findall(prose)]
    kept = _shortened(words, width)
    return "".join(kept).rstrip(_TRAILING_MARKS) + ("…" if len(kept) < len(words) else "")


def opening(section: str) -> str:
    """Return a section's first line, with the second if the first only leads in, as a subheading does."""
    lines = [line for line in section[:_CHARACTERS_READ].split("\n") if line.strip()]
    if len(lines) > 1 and _LEAD_IN.fullmatch(lines[0]):
        return f"{lines[0].rstrip(':：')}: {_LEADING_MARKS.sub('', lines[1])}"
    return lines[0] if lines else ""


def _replace_outside_code(pattern: re.Pattern[str], replacement: str, line: str) -> str:
    def replaced(match: re.Match[str]) -> str:
        is_in_code = line.count("`", 0, match.start()) % 2
        return match[0] if is_in_code else match.expand(replacement)

    return pattern.sub(replaced, line)


def _as_span(content: str) -> str:
    return "`" + re.sub("[“”]", '"', content.strip().replace("`", "'")) + "`"


def _without_markup(prose: str) -> str:
    prose = _UNDERSCORES.sub(r"\2", _EMPHASIS.sub(r"\2", prose))
    return _LEADING_MARKS.sub("", " ".join(_NOISE.sub("", prose).split()))


def _shortened(words: list[str], width: int) -> list[str]:
    """Cut a sentence unless it nearly fits. Prefer the end of a clause near the cut."""
    if len(_words_that_fit(words, width + width // 4)) == len(words):
        return words
    kept = _words_that_fit(words, width)
    for count in range(len(kept), len(kept) // 2, -1):
        if words[count - 1].endswith(tuple(",;，；")) or words[count].startswith((" (", "（", " —", " - ")):
            return words[:count]
    return kept


def _words_that_fit(words: list[str], width: int) -> list[str]:
    """Cut at the width. A long path near the start may overrun it, since "Read…" would say nothing."""
    used = 0
    for count, word in enumerate(words):
        length = sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in word)
        may_overrun = used < width // 3 and len(word) <= _LONGEST_NAME
        if used + length > width and not may_overrun:
            return words[:count]
        used += length
    return words
