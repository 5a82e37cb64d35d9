"""Chooses the recorded branch and HEAD among all that another tool's handoff says about them.

Only what is recorded as the present state counts. A hash in a list of recent commits is not a
recorded HEAD, and two different values of the same rank cancel out.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from handoff_pickup.handoff.git_phrases import (
    BranchAndHead,
    branch_in_git_line,
    git_in_sentence,
    head_beside_branch,
    leading_branch,
    leading_commit,
)
from handoff_pickup.handoff.labelled_facts import LabelledFact
from handoff_pickup.handoff.places import Place, PlacedBlock, Scope, has_foreign_label, prose_lines
from handoff_pickup.handoff.vocabulary import Fact

# How a value was given: by its label, beside the other Git fact, or in a plain statement.
_Form = Fact | Literal["beside", "prose"]


class _Source(NamedTuple):
    form: _Form
    scope: Scope


class _Statement(NamedTuple):
    value: str
    heading_line: int


class _Sentence(NamedTuple):
    place: Place
    text: str


def _sources(scope: Scope, *forms: _Form) -> list[_Source]:
    return [_Source(form, scope) for form in forms]


# The sources that count, the strongest first.
_BRANCH_RANKING = [
    *_sources("frontmatter", "branch"),
    *_sources("state", "branch"),
    *_sources("other", "branch"),
    *_sources("state", "beside", "prose"),
    *_sources("done", "branch", "prose"),
]
_HEAD_RANKING = [
    *_sources("frontmatter", "head", "commit", "last_commit", "beside"),
    *_sources("state", "head", "last_commit", "beside", "commit", "prose"),
    *_sources("other", "head", "last_commit", "beside", "prose"),
    *_sources("done", "head", "last_commit", "prose"),
    *_sources("planned", "head", "last_commit", "prose"),
]
_SHORT_HASH_LENGTH = 7


class _Statements:
    """The values given for one Git fact. Values agree if their first `compared_length` characters do."""

    def __init__(self, ranking: list[_Source], compared_length: int | None = None) -> None:
        self._ranking = ranking
        self._compared_length = compared_length
        self._by_source: dict[_Source, list[_Statement]] = defaultdict(list)

    def add(self, form: _Form, place: Place, value: str | None) -> None:
        if value:
            self._by_source[_Source(form, place.scope)].append(_Statement(value, place.heading_line))

    def best(self) -> str | None:
        """The value from the strongest source that gave any, or None if that source gave different ones."""
        for source in self._ranking:
            if statements := self._by_source.get(source):
                return self._agreed_value(statements, source.scope)
        return None

    def _agreed_value(self, statements: list[_Statement], scope: Scope) -> str | None:
        first = statements[0]
        if scope == "state":  # older states are usually kept below the newest, so only the first counts
            statements = [each for each in statements if each.heading_line == first.heading_line]
        values = {each.value[: self._compared_length] for each in statements}
        return first.value if len(values) == 1 else None


def recorded_branch_and_head(facts: list[LabelledFact], blocks: list[PlacedBlock]) -> BranchAndHead:
    branches = _Statements(_BRANCH_RANKING)
    heads = _Statements(_HEAD_RANKING, _SHORT_HASH_LENGTH)
    _add_labelled(facts, branches, heads)
    for place, text in _sentences(facts, blocks):
        if not has_foreign_label(text):
            stated = git_in_sentence(text)
            branches.add("prose", place, stated.branch)
            heads.add("prose", place, stated.head)
    return BranchAndHead(branches.best(), heads.best())


def _add_labelled(facts: list[LabelledFact], branches: _Statements, heads: _Statements) -> None:
    # In a section about something else, a bare "Commit:" counts only if a "Branch:" stands there too.
    with_branch = {each.place for each in facts if each.fact == "branch" and each.place.scope == "other"}
    for place, fact, value in facts:
        if fact in ("branch", "git"):
            branch = leading_branch(value) if fact == "branch" else branch_in_git_line(value)
            if branch.name:
                branches.add("branch" if fact == "branch" else "beside", place, branch.name)
                heads.add("beside", place, head_beside_branch(branch.rest))
        elif fact in ("head", "last_commit", "commit"):
            found = leading_commit(value)
            branches.add("beside", place, found.branch)
            heads.add("beside" if fact == "commit" and place in with_branch else fact, place, found.head)


def _sentences(facts: list[LabelledFact], blocks: list[PlacedBlock]) -> Iterator[_Sentence]:
    for place, block in blocks:
        yield from (_Sentence(place, line) for line in prose_lines(block))
    yield from (_Sentence(place, value) for place, fact, value in facts if fact in ("git", "tree"))
