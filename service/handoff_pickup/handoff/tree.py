"""Hold a handoff as one tree, whose nodes know their kind, their section and their state.

Markdown, JSON and YAML all become this tree. Everything that Pickup says about a handoff is a query on it.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from handoff_pickup.handoff import lexicon, names
from handoff_pickup.handoff.lexicon import State
from handoff_pickup.handoff.names import OBSTACLES, STEPS, Label, Section

Kind = Literal["heading", "paragraph", "item", "table", "row", "code"]

TAG_LEVEL = 0  # `<next_action>` outranks any Markdown heading inside it
BOLD_LEVEL = 7  # a line such as "**Next steps:**" ranks below Markdown's six levels

_CHINESE_CHARACTER = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")


@dataclass(eq=False, slots=True)  # a handoff may have over 100,000 nodes
class Node:
    kind: Kind
    lines: tuple[str, ...]  # as they were typed. For a table or a row, its cells.
    line: int
    children: list["Node"] = field(default_factory=list)  # a heading's are all that stands under it
    level: int = 0  # of a heading
    checked: bool | None = None  # None without a checkbox
    language: str = ""  # of code
    is_closed: bool = True  # False for code whose fence never ends
    # `Tree` fills in the rest.
    section: Section = "notes"
    opens: bool = False  # its section differs from its parent's
    named: Section | None = None  # what its heading or its label calls it
    is_old: bool = False  # it belongs to an earlier session
    # These are read on first use. False stands for "not yet".
    _text: str | Literal[False] = False
    _label: Label | Literal[False] | None = False
    _state: State | Literal[False] | None = False

    @property
    def text(self) -> str:
        if self._text is False:
            self._text = self._read_text()
        return self._text

    @property
    def label(self) -> Label | None:
        if self._label is False:
            self._label = self._read_label()
        return self._label

    @property
    def state(self) -> State | None:
        if self._state is False:
            self._state = self._read_state()
        return self._state

    def _read_text(self) -> str:
        if self.kind in ("table", "row"):
            return join_cells(self.lines)
        return "\n".join(self.lines) if self.kind == "code" else join_lines(self.lines)

    def _read_label(self) -> Label | None:
        """Split "Branch: main", or a row of a name and its value."""
        if self.kind == "row":
            return Label(self.lines[0], join_cells(self.lines[1:])) if len(self.lines) in (2, 3) else None
        return names.split_label(self.text) if self.is_prose else None

    @property
    def is_prose(self) -> bool:
        return self.kind in ("paragraph", "item")

    @property
    def content(self) -> str:
        """Return the text without a label that only names its section."""
        if self.named and self.kind != "heading":
            return self.label.rest if self.label else ""
        return self.text

    def _read_state(self) -> State | None:
        """Tell how this entry stands, by its checkbox, a mark on it, or a status nested in it."""
        if self.checked:
            return "done"
        if self.kind == "code":
            return None
        if self.kind == "row" and not self.named:
            return None if re.search("[❌⏳🚧]", self.text) else _first(map(_state_of_cell, self.lines))
        stated = (
            lexicon.state_of(child.label.rest) for child in self.children if is_status(child) and child.label
        )
        return lexicon.mark_on(self.content) or _first(each for each in stated if each != "none")

    @property
    def says_none(self) -> bool:
        """Tell whether it only says that its section is empty, as "None so far" does."""
        has_own_label = (
            self.label and not self.named and self.label.rest and len(lexicon.clauses(self.label.name)) == 1
        )
        return self.kind != "code" and not has_own_label and lexicon.state_of(self.content) == "none"

    @property
    def details(self) -> list["Node"]:
        """List the children that belong to its own section."""
        return [child for child in self.children if not child.opens]

    def walk(self) -> Iterator["Node"]:
        """Yield this node and all below it, in the order of the file."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)

    def whole_text(self, details: Iterable["Node"] | None = None) -> str:
        """Put it on one line with what is nested in it. Example: "Fix the cart: totals; tax"."""
        if self.kind == "code":
            return " ".join(self.text.split())
        nested = (each for each in (self.details if details is None else details) if not each.says_none)
        own, rest = self.content, "; ".join(filter(None, (each.whole_text() for each in nested)))
        if self.kind == "heading":
            own = re.sub(r"^\d+[.)、] *", "", own)
        if self.kind == "table" or not own or not rest:
            return rest if self.kind == "table" else own or rest
        return f"{own}{' ' if own.rstrip('*')[-1:] in ':：.。' else ': '}{rest}"


def is_status(node: Node) -> bool:
    return node.label is not None and names.label_section(node.label.name) == "status"


def _state_of_cell(cell: str) -> State | None:
    state = lexicon.mark_on(cell) or lexicon.state_of(cell)
    return None if state == "none" else state


def _first(states: Iterable[State | None]) -> State | None:
    return next(filter(None, states), None)


def join_lines(lines: Iterable[str]) -> str:
    """Unwrap a paragraph. Chinese wraps without a space."""
    pieces: list[str] = []
    for line in filter(None, lines):
        if pieces and not (_CHINESE_CHARACTER.match(pieces[-1][-1]) and _CHINESE_CHARACTER.match(line[0])):
            pieces.append(" ")
        pieces.append(line)
    return "".join(pieces)


def join_cells(cells: Iterable[str]) -> str:
    """Join the cells that hold more than a dash. Example: "cart.py — rounding"."""
    return " — ".join(cell for cell in cells if cell.strip("-—– "))


def entries(node: Node) -> Iterator[Node]:
    """Yield the entries of a section: its items, paragraphs, rows and code, past what only groups them."""
    if not _only_groups(node):
        yield node
        return
    for child in node.details:
        yield from entries(child)


def _only_groups(node: Node) -> bool:
    if node.kind == "heading":
        return not _is_subject(node)
    return node.kind == "table" or (node.named is not None and not node.content)


def _is_subject(heading: Node) -> bool:
    """Tell whether a heading is the subject of one entry, as "### Redis" is above "Too slow."."""
    if heading.level == BOLD_LEVEL or heading.section not in ("dead_ends", "decisions", "constraints"):
        return False
    if heading.named and not re.search(r"[:：]\W*\w", heading.text[:200]):
        return False
    is_grouping = any(child.named or child.opens or child.kind == "heading" for child in heading.children)
    return not is_grouping or (heading.section != "decisions" and not heading.opens)


class Tree:
    def __init__(self, nodes: Iterable[Node]) -> None:
        """Nest a flat list of nodes under its headings, and sort each node into a section."""
        self.root = _nested(nodes)
        self.nodes = list(self.root.walk())[1:]
        self.headings = [node for node in self.nodes if node.kind == "heading" and node.text]
        self.title = next(filter(_is_title, self.headings[:1]), None)
        self._parents = {child: node for node in (self.root, *self.nodes) for child in node.children}
        for node in self.nodes:
            parent = self._parents[node]
            if node is not self.title:
                node.named = _named_heading(node, parent) if node.kind == "heading" else self._named(node)
            node.section = node.named or _section_by_form(node, parent) or parent.section
            node.opens = node.section != parent.section

    def above(self, node: Node) -> Iterator[Node]:
        """Yield the node's parent, then that one's, and so on."""
        while (node := self._parents[node]) is not self.root:
            yield node

    def openers(self, *sections: Section) -> list[Node]:
        """List the headings and labels that start these sections. Of an old session, only warnings hold."""
        found = [node for node in self._openers if node.section in sections]
        return [node for node in found if not node.is_old] + [
            node for node in found if node.is_old and node.section in ("dead_ends", "constraints")
        ]

    @cached_property
    def _openers(self) -> list[Node]:
        return [node for node in self.nodes if node.opens]

    def entries(self, *sections: Section) -> list[Node]:
        found = (entry for opener in self.openers(*sections) for entry in entries(opener))
        return [entry for entry in found if not entry.is_old or entry.section in ("dead_ends", "constraints")]

    def within(self, *sections: Section) -> list[Node]:
        """List every node of these sections in the present session, however deep it is nested."""
        return [node for node in self.nodes if node.section in sections and not node.is_old]

    def _named(self, node: Node) -> Section | None:
        """Find the section that a label sends an item to. Most labels count only in some places."""
        parent = self._parents[node]
        if node.label:
            section = names.label_section(node.label.name)
        else:  # a short item, such as "Blockers", needs no colon if something is nested in it
            section = names.label_section(node.text) if node.children and len(node.text) < 20 else None
        if section is None or (node.kind == "row" and section not in _LABELS_OF_ROWS):
            return None
        if parent.is_prose and not _only_groups(parent):
            return _named_within_an_item(section, parent)
        if section == "status" and parent.section in ("goal", *STEPS):
            return section if parent.opens and parent.section in STEPS else None
        if (
            section == "blockers"
            and parent.section in STEPS
            and not lexicon.mentions(node.text[:40], "blocked")
        ):
            return None  # "Ask the user: ..." is a step
        is_rule = section == "constraints" and parent.section not in ("dead_ends", "completed")
        return section if is_rule or section in _LABELS_WITHIN.get(parent.section, (section,)) else None


# The labels that may move an item out of the section that it stands in. Elsewhere, "Done: x" is just text.
_LABELS_WITHIN: dict[Section, tuple[Section, ...]] = {
    "decisions": ("decisions", "dead_ends", "blockers"),
    "dead_ends": ("decisions", "dead_ends"),
    "next_steps": ("stop_point", "blockers", "next_steps"),
    "later_steps": ("stop_point", "blockers", "next_steps"),
    "working_set": ("blockers", "next_steps"),
    "verification": ("next_steps",),
    "constraints": ("blockers", "dead_ends", "next_steps"),
    "completed": ("stop_point", "blockers", "next_steps", "later_steps"),
    **dict.fromkeys(OBSTACLES, ("blockers", "dead_ends", "next_steps")),
}
_LABELS_OF_ROWS = ("next_steps", "blockers", "status")
# A "Tests" heading among the files or the work done only groups them. Keyed by the parent's section.
_GROUPS_WITHIN: dict[Section, tuple[Section, ...]] = {
    "working_set": ("notes", "verification"),
    "completed": ("verification",),
}
# Examples: "2. Export", "B) Export", "P1 Export", "Phase 3".
ENUMERATED = re.compile(
    r"\W*(?:\d|[A-Z][.)]|P\d"
    r"|(?:task|step|phase|priority|option|item|优先级?|優先級?|任务|任務|步骤|步驟) ?\w\b)",
    re.IGNORECASE,
)


def _nested(nodes: Iterable[Node]) -> Node:
    open_headings = [Node("heading", (), 0, level=-1)]
    for node in nodes:
        while node.kind == "heading" and open_headings[-1].level >= node.level:
            open_headings.pop()
        open_headings[-1].children.append(node)
        if node.kind == "heading" and node.text:  # a closing tag has no text, and opens nothing
            open_headings.append(node)
    return open_headings[0]


def _is_title(heading: Node) -> bool:
    if heading.level in (TAG_LEVEL, BOLD_LEVEL) or names.dbk_section(heading.text):
        return False
    if re.search(r"(?i)hand-?(?:off|over)|交接", heading.text):
        return True
    has_sections = any(child.kind == "heading" for child in heading.children)
    section = names.label_section(heading.text)
    return heading.level == 1 and (section is None or (has_sections and section in STEPS))


def _named_heading(heading: Node, parent: Node) -> Section | None:
    """Find the section that a heading starts. Below a list of things, most headings are one of the things."""
    name, within = heading.text, parent.section
    section = names.heading_section(name) or names.label_section(name)
    if section is None or names.dbk_section(name) or section == within:
        return section
    is_entry = bool(ENUMERATED.match(name)) or len(names.words(name).split()) > 4
    is_bare_name = names.label_section(name) is not None  # "Verification", but not "Verify the upgrade"
    if within in STEPS and section in STEPS:
        starts = STEPS.index(section) < STEPS.index(within)  # only a more urgent list does
    elif within in STEPS:
        is_warning = section in (*OBSTACLES, "constraints", "dead_ends", "notes")
        is_report = (
            section == "completed"
            and lexicon.meanings(name)[:1] == ("done",)
            and not lexicon.is_instruction(name)
        )
        starts = section != "goal" and (is_report or (not is_entry and (is_warning or is_bare_name)))
    elif within == "goal":
        starts = section not in ("requirements", "notes")
    elif section in _GROUPS_WITHIN.get(within, ()):
        starts = is_bare_name
    elif section == "ideas":
        starts = within in ("notes", "status", "stop_point")
    elif within in ("completed", "dead_ends") and is_entry:  # there, "3. Follow-up emails" is work done
        starts = section == "next_steps" or (
            section == "later_steps" and (is_bare_name or not ENUMERATED.match(name))
        )
    else:
        starts = True
    return section if starts else None


def _named_within_an_item(section: Section, parent: Node) -> Section | None:
    """Keep a nested label with its item. "Status: done" below a step is about that step."""
    if section == "dead_ends" and parent.section == "decisions":
        return section
    if parent.section in STEPS or parent.section == "dead_ends" or parent.state == "done":
        return None
    if section == "next_steps":
        return "later_steps"
    return section if section == "blockers" else None


def _section_by_form(node: Node, parent: Node) -> Section | None:
    """Sort an item by its checkbox, its cross or its wording."""
    if not node.is_prose:
        return None
    if parent.section == "decisions" and _is_dead_end(node):
        return "dead_ends"
    if node.checked is not None and parent.section == "stop_point" and parent.is_prose:
        return "next_steps"
    if parent.is_prose and not _only_groups(parent):
        return None
    if node.checked is False and parent.section == "completed":
        return "later_steps"
    may_hold_rules = parent.section in ("notes", "status", "stop_point", *STEPS)
    if may_hold_rules and node.checked is None and is_rule(node.text) and len(sentences(node.text)) == 1:
        return "constraints"
    return None


def _is_dead_end(item: Node) -> bool:
    """Look for a cross, or a label such as "Gotcha" or "Tried Redis"."""
    if item.text.lstrip("*").startswith(("❌", "🚫", "⛔")):
        return True
    name = item.label.name if item.label else ""
    return len(names.words(name).split()) <= 4 and names.heading_section(name) == "dead_ends"


_SENTENCE_END = re.compile(r"(?<=[.!])[*_]{0,2} (?=[\W_]{0,4}[A-Z])|(?<=[。！；])")
_RULE = re.compile(
    r"""
      ^ [\W_]{0,8} (?: \w{1,12} [*_]{0,2} [:：] [*_\ ]{0,4} )?      # perhaps after a label such as "Note:"
      (?i: (?:please\ )? (?: never(?!\ mind) | do\ not | don['’]t | (?:you\ )?must\ not )
           [*_]{0,2} \s (?!know)
         | 请? (?: 不要 | 切勿 | 勿 | 禁止 | 严禁 | 嚴禁 | 不得(?!不) ) )
    | \b (?: DO\ NOT | DON['’]T | NEVER | MUST\ NOT ) \b            # anywhere, if in capitals
    """,
    re.VERBOSE,
)


def is_rule(sentence: str) -> bool:
    """Tell whether a sentence forbids something."""
    return bool(_RULE.search(sentence))


def sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]
