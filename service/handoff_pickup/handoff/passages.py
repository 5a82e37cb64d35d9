"""Cut a handoff's text into passages, so that every line belongs to exactly one part.

The text is cut at the line on which each entry starts. A line that is no node, such as a comment, stays with
the node above it. So no layout can lose a line: the worst that can happen is that it lands in `other`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple, cast, get_args

from handoff_pickup.handoff import lexicon, names
from handoff_pickup.handoff.body import stop_point_entries
from handoff_pickup.handoff.model import Body, OtherText, Passage, PassagePart, SourceHeading
from handoff_pickup.handoff.names import OBSTACLES, Section
from handoff_pickup.handoff.steps import STEP_NUMBER, FoundStep
from handoff_pickup.handoff.tree import Node, Tree

_LONGEST_HEADING = 200
_WITH_SUBJECTS: tuple[Section, ...] = ("dead_ends", "decisions", "constraints")
_OTHER_PARTS: dict[Section, PassagePart] = {
    **dict.fromkeys(OBSTACLES, "blockers"),
    "later_steps": "next_steps",
    "stop_point": "other",  # but for the entries that are the stop point
}
# A step that is noted in one of these moves to the steps. From any other part it is only repeated there.
_GIVES_UP_STEPS = ("other", "completed", "next_steps")
# Chinese has no spaces, so there each character counts as a word.
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+")
_MARKUP = re.compile(
    r"""
    ^ [\ \t>]*
      (?: (?: [-*+] | [(（]?\d{1,3}[.)）、．] ) [\ \t]* )?   # a list's marker or number
      (?: \[[xX]\] | [`~]{3,20} \w{0,20} $ )?              # a ticked box, or a fence with its language
    | </? \w{1,40} >                                       # the tag of a section
    """,
    re.MULTILINE | re.VERBOSE,
)
_HEADING_CHARACTERS_REPEATED = 256 * 1024


class Source(NamedTuple):
    lines: Sequence[str]
    first_line: int  # the number that the first of them has in the blocks

    def between(self, start: int, end: int) -> str:
        return "\n".join(
            line.rstrip() for line in self.lines[start - self.first_line : end - self.first_line]
        )

    @property
    def end(self) -> int:
        return self.first_line + len(self.lines)


class _Cut(NamedTuple):
    node: Node
    part: PassagePart


def with_passages(body: Body, tree: Tree, steps: list[FoundStep], source: Source) -> Body:
    """Add the passages, and as `other` those that no field of the summary holds."""
    passages = list(_passages(tree, _cuts(tree, steps), source))
    held = _words_by_part(body)
    rest = (passage for passage, node in passages if not _is_held(passage, node, held))
    other = _by_heading(rest, tree.title.line if tree.title else None)
    return replace(body, passages=tuple(passage for passage, _ in passages), other=tuple(other))


def with_open_blockers(body: Body, open_blockers: Sequence[str]) -> Body:
    """Add what a status or a step says that the task waits for, and note the blockers outside their part."""
    listed = _words(body.blockers)
    blockers = (*body.blockers, *(each for each in open_blockers if not _words([each]) <= listed))
    own = [passage for passage in body.passages if passage.part == "blockers"]
    in_place = _words(each.text for each in own) | _words(
        above.name for each in own for above in each.headings
    )
    elsewhere = tuple(each for each in blockers if not _words([each]) <= in_place)
    return replace(body, blockers=blockers, blockers_elsewhere=elsewhere)


def _cuts(tree: Tree, steps: list[FoundStep]) -> list[_Cut]:
    """List the nodes at which a passage starts. Nested ones do only if they belong to another part."""
    stop_points = set(stop_point_entries(tree))
    is_closed = {step.node: step.is_closed for step in steps}
    cuts: list[_Cut] = []

    def part_of_entry(node: Node) -> PassagePart:
        if node.kind == "heading":
            return _part_of(node)
        part, own_steps = (
            _part_of(node),
            [is_closed[each] for each in _with_details(node) if each in is_closed],
        )
        if node in stop_points and all(own_steps):
            return "stop_point"
        if own_steps and part in _GIVES_UP_STEPS:
            return "completed" if all(own_steps) else "next_steps"
        return part

    def cut(node: Node, outer: PassagePart | None) -> None:
        is_bare_label = node.is_prose and node.children and not node.content
        part = (
            outer if outer and not node.opens else part_of_entry(node.children[0] if is_bare_label else node)
        )
        if outer is None or cuts[-1].part != part:
            cuts.append(_Cut(node, part))
        for index, child in enumerate(node.children if node.kind != "table" else ()):
            cut(child, None if node.kind == "heading" or (is_bare_label and index) else part)

    for node in tree.root.children:
        cut(node, None)
    return cuts


def _with_details(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children if node.kind == "table" else node.details:
        yield from _with_details(child)


def _part_of(node: Node) -> PassagePart:
    if node.is_old and node.section not in ("dead_ends", "constraints"):
        return "other"
    own = cast("PassagePart", node.section) if node.section in get_args(PassagePart) else "other"
    return _OTHER_PARTS.get(node.section, own)


def _passages(tree: Tree, cuts: list[_Cut], source: Source) -> Iterator[tuple[Passage, Node]]:
    """Give each passage the headings that it stands under. A heading with nothing below it is a passage."""
    starts = [*(each.node.line for each in cuts), source.end]
    if _has_words(before := source.between(source.first_line, starts[0])):
        yield Passage("other", before.strip("\n"), source.first_line), tree.root
    # These headings are entries themselves, so they must be shown even with no passage of their own below.
    subjects = {node for each in tree.entries(*_WITH_SUBJECTS) for node in _with_details(each)}
    subjects.update(tree.within(*OBSTACLES))
    as_typed: dict[Node, SourceHeading] = {}
    for (node, part), (start, end) in zip(cuts, pairwise(starts), strict=True):
        text = source.between(start, end).strip("\n")
        if node.kind == "heading" and node.text:
            own_line, _, text = text.partition("\n")  # there is none if its first entry is on the same line
            as_typed[node] = SourceHeading(" ".join(node.text.split())[:_LONGEST_HEADING], own_line, start)
        headings = tuple(as_typed[each] for each in (node, *tree.above(node)) if each in as_typed)[::-1]
        if node.kind != "heading":
            if text:
                yield Passage(part, text, start, headings), node
        elif _has_words(text) or (node.text and not node.children) or (node in subjects and not node.details):
            own_part = part if node in subjects else "other"
            yield Passage(own_part, text.strip("\n") if _has_words(text) else "", start, headings), node


def _has_words(text: str) -> bool:
    """Look past blank lines, rules, underlines and the closing tag of a section."""
    lines = (line.strip() for line in text.split("\n"))
    return any(map(str.isalnum, "".join(line for line in lines if not _is_closing_tag(line))))


def _is_closing_tag(line: str) -> bool:
    return line.startswith("</") and line.endswith(">") and " " not in line and line.count("<") == 1


def _words(texts: Iterable[str | None]) -> set[str]:
    return {word for text in texts if text for word in _WORD.findall(text)}


def _words_by_part(body: Body) -> dict[PassagePart, set[str]]:
    steps = _words(step.text for step in body.next_steps)
    return {
        "goal": _words([body.goal]),
        "requirements": _words(
            text for row in body.requirements for text in (row.text, row.status_text, row.evidence)
        ),
        "working_set": _words(text for file in body.working_set for text in (file.path, file.note)),
        "completed": _words(body.completed) | steps,
        "decisions": _words(body.decisions),
        "dead_ends": _words(body.dead_ends),
        "blockers": _words(body.blockers),
        "constraints": _words(body.constraints),
        "verification": _words(body.verification),
        "stop_point": _words([body.stop_point]),
        "next_steps": steps,
    }


def _is_held(passage: Passage, node: Node, held: dict[PassagePart, set[str]]) -> bool:
    """Tell whether the summary's field has every word of the passage, apart from its labels and markers."""
    if passage.part == "other" and (node.kind == "heading" or not node.named):
        return False
    missing = _words([_MARKUP.sub(" ", passage.text)]) - held.get(passage.part, set())
    if node.kind == "table":
        missing = {word for word in missing if not word.isdecimal()}  # the numbers of its rows
    return not missing or missing <= _words(_labels(node))


def _labels(entry: Node) -> Iterator[str]:
    """Yield what the reader takes off an entry: "Dead end", "Step 2", a table's header, a bare "None"."""
    for node in entry.walk():
        if node.kind == "table" or (node.says_none and len(lexicon.clauses(node.content)) == 1):
            yield node.text
        elif node.named:
            yield node.text.removesuffix(node.content)
        if number := STEP_NUMBER.match(node.text):
            yield number[0]


def _by_heading(passages: Iterable[Passage], title_line: int | None) -> Iterator[OtherText]:
    """Name each text by all the headings above it, until repeating them would swell the answer."""
    characters_left = _HEADING_CHARACTERS_REPEATED
    last_named: tuple[SourceHeading, ...] = ()
    for headings, group in groupby(passages, key=lambda passage: passage.headings):
        below_title = [heading for heading in headings if heading.line != title_line]
        text = "\n".join(passage.text for passage in group).strip("\n")
        # An empty section that the reader knows says nothing. Any other heading may be a remark in itself.
        if text or (below_title and not names.heading_section(below_title[-1].name)):
            named = (
                each for each in below_title or headings if characters_left > 0 or each not in last_named
            )
            name = " > ".join(heading.name for heading in named)
            characters_left -= len(name)
            last_named = headings
            yield OtherText(name or None, text)
