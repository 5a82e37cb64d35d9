"""Sorts a document's blocks into kinds of section, by heading and by label."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from service.handoff import vocabulary
from service.handoff.outline import TAG_LEVEL, Block, Heading, Item, paragraph, walk
from service.handoff.vocabulary import Kind

STEP_KINDS: tuple[Kind, ...] = ("next_steps", "later_steps", "possible_steps")
TASK_KINDS: tuple[Kind, ...] = (
    *("working_set", "requirements", "completed", "stop_point"),
    *("next_steps", "later_steps"),
)
_ASIDE = sys.maxsize  # stands for the heading's line when steps were noted inside another section
_BOLD_LEVEL = 7  # a line that is only a bold phrase, or ends in a colon, acts as the lowest heading
_ENUMERATED = re.compile(
    r"\W*(?:\d|[A-Z][.)]|P\d"
    r"|(?:task|step|phase|priority|option|item|优先级?|優先級?|任务|任務|步骤|步驟) ?\w\b)",
    re.IGNORECASE,
)
# Labels that may move an item out of the section it stands in. Elsewhere, "Done: x" is just text.
_LABELS_WITHIN: dict[Kind, tuple[Kind, ...]] = {
    "decisions": ("decisions", "dead_ends", "blockers"),
    "dead_ends": ("decisions", "dead_ends"),
    "next_steps": ("stop_point", "blockers", "next_steps"),
    "later_steps": ("stop_point", "blockers", "next_steps"),
    "working_set": ("blockers", "next_steps"),
    "verification": ("next_steps",),
    "completed": ("stop_point", "blockers", "next_steps", "later_steps"),
}

_Open = tuple[int, Kind, int]  # a heading's level and kind, and its section's line


@dataclass
class Sections:
    title: str | None = None
    blocks: dict[Kind, list[Block]] = field(default_factory=dict)
    headings: list[Heading] = field(default_factory=list)  # those below the title
    lines: dict[Kind, int] = field(default_factory=dict)  # where each kind's first heading stands
    stop_points: list[Block] = field(default_factory=list)  # labelled as such, unlike a status section
    step_lists: dict[tuple[Kind, int], list[Block]] = field(default_factory=dict)  # by their heading's line
    about_task: list[Block] = field(default_factory=list)  # below such a heading, whatever lies between

    def add(self, kind: Kind, block: Block, section: int = _ASIDE) -> None:
        self.blocks.setdefault(kind, []).append(block)
        if kind in STEP_KINDS:
            self.step_lists.setdefault((kind, section), []).append(block)

    def of(self, *kinds: Kind) -> list[Block]:
        return [block for kind in kinds for block in self.blocks.get(kind, ())]


def sort_sections(blocks: list[Block]) -> Sections:
    sections = Sections()
    open_headings: list[_Open] = [(-1, "notes", _ASIDE)]
    for heading, below in _by_heading(_with_implied_headings(blocks)):
        if heading and _is_title(heading, sections):
            sections.title = re.sub(r"(?i)^\W*hand-?(?:off|over)\s*[:：—–-]\s*", "", heading.text).strip()
        elif heading:
            parent = _open(heading, open_headings, sections)
            if _is_entry(heading, below, parent, kind := open_headings[-1][1]):
                subject = re.sub(r"^\d+[.)、] *", "", heading.text)
                sections.add(kind, Item((subject,), heading.line, listed=True, children=tuple(below)))
                continue
        _, kind, section = open_headings[-1]
        if any(above in TASK_KINDS for _, above, _ in open_headings):
            sections.about_task += below
        if heading and below and kind == "next_steps":
            below[0] = _as_step(below[0], heading)
        for block in below:
            _place(block, kind, section, sections)
    return sections


def _by_heading(blocks: Iterable[Block]) -> list[tuple[Heading | None, list[Block]]]:
    parts: list[tuple[Heading | None, list[Block]]] = [(None, [])]
    for block in blocks:
        if isinstance(block, Heading):
            parts.append((block, []))
        else:
            parts[-1][1].append(block)
    return parts


def _open(heading: Heading, open_headings: list[_Open], sections: Sections) -> Kind | None:
    """Returns the kind of the section that the heading stands in."""
    while open_headings[-1][0] >= heading.level:
        open_headings.pop()
    if not heading.text:
        return None
    _, parent, section = open_headings[-1]
    own = _own_kind(heading, parent)
    if own:
        sections.lines.setdefault(own, heading.line)
        section = _ASIDE if heading.level == _BOLD_LEVEL and parent == "completed" else heading.line
    elif parent in STEP_KINDS and heading.level != _BOLD_LEVEL:
        sections.add(parent, heading, section)
    if heading.level != _BOLD_LEVEL:
        sections.headings.append(heading)
    open_headings.append((heading.level, own or parent, section))
    return parent


def _is_entry(heading: Heading, below: list[Block], parent: Kind | None, kind: Kind) -> bool:
    """Without its heading "### Redis", "too slow" would not tell the next agent what to avoid."""
    if heading.level == _BOLD_LEVEL or not {parent, kind} <= {"dead_ends", "decisions"}:
        return False
    if vocabulary.heading_kind(heading.text) == kind and not re.search(r"[:：]\W*\w", heading.text[:200]):
        return False
    return kind == "dead_ends" or not any(
        isinstance(block, Item) and (_labelled(block.text) or _is_dead_end(block)) for block in walk(below)
    )


def _as_step(block: Block, heading: Heading) -> Block:
    """Below "Next action", the first paragraph is the step, and a list after it only elaborates."""
    is_one = vocabulary.names_one_step(heading.text)
    if is_one and isinstance(block, Item) and not block.text.rstrip("*").endswith((":", "：")):
        return replace(block, listed=True)
    return block


def _is_title(heading: Heading, sections: Sections) -> bool:
    if sections.title is not None or sections.headings or heading.level in (TAG_LEVEL, _BOLD_LEVEL):
        return False
    if vocabulary.dbk_heading(heading.text):
        return False
    if re.search(r"(?i)hand-?(?:off|over)|交接", heading.text):
        return True
    return heading.level == 1 and not vocabulary.label_kind(heading.text)


def _own_kind(heading: Heading, parent: Kind) -> Kind | None:
    if exact := vocabulary.dbk_heading(heading.text):
        return exact
    kind = vocabulary.heading_kind(heading.text)
    # "Task 2: fix the test files" is one of its parent's entries, not a section about files.
    is_entry = _ENUMERATED.match(heading.text) or len(vocabulary.words(heading.text).split()) > 4
    if parent in STEP_KINDS and kind in STEP_KINDS:
        return kind if STEP_KINDS.index(kind) < STEP_KINDS.index(parent) else None
    if parent in STEP_KINDS:
        # So are "Verify the upgrade" and "Complete the form", however short.
        is_section = kind in ("blockers", "dead_ends", "notes") or vocabulary.label_kind(heading.text)
        return kind if is_section and not is_entry and kind != "goal" else None
    # "Tests" among the files or the work done only groups them.
    if (parent, kind) in (
        ("working_set", "notes"),
        ("working_set", "verification"),
        ("completed", "verification"),
    ):
        return kind if vocabulary.label_kind(heading.text) else None
    if kind == "possible_steps" and parent not in ("notes", "stop_point"):
        return None
    if parent in ("completed", "dead_ends") and is_entry:
        is_numbered = _ENUMERATED.match(heading.text) and not vocabulary.label_kind(heading.text)
        if kind not in STEP_KINDS or (kind == "later_steps" and is_numbered):
            return None
    return None if kind == parent else kind


def _with_implied_headings(blocks: list[Block]) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Heading) and block.underlined and not _is_underlined_heading(block):
            block = paragraph(block.text, block.line)  # prose with a rule typed right below it
        if not isinstance(block, Item) or block.listed:
            yield block
            continue
        for part in _split_at_labels(block):
            label = _labelled(part.text)
            if name := _implied_heading(part.text):
                yield Heading(_BOLD_LEVEL, name, part.line)
            elif label and label[0] in STEP_KINDS and label[1].endswith((":", "：")):
                # "Next: the export, in this order:" opens the list below it.
                yield Heading(_BOLD_LEVEL, part.text.removesuffix(label[1]), part.line)
                yield replace(part, lines=(label[1],), listed=True)
            else:
                yield part


def _implied_heading(text: str) -> str | None:
    if vocabulary.dbk_heading(text) and len(text) <= 50:
        return text
    label = vocabulary.split_label(text)
    if label and not label[1] and len(label[0]) <= 50:
        return label[0] if vocabulary.heading_kind(label[0]) or vocabulary.label_kind(label[0]) else None
    # A remark in brackets may be long and hold code: "**Done (pushed to `main`):**".
    remarked = re.fullmatch(r"\*\*([^*(（]{1,30})[(（][^*]{1,200}[)）][:：]?\*\*[:：]?", text)
    return remarked[1] if remarked and vocabulary.label_kind(remarked[1]) else None


def _is_underlined_heading(heading: Heading) -> bool:
    if heading.level == 1 or vocabulary.dbk_heading(heading.text):
        return True
    is_prose = re.search(r"[\n.。:：,，`]", heading.text) or len(heading.text.split()) > 5
    return not is_prose and vocabulary.heading_kind(heading.text) is not None


def _labelled(text: str) -> tuple[Kind, str] | None:
    label = vocabulary.split_label(text)
    kind = vocabulary.label_kind(label[0] if label else text) if label or len(text) < 20 else None
    return (kind, label[1] if label else "") if kind else None


def _split_at_labels(item: Item) -> Iterator[Item]:
    """Labelled lines typed one below the other are one paragraph to Markdown."""
    starts = [0] + [
        index
        for index in range(1, len(item.lines))
        if (_labelled(item.lines[index]) and vocabulary.split_label(item.lines[index]))
        or re.match(r"\*\*[^*]{1,40}(?:\*\*[:：]|[:：]\*\*)", item.lines[index])
        or re.fullmatch(r"\*\*[^*]{1,50}\*\*", item.lines[index - 1])
    ]
    for start, end in zip(starts, [*starts[1:], len(item.lines)], strict=True):
        yield replace(item, lines=item.lines[start:end], line=item.line + start)


def _place(block: Block, kind: Kind, section: int, sections: Sections) -> None:
    label = _labelled(block.text) if isinstance(block, Item) else None
    if not isinstance(block, Item) or not label or label[0] not in _LABELS_WITHIN.get(kind, label[:1]):
        if isinstance(block, Item) and kind == "decisions":
            if _is_dead_end(block):
                kind = "dead_ends"
            else:
                block = _lift_dead_ends(block, sections)
        sections.add(kind, block, section)
        return
    if kind not in STEP_KINDS:
        section = _ASIDE
    kind, rest = label
    if kind == "stop_point":
        # The steps are often typed as a list under the stop point.
        steps = [child for child in block.children if isinstance(child, Item) and child.checked is not None]
        detail = tuple(child for child in block.children if not any(child is step for step in steps))
        sections.stop_points.append(replace(block, lines=(rest,), children=detail))
        sections.blocks.setdefault("next_steps", [])
        for step in steps:
            sections.add("next_steps", step, section)
    elif rest:
        block = replace(block, lines=(rest,), listed=True)
        sections.add(kind, _lift_dead_ends(block, sections), section)
    else:
        for child in block.children:
            _place(child, kind, section, sections)


def _is_dead_end(item: Item) -> bool:
    """By a cross, or by a label of the writer's own such as "Gotcha" or "Tried Redis"."""
    if label := _labelled(item.text):
        return label[0] == "dead_ends"
    if item.text.lstrip("*").startswith(("❌", "🚫", "⛔")):
        return True
    if not (own := vocabulary.split_label(item.text)):
        return False
    return len(vocabulary.words(own[0]).split()) <= 4 and vocabulary.heading_kind(own[0]) == "dead_ends"


def _lift_dead_ends(item: Item, sections: Sections) -> Item:
    """A dead end nested under a decision must not be dropped along with the decisions."""
    kept = []
    for child in item.children:
        if isinstance(child, Item) and _is_dead_end(child):
            _place(child, "decisions", _ASIDE, sections)
        else:
            kept.append(child)
    return replace(item, children=tuple(kept))
