"""Makes findings, and weighs their paths against the task's."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from service import limits
from service.facts.observation import Observation
from service.handoff.model import RecordedGit
from service.pathnames import is_agent_path
from service.verdict.model import DriftCode, DriftFinding, Impact
from service.verdict.wording import Words


class Weighed(NamedTuple):
    impact: Impact
    paths: list[str]  # the task's first
    remark: str  # says why the impact is not `relevant`


class FindingWriter:
    def __init__(self, seen: Observation, say: Words) -> None:
        self.seen = seen
        self.facts = seen.facts
        self.recorded = seen.handoff.metadata.git or RecordedGit()
        self.say = say

    def finding(
        self,
        name: DriftCode,
        impact: Impact,
        clause: str,
        paths: Sequence[str] = (),
        remedy: str | None = None,
    ) -> DriftFinding:
        """`remedy` names a phrase, where the finding's own does not fit."""
        advice = self.say(f"remedy.{remedy or name}")
        listed, unlisted = tuple(paths[: limits.LISTED_PATHS]), tuple(paths[limits.LISTED_PATHS :])
        message = self.say.sentence(clause)
        return DriftFinding(
            name, impact, clause, message, advice, listed, len(paths), unlisted_paths=unlisted
        )

    def by_paths(self, name: DriftCode, changed: Iterable[str], phrase: str | None = None) -> DriftFinding:
        """A finding whose impact is that of its paths."""
        impact, paths, remark = self.weigh(changed)
        clause = self.say(phrase or name, paths=self.say.paths(paths)) + remark
        return self.finding(name, impact, clause, paths, remedy=phrase)

    def weigh(self, changed: Iterable[str]) -> Weighed:
        paths = sorted(set(changed))
        if own := self.facts.task.touched_by(paths):
            return Weighed("relevant", list(dict.fromkeys(own + paths)), "")
        if self.facts.anchored:
            return Weighed("unrelated", paths, self.say("not_the_tasks"))
        return Weighed("unknown", paths, self.say("unanchored"))

    def work_among(self, paths: Iterable[str]) -> list[str]:
        """The paths that are not the handoff's own."""
        return [path for path in paths if not is_agent_path(path) and path != self.seen.own_file]
