"""Builds the `Body` from sorted sections: the goal, the stop point, the lists and the paths they name."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.block_text import all_texts, entry_texts
from handoff_pickup.handoff.implied_headings import with_implied_headings
from handoff_pickup.handoff.mentions import clean_path, paths_in
from handoff_pickup.handoff.model import Body, Mention, Requirement, Role
from handoff_pickup.handoff.outline import Block, Heading, is_unchecked, walk
from handoff_pickup.handoff.requirements import read_requirements
from handoff_pickup.handoff.rules import rules_in
from handoff_pickup.handoff.sections import TASK_KINDS, Sections
from handoff_pickup.handoff.steps import read_next_steps
from handoff_pickup.handoff.verification import read_verification
from handoff_pickup.handoff.whole_text import running_text, whole_texts
from handoff_pickup.handoff.working_set import read_working_set

_STOP_IN_EVIDENCE = re.compile(r"当前停顿点|stop point", re.IGNORECASE)


def read_body(sections: Sections, blocks: list[Block], spec: str | None) -> Body:
    """`blocks` are all of the document's, since a rule holds wherever it stands."""
    requirements = tuple(read_requirements(sections.of("requirements", "goal")))
    stop_points = _stop_points(sections, requirements)
    rules_elsewhere = _rules_elsewhere(sections, blocks)
    body = Body(
        goal=running_text(sections.of("goal")) or None,
        stop_point="; ".join(stop_points) or None,
        working_set=read_working_set(sections.of("working_set")),
        completed=tuple(entry_texts(block for block in sections.of("completed") if not is_unchecked(block))),
        decisions=tuple(entry_texts(sections.of("decisions"))),
        dead_ends=tuple(entry_texts(sections.of("dead_ends"))),
        blockers=tuple(entry_texts(sections.of("blockers"))),
        next_steps=read_next_steps(sections),
        verification=read_verification(sections.of("verification")),
        requirements=requirements,
        constraints=tuple(dict.fromkeys([*whole_texts(sections.of("constraints")), *rules_elsewhere])),
        constraints_elsewhere=rules_elsewhere,
    )
    mentions = [*_main_mentions(body, stop_points), *_other_mentions(body, sections), *_spec_mentions(spec)]
    return replace(body, mentions=tuple(dict.fromkeys(mentions)))


def _stop_points(sections: Sections, requirements: tuple[Requirement, ...]) -> list[str]:
    in_the_table = [row.evidence for row in requirements if _STOP_IN_EVIDENCE.search(row.evidence)]
    return entry_texts(sections.stop_point_blocks()) or in_the_table


def _rules_elsewhere(sections: Sections, blocks: list[Block]) -> tuple[str, ...]:
    """The rules that stand outside the sections which the next agent is always shown."""
    always_shown = {each.line for each in walk(sections.of("constraints", "dead_ends", "blockers"))}
    # A paragraph is split as for sorting, or its first line would hide the rest.
    all_blocks = walk(list(with_implied_headings(blocks)))
    elsewhere = (
        block for block in all_blocks if block.line not in always_shown and not _heads_a_section(block)
    )
    return tuple(dict.fromkeys(rule for block in elsewhere for rule in rules_in(block)))


def _heads_a_section(block: Block) -> bool:
    """Example: "Do not repeat", above the dead ends."""
    return isinstance(block, Heading) and vocabulary.heading_kind(block.text) in ("constraints", "dead_ends")


def with_mentions_in_passing(body: Body) -> Body:
    """A section that the reader does not know may be about the task too, so its paths count."""
    parts = ("other", "goal", "constraints", "blockers")
    lines = (line for each in body.passages if each.part in parts for line in each.text.split("\n"))
    known = {mention.path for mention in body.mentions}
    paths = dict.fromkeys(found.path for line in dict.fromkeys(lines) for found in paths_in(line))
    more = (Mention(path, "unlisted", certain=False, in_passing=True) for path in paths if path not in known)
    return replace(body, mentions=(*body.mentions, *more))


def _main_mentions(body: Body, stop_points: list[str]) -> Iterator[Mention]:
    """The paths in the stop point, the steps, the completed work and the working set."""
    done_steps = [step.text for step in body.next_steps if step.done]
    yield from _mentions(stop_points, "stop_point", read_first=True)
    yield from _mentions(body.open_steps, "next_steps", read_first=True)
    yield from _mentions([*body.completed, *done_steps], "completed")
    yield from (Mention(file.path, "working_set") for file in body.working_set)


def _other_mentions(body: Body, sections: Sections) -> Iterator[Mention]:
    """The paths elsewhere in the sections about the task. They too count as the task's paths."""
    yield from _mentions(all_texts(sections.of("working_set")), "working_set", certain=False)
    yield from _mentions(all_texts(sections.of("requirements")), "unlisted")
    yield from _mentions((f"{row.text} {row.evidence}" for row in body.requirements), "unlisted")
    yield from _mentions(all_texts(sections.about_task + sections.of(*TASK_KINDS)), "unlisted", certain=False)


def _spec_mentions(spec: str | None) -> Iterator[Mention]:
    if not spec:
        return
    yield from _mentions([spec], "unlisted")
    if "://" not in spec:  # the whole value may be one path, as in "docs/cart spec.md"
        yield Mention(clean_path(spec), "unlisted", certain=False)


def _mentions(
    texts: Iterable[str], role: Role, *, read_first: bool = False, certain: bool = True
) -> Iterator[Mention]:
    for text in dict.fromkeys(texts):
        for found in paths_in(text):
            yield Mention(found.path, role, certain and found.certain, read_first)
