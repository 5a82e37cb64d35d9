"""Sorts a document's blocks into kinds of section, by heading and by label."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.block_text import entry_texts
from handoff_pickup.handoff.implied_headings import BOLD_LEVEL, with_implied_headings
from handoff_pickup.handoff.outline import TAG_LEVEL, Block, Heading, Item, has_checkbox, walk
from handoff_pickup.handoff.rules import is_only_a_rule
from handoff_pickup.handoff.vocabulary import STEP_KINDS, Kind, KindLabel, kind_label

TASK_KINDS: tuple[Kind, ...] = (
    *("working_set", "requirements", "completed", "stop_point"),
    *("next_steps", "later_steps"),
)
# Takes the place of a heading's line for steps noted inside another section, so that they sort last.
_NO_HEADING = sys.maxsize
# Examples: "2. Export", "B) Export", "P1 Export", "Phase 3".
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
    "constraints": ("blockers", "dead_ends", "next_steps"),
    "completed": ("stop_point", "blockers", "next_steps", "later_steps"),
}
# A "Tests" heading among the files or the work done only groups them. Keyed by the parent's kind.
_GROUPS_WITHIN: dict[Kind, tuple[Kind, ...]] = {
    "working_set": ("notes", "verification"),
    "completed": ("verification",),
}


class _Section(NamedTuple):
    kind: Kind
    line: int = _NO_HEADING  # of the heading that gave it this kind


class _OpenHeading(NamedTuple):
    level: int
    section: _Section


class _Part(NamedTuple):
    """A heading and the blocks up to the next one. The document's first part has no heading."""

    heading: Heading | None
    blocks: list[Block]


@dataclass
class Sections:
    title: str | None = None
    title_line: int | None = None
    blocks: dict[Kind, list[Block]] = field(default_factory=dict)
    headings: list[Heading] = field(default_factory=list)  # those below the title
    lines: dict[Kind, int] = field(default_factory=dict)  # where each kind's first heading stands
    stop_points: list[Block] = field(default_factory=list)  # items labelled "Stop point:"
    step_lists: dict[_Section, list[Block]] = field(default_factory=dict)
    about_task: list[Block] = field(default_factory=list)  # at any depth below a heading of TASK_KINDS

    def add(self, section: _Section, block: Block) -> None:
        self.blocks.setdefault(section.kind, []).append(block)
        if section.kind in STEP_KINDS:
            self.step_lists.setdefault(section, []).append(block)

    def of(self, *kinds: Kind) -> list[Block]:
        return [block for kind in kinds for block in self.blocks.get(kind, ())]

    def stop_point_blocks(self) -> list[Block]:
        """What is labelled as the stop point, else the first entry of a status section."""
        if entry_texts(self.stop_points):
            return self.stop_points
        entries = (
            block for block in self.of("stop_point") if isinstance(block, Item) and not _is_metadata(block)
        )
        return list(islice((entry for entry in entries if entry_texts([entry])), 1))

    def step_lists_of(self, kind: Kind) -> list[list[Block]]:
        """The blocks of each section of this kind, in the order of their headings."""
        return [self.step_lists[section] for section in sorted(self.step_lists) if section.kind == kind]


def _is_metadata(item: Item) -> bool:
    """True for an item such as "Branch: main"."""
    label = vocabulary.split_label(item.text)
    return label is not None and vocabulary.label_fact(label.name) is not None


def sort_sections(blocks: list[Block]) -> Sections:
    sections = Sections()
    open_headings = [_OpenHeading(-1, _Section("notes"))]
    for heading, below in _split_at_headings(with_implied_headings(blocks)):
        if heading and _is_title(heading, sections):
            sections.title = re.sub(r"(?i)^\W*hand-?(?:off|over)\s*[:：—–-]\s*", "", heading.text).strip()
            sections.title_line = heading.line
        elif heading:
            parent = _enter_heading(heading, open_headings, sections)
            kind = open_headings[-1].section.kind
            if _is_subject_of_an_entry(heading, below, parent, kind):
                sections.add(_Section(kind), _as_item(heading, below))
                continue
        _add_part(_Part(heading, below), open_headings, sections)
    return sections


def _split_at_headings(blocks: Iterable[Block]) -> list[_Part]:
    parts = [_Part(None, [])]
    for block in blocks:
        if isinstance(block, Heading):
            parts.append(_Part(block, []))
        else:
            parts[-1].blocks.append(block)
    return parts


def _is_title(heading: Heading, sections: Sections) -> bool:
    if sections.title is not None or sections.headings or heading.level in (TAG_LEVEL, BOLD_LEVEL):
        return False
    if vocabulary.dbk_heading(heading.text):
        return False
    if re.search(r"(?i)hand-?(?:off|over)|交接", heading.text):
        return True
    return heading.level == 1 and not vocabulary.label_kind(heading.text)


def _enter_heading(heading: Heading, open_headings: list[_OpenHeading], sections: Sections) -> Kind | None:
    """Closes the headings that this one ends, and opens it. Returns the kind of its parent."""
    while open_headings[-1].level >= heading.level:
        open_headings.pop()
    if not heading.text:  # a closing tag, which opens nothing
        return None
    section = parent = open_headings[-1].section
    is_implied = heading.level == BOLD_LEVEL
    if kind := _new_section_kind(heading, parent.kind):
        sections.lines.setdefault(kind, heading.line)
        section = _Section(kind, _NO_HEADING if is_implied and parent.kind == "completed" else heading.line)
    elif parent.kind in STEP_KINDS and not is_implied:
        sections.add(parent, heading)  # it may be a step itself
    elif parent.kind == "goal":
        sections.add(parent, heading)  # the goal is its whole section
    if not is_implied:
        sections.headings.append(heading)
    open_headings.append(_OpenHeading(heading.level, section))
    return parent.kind


def _new_section_kind(heading: Heading, parent: Kind) -> Kind | None:
    """The kind of section that the heading starts, or None if it continues its parent's."""
    if exact := vocabulary.dbk_heading(heading.text):
        return exact
    kind = vocabulary.heading_kind(heading.text)
    if kind is None or kind == parent or (parent == "goal" and kind in ("requirements", "notes")):
        return None
    if parent in STEP_KINDS:
        starts_section = _starts_section_in_steps(heading.text, kind, parent)
    else:
        starts_section = _starts_section_elsewhere(heading.text, kind, parent)
    return kind if starts_section else None


def _starts_section_in_steps(heading: str, kind: Kind, parent: Kind) -> bool:
    if kind in STEP_KINDS:
        return STEP_KINDS.index(kind) < STEP_KINDS.index(parent)  # only a more urgent list does
    if kind == "goal" or _reads_as_entry(heading):
        return False
    # "Verification" starts a section, but "Verify the upgrade" is a step.
    return kind in ("blockers", "constraints", "dead_ends", "notes") or bool(vocabulary.label_kind(heading))


def _starts_section_elsewhere(heading: str, kind: Kind, parent: Kind) -> bool:
    if kind in _GROUPS_WITHIN.get(parent, ()):
        return bool(vocabulary.label_kind(heading))
    if kind == "possible_steps":
        return parent in ("notes", "stop_point")
    if parent not in ("completed", "dead_ends") or not _reads_as_entry(heading):
        return True
    if kind == "later_steps":  # under "Completed", "3. Follow-up emails" is work done
        return not _ENUMERATED.match(heading) or bool(vocabulary.label_kind(heading))
    return kind == "next_steps"


def _reads_as_entry(heading: str) -> bool:
    """True if numbered or long. "Task 2: fix the test files" is an entry, not a section about files."""
    return bool(_ENUMERATED.match(heading)) or len(vocabulary.words(heading).split()) > 4


def _is_subject_of_an_entry(heading: Heading, below: list[Block], parent: Kind | None, kind: Kind) -> bool:
    """True if the heading is the subject of one entry. Example: "### Redis" above "Too slow."."""
    if heading.level == BOLD_LEVEL or not (
        {parent, kind} <= {"dead_ends", "decisions"} or parent == kind == "constraints"
    ):
        return False
    if vocabulary.heading_kind(heading.text) == kind and not re.search(r"[:：]\W*\w", heading.text[:200]):
        return False
    return kind != "decisions" or not any(
        isinstance(block, Item) and (kind_label(block.text) or _is_dead_end(block)) for block in walk(below)
    )


def _as_item(heading: Heading, below: list[Block]) -> Item:
    subject = re.sub(r"^\d+[.)、] *", "", heading.text)
    return Item((subject,), heading.line, listed=True, children=tuple(below))


def _add_part(part: _Part, open_headings: list[_OpenHeading], sections: Sections) -> None:
    section, blocks = open_headings[-1].section, part.blocks
    if any(above.section.kind in TASK_KINDS for above in open_headings):
        sections.about_task += blocks
    if part.heading and blocks and section.kind == "next_steps":
        blocks = [_as_step(blocks[0], part.heading), *blocks[1:]]
    for block in blocks:
        _add_block(block, section, sections)


def _as_step(block: Block, heading: Heading) -> Block:
    """Below "Next action", the first paragraph is the step, and a list after it only elaborates."""
    is_one = vocabulary.names_one_step(heading.text)
    if is_one and isinstance(block, Item) and not block.text.rstrip("*").endswith((":", "：")):
        return replace(block, listed=True)
    return block


def _add_block(block: Block, section: _Section, sections: Sections) -> None:
    """Adds a block to the section it stands in, unless its label or a cross sends it to another."""
    if not isinstance(block, Item):
        sections.add(section, block)
    elif (label := kind_label(block.text)) and _label_counts(label, within=section.kind):
        line = section.line if section.kind in STEP_KINDS else _NO_HEADING
        _add_labelled(block, label.rest, _Section(label.kind, line), sections)
    elif section.kind in ("notes", "stop_point", *STEP_KINDS) and is_only_a_rule(block):
        sections.add(_Section("constraints"), block)
    elif section.kind != "decisions":
        sections.add(section, block)
    elif _is_dead_end(block):
        sections.add(_Section("dead_ends"), block)
    else:
        sections.add(section, _lift_dead_ends(block, sections))


def _label_counts(label: KindLabel, within: Kind) -> bool:
    if label.kind == "constraints" and within not in ("dead_ends", "completed"):
        return True
    return within not in _LABELS_WITHIN or label.kind in _LABELS_WITHIN[within]


def _add_labelled(item: Item, after_label: str, section: _Section, sections: Sections) -> None:
    """Adds the item without its label. If only the label is there, adds the items nested in it."""
    item = replace(item, lines=(after_label,))
    if section.kind == "stop_point":
        _add_stop_point(item, _Section("next_steps", section.line), sections)
    elif after_label:
        sections.add(section, _lift_dead_ends(replace(item, listed=True), sections))
    else:
        for child in item.children:
            _add_block(child, section, sections)


def _add_stop_point(item: Item, steps_section: _Section, sections: Sections) -> None:
    """Checkboxes nested under the stop point are the next steps."""
    details = tuple(child for child in item.children if not has_checkbox(child))
    sections.stop_points.append(replace(item, children=details))
    sections.blocks.setdefault("next_steps", [])  # so that the section is not reported as missing
    for step in filter(has_checkbox, item.children):
        sections.add(steps_section, step)


def _is_dead_end(item: Item) -> bool:
    """True if marked by a cross, or by a label such as "Dead end", "Gotcha" or "Tried Redis"."""
    if known := kind_label(item.text):
        return known.kind == "dead_ends"
    if item.text.lstrip("*").startswith(("❌", "🚫", "⛔")):
        return True
    label = vocabulary.split_label(item.text)
    if not label:
        return False
    return (
        len(vocabulary.words(label.name).split()) <= 4 and vocabulary.heading_kind(label.name) == "dead_ends"
    )


def _lift_dead_ends(item: Item, sections: Sections) -> Item:
    """Moves nested dead ends to their own section, and returns the item without them."""
    kept = []
    for child in item.children:
        if isinstance(child, Item) and _is_dead_end(child):
            _add_block(child, _Section("decisions"), sections)
        else:
            kept.append(child)
    return replace(item, children=tuple(kept))
