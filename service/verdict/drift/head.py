"""The finding about a HEAD that is no longer the recorded commit."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from service import limits
from service.facts.git import History
from service.verdict.drift.writer import FindingWriter
from service.verdict.model import DriftCode, DriftFinding, Impact
from service.verdict.wording import code

_CODES: dict[str, DriftCode] = {"ahead": "head_ahead", "behind": "head_behind", "diverged": "head_diverged"}


class _Effect(NamedTuple):
    """What the move did to the files."""

    impact: Impact
    clause: str
    paths: list[str]
    remedy: str | None = None


def head_findings(write: FindingWriter) -> Iterator[DriftFinding]:
    history, say = write.facts.history, write.say
    if not history:
        return
    base = code((write.recorded.head or "")[:12])
    if history.relation == "unknown":
        yield write.finding(
            "head_unknown", "relevant", say("head_unknown", base=base) + _if_shallow(write, history)
        )
        return
    name, count = _CODES[history.relation], history.gained or history.lost
    effect = _of_new_commits(write, history) if history.relation == "ahead" else _of_rewriting(write, history)
    clause = say(name, base=base, commits=say.commits(count), touching=effect.clause)
    finding = write.finding(name, effect.impact, clause, effect.paths, effect.remedy)
    yield replace(finding, commits=history.commits[: limits.LISTED_COMMITS], commits_total=count)


def moved_by_handoff_only(write: FindingWriter, history: History) -> bool:
    """True if the new commits did nothing but commit the handoff."""
    is_fully_known = history.paths is not None and len(history.commits) == history.gained
    if history.relation != "ahead" or not is_fully_known or write.work_among(history.paths or ()):
        return False
    plain_commits = [commit for commit in history.commits if not commit.is_merge]
    return bool(plain_commits) and all(
        commit.paths and not write.work_among(commit.paths) for commit in plain_commits
    )


def _of_new_commits(write: FindingWriter, history: History) -> _Effect:
    say = write.say
    if history.paths is None:
        return _Effect("unknown", say("paths_unknown"), [])
    if moved_by_handoff_only(write, history):
        return _Effect("none", say("only_handoff"), [], remedy="only_handoff")
    # Each commit's paths count too: a change that was made and reverted is worth knowing of.
    in_commits = [path for commit in history.commits for path in commit.paths]
    impact, paths, remark = write.weigh(write.work_among([*history.paths, *in_commits]))
    return _Effect(
        impact, say("touching", paths=say.paths(paths)) + remark if paths else say("no_files"), paths
    )


def _of_rewriting(write: FindingWriter, history: History) -> _Effect:
    say, shallow = write.say, _if_shallow(write, history)
    if history.paths is None:
        return _Effect("relevant", shallow, [])
    paths = write.weigh(write.work_among(history.paths)).paths
    if not paths:
        return _Effect("unrelated", say("same_tree") + shallow, [])
    return _Effect("relevant", say("touching", paths=say.paths(paths)) + shallow, paths)


def _if_shallow(write: FindingWriter, history: History) -> str:
    return write.say("shallow") if history.shallow else ""
