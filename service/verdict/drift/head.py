"""The finding about a HEAD that is no longer the recorded commit."""

from collections.abc import Iterable, Iterator, Set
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
    if history and history.relation == "unknown":
        base = code((write.recorded.head or _inferred_commit(write))[:12])
        yield write.finding(
            "head_unknown", "relevant", say("head_unknown", base=base) + _if_shallow(write, history)
        )
        if write.facts.inferred_history:
            yield _moved(write, write.facts.inferred_history, _inferred_commit(write)[:7])
    elif history:
        yield _moved(write, history, (write.recorded.head or history.base[:7])[:12])


def _inferred_commit(write: FindingWriter) -> str:
    since = write.facts.baseline.since
    return (since and since.commit) or ""


def _moved(write: FindingWriter, history: History, base: str) -> DriftFinding:
    name, count = _CODES[history.relation], history.gained or history.lost
    effect = _of_new_commits(write, history) if history.relation == "ahead" else _of_rewriting(write, history)
    clause = write.say(name, base=code(base), commits=write.say.commits(count), touching=effect.clause)
    finding = write.finding(name, effect.impact, clause, effect.paths, effect.remedy)
    return replace(finding, commits=history.commits[: limits.LISTED_COMMITS], commits_total=count)


def moved_by_handoff_only(write: FindingWriter, history: History, along_with: Set[str] = frozenset()) -> bool:
    """True if the new commits changed nothing but the handoff, and perhaps the paths `along_with` it."""

    def has_other_work(paths: Iterable[str]) -> bool:
        return any(path not in along_with for path in write.work_among(paths))

    is_fully_known = history.paths is not None and len(history.commits) == history.gained
    if history.relation != "ahead" or not is_fully_known or has_other_work(history.paths or ()):
        return False
    plain_commits = [commit for commit in history.commits if not commit.is_merge]
    return bool(plain_commits) and all(
        commit.paths and not has_other_work(commit.paths) for commit in plain_commits
    )


def _committed_the_handoff_with_its_work(write: FindingWriter, history: History) -> bool:
    """The usual way to commit a `HANDOFF.md`. The record shows that the work is just as it was described."""
    if write.recorded.head is not None or write.seen.own_file not in (history.paths or ()):
        return False
    return moved_by_handoff_only(write, history, along_with=write.facts.uncommitted.committed_unchanged)


def _of_new_commits(write: FindingWriter, history: History) -> _Effect:
    say = write.say
    if history.paths is None:
        return _Effect("unknown", say("paths_unknown"), [])
    if moved_by_handoff_only(write, history):
        return _Effect("none", say("only_handoff"), [], remedy="only_handoff")
    if _committed_the_handoff_with_its_work(write, history):
        return _Effect("none", say("handoff_with_its_work"), [], remedy="only_handoff")
    impact, paths, remark = write.weigh(_changed_work(write, history))
    return _Effect(
        impact, say("touching", paths=say.paths(paths)) + remark if paths else say("no_files"), paths
    )


def _changed_work(write: FindingWriter, history: History) -> list[str]:
    """Each new commit's paths count too: a change that was made and reverted is worth knowing of."""
    new_commits = (commit for commit in history.commits if commit.hash not in history.replayed)
    return write.work_among(
        [*(history.paths or ()), *(path for commit in new_commits for path in commit.paths)]
    )


def _of_rewriting(write: FindingWriter, history: History) -> _Effect:
    say, shallow = write.say, _if_shallow(write, history)
    if history.paths is None:
        return _Effect("relevant", shallow, [])
    if history.keeps_patches and (changed := _changed_work(write, history)):  # as good as a merge
        impact, paths, remark = write.weigh(changed)
        return _Effect(impact, say("rebased", paths=say.paths(paths)) + remark, paths, remedy="head_ahead")
    paths = write.weigh(write.work_among(history.paths)).paths
    if not paths:
        return _Effect("unrelated", say("same_tree") + shallow, [])
    return _Effect("relevant", say("touching", paths=say.paths(paths)) + shallow, paths)


def _if_shallow(write: FindingWriter, history: History) -> str:
    return write.say("shallow") if history.shallow else ""
