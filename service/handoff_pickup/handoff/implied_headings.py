"""Finds the paragraphs that act as headings, such as "**Next steps:**" on a line of its own."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.outline import Block, Heading, Item, paragraph
from handoff_pickup.handoff.vocabulary import STEP_KINDS, kind_label

BOLD_LEVEL = 7  # an implied heading ranks below Markdown's six levels

# A bold name with a remark in brackets, which may be long and hold code: "**Done (pushed to `main`):**".
_NAME_WITH_REMARK = re.compile(r"\*\*([^*(（]{1,30})[(（][^*]{1,200}[)）][:：]?\*\*[:：]?")
_BOLD_LABEL = re.compile(r"\*\*[^*]{1,40}(?:\*\*[:：]|[:：]\*\*)")
_BOLD_LINE = re.compile(r"\*\*[^*]{1,50}\*\*")


def with_implied_headings(blocks: list[Block]) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Heading) and block.underlined and not _is_meant_as_heading(block):
            block = paragraph(block.text, block.line)
        if isinstance(block, Item) and not block.listed:
            for part in _split_at_labels(block):
                yield from _read_paragraph(part)
        else:
            yield block


def _is_meant_as_heading(heading: Heading) -> bool:
    """False for prose with `---` typed right below it, which Markdown also takes for a heading."""
    if heading.level == 1 or vocabulary.dbk_heading(heading.text):
        return True
    is_prose = re.search(r"[\n.。:：,，`]", heading.text) or len(heading.text.split()) > 5
    return not is_prose and vocabulary.heading_kind(heading.text) is not None


def _split_at_labels(item: Item) -> Iterator[Item]:
    """Splits labelled lines typed one below the other, which Markdown reads as one paragraph."""
    lines = item.lines
    starts = [index for index in range(1, len(lines)) if _starts_paragraph(lines[index], lines[index - 1])]
    if not starts:
        yield item
        return
    for start, end in pairwise([0, *starts, len(lines)]):
        yield replace(item, lines=lines[start:end], line=item.line + start)


def _starts_paragraph(line: str, line_above: str) -> bool:
    has_known_label = kind_label(line) and vocabulary.split_label(line)
    return bool(has_known_label or _BOLD_LABEL.match(line) or _BOLD_LINE.fullmatch(line_above))


def _read_paragraph(item: Item) -> Iterator[Block]:
    """Yields a heading, a heading and its first item, or the paragraph as it is."""
    if name := _heading_name(item.text):
        yield Heading(BOLD_LEVEL, name, item.line)
        return
    label = kind_label(item.text)
    if label and label.kind in STEP_KINDS and label.rest.endswith((":", "：")):
        # "Next: the export, in this order:" opens the list below it.
        yield Heading(BOLD_LEVEL, item.text.removesuffix(label.rest), item.line)
        yield replace(item, lines=(label.rest,), listed=True)
    else:
        yield item


def _heading_name(text: str) -> str | None:
    if vocabulary.dbk_heading(text) and len(text) <= 50:
        return text
    label = vocabulary.split_label(text)
    if label and not label.rest and len(label.name) <= 50:
        is_known = vocabulary.heading_kind(label.name) or vocabulary.label_kind(label.name)
        return label.name if is_known else None
    remarked = _NAME_WITH_REMARK.fullmatch(text)
    return remarked[1] if remarked and vocabulary.label_kind(remarked[1]) else None
