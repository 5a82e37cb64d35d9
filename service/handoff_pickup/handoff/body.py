"""Answer each field of the summary with a query on the tree, and list the paths that the handoff names."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from handoff_pickup.handoff import lexicon, names
from handoff_pickup.handoff.commands import commands_in
from handoff_pickup.handoff.mentions import FileEntry, clean_path, leading_paths, paths_in
from handoff_pickup.handoff.model import Body, Mention, Progress, Requirement, Role, Step, WorkingFile
from handoff_pickup.handoff.names import OBSTACLES, Section
from handoff_pickup.handoff.steps import FoundStep
from handoff_pickup.handoff.tree import Node, Tree, is_rule, join_cells, join_lines, sentences

_ABOUT_THE_TASK: tuple[Section, ...] = (
    *("working_set", "requirements", "completed", "status", "stop_point", "next_steps", "later_steps"),
)
_STOP_IN_EVIDENCE = re.compile(r"当前停顿点|stop point", re.IGNORECASE)
# The number in "1. Export", but not the start of "1.5 s time-out".
_ROW_NUMBER = re.compile(r"^\d+[.、)] ?(?!\d)")
_LONGEST_STATUS = len("inprogress")


def read_body(tree: Tree, steps: list[FoundStep], spec: str | None) -> Body:
    requirements = tuple(_requirements(tree))
    in_the_table = [row.evidence for row in requirements if _STOP_IN_EVIDENCE.search(row.evidence)]
    stop_points = list(_texts(stop_point_entries(tree))) or in_the_table
    rules_elsewhere = tuple(dict.fromkeys(_rules_elsewhere(tree)))
    commands = [command for node in tree.within("verification") for command in commands_in(node)]
    dead_ends = tree.entries("dead_ends")
    body = Body(
        goal=_goal(tree) or None,
        stop_point="; ".join(stop_points) or None,
        working_set=_working_set(tree),
        completed=_texts(tree.entries("completed")),
        decisions=_texts(tree.entries("decisions")),
        dead_ends=_texts(dead_ends),
        ruled_out=_texts(entry for entry in dead_ends if _is_called_failed(entry, tree)),
        blockers=_texts(tree.entries(*OBSTACLES)),
        next_steps=tuple(Step(step.text, step.is_closed, step.node.line) for step in steps),
        verification=tuple(dict.fromkeys(commands or _texts(tree.entries("verification")))),
        requirements=requirements,
        constraints=tuple(dict.fromkeys([*_with_code(tree.entries("constraints")), *rules_elsewhere])),
        constraints_elsewhere=rules_elsewhere,
    )
    mentions = [*_main_mentions(body, stop_points), *_other_mentions(body, tree), *_spec_mentions(spec)]
    return replace(body, mentions=tuple(dict.fromkeys(mentions)))


def _texts(entries: Iterable[Node]) -> tuple[str, ...]:
    """Put each entry on one line, and leave out code and those that only say "None"."""
    return tuple(
        filter(None, (each.whole_text() for each in entries if each.kind != "code" and not each.says_none))
    )


def _with_code(entries: Iterable[Node]) -> list[str]:
    """Do as `_texts` does, but let a code block continue the entry above it."""
    texts: list[str] = []
    for entry in entries:
        if entry.kind == "code":
            texts.append("\n".join([*(texts and [texts.pop()]), entry.text]))
        else:
            texts += _texts([entry])
    return texts


def _goal(tree: Tree) -> str:
    """Give the whole section. Paragraphs run on, and all else starts a line of its own."""
    entries = set(tree.entries("goal"))
    lines: list[str] = []
    runs_on = False
    for node in tree.within("goal"):
        is_subheading = node.kind == "heading" and not node.named
        for text in [node.text] if is_subheading else _with_code([node] if node in entries else []):
            is_paragraph = node.kind == "paragraph" and not node.named
            if is_paragraph and runs_on:
                text = join_lines((lines.pop(), text))
            lines.append(f"- {text}" if node.is_prose and not is_paragraph and lines else text)
            runs_on = is_paragraph
    return "\n".join(lines)


def stop_point_entries(tree: Tree) -> list[Node]:
    """List what is labelled as the stop point, or else the first entry on the state of the work."""
    labelled = [each for each in tree.entries("stop_point") if each.named and _texts([each])]
    headed = (each for each in (*tree.entries("stop_point"), *tree.entries("status")) if each.is_prose)
    is_about_work = (
        each for each in headed if not (each.named or (each.label and names.label_fact(each.label.name)))
    )
    return labelled or [each for each in is_about_work if _texts([each])][:1]


def _is_called_failed(entry: Node, tree: Tree) -> bool:
    """Go by the nearest label or heading that names dead ends. When in doubt, say no."""
    for node in (entry, *tree.above(entry)):
        if node.named:
            return names.calls_it_failed(node.label.name if node.label else node.text)
    return False


def _rules_elsewhere(tree: Tree) -> Iterator[str]:
    """Yield the sentences that forbid something, outside the sections that the next agent is always shown."""
    for node in tree.nodes:
        if node.section in ("constraints", "dead_ends", *OBSTACLES) or node.kind in ("code", "table"):
            continue
        for text in node.lines if node.kind == "row" else [node.text]:
            found = sentences(text)
            for index, sentence in enumerate(found):
                if is_rule(sentence):  # "Do not add them" needs the sentence before it
                    start = index - 1 if index and lexicon.points_back(sentence) else index
                    yield join_lines(found[start : index + 1])


def _working_set(tree: Tree) -> tuple[WorkingFile, ...]:
    """List the files. One that is listed twice keeps its first note."""
    files: dict[str, WorkingFile] = {}
    for node in tree.within("working_set"):
        for entry in _file_entries(node):
            for path in entry.paths:
                files.setdefault(path, WorkingFile(path, entry.note))
    return tuple(files.values())


def _file_entries(node: Node) -> Iterator[FileEntry]:
    if node.kind == "row":  # the first cell that starts with a path names the files
        for column, cell in enumerate(node.lines):
            if (entry := leading_paths(cell)).paths:
                yield FileEntry(entry.paths, join_cells((entry.note, *node.lines[column + 1 :])))
                break
    elif node.kind == "code":
        yield from (leading_paths(line.strip()) for line in node.lines)
    elif node.is_prose:  # a list item is one entry, however it wraps, and a paragraph has one on each line
        for text in [node.text] if node.kind == "item" else node.lines:
            entry = leading_paths(text)
            within = [] if entry.paths else [found.path for found in paths_in(text) if found.certain]
            yield FileEntry(entry.paths or within, entry.note)


def _requirements(tree: Tree) -> Iterator[Requirement]:
    """Read the tables. The requirement stands left of the status column, and the evidence right of it."""
    for table in (*tree.within("requirements"), *tree.within("goal")):
        if table.kind != "table" or len(table.lines) < 2:
            continue
        headed = (
            index for index, name in enumerate(table.lines) if index and names.label_section(name) == "status"
        )
        column = next(headed, 1)
        for row in table.children:
            text, status = _ROW_NUMBER.sub("", row.lines[column - 1]), row.lines[column]
            is_plain = len(names.words(status).replace(" ", "")) <= _LONGEST_STATUS
            yield Requirement(
                text, _progress(status), join_cells(row.lines[column + 1 :]), status if is_plain else ""
            )


def _progress(status: str) -> Progress:
    """Count a requirement as done only if it says so. A mark outranks the words beside it."""
    if "🚧" in status or "⏳" in status or "❌" in status:
        return "in_progress" if "🚧" in status else "todo"
    if "✅" in status or "✔" in status:
        return "done"
    share = re.search(r"(\d+) ?(?:%|(?:of|/) ?(\d+))", status[:100])
    is_a_part = share is not None and 0 < int(share[1]) < int(share[2] or 100)
    words = lexicon.meanings(status)
    if is_a_part or (lexicon.mentions(status, "open") and not lexicon.mentions(status, "later", "not")):
        return "in_progress"
    is_denied = not {"not", "none", "need", "later", "if", "but", "except", "dropped"}.isdisjoint(words)
    return "done" if "done" in words and not is_denied and not (share and int(share[1]) == 0) else "todo"


def with_mentions_in_passing(body: Body) -> Body:
    """Add the paths of the sections that the reader does not know, which may be about the task too."""
    parts = ("other", "goal", "constraints", "blockers")
    lines = (line for each in body.passages if each.part in parts for line in each.text.split("\n"))
    known = {mention.path for mention in body.mentions}
    paths = dict.fromkeys(found.path for line in dict.fromkeys(lines) for found in paths_in(line))
    more = (Mention(path, "unlisted", certain=False, in_passing=True) for path in paths if path not in known)
    return replace(body, mentions=(*body.mentions, *more))


def _main_mentions(body: Body, stop_points: list[str]) -> Iterator[Mention]:
    """Yield the paths in the stop point, the steps, the completed work and the working set."""
    done_steps = [step.text for step in body.next_steps if step.done]
    yield from _mentions(stop_points, "stop_point", read_first=True)
    yield from _mentions(body.open_steps, "next_steps", read_first=True)
    yield from _mentions([*body.completed, *done_steps], "completed")
    yield from (Mention(file.path, "working_set") for file in body.working_set)


def _other_mentions(body: Body, tree: Tree) -> Iterator[Mention]:
    """Yield the paths elsewhere in the sections about the task. They too count as the task's paths."""
    yield from _mentions((node.text for node in tree.within("working_set")), "working_set", certain=False)
    yield from _mentions((node.text for node in tree.within("requirements")), "unlisted")
    yield from _mentions((f"{row.text} {row.evidence}" for row in body.requirements), "unlisted")
    below = (node for opener in tree.openers(*_ABOUT_THE_TASK) for node in opener.walk() if not node.is_old)
    yield from _mentions((node.text for node in below), "unlisted", certain=False)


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
