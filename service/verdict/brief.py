"""The three or four sentences that a person reads before saying yes: the state, the task, the decision."""

import re

from service.facts.observation import Observation
from service.verdict.brief_task import task_sentences
from service.verdict.decision import BLOCKING
from service.verdict.model import CurrentGit, Drift, DriftFinding, Verdict
from service.verdict.wording import PHRASES, Words, code

_FINDINGS_NAMED = 4
_PATHS_IN_A_CLAUSE = 3
_LONGEST_PATH_LIST = 70
_FILE_NAME = re.compile(r"\S{1,120}")


def write_brief(verdict: Verdict) -> str:
    say, seen = Words(verdict.options.lang), verdict.seen
    sentences = [_state(verdict, say)]
    if seen.handoff.later_version:
        sentences.insert(0, say("later_version", version=seen.handoff.metadata.handoff_version))
    else:
        sentences += seen.derive(("brief", say.language), lambda: task_sentences(seen, say))
    sentences.append(_decision(verdict, say))
    if say.language == "zh":  # no space stands between Chinese words
        return "".join(map(say.sentence, sentences)).replace(" " + say("upload"), say("upload"))
    return " ".join(map(say.sentence, sentences))


def _state(verdict: Verdict, say: Words) -> str:
    drift, seen = verdict.drift, verdict.seen
    handoff = _handoff_name(seen, say)
    source = drift.since.source if drift.since else None
    inferred = say(f"inferred.{source}") if source in ("commit", "reflog") else ""
    if drift.status == "consistent" and drift.current:
        state = _git_state(drift.current, seen, say)
        return say("consistent", handoff=handoff, inferred=inferred, state=state)
    if drift.status == "not_applicable" and not seen.facts.anchored:
        return say("not_applicable.unanchored", handoff=handoff)
    differences = _differences(drift, say)
    last_claim = verdict.standing.last_claim
    if drift.status == "drifted" and last_claim:
        ending = say(f"ended.{last_claim.outcome or last_claim.status}")
        differences += say("semicolon") + say("probably_by", holder=code(last_claim.holder), ending=ending)
    return say(drift.status, handoff=handoff, inferred=inferred, how=differences)


def _handoff_name(seen: Observation, say: Words) -> str:
    snapshot = seen.handoff.metadata.snapshot
    name = snapshot if snapshot and _FILE_NAME.fullmatch(snapshot) else seen.path
    return code(name) if name else say("upload")


def _git_state(git: CurrentGit, seen: Observation, say: Words) -> str:
    branch = code(git.branch) if git.branch else say("detached")
    place = say("state" if git.head else "state.unborn", branch=branch, head=code((git.head or "")[:7]))
    if not git.dirty:
        return place if git.dirty is None else place + say("uncommitted.none")
    changes = seen.facts.git.changes if seen.facts.git else ()
    count = sum(change.kind != "doubtful" for change in changes)
    return place + say("uncommitted.one" if count == 1 else "uncommitted.many", count=count)


def _differences(drift: Drift, say: Words) -> str:
    clauses = [_clause(finding, say) for finding in drift.findings if finding.impact != "none"]
    if len(clauses) > _FINDINGS_NAMED:
        clauses[_FINDINGS_NAMED:] = [say("more_findings", count=len(clauses) - _FINDINGS_NAMED)]
    return say("semicolon").join(clauses)


def _clause(finding: DriftFinding, say: Words) -> str:
    """Where the paths are long, only the first is named. The finding itself lists them all."""
    paths = [code(path) for path in finding.paths[:_PATHS_IN_A_CLAUSE]]
    listed = say.series(paths, finding.paths_total)
    if len(listed) <= _LONGEST_PATH_LIST:
        return finding.clause
    return finding.clause.replace(listed, say.series(paths[:1], finding.paths_total))


def _decision(verdict: Verdict, say: Words) -> str:
    """A cause that has a remedy gives it. The others end in the plain request to confirm."""
    if verdict.approved_reasons and verdict.standing.approved_by:
        return say("approved", person=code(verdict.standing.approved_by))
    codes = _causes(verdict)
    blocking = [_cause(name, verdict, say) for name in codes if name in BLOCKING]
    plain = [say(f"cause.{name}") for name in codes if name not in BLOCKING and f"cause.{name}" in PHRASES]
    remedies = [say(f"held.{name}") for name in codes if f"held.{name}" in PHRASES]
    if blocking:
        clauses = [say("blocked", causes=say("and").join(blocking)), *plain, *remedies]
    elif plain and not remedies:
        clauses = [say("confirm.because", causes=say("and").join(plain))]
    else:
        clauses = [*plain, *remedies] or [say(verdict.decision)]
    return say("semicolon").join(clauses)


def _causes(verdict: Verdict) -> list[str]:
    """The reasons, without those that another one explains."""
    causes: list[str] = list(verdict.reasons)
    explained = set()
    if verdict.seen.validation.has("conflict_markers"):
        causes.insert(0, "conflict_markers")
    if "conflict_markers" in causes or "handoff_empty" in causes:
        explained.add("handoff_invalid")
    if len(causes) > 1:  # the first sentence has said that the state is inferred
        explained.add("baseline_inferred")
    return [cause for cause in causes if cause not in explained]


def _cause(name: str, verdict: Verdict, say: Words) -> str:
    claim = verdict.standing.claimed_by
    details = (
        {"holder": code(claim.holder), "until": f"{claim.expires_at:%Y-%m-%d %H:%M} UTC"} if claim else {}
    )
    return say(f"cause.{name}", **details)
