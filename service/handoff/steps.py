"""Reads the next steps out of sorted sections."""

import re
from collections.abc import Iterator
from itertools import pairwise

from service.handoff import vocabulary
from service.handoff.block_text import row_text, says_none, with_details
from service.handoff.model import Step
from service.handoff.outline import (
    Block,
    Code,
    Heading,
    Item,
    Table,
    has_checkbox,
    is_list_item,
    is_unchecked,
    walk,
)
from service.handoff.sections import Sections

_SAYS_NO_STEPS = re.compile(
    r"""
    \W*
    (?: (?:none|nothing) (?:\ \w+){0,2}                                     # "None right now"
      | no\ (?:\w+\ ){0,2} (?:steps|items|work|tasks|actions?) (?:\ \w+)?   # "No further work needed"
      | nothing\ (?:remaining|pending|left|outstanding) (?:\ \w+){0,4}      # "Nothing left to do here"
      | all\ (?:\w+\ ){0,3} (?:done|completed?)                             # "All tasks are done"
      | [无無]待[办辦] | 全部完成
    )
    \** (?: $ | [.。，,;(（] | \ [—–-]\  )                                    # the clause ends here
    """,
    re.IGNORECASE | re.VERBOSE,
)
_STEP_SENTENCE = re.compile(
    r"""
    (?: ^ | (?<=[.!]\ ) | (?<=[。；]) )  # the start of a sentence
    (?: (?:The\ |Your\ )? [Nn]ext\ (?:\w+\ )? (?:step|task|action)\ is\  # "The next step is ..."
      | 下一步[是要应應先：]
    )
    """,
    re.VERBOSE,
)
# Marks a heading as done. Examples: "✅ Export", "~~Export~~", "Export (DONE)".
_DONE_MARK = re.compile(r"^(?:✅|~~)|✅\W{0,3}$|[(（—–-] ?(?:DONE|已完成)[)）]?$")
# Examples: "Step 2: ", "**Todo 1:** ", "待办 3：".
_STEP_NUMBER = re.compile(
    r"\*{0,2}(?:待办|待辦|to-?do|step) ?\d{1,3}\*{0,2} ?[:：.]\*{0,2}\s*", re.IGNORECASE
)


def read_next_steps(sections: Sections) -> tuple[Step, ...]:
    """The steps from the first source that has any. The most explicit source comes first."""
    for source in (_listed_steps, _unchecked_boxes, _steps_in_passing, _possible_steps):
        if steps := tuple(step for step in source(sections) if _names_work(step.text)):
            return steps
    return ()


def _names_work(text: str) -> bool:
    return bool(text) and not says_none(text) and not _SAYS_NO_STEPS.match(text[:300])


def _listed_steps(sections: Sections) -> Iterator[Step]:
    for blocks in sections.step_lists_of("next_steps"):
        yield from _steps_in(blocks)
    # "Follow-up" can also head a plain report. These sections are read as one, so that their
    # paragraphs count as steps only if none of them has a list.
    yield from _steps_in([block for blocks in sections.step_lists_of("later_steps") for block in blocks])
    yield from _steps_in([block for block in sections.of("completed") if is_unchecked(block)])


def _unchecked_boxes(sections: Sections) -> Iterator[Step]:
    for block in walk(sections.of("notes", "stop_point", "goal", "blockers", "possible_steps")):
        if isinstance(block, Item) and is_unchecked(block):
            yield Step(block.text, line=block.line)


def _steps_in_passing(sections: Sections) -> Iterator[Step]:
    """A table row, a nested item or a sentence that says what comes next."""
    for block in walk(sections.of("notes", "stop_point", "goal", "completed", "blockers", "decisions")):
        if isinstance(block, Table):
            rows = (row for row in block.rows if vocabulary.label_kind(row[0]) == "next_steps")
            yield from (Step(row_text(row[1:]), line=block.line) for row in rows)
        elif isinstance(block, Item):
            text = block.text
            label = vocabulary.split_label(text)
            if label and vocabulary.label_kind(label.name) == "next_steps":
                yield Step(with_details(label.rest, block.children), line=block.line)
            elif sentence := _STEP_SENTENCE.search(text):
                yield Step(text[sentence.start() :], line=block.line)


def _possible_steps(sections: Sections) -> Iterator[Step]:
    return _steps_in(sections.of("possible_steps"))


def _steps_in(blocks: list[Block]) -> Iterator[Step]:
    """The steps of one section. Paragraphs count only if no list, table or heading gives the steps."""
    if all(isinstance(block, Code) for block in blocks):
        yield from _code_steps(blocks)
        return
    paragraphs_are_steps = not any(map(_is_list_or_table, blocks))
    under_done_heading = False
    for block, following in pairwise([*blocks, None]):
        if isinstance(block, Heading):
            step = _heading_step(block)
            under_done_heading = step.done
            if not _only_groups(block, following):
                paragraphs_are_steps = False
                yield step
        elif isinstance(block, Table):
            yield from (_row_step(row, block.line) for row in block.rows)
        elif isinstance(block, Item) and (paragraphs_are_steps or _is_marked_as_step(block)):
            yield from _item_steps(block, following, under_done_heading)


def _is_list_or_table(block: Block | None) -> bool:
    return isinstance(block, Table) or is_list_item(block)


def _is_marked_as_step(item: Item) -> bool:
    return item.listed or bool(_STEP_NUMBER.match(item.text))


def _only_groups(heading: Heading, following: Block | None) -> bool:
    """`High priority` only groups what is below it; `Task 2: ...` is a step itself."""
    if re.search(r"[:：]|^\W*\d", heading.text[:200]):
        return False
    if isinstance(following, Heading):
        return following.level > heading.level
    return _is_list_or_table(following)


def _code_steps(blocks: list[Block]) -> Iterator[Step]:
    for block in blocks:
        if isinstance(block, Code):
            yield from (Step(line.strip(), line=block.line) for line in block.text.split("\n"))


def _heading_step(heading: Heading) -> Step:
    text = re.sub(r"^\d+[.)] +", "", heading.text)
    return Step(text, done=bool(_DONE_MARK.search(text)), line=heading.line)


def _row_step(row: tuple[str, ...], line: int) -> Step:
    cells = row[1:] if row[0].isdecimal() else row
    return Step(row_text(cells), done="✅" in "".join(row), line=line)


def _item_steps(item: Item, following: Block | None, under_done_heading: bool) -> Iterator[Step]:
    """A nested item with a checkbox is a step of its own. Any other is a detail of this step."""
    details = [child for child in item.children if not has_checkbox(child)]
    if isinstance(following, Code) and item.text.endswith((":", "：")):
        details.append(following)  # "Run this:", and then the command
    number = _STEP_NUMBER.match(item.text)
    text = with_details(item.text[number.end() :] if number else item.text, details)
    done = under_done_heading if item.checked is None else item.checked
    yield Step(text, done or text.startswith(("✅", "~~")), item.line)
    yield from _steps_in([child for child in item.children if has_checkbox(child)])
