"""Builds the `Body` from sorted sections: the goal, the stop point, the lists and the paths they name."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from service.handoff import vocabulary
from service.handoff.block_text import all_texts, entry_texts
from service.handoff.mentions import clean_path, paths_in
from service.handoff.model import Body, Mention, Requirement, Role
from service.handoff.outline import Item, is_unchecked, join_lines
from service.handoff.requirements import read_requirements
from service.handoff.sections import TASK_KINDS, Sections
from service.handoff.steps import read_next_steps
from service.handoff.verification import read_verification
from service.handoff.working_set import read_working_set

_STOP_IN_EVIDENCE = re.compile(r"当前停顿点|stop point", re.IGNORECASE)


def read_body(sections: Sections, spec: str | None) -> Body:
    requirements = tuple(read_requirements(sections.of("requirements", "goal")))
    stop_points = _stop_points(sections, requirements)
    body = Body(
        goal=_goal(sections),
        stop_point="; ".join(stop_points) or None,
        working_set=read_working_set(sections.of("working_set")),
        completed=tuple(entry_texts(block for block in sections.of("completed") if not is_unchecked(block))),
        decisions=tuple(entry_texts(sections.of("decisions"))),
        dead_ends=tuple(entry_texts(sections.of("dead_ends"))),
        blockers=tuple(entry_texts(sections.of("blockers"))),
        next_steps=read_next_steps(sections),
        verification=read_verification(sections.of("verification")),
        requirements=requirements,
    )
    mentions = [*_main_mentions(body, stop_points), *_other_mentions(body, sections), *_spec_mentions(spec)]
    return replace(body, mentions=tuple(dict.fromkeys(mentions)))


def _goal(sections: Sections) -> str | None:
    items = [block for block in sections.of("goal") if isinstance(block, Item)]
    return join_lines(tuple(entry_texts(items))) or None


def _stop_points(sections: Sections, requirements: tuple[Requirement, ...]) -> list[str]:
    """What is labelled as the stop point, else the first entry of a status section, else a table's row."""
    if labelled := entry_texts(sections.stop_points):
        return labelled
    items = [block for block in sections.of("stop_point") if isinstance(block, Item)]
    if status := entry_texts(item for item in items if not _is_metadata(item)):
        return status[:1]
    return [row.evidence for row in requirements if _STOP_IN_EVIDENCE.search(row.evidence)]


def _is_metadata(item: Item) -> bool:
    """True for an item such as "Branch: main"."""
    label = vocabulary.split_label(item.text)
    return label is not None and vocabulary.label_fact(label.name) is not None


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
