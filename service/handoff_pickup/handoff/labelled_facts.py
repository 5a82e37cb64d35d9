"""Finds the values that have a label such as "Branch": in frontmatter keys, lines and table rows."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.frontmatter import Frontmatter
from handoff_pickup.handoff.outline import Block, Code, Heading, Table, is_list_item
from handoff_pickup.handoff.places import LINE_LENGTH, Place, PlacedBlock, has_foreign_label, prose_lines
from handoff_pickup.handoff.vocabulary import Fact, Label

_LABELS_IN_A_LINE = 20
# Where another label may start: after a bar, a dot, a dash or punctuation, or at bold text.
_BETWEEN_LABELS = re.compile(r" [|·•—] |[｜；，。]|[,;.] |\s(?=\*\*\w)")
_TREE_STATES = {"true": "dirty", "yes": "dirty", "false": "clean", "no": "clean"}


class LabelledFact(NamedTuple):
    place: Place
    fact: Fact
    value: str


def labelled_facts(frontmatter: Frontmatter, blocks: list[PlacedBlock]) -> Iterator[LabelledFact]:
    for label in _frontmatter_labels(frontmatter):
        if found := _as_fact(label, Place("frontmatter")):
            yield found
    name_above = ""
    for place, block in blocks:
        lines = prose_lines(block)
        for label in _block_labels(block, lines, name_above):
            if found := _as_fact(label, place):
                yield found
        name_above = _name_for_next_block(block, lines)


def _as_fact(label: Label, place: Place) -> LabelledFact | None:
    """A label may name two facts. Of "HEAD / Branch", the branch is read; otherwise the first is."""
    value = label.rest[:LINE_LENGTH]
    names = re.split(r"[/&+@、]| and |[与與和]", label.name[:80], maxsplit=1)
    fact = vocabulary.label_fact(names[0])
    if len(names) > 1 and fact != "branch" and vocabulary.label_fact(names[1]) == "branch":
        values = re.split(r" [/@·] ", value, maxsplit=1)
        fact, value = "branch", values[1] if len(values) > 1 else ""
    if vocabulary.words(label.name) == "dirty":
        value = _TREE_STATES.get(value.lower(), "")
    return LabelledFact(place, fact, value) if fact else None


def _frontmatter_labels(frontmatter: Frontmatter) -> Iterator[Label]:
    """The keys with a single value, including those nested under `git`."""
    for key, entry in frontmatter.entries.items():
        values = entry.value if key == "git" and isinstance(entry.value, dict) else {key: entry.value}
        yield from (Label(name, value) for name, value in values.items() if isinstance(value, str))


def _block_labels(block: Block, lines: list[str], name_above: str) -> Iterator[Label]:
    if isinstance(block, Table):
        yield from _table_labels(block)
    elif name_above and lines and _is_value_of(name_above, block, lines):
        yield Label(name_above, lines[0])
    for line in lines:
        yield from _line_labels(line)


def _name_for_next_block(block: Block, lines: list[str]) -> str:
    """A heading, or a last line such as "Branch:", labels the block below it."""
    if lines and (isinstance(block, Heading) or lines[-1].rstrip("*").endswith((":", "："))):
        return lines[-1]
    return ""


def _is_value_of(name_above: str, block: Block, lines: list[str]) -> bool:
    if isinstance(block, Heading):
        return False
    if is_list_item(block) or (isinstance(block, Code) and len(lines) > 1):
        # A list below "Latest commit" is a history. Only a branch in backticks is read from a list.
        return vocabulary.label_fact(name_above) == "branch" and lines[0].startswith("`")
    return True


def _table_labels(table: Table) -> Iterator[Label]:
    """The labels stand in the first column, or in the header above a single row."""
    labels_in_first_column = any(vocabulary.label_fact(row[0]) for row in table.rows)
    if len(table.header) <= 3:
        # Markdown makes a header of the first row, even where that is a label and a value like the others.
        rows = [table.header, *table.rows] if labels_in_first_column else table.rows
        yield from (Label(row[0], ", ".join(filter(None, row[1:]))) for row in rows)
    if len(table.rows) == 1 and not labels_in_first_column:
        yield from map(Label, table.header, table.rows[0])


def _line_labels(line: str) -> Iterator[Label]:
    """Labels may share a line: "Branch: main | Commit: 1a2b3c4". Each value runs to the line's end."""
    if has_foreign_label(line):
        return
    separators = islice(_BETWEEN_LABELS.finditer(line), _LABELS_IN_A_LINE)
    for start in (0, *(separator.end() for separator in separators)):
        if (label := vocabulary.split_label(line[start:].lstrip())) and label.rest:
            yield label
