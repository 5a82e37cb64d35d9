"""Decides which part each block belongs to, and what is left for the summary's `other`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.block_text import says_none
from handoff_pickup.handoff.implied_headings import with_implied_headings
from handoff_pickup.handoff.model import Body, OtherText, Passage, PassagePart, SourceHeading
from handoff_pickup.handoff.outline import Block, Heading, Table, walk
from handoff_pickup.handoff.passages import Owner, Source, cut_into_passages
from handoff_pickup.handoff.sections import Sections
from handoff_pickup.handoff.vocabulary import Kind

_PART_OF_KIND: dict[Kind, PassagePart] = {
    "goal": "goal",
    "requirements": "requirements",
    "working_set": "working_set",
    "completed": "completed",
    "decisions": "decisions",
    "dead_ends": "dead_ends",
    "blockers": "blockers",
    "constraints": "constraints",
    "verification": "verification",
    "next_steps": "next_steps",
    "later_steps": "next_steps",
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
_STEP_NUMBER = re.compile(r"(?i)(?:step|to-?do|待办|待辦) ?\d+")


def with_passages(body: Body, source: Source, blocks: list[Block], sections: Sections) -> Body:
    """`blocks` are all of the document's, and `sections` may have sorted only some of them."""
    blocks = list(with_implied_headings(blocks))
    passages = cut_into_passages(source, blocks, _owners(sections, body))
    headers = {block.line: block.header for block in walk(blocks) if isinstance(block, Table)}
    held = _words_by_part(body)
    rest = (each for each in passages if not _is_held(each, held, headers.get(each.line, ())))
    return replace(body, passages=tuple(passages), other=tuple(_by_heading(rest, sections.title_line)))


def _owners(sections: Sections, body: Body) -> dict[int, Owner]:
    owners: dict[int, Owner] = {}

    def give(part: PassagePart, block: Block) -> None:
        owners.update({each.line: Owner(part, block.line) for each in walk([block])})

    open_steps = {step.line for step in body.next_steps if not step.done}
    done_steps = {step.line for step in body.next_steps} - open_steps
    for kind, blocks in sections.blocks.items():
        for block in blocks:
            part = _PART_OF_KIND.get(kind, "other")
            lines = {each.line for each in walk([block])}
            if lines & open_steps and part in _GIVES_UP_STEPS:
                part = "next_steps"
            elif lines & done_steps and part in _GIVES_UP_STEPS:
                part = "completed"
            if not isinstance(block, Heading):  # a heading that is a step goes with what is below it
                give(part, block)
    for block in sections.stop_point_blocks():
        if block.line not in open_steps:
            give("stop_point", block)
    return owners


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


def _is_held(passage: Passage, held: dict[PassagePart, set[str]], table_header: tuple[str, ...]) -> bool:
    """True if the summary's field has every word of the passage, apart from its labels and markers."""
    if passage.part == "other":
        return False
    missing = _words([_MARKUP.sub(" ", passage.text)]) - held[passage.part] - _words(table_header)
    if table_header:
        missing = {word for word in missing if not word.isdecimal()}  # the numbers of its rows
    if not missing:
        return True
    return missing <= _words(_labels(passage.text)) or _says_only_none(passage.text)


def _says_only_none(text: str) -> bool:
    """A remark after the dash of "None — ask the owner" is text like any other."""
    entry = _MARKUP.sub("", text).strip()
    return says_none(entry) and not re.search("[—–-] ", entry)


def _labels(text: str) -> Iterator[str]:
    """The labels that the reader takes off an entry, such as "Dead end" and "Step 2"."""
    for line in text.split("\n"):
        line = _MARKUP.sub("", line).strip().removeprefix("[ ]")
        if known := vocabulary.kind_label(line):
            yield line.removesuffix(known.rest) if known.rest else line
        yield from _STEP_NUMBER.findall(line[:40])


def _by_heading(passages: Iterable[Passage], title_line: int | None) -> Iterator[OtherText]:
    """A text is named by all the headings above it, until repeating them would swell the answer."""
    characters_left = _HEADING_CHARACTERS_REPEATED
    last_named: tuple[SourceHeading, ...] = ()
    for headings, group in groupby(passages, key=lambda passage: passage.headings):
        below_title = [heading for heading in headings if heading.line != title_line]
        text = "\n".join(passage.text for passage in group).strip("\n")
        # An empty section that the reader knows says nothing. Any other heading may be a remark in itself.
        if text or (below_title and not vocabulary.heading_kind(below_title[-1].name)):
            named = (
                each for each in below_title or headings if characters_left > 0 or each not in last_named
            )
            name = " > ".join(heading.name for heading in named)
            characters_left -= len(name)
            last_named = headings
            yield OtherText(name or None, text)
