"""Reads the next steps out of sorted sections."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import pairwise

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.block_text import is_marked_done, row_text, says_none, with_details
from handoff_pickup.handoff.model import Step
from handoff_pickup.handoff.outline import (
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
from handoff_pickup.handoff.sections import Sections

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
# Heads the routine at the start of any session, which is not the work itself.
_START_UP = re.compile(
    r"""
    \b(?: (?:start\ ?up|start|boot(?:strap)?|resum(?:e|ption)|pick\ ?up|onboarding|orientation|warm\ ?up)
          \ (?:check\ ?list|checks|routine|ritual|protocol|procedure|sequence|steps)
        | session\ start(?:\ ?up)? | start\ of\ (?:\w+\ ){0,2}session | on\ start\ ?up | pre\ ?flight
        | before\ (?:you\ )?(?:start|begin|resum|continu|doing\ anything)\w* | required\ reading )\b
    | (?:启动|开工|开场|接手)前?(?:检查|清单|必读) | 开始之?前
    """,
    re.VERBOSE | re.ASCII,
)
# Examples: "Step 2: ", "**Todo 1:** ", "待办 3：".
_STEP_NUMBER = re.compile(
    r"\*{0,2}(?:待办|待辦|to-?do|step) ?\d{1,3}\*{0,2} ?[:：.]\*{0,2}\s*", re.IGNORECASE
)


def read_next_steps(sections: Sections) -> tuple[Step, ...]:
    """The steps from the first source that has any. The most explicit source comes first.

    A start-up checklist goes after the steps, whichever source gives them.
    """
    is_start_up = _start_up_test(sections.headings)
    checklist: dict[Step, None] = {}
    for source in (_listed_steps, _unchecked_boxes, _steps_in_passing, _possible_steps):
        steps = [step for step in source(sections) if _names_work(step.text)]
        checklist |= dict.fromkeys(filter(is_start_up, steps))
        if actions := [step for step in steps if not is_start_up(step)]:
            return (*actions, *checklist)
    return tuple(checklist)


def _start_up_test(headings: list[Heading]) -> Callable[[Step], bool]:
    """Tells whether the nearest heading above a step is that of a start-up checklist."""
    lines = [heading.line for heading in headings]

    def is_start_up(step: Step) -> bool:
        above = bisect_right(lines, step.line)
        return above > 0 and bool(_START_UP.search(vocabulary.words(headings[above - 1].text)))

    return is_start_up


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
    return Step(text, done=is_marked_done(text), line=heading.line)


def _row_step(row: tuple[str, ...], line: int) -> Step:
    cells = row[1:] if row[0].isdecimal() else row
    text = row_text(cells)
    is_status_done = any(
        vocabulary.words(cell) in ("done", "completed", "complete", "已完成", "完成") for cell in cells
    )
    is_marked = is_status_done or any(map(is_marked_done, cells))
    return Step(text, done=is_marked and not re.search("[❌⏳🚧]", text), line=line)


def _item_steps(item: Item, following: Block | None, under_done_heading: bool) -> Iterator[Step]:
    """A nested item with a checkbox is a step of its own. Any other is a detail of this step."""
    details = [child for child in item.children if not has_checkbox(child)]
    if isinstance(following, Code) and item.text.endswith((":", "：")):
        details.append(following)  # "Run this:", and then the command
    number = _STEP_NUMBER.match(item.text)
    own_text = item.text[number.end() :] if number else item.text
    done = under_done_heading if item.checked is None else item.checked
    yield Step(with_details(own_text, details), done or is_marked_done(own_text), item.line)
    yield from _steps_in([child for child in item.children if has_checkbox(child)])
