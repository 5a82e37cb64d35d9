"""Tell how the task stands: open, finished, blocked or unclear.

This fails closed. A task is open only on evidence that there is work for an agent, so a wording that nobody
foresaw costs a confirmation and never a wrong dispatch.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from handoff_pickup.handoff import lexicon, names
from handoff_pickup.handoff.lexicon import Meaning
from handoff_pickup.handoff.mentions import paths_in
from handoff_pickup.handoff.model import Body, TaskState
from handoff_pickup.handoff.names import STEPS
from handoff_pickup.handoff.steps import FoundStep, show_work
from handoff_pickup.handoff.tree import TAG_LEVEL, Node, Tree, entries, is_status

_LONGEST_REMARK = 200  # in characters. Of a longer one, only the start is about the whole task.
_LONGEST_STATUS = 8  # in words. A longer text under the heading "Status" is a report.


def read_task_state(tree: Tree, keys: Tree, steps: list[FoundStep], body: Body, *, is_dbk: bool) -> TaskState:
    """Weigh all that the handoff says about its task. `keys` are those of the frontmatter."""
    statuses = [*_statuses(keys), *_statuses(tree)]
    remarks = [*statuses, *_remarks(tree, steps)]
    if any(lexicon.state_of(each) == "dropped" for each in remarks) or any(map(_says_dropped, statuses)):
        return TaskState(is_finished=True, is_dropped=True)
    if blockers := (*_open_blockers(keys), *_open_blockers(tree), *_waits(tree, steps, remarks)):
        return TaskState(open_blockers=tuple(dict.fromkeys(blockers)))
    has_steps = show_work(steps)
    if any(map(_says_all_is_done, (*statuses, *(_stop_points(tree) if is_dbk else ())))):
        return TaskState(is_finished=True, is_unclear=has_steps and not is_dbk)
    if is_dbk and body.open_steps:
        return TaskState()

    is_said_to_be_done = any(map(_says_all_is_done, remarks))
    if is_said_to_be_done and not has_steps and not any(map(lexicon.speaks_of_open_work, remarks)):
        return TaskState(is_finished=True)
    if has_steps or any(map(_names_unfinished_work, tree.entries("stop_point"))):
        unknown = next((status for status in statuses if not _says_in_progress(status)), None)
        is_contradicted = is_said_to_be_done or _says_none_under(tree.openers("next_steps")[:1])
        return TaskState(is_unclear=bool(unknown) or is_contradicted, unknown_status=unknown)
    has_run_out = _says_no_step_is_left(tree) or bool(steps and not body.open_steps)
    is_finished = has_run_out and not _shows_open_work(tree, steps, body)
    return TaskState(is_finished=is_finished, is_unclear=not is_finished)


# What the handoff says of the whole task.


def _statuses(tree: Tree) -> Iterator[str]:
    """Yield each stated status: a line such as "Status: paused", or a few words under that heading."""
    for node in tree.within("status", "goal"):
        if not (node.named == "status" or is_status(node)) or not all(
            _is_about_the_whole(each, tree) for each in tree.above(node)
        ):
            continue
        if node.label:
            yield from filter(None, [node.label.rest or node.whole_text()])
        elif names.label_section(names.split_remark(node.text).name) == "status":
            yield from filter(None, [_status_beside(node) or _status_below(node)])


def _is_about_the_whole(node: Node, tree: Tree) -> bool:
    """Tell whether a status below this node is the task's, and not that of one step or one feature."""
    if node.kind != "heading":
        return node.kind == "table"
    is_main_section = node.opens and node.section in ("goal", "stop_point", "next_steps")
    return node is tree.title or is_main_section or names.is_about_state(node.text)


def _status_beside(heading: Node) -> str:
    """Read "Status: paused". What stands in brackets is a remark, such as a date."""
    return names.split_remark(re.split("[(（]", heading.text)[0]).rest


def _status_below(heading: Node) -> str | None:
    first = next(entries(heading), None)
    if (
        first is None
        or (first.label and not first.named)
        or not names.words(heading.text).endswith(("status", "状态"))
    ):
        return None
    if heading.level == TAG_LEVEL:  # one common template always writes `status: complete`
        return first.text if names.words(first.text) != "complete" else None
    return (
        first.text
        if first.kind == "paragraph" and len(lexicon.meanings(first.text)) <= _LONGEST_STATUS
        else None
    )


def _stop_points(tree: Tree) -> list[str]:
    return [entry.whole_text() for entry in tree.entries("stop_point")]


def _remarks(tree: Tree, steps: list[FoundStep]) -> Iterator[str]:
    """Yield the texts that may be about the whole task: above the sections, and beside the steps."""
    are_steps = {step.node for step in steps}
    opening = [*tree.root.children, *(tree.title.children if tree.title else ())]
    yield from (
        node.text for node in opening if node.kind == "paragraph" and not node.named and not node.is_old
    )
    if tree.title:
        yield names.split_remark(tree.title.text).rest
    yield from _stop_points(tree)
    for opener in tree.openers("status"):
        if opener.kind == "heading" and opener.level != TAG_LEVEL:
            yield from (entry.content for entry in list(entries(opener))[:1])
    yield from (
        entry.content
        for entry in tree.entries("next_steps", "later_steps")
        if entry not in are_steps and entry.kind != "code"
    )
    yield from (
        entry.content for entry in tree.entries("constraints") if lexicon.mentions(entry.content, "halt")
    )


def _says_dropped(status: str) -> bool:
    return "dropped" in lexicon.states_in(status)


def _waits(tree: Tree, steps: list[FoundStep], remarks: list[str]) -> Iterator[str]:
    """Yield what says that the task waits: a status, a remark, or the step that would be next."""
    for text in (*remarks, *(entry.content for entry in tree.entries("status"))):
        states = lexicon.states_in(text) if len(text) <= _LONGEST_REMARK else [lexicon.state_of(text)]
        if ("blocked" in states or "waiting" in states) and not _is_lifted(text):
            yield text
    for step in [step for step in steps if step.is_owed][:1]:
        states = [step.node.state, lexicon.state_of(step.text)]
        if "blocked" in states or "waiting" in states or lexicon.depends_on_a_person(step.node.content):
            yield step.text


def _says_all_is_done(text: str) -> bool:
    """Match "Done!" and "None, all work is done", but not "Done: the export" or "Done, but untested"."""
    states = [lexicon.state_of_clause(clause) for clause in lexicon.clauses(text)[:2]]
    label = names.split_label(text)
    is_a_report = label is not None and bool(label.rest)
    return (
        (states[:1] == ["done"] or states == ["none", "done"])
        and not is_a_report
        and not lexicon.speaks_of_open_work(text)
    )


def _says_in_progress(status: str) -> bool:
    """Know a status by a word such as "paused", or by a part of the task that is done: "Phase 2 complete"."""
    is_partly_done = lexicon.mentions(status, "part") or (
        lexicon.mentions(status, "number") and lexicon.mentions(status, "done")
    )
    return is_partly_done or lexicon.speaks_of_open_work(status)


def _names_unfinished_work(stop_point: Node) -> bool:
    text = stop_point.whole_text()
    if stop_point.state or stop_point.says_none or stop_point.kind == "code":
        return False
    if lexicon.speaks_of_open_work(text):
        return True
    return not lexicon.mentions(text, "done") and any(path.certain for path in paths_in(text))


def _says_no_step_is_left(tree: Tree) -> bool:
    """Look for "None" as the steps. Under "Deferred" or "Follow-ups" it says nothing about the task."""
    later = (opener for opener in tree.openers("later_steps") if lexicon.mentions(opener.text, "later"))
    return _says_none_under([*tree.openers("next_steps"), *later])


def _says_none_under(openers: list[Node]) -> bool:
    firsts = (first for opener in openers for first in islice(entries(opener), 1))
    return any(first.says_none and not lexicon.speaks_of_open_work(first.content) for first in firsts)


def _shows_open_work(tree: Tree, steps: list[FoundStep], body: Body) -> bool:
    if any(step.is_owed for step in steps) or any(row.status != "done" for row in body.requirements):
        return True
    if any(node.checked is False and not node.is_old for node in tree.nodes):
        return True
    if any(
        not (entry.says_none or lexicon.mentions(entry.text, "done")) for entry in tree.entries("stop_point")
    ):
        return True
    prose = [entry for entry in tree.entries(*STEPS[:2]) if entry.kind == "paragraph" and not entry.says_none]
    return any(lexicon.is_instruction(entry.content) for entry in prose) or any(
        lexicon.speaks_of_open_work(entry.content) for entry in (*prose, *tree.entries("status"))
    )


# Blockers: only what a heading or a label calls one, and is not said to be gone.


def _open_blockers(tree: Tree) -> Iterator[str]:
    for opener in tree.openers("blockers", "blockers_and_concerns"):
        if not any(map(_is_past, tree.above(opener))):
            yield from _blockers_in(opener)


def _is_past(node: Node) -> bool:
    return (
        node.kind == "heading"
        and node.level != 1
        and (node.section == "dead_ends" or names.is_foreign(node.text))
    )


def _blockers_in(node: Node) -> Iterator[str]:
    if node.kind == "heading":
        yield from _blockers_under(node)
    elif node.kind == "table" or not node.content:
        yield from _blockers_among(node.details)
    elif node.kind != "code" and _is_open_blocker(node):
        yield node.whole_text(each for each in node.details if not each.label)  # such as `blocking: true`


def _blockers_under(heading: Node) -> Iterator[str]:
    """Read a heading, which may go on after its name: "Blockers (resolved)", "Blocker: no API key"."""
    remark = names.split_remark(heading.text).rest if heading.named else heading.text
    if heading.state == "done" or (
        remark and (_is_lifted(remark) or _is_only_a_concern(remark) or lexicon.state_of(remark) == "none")
    ):
        return
    is_a_notice = heading.level != TAG_LEVEL and lexicon.state_of(heading.text) == "waiting"
    if not heading.children and (remark or is_a_notice):
        yield heading.text
    for text in _blockers_among(heading.details):
        yield text if heading.named else f"{heading.text}: {text}"


def _blockers_among(nodes: list[Node]) -> Iterator[str]:
    """Stop at "None." or at "Open questions:". What follows is a remark, as is a paragraph after a list."""
    has_had_a_list = False
    for node in nodes:
        if node.kind == "paragraph" and node.text.endswith((":", "：")):
            if not _is_open_blocker(node):
                return
        elif (node.says_none or _denies_a_blocker(lexicon.meanings(node.text)[:4])) and (
            node.kind == "paragraph" or node.section == "blockers_and_concerns"
        ):
            return
        elif node.kind != "paragraph" or node.named or not has_had_a_list:
            yield from _blockers_in(node)
        has_had_a_list = has_had_a_list or node.kind == "item"


def _is_open_blocker(entry: Node) -> bool:
    text = entry.content
    is_empty = entry.says_none or (
        entry.label and lexicon.state_of(entry.label.rest) == "none" and not entry.children
    )
    is_a_count = lexicon.meanings(text) == ("number",)
    denied = (child for child in entry.details if _says_whether_it_blocks(child))
    if (
        is_empty
        or is_a_count
        or entry.state in ("done", "dropped")
        or _is_lifted(text)
        or _is_only_a_concern(text)
    ):
        return False
    if any(child.label and lexicon.state_of(child.label.rest) == "none" for child in denied):
        return False
    if entry.section == "blockers":
        return True
    # Beside questions and risks, most plain entries are remarks. A blocker names something in the way.
    if lexicon.plain(text).endswith(("?", "？")):
        return False
    is_in_the_way = lexicon.mentions(text, "obstacle", "need") or lexicon.meanings(text)[:1] == ("none",)
    return lexicon.mentions(text, "blocked", "waiting", "halt") or (
        is_in_the_way and not lexicon.mentions(text, "doubt")
    )


def _says_whether_it_blocks(detail: Node) -> bool:
    """Match the key of a record, as in `blocking: true`."""
    return (
        detail.label is not None
        and lexicon.meanings(detail.label.name) == ("blocked",)
        and not is_status(detail)
    )


def _is_only_a_concern(text: str) -> bool:
    """Match a label such as "Risk:" or "Open questions"."""
    name = names.split_remark(text).name
    return len(lexicon.meanings(name)) <= 2 and lexicon.mentions(name, "doubt", "idea")


def _denies_a_blocker(words: Sequence[Meaning]) -> bool:
    """Match "non-blocking" and "no code blocker is known"."""
    is_denied = not {("not", "blocked"), ("none", "blocked")}.isdisjoint(pairwise(words))
    return is_denied or (words[0:1] in (["none"], ("none",)) and "blocked" in words[:4])


def _is_lifted(text: str) -> bool:
    """Tell whether a blocker is said to be resolved, or not to block."""
    for clause in lexicon.clauses(text):
        words = [meaning for meaning in lexicon.meanings(clause) if meaning != "filler"]
        if _denies_a_blocker(words):
            return True
        if (
            words[:1] == ["done"]
            and not lexicon.mentions(text, "but", "if")
            and not lexicon.speaks_of_open_work(text)
        ):
            return True
    return False
