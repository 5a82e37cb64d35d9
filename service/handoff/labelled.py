"""The metadata of another tool's handoff: frontmatter keys, labelled lines and table rows.

Only what is recorded as the present state counts. A hash in a list of recent commits is not a
recorded HEAD, and two values with an equal claim cancel out.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC
from itertools import islice
from typing import Literal

from service.handoff import vocabulary
from service.handoff.frontmatter import Frontmatter
from service.handoff.git_phrases import (
    branch_in_git_line,
    dirtiness,
    git_in_passing,
    git_in_sentence,
    head_beside_branch,
    leading_branch,
    leading_commit,
    tip_of,
)
from service.handoff.metadata import read_time
from service.handoff.model import Metadata, RecordedGit
from service.handoff.outline import Block, Code, Heading, Item, Table
from service.handoff.vocabulary import STEP_KINDS, Fact

# What a section is about. "foreign" is another time or another repository.
_Scope = Literal["frontmatter", "state", "other", "done", "planned", "foreign"]
# How a value was given: by its label, beside the other Git fact, as a sentence's subject, or in passing.
_Form = Fact | Literal["beside", "prose", "passing"]

# The claims that count, the strongest first.
_BRANCH_CLAIMS: list[tuple[_Form, _Scope]] = [
    ("branch", "frontmatter"),
    ("branch", "state"),
    ("branch", "other"),
    ("beside", "state"),
    ("prose", "state"),
    ("branch", "done"),
    ("prose", "done"),
    ("passing", "state"),
    ("passing", "done"),
]
_HEAD_CLAIMS: list[tuple[_Form, _Scope]] = [
    *((form, "frontmatter") for form in ("head", "commit", "last_commit", "beside")),
    *((form, "state") for form in ("head", "last_commit", "beside", "commit", "prose")),
    *((form, "other") for form in ("head", "last_commit", "beside", "prose")),
    *((form, scope) for scope in ("done", "planned") for form in ("head", "last_commit", "prose")),
    ("passing", "state"),
]

_LINE_LENGTH = 600
_LABELS_IN_A_LINE = 20


@dataclass(frozen=True)
class _Place:
    scope: _Scope
    line: int = 0  # of its heading


class _Claims:
    """The values given for one Git fact."""

    def __init__(self) -> None:
        self._values: dict[tuple[_Form, _Scope], list[tuple[int, str]]] = defaultdict(list)

    def add(self, form: _Form, place: _Place, value: str | None) -> None:
        if value:
            self._values[form, place.scope].append((place.line, value))

    def best(self, order: list[tuple[_Form, _Scope]], *, abbreviated: bool = False) -> str | None:
        for form, scope in order:
            if claims := self._values.get((form, scope)):
                first_section, first = claims[0]
                # Older states are usually kept below the newest, so a later section is no rival to it.
                rivals = (value for section, value in claims if section == first_section or scope != "state")
                length = 7 if abbreviated else None
                return first if all(value[:length] == first[:length] for value in rivals) else None
        return None


def read_labelled(frontmatter: Frontmatter, blocks: list[Block]) -> Metadata:
    placed = list(_placed(blocks))
    facts = list(_facts(frontmatter, placed))
    found: dict[Fact, str] = {}
    for place, fact, value in facts:
        if place.scope != "foreign" and value and (fact != "tree" or dirtiness(value) is not None):
            found.setdefault(fact, value.strip("`*\"' "))
    git = RecordedGit(*_branch_and_head(facts, placed), dirty=dirtiness(found.get("tree", "")))
    created = read_time(found["created"]) if "created" in found else None
    workspace = found.get("workspace", "")
    return Metadata(
        created=created and created.replace(tzinfo=created.tzinfo or UTC),
        workspace=workspace if re.match(r"/|[A-Za-z]:[\\/]", workspace) else None,
        task=found.get("task"),
        git=None if git == RecordedGit() else git,
    )


def _branch_and_head(
    facts: list[tuple[_Place, Fact, str]], placed: list[tuple[_Place, Block]]
) -> tuple[str | None, str | None]:
    branches, heads = _Claims(), _Claims()
    with_branch = {place for place, fact, _ in facts if fact == "branch" and place.scope == "other"}
    for place, fact, value in facts:
        if fact in ("branch", "git"):
            name, rest = leading_branch(value) if fact == "branch" else branch_in_git_line(value)
            branches.add("branch" if fact == "branch" else "beside", place, name)
            heads.add("beside", place, head_beside_branch(rest) if name else None)
        elif fact in ("head", "last_commit", "commit"):
            name, head = leading_commit(value)
            branches.add("beside", place, name)
            heads.add("beside" if fact == "commit" and place in with_branch else fact, place, head)
    sentences = [(place, line) for place, block in placed for line in _lines(block)]
    sentences += [(place, value) for place, fact, value in facts if fact in ("git", "tree")]
    sentences = [(place, line) for place, line in sentences if not _has_foreign_label(line)]
    for place, line in sentences:
        for form, (name, head) in _in_sentence(line).items():
            branches.add(form, place, name)
            heads.add(form, place, head)
    if branch := branches.best(_BRANCH_CLAIMS):
        for place, line in sentences:
            heads.add("passing", place, tip_of(branch, line))
    return branch, heads.best(_HEAD_CLAIMS, abbreviated=True)


def _in_sentence(line: str) -> dict[_Form, tuple[str | None, str | None]]:
    return {"prose": git_in_sentence(line), "passing": git_in_passing(line)}


def _has_foreign_label(line: str) -> bool:
    pair = vocabulary.split_label(line)
    return pair is not None and vocabulary.is_foreign(pair[0])


def _scope(heading: str, parent: _Scope) -> _Scope:
    if parent == "foreign" or vocabulary.is_foreign(heading):
        return "foreign"
    kind = vocabulary.heading_kind(heading)
    if vocabulary.is_about_state(heading) or kind == "stop_point":
        return "state"
    if kind in STEP_KINDS:
        return "planned"
    if kind == "dead_ends":
        return "foreign"
    return "done" if kind == "completed" else "other" if parent == "state" else parent


def _placed(blocks: list[Block]) -> Iterator[tuple[_Place, Block]]:
    """Each block with the section it stands in. What stands right below the title is state."""
    open_headings = [(-1, _Place("state"))]
    titled = False
    for block in blocks:
        if isinstance(block, Heading):
            while open_headings[-1][0] >= block.level:
                open_headings.pop()
            is_title = not titled and (block.level == 1 or not vocabulary.heading_kind(block.text))
            scope = "state" if is_title else _scope(block.text, open_headings[-1][1].scope)
            titled = True
            if block.text:
                open_headings.append((block.level, _Place(scope, block.line)))
        yield from _with_children(open_headings[-1][1], block)


def _with_children(place: _Place, block: Block) -> Iterator[tuple[_Place, Block]]:
    yield place, block
    if isinstance(block, Item):
        for child in block.children:
            yield from _with_children(
                _Place("foreign") if vocabulary.is_foreign(block.lines[0]) else place, child
            )


def _lines(block: Block) -> list[str]:
    lines: list[str] = []
    if isinstance(block, Code):
        lines = block.text.split("\n") if block.language in ("", "text", "txt", "plain") else []
    elif not isinstance(block, Table):
        lines = list(block.lines) if isinstance(block, Item) else [block.text]
    return [line.strip()[:_LINE_LENGTH] for line in lines if line]


def _facts(
    frontmatter: Frontmatter, placed: list[tuple[_Place, Block]]
) -> Iterator[tuple[_Place, Fact, str]]:
    for place, label, value in _pairs(frontmatter, placed):
        value = value[:_LINE_LENGTH]
        # "Branch / HEAD" names two facts, and its value opens with the first.
        names = re.split(r"[/&+@、]| and |[与與和]", label[:80], maxsplit=1)
        fact = vocabulary.label_fact(names[0])
        if len(names) > 1 and fact != "branch" and vocabulary.label_fact(names[1]) == "branch":
            fact, value = "branch", "".join(re.split(r" [/@·] ", value, maxsplit=1)[1:])
        if vocabulary.words(label) == "dirty":
            value = {"true": "dirty", "yes": "dirty", "false": "clean", "no": "clean"}.get(value.lower(), "")
        if fact:
            yield place, fact, value


def _pairs(frontmatter: Frontmatter, placed: list[tuple[_Place, Block]]) -> Iterator[tuple[_Place, str, str]]:
    for key, entry in frontmatter.entries.items():
        values = entry.value if key == "git" and isinstance(entry.value, dict) else {key: entry.value}
        yield from (
            (_Place("frontmatter"), name, text) for name, text in values.items() if isinstance(text, str)
        )
    above = ""  # a heading, or a label that ends its line, whose value is in the next block
    for place, block in placed:
        lines = _lines(block)
        if isinstance(block, Table):
            # Markdown makes a header of the first row, even where that is a pair like the others.
            is_pairs = any(vocabulary.label_fact(row[0]) for row in block.rows)
            if len(block.header) <= 3:
                rows = [block.header, *block.rows] if is_pairs else block.rows
                yield from ((place, row[0], ", ".join(filter(None, row[1:]))) for row in rows)
            if len(block.rows) == 1 and not is_pairs:
                yield from ((place, *pair) for pair in zip(block.header, block.rows[0], strict=False))
        elif above and lines and not isinstance(block, Heading):
            # A list of hashes below "Latest commit" is a history.
            is_list = getattr(block, "listed", False) or (isinstance(block, Code) and len(lines) > 1)
            if not is_list or (vocabulary.label_fact(above) == "branch" and lines[0].startswith("`")):
                yield place, above, lines[0]
        for line in lines:
            yield from ((place, *pair) for pair in _in_line(line))
        is_label = lines and (isinstance(block, Heading) or lines[-1].rstrip("*").endswith((":", "：")))
        above = lines[-1] if is_label else ""


def _in_line(line: str) -> Iterator[tuple[str, str]]:
    """Several labels may share a line: "Branch: main | Commit: 1a2b3c4". A value runs to its end."""
    if _has_foreign_label(line):
        return
    separators = re.finditer(r" [|·•—] |[｜；，。]|[,;.] |\s(?=\*\*\w)", line)
    for start in (0, *(separator.end() for separator in islice(separators, _LABELS_IN_A_LINE))):
        if (pair := vocabulary.split_label(line[start:].lstrip())) and pair[1]:
            yield pair
