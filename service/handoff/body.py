"""Reads the goal, the steps and the rest out of sorted sections."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from service.handoff import vocabulary
from service.handoff.mentions import clean_path, code_spans, leading_paths, paths_in
from service.handoff.model import Body, Mention, Progress, Requirement, Role, Step, WorkingFile
from service.handoff.outline import Block, Code, Heading, Item, Table, join_lines, walk
from service.handoff.sections import TASK_KINDS, Sections
from service.handoff.vocabulary import Kind

_NONE = re.compile(
    r"\W*(?:none|n/?a|nothing|无|無|暂无|暫無|没有|沒有)(?: yet| so far| known)?\W*(?:[—–-] .*)?", re.I
)
_NO_STEPS = re.compile(
    r"\W*(?:(?:none|nothing)(?: \w+){0,2}|no (?:\w+ ){0,2}(?:steps|items|work|tasks|actions?)(?: \w+)?"
    r"|nothing (?:remaining|pending|left|outstanding)(?: \w+){0,4}"
    r"|all (?:\w+ ){0,3}(?:done|completed?)|[无無]待[办辦]|全部完成)\**(?:$|[.。，,;(（]| [—–-] )",
    re.IGNORECASE,
)
_STEP_SENTENCE = re.compile(
    r"(?:^|(?<=[.!] )|(?<=[。；]))"
    r"(?:(?:The |Your )?[Nn]ext (?:\w+ )?(?:step|task|action) is |下一步[是要应應先：])"
)
_DONE_MARK = re.compile(r"^(?:✅|~~)|✅\W{0,3}$|[(（—–-] ?(?:DONE|已完成)[)）]?$")
_STEP_NUMBER = re.compile(
    r"\*{0,2}(?:待办|待辦|to-?do|step) ?\d{1,3}\*{0,2} ?[:：.]\*{0,2}\s*", re.IGNORECASE
)
_STOP_IN_EVIDENCE = re.compile(r"当前停顿点|stop point", re.IGNORECASE)
_PROGRESS: list[tuple[Progress, re.Pattern[str]]] = [
    # A mark outranks the words beside it, as in "✅ done, pending review".
    ("in_progress", re.compile(r"🚧")),
    ("todo", re.compile(r"⏳|❌")),
    ("done", re.compile(r"✅|✔")),
    (
        "in_progress",
        re.compile(
            r"进行中|部分|基本|接近|一半|in.progress|wip|partial"
            r"|almost|nearly|mostly|half|(?<!\d)[1-9]\d? ?%",
            re.IGNORECASE,
        ),
    ),
    ("todo", re.compile(r"待|未|没|not |to.?do|to be|pending|incomplete|undone|(?<!\d)0 ?%", re.IGNORECASE)),
    ("done", re.compile(r"完成|done|complete|pass", re.IGNORECASE)),
]
_NO_COMMAND = re.compile(r"\S*/|\d+ .*|https?://\S+|(?!\.[/\\]|(?:bin|scripts?)/)\S+\.(?!sh$|bat$|ps1$)\w+")
_SHELLS = ("", "bash", "sh", "shell", "zsh", "console", "powershell", "pwsh", "cmd", "bat", "text")


def read_body(sections: Sections, spec: str | None) -> Body:
    requirements = tuple(_requirements(sections))
    status = [block for block in sections.of("stop_point") if isinstance(block, Item) and not _is_fact(block)]
    stop_points = _texts(sections.stop_points) or _texts(status)[:1]
    stop_points = stop_points or [
        row.evidence for row in requirements if _STOP_IN_EVIDENCE.search(row.evidence)
    ]
    steps = _next_steps(sections)
    working_set = _working_set(sections.of("working_set"))
    completed = _texts(block for block in sections.of("completed") if not _is_open(block))
    mentions = [
        *_mentions(stop_points, "stop_point", read_first=True),
        *_mentions((step.text for step in steps if not step.done), "next_steps", read_first=True),
        *_mentions(completed + [step.text for step in steps if step.done], "completed"),
        *(Mention(file.path, "working_set") for file in working_set),
        # These count as the task's paths, but give a file no role of its own.
        *_mentions(_all_text(sections.of("working_set")), "working_set", certain=False),
        *_mentions(_all_text(sections.of("requirements")), "unlisted"),
        *_mentions((f"{row.text} {row.evidence}" for row in requirements), "unlisted"),
        *_mentions(_all_text(sections.about_task + sections.of(*TASK_KINDS)), "unlisted", certain=False),
        *_mentions([spec] if spec else [], "unlisted"),
    ]
    if spec and "://" not in spec:
        mentions.append(Mention(clean_path(spec), "unlisted", certain=False))
    return Body(
        goal=_goal(sections),
        stop_point="; ".join(stop_points) or None,
        working_set=working_set,
        completed=tuple(completed),
        decisions=tuple(_texts(sections.of("decisions"))),
        dead_ends=tuple(_texts(sections.of("dead_ends"))),
        blockers=tuple(_texts(sections.of("blockers"))),
        next_steps=steps,
        verification=tuple(dict.fromkeys(_verification(sections.of("verification")))),
        requirements=requirements,
        mentions=tuple(dict.fromkeys(mentions)),
    )


def _is_fact(item: Item) -> bool:
    label = vocabulary.split_label(item.text)
    return label is not None and vocabulary.label_fact(label[0]) is not None


def _is_open(block: Block) -> bool:
    return isinstance(block, Item) and block.checked is False


def _row_text(row: tuple[str, ...]) -> str:
    return " — ".join(cell for cell in row if cell.strip("-—– "))


def _folded(text: str, children: Iterable[Block]) -> str:
    """An item with its nested items, on one line."""
    details = "; ".join(
        " ".join(child.text.split()) if isinstance(child, Code) else "; ".join(_texts([child]))
        for child in children
    )
    if not text or not details:
        return text or details
    return f"{text}{' ' if text.rstrip('*')[-1:] in ':：.。' else ': '}{details}"


def _texts(blocks: Iterable[Block]) -> list[str]:
    texts: list[str] = []
    for block in blocks:
        if isinstance(block, Item):
            texts.append(_folded(block.text, block.children))
        elif isinstance(block, Table):
            texts += map(_row_text, block.rows)
    return [text for text in texts if text and not _NONE.fullmatch(text[:300])]


def _all_text(blocks: list[Block]) -> Iterator[str]:
    for block in walk(blocks):
        yield from map(" ".join, block.rows) if isinstance(block, Table) else [block.text]


def _goal(sections: Sections) -> str | None:
    return (
        join_lines(tuple(_texts(block for block in sections.of("goal") if isinstance(block, Item)))) or None
    )


def _next_steps(sections: Sections) -> tuple[Step, ...]:
    for source in (_listed_steps, _open_boxes, _steps_in_passing, _possible_steps):
        if steps := tuple(step for step in source(sections) if _is_step(step.text[:300])):
            return steps
    return ()


def _is_step(text: str) -> bool:
    return bool(text) and not _NONE.fullmatch(text) and not _NO_STEPS.match(text)


def _step_lists(sections: Sections, kind: Kind) -> list[list[Block]]:
    return [sections.step_lists[key] for key in sorted(sections.step_lists) if key[0] == kind]


def _listed_steps(sections: Sections) -> Iterator[Step]:
    for blocks in _step_lists(sections, "next_steps"):
        yield from _steps(blocks)
    # Words like "follow-up" also head plain reports, so here prose counts only if no section has a list.
    yield from _steps([block for blocks in _step_lists(sections, "later_steps") for block in blocks])
    yield from _steps([block for block in sections.of("completed") if _is_open(block)])


def _open_boxes(sections: Sections) -> Iterator[Step]:
    for block in walk(sections.of("notes", "stop_point", "goal", "blockers", "possible_steps")):
        if isinstance(block, Item) and _is_open(block):
            yield Step(block.text)


def _steps_in_passing(sections: Sections) -> Iterator[Step]:
    """A table row, a nested item or a sentence that says what comes next."""
    for block in walk(sections.of("notes", "stop_point", "goal", "completed", "blockers", "decisions")):
        if isinstance(block, Table):
            rows = (row for row in block.rows if vocabulary.label_kind(row[0]) == "next_steps")
            yield from (Step(_row_text(row[1:])) for row in rows)
        elif isinstance(block, Item):
            text = block.text
            if (label := vocabulary.split_label(text)) and vocabulary.label_kind(label[0]) == "next_steps":
                yield Step(_folded(label[1], block.children))
            elif sentence := _STEP_SENTENCE.search(text):
                yield Step(text[sentence.start() :])


def _possible_steps(sections: Sections) -> Iterator[Step]:
    return _steps(sections.of("possible_steps"))


def _only_groups(heading: Heading, following: Block | None) -> bool:
    """`High priority` only groups what is below it; `Task 2: ...` is a step itself."""
    if re.search(r"[:：]|^\W*\d", heading.text[:200]):
        return False
    if isinstance(following, Heading):
        return following.level > heading.level
    return isinstance(following, Table) or getattr(following, "listed", False)


def _steps(blocks: list[Block]) -> Iterator[Step]:
    has_entries = any(isinstance(block, Table) or getattr(block, "listed", False) for block in blocks)
    only_code = all(isinstance(block, Code) for block in blocks)
    under_done = False
    for block, following in pairwise([*blocks, None]):
        if isinstance(block, Heading):
            text = re.sub(r"^\d+[.)] +", "", block.text)
            under_done = bool(_DONE_MARK.search(text))
            if not _only_groups(block, following):
                has_entries = True
                yield Step(text, under_done)
        elif isinstance(block, Table):
            for row in block.rows:
                cells = row[1:] if row[0].isdecimal() else row
                yield Step(_row_text(cells), "✅" in "".join(row))
        elif isinstance(block, Item) and (block.listed or not has_entries or _STEP_NUMBER.match(block.text)):
            own = [child for child in block.children if getattr(child, "checked", None) is not None]
            detail = [child for child in block.children if getattr(child, "checked", None) is None]
            if isinstance(following, Code) and block.text.endswith((":", "：")):
                detail.append(following)
            number = _STEP_NUMBER.match(block.text)
            text = _folded(block.text[number.end() if number else 0 :], detail)
            done = under_done if block.checked is None else block.checked
            yield Step(text, done or text.startswith(("✅", "~~")))
            yield from _steps(own)
        elif isinstance(block, Code) and only_code:
            yield from (Step(line.strip()) for line in block.text.split("\n"))


def _working_set(blocks: list[Block]) -> tuple[WorkingFile, ...]:
    files: dict[str, WorkingFile] = {}
    for block in walk(blocks):
        entries: list[tuple[list[str], str]] = []
        if isinstance(block, Table):
            for row in block.rows:
                column = next((index for index, cell in enumerate(row) if leading_paths(cell)[0]), None)
                if column is not None:
                    paths, note = leading_paths(row[column])
                    entries.append((paths, _row_text((note, *row[column + 1 :]))))
        elif isinstance(block, Code):
            entries = [leading_paths(line.strip()) for line in block.text.split("\n")]
        elif isinstance(block, Item):
            for text in [block.text] if block.listed else block.lines:
                paths, note = leading_paths(text)
                entries.append((paths or [path for path, certain in paths_in(text) if certain], note))
        for paths, note in entries:
            for path in paths:
                files.setdefault(path, WorkingFile(path, note))
    return tuple(files.values())


def _verification(blocks: list[Block]) -> list[str]:
    commands: list[str] = []
    for block in walk(blocks):
        if isinstance(block, Code) and block.language.lower() in _SHELLS:
            lines = (line.strip().removeprefix("$ ") for line in block.text.replace("\\\n", " ").split("\n"))
            commands += (line for line in lines if line and not line.startswith("#"))
        elif isinstance(block, Table):
            commands += (span for row in block.rows for span in _commands(" ".join(row))[:1])
        elif isinstance(block, Item):
            commands += _commands(block.text)
    return commands or _texts(blocks)


def _commands(text: str) -> list[str]:
    """Code spans also name the place to run in, and the result to expect."""
    spans = [span for span in code_spans(text) if not _NO_COMMAND.fullmatch(span)]
    return [span for index, span in enumerate(spans) if not index or " " in span]


def _progress(text: str) -> Progress | None:
    return next((status for status, words in _PROGRESS if words.search(vocabulary.simplified(text))), None)


def _requirements(sections: Sections) -> Iterator[Requirement]:
    for block in walk(sections.of("requirements", "goal")):
        if not isinstance(block, Table) or len(block.header) < 2:
            continue
        names = [vocabulary.words(name) for name in block.header]
        column = next((i for i, name in enumerate(names) if i and name in ("状态", "status", "state")), 1)
        for row in block.rows:
            text = re.sub(r"^\d+[.、)] ?(?!\d)", "", row[column - 1])
            yield Requirement(text, _progress(row[column]) or "todo", _row_text(row[column + 1 :]))


def _mentions(
    texts: Iterable[str], role: Role, *, read_first: bool = False, certain: bool = True
) -> Iterator[Mention]:
    for text in dict.fromkeys(texts):
        for path, is_certain in paths_in(text):
            yield Mention(path, role, certain and is_certain, read_first)
