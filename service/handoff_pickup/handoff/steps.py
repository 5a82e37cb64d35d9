"""Read the next steps from the tree, and tell which of them are evidence that there is work for an agent."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from handoff_pickup.handoff import lexicon, names
from handoff_pickup.handoff.mentions import paths_in
from handoff_pickup.handoff.names import Section
from handoff_pickup.handoff.tree import BOLD_LEVEL, ENUMERATED, Node, Tree, join_cells
from handoff_pickup.handoff.validation import placeholder_in

_STEP_SENTENCE = re.compile(
    r"""
    (?: ^ | (?<=[.!]\ ) | (?<=[。；]) )  # the start of a sentence
    (?: (?:The\ |Your\ )? [Nn]ext\ (?:\w+\ )? (?:step|task|action)\ is\  # "The next step is ..."
      | Your\ (?:job|task)\ is\ to\b
      | \**(?:Next|Remaining)\**:
      | 下一步
    )
    """,
    re.VERBOSE,
)
# Examples: "Step 2: ", "**Todo 1:** ", "待办 3：".
STEP_NUMBER = re.compile(r"\*{0,2}(?:待办|待辦|to-?do|step) ?\d{1,3}\*{0,2} ?[:：.]\*{0,2}\s*", re.IGNORECASE)
# What any session does first. Examples: "Read CLAUDE.md", "Run git status".
_GETTING_READY = re.compile(
    r"""
    \W* (?:(?:first|start\ by|begin\ by|please),?\ |先)?
    (?: (?:(?:re-?)?read(?:ing)?\b|阅?读) .{0,80}? (?:\.md\b|this\ (?:file|handoff|doc)|readme|本文)
      | (?:review|check|look\ at|familiari[sz]e)\b .{0,80}? \bfor\ (?:\w+\ )?(?:context|status)\b
      | (?:(?:run|confirm|check|verify)\b [^.]{0,40}? | 运行\ ?)?
        (?:git\ (?:status|pull|log|fetch|checkout|switch)\b|^cd\ ) )
    """,
    re.VERBOSE,
)
_IDENTIFIER = re.compile(r"`\w+`")
_ASIDES: tuple[Section, ...] = ("notes", "status", "stop_point", "goal", "ideas", *names.OBSTACLES)


class FoundStep(NamedTuple):
    node: Node
    text: str  # with its details
    is_closed: bool = False  # done, or dropped
    is_idea: bool = False  # offered, and not owed

    @property
    def is_owed(self) -> bool:
        return not self.is_closed and not self.is_idea

    @property
    def is_instruction(self) -> bool:
        """Tell whether this surely is something to do, by its checkbox or its wording."""
        is_real = self.is_owed and self.node.kind != "code" and not placeholder_in(self.text)
        return is_real and (self.node.checked is False or lexicon.is_instruction(self.text))

    @property
    def names_work(self) -> bool:
        """Tell whether this may be something to do. In a list a bare subject counts, but no report."""
        node, text = self.node, self.text
        if not self.is_owed or node.kind == "code" or placeholder_in(text) or _IDENTIFIER.fullmatch(text):
            return False
        is_marked = node.kind != "paragraph" or node.named or STEP_NUMBER.match(node.text)
        is_subject = is_marked or any(path.certain for path in paths_in(text))
        return lexicon.speaks_of_open_work(text) or (bool(is_subject) and not lexicon.is_report(text))


def find_steps(tree: Tree, *, is_dbk: bool = False) -> list[FoundStep]:
    """Take the steps from the most explicit source that has any. Ideas and start-up routine go last."""
    passed_over: list[FoundStep] = []
    taken: set[Node] = set()
    for source in (_listed_steps, _steps_under_the_title, _unchecked_boxes, _steps_in_passing, _ideas):
        found = (step for step in source(tree) if any(map(str.isalnum, step.text)) and not _only_states(step))
        new = (step for step in found if step.node not in taken)
        steps = [
            step._replace(is_idea=True) if _is_only_offered(step, tree, is_dbk) else step for step in new
        ]
        taken |= {step.node for step in steps}
        passed_over += (step for step in steps if step.is_idea)
        if actions := [step for step in steps if not step.is_idea]:
            break
    return [*actions, *passed_over]


def show_work(steps: list[FoundStep]) -> bool:
    """Tell whether the steps are evidence of work for an agent: the first names some, or any is an order."""
    owed = [step for step in steps if step.is_owed]
    if not owed or (lexicon.meanings(owed[0].text)[:1] == ("none",) and not owed[0].is_instruction):
        return False  # as in "Nothing queued"
    return owed[0].names_work or any(step.is_instruction for step in owed)


def _only_states(step: FoundStep) -> bool:
    """Tell a remark on the whole task, such as "None" or "All done", or any report in prose, from a step."""
    if step.node.state or step.node.kind == "code":
        return False
    state = lexicon.state_of(step.text)
    if step.node.kind == "paragraph" and step.is_owed and not (step.names_work or step.is_instruction):
        return True
    return state in ("none", "dropped") or (state == "done" and not lexicon.is_instruction(step.text))


def _is_only_offered(step: FoundStep, tree: Tree, is_dbk: bool) -> bool:
    """Tell ideas, and what any session does first, from the work that is owed."""
    headings = [
        each
        for each in (step.node, *tree.above(step.node))
        if each.kind == "heading" and each is not tree.title
    ]
    if any(names.offers_ideas(each.text) for each in headings) or (
        headings and names.is_start_up(headings[0].text)
    ):
        return True
    return not is_dbk and bool(_GETTING_READY.match(lexicon.plain(step.text)))


def _listed_steps(tree: Tree) -> Iterator[FoundStep]:
    def in_order(section: Section) -> list[Node]:
        """Put the steps that are only noted inside another section last."""
        return sorted(
            tree.openers(section),
            key=lambda each: (
                _is_aside(each, tree),
                "next" not in names.words(each.text).split() and section == "later_steps",
            ),
        )

    for opener in in_order("next_steps"):
        yield from _steps_in([opener])
    # "Follow-up" can also head a plain report. These sections are read as one, so that their
    # paragraphs count as steps only if none of them has a list.
    yield from _steps_in(in_order("later_steps"))


def _is_aside(opener: Node, tree: Tree) -> bool:
    around = next((each.section for each in tree.above(opener) if each.section != "stop_point"), "notes")
    if opener.kind == "heading":
        return opener.level == BOLD_LEVEL and around == "completed"
    return around not in names.STEPS


def _steps_under_the_title(tree: Tree) -> Iterator[FoundStep]:
    """Read a file titled "What's next". Its numbered sections are the steps, or else its first list is."""
    if tree.title and names.heading_section(tree.title.text) in ("next_steps", "later_steps"):
        numbered = [
            each for each in tree.title.details if each.kind == "heading" and _is_numbered_step(each.text)
        ]
        yield from (FoundStep(each, _heading_text(each), _is_closed(each)) for each in numbered)
        for item in (each for each in tree.title.details if each.kind == "item" and not numbered):
            yield from _item_steps(item, None, is_closed=False, is_idea=False)


def _is_numbered_step(heading: str) -> bool:
    """Match "Priority 1: search" and "2. Build the wiki", but not "2. Background"."""
    number = ENUMERATED.match(heading)
    return number is not None and (number[0][:2].isalpha() or lexicon.is_instruction(heading))


def _heading_text(heading: Node) -> str:
    """Add the first paragraph to a heading that only names a subject, as "Phase 3: search" does."""
    first = [
        each for each in heading.details[:1] if each.kind == "paragraph" and lexicon.is_instruction(each.text)
    ]
    return heading.whole_text(() if lexicon.is_instruction(heading.text) else first)


def _unchecked_boxes(tree: Tree) -> Iterator[FoundStep]:
    for node in tree.within(*_ASIDES, "verification"):
        if node.checked is False:
            yield FoundStep(node, node.text, is_idea=node.section in ("ideas", *names.OBSTACLES))


def _steps_in_passing(tree: Tree) -> Iterator[FoundStep]:
    for node in tree.within(*_ASIDES, "completed", "decisions"):
        if node.is_prose and (sentence := _STEP_SENTENCE.search(node.text)):
            yield FoundStep(node, node.text[sentence.start() :])


def _ideas(tree: Tree) -> Iterator[FoundStep]:
    return (step._replace(is_idea=True) for step in _steps_in(tree.openers("ideas")))


def _flattened(node: Node, is_first: bool = True) -> Iterator[Node]:
    """Yield the subheadings and the entries of a section, in the order of the file."""
    is_bare_heading = is_first and node.kind == "heading" and not _has_an_order(node)
    only_names = node.kind == "table" or is_bare_heading or not node.content
    if not only_names:
        yield node
    if only_names or node.kind == "heading":
        for child in node.details:
            if not child.is_old:
                yield from _flattened(child, is_first=False)


def _has_an_order(heading: Node) -> bool:
    """Match a section's name with the step behind it, as in "Next: build the export"."""
    return heading.level != BOLD_LEVEL and lexicon.is_instruction(
        names.split_remark(re.split("[(（]", heading.text)[0]).rest
    )


def _steps_in(openers: list[Node]) -> Iterator[FoundStep]:
    """Read one list of steps. Paragraphs count only if no list, table or heading gives the steps."""
    nodes = [node for opener in openers for node in _flattened(opener)]
    if all(node.kind == "code" for node in nodes):
        yield from (FoundStep(node, line.strip()) for node in nodes for line in node.lines)
        return
    first_steps = set(filter(None, map(_first_step, openers)))
    paragraphs_are_steps = not any(
        node.kind in ("item", "row") or (node.is_prose and node.named) for node in nodes
    )
    is_closed = is_idea = False  # what a subheading or a lead-in says of the steps below it
    for node, following in pairwise([*nodes, None]):
        assert node
        if node.kind == "heading":
            is_closed, is_idea = _is_closed(node), names.offers_ideas(node.text)
            if not _only_groups(node, following):
                paragraphs_are_steps = False
                yield FoundStep(node, _heading_text(node), is_closed, is_idea)
        elif node.kind == "row":
            cells = node.lines[1:] if node.named or node.lines[0].isdecimal() else node.lines
            yield FoundStep(node, join_cells(cells), _is_closed(node), is_idea)
        elif node.kind != "code":
            is_marked = node.kind == "item" or node.named or STEP_NUMBER.match(node.text)
            if is_marked or node in first_steps or paragraphs_are_steps:
                yield from _item_steps(node, following, is_closed, is_idea)
            is_idea = is_idea or (node.kind == "paragraph" and _introduces_ideas(node))


def _first_step(opener: Node) -> Node | None:
    """Find a paragraph right below the heading that is a step itself, and does not only lead into a list."""
    first, second = [*opener.children, None, None][:2]
    if first is None or opener.kind != "heading":
        return None
    leads_in = first.text.rstrip("*").endswith((":", "：")) and not (second and second.kind == "code")
    is_order = lexicon.is_instruction(first.text) and (second is None or second.kind not in ("item", "table"))
    is_order = is_order or bool(_STEP_SENTENCE.match(first.text))
    return first if not leads_in and (is_order or names.names_one_step(opener.text)) else None


def _introduces_ideas(paragraph: Node) -> bool:
    """Match "Ideas for later:" and "Nothing left to do.", below which nothing is owed."""
    denies_work = paragraph.says_none and not paragraph.text.endswith((":", "："))
    return denies_work or lexicon.mentions(paragraph.text, "idea")


def _is_closed(node: Node) -> bool:
    return node.state in ("done", "dropped")


def _only_groups(heading: Node, following: Node | None) -> bool:
    """Tell "High priority", which groups what is below it, from "Task 2: ...", which is a step itself."""
    below = following.kind if following in heading.children[:1] and following else None
    leads_into_a_list = below == "item" and heading.text.rstrip("*").endswith((":", "："))
    if leads_into_a_list or (below == "heading" and ENUMERATED.match(heading.children[0].text)):
        return True
    if _has_an_order(heading) or (re.search(r"[:：]|^\W*\d", heading.text[:200]) and not heading.named):
        return False
    return bool(heading.named) or below not in (None, "paragraph", "code")


def _item_steps(item: Node, following: Node | None, is_closed: bool, is_idea: bool) -> Iterator[FoundStep]:
    """Read one item. A nested item with a checkbox is a step of its own, and any other is a detail."""
    details = [child for child in item.details if child.checked is None]
    if following and following.kind == "code" and item.text.endswith((":", "：")):
        details.append(following)  # "Run this:", and then the command
    text = item.whole_text(details)
    number = STEP_NUMBER.match(text)
    is_closed = _is_closed(item) or (is_closed and item.checked is None)
    is_idea = is_idea or "idea" in lexicon.meanings(item.content)[:1]
    yield FoundStep(item, text[number.end() :] if number else text, is_closed, is_idea)
    for child in item.details:
        if child.checked is not None:
            yield from _item_steps(child, None, False, is_idea)
