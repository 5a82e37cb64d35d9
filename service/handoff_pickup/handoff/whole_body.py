"""Builds a `Body` that accounts for all of a document: its fields, its passages, and the rest as `other`."""

from dataclasses import replace
from itertools import pairwise

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.body import read_body, with_mentions_in_passing
from handoff_pickup.handoff.frontmatter import Frontmatter
from handoff_pickup.handoff.model import Body, Metadata, OtherText
from handoff_pickup.handoff.outline import Block
from handoff_pickup.handoff.ownership import with_passages
from handoff_pickup.handoff.passages import Source
from handoff_pickup.handoff.sections import Sections, sort_sections
from handoff_pickup.handoff.sessions import Sessions


def sections_of(sessions: Sessions) -> Sections:
    """An older session gives nothing but its warnings, which still hold."""
    sections, older = sort_sections(sessions.current), sort_sections(sessions.older)
    for kind in ("dead_ends", "constraints"):
        if warnings := older.of(kind):
            sections.blocks.setdefault(kind, []).extend(warnings)
    return sections


def whole_body(source: Source, blocks: list[Block], sections: Sections, spec: str | None) -> Body:
    body = read_body(sections, blocks, spec)
    return with_mentions_in_passing(with_passages(body, source, blocks, sections))


def with_unread_keys(body: Body, frontmatter: Frontmatter, head: str, *, is_dbk: bool) -> Body:
    """Adds to `other` the entries that are no metadata. `head` is the file's text before its body."""
    source = Source(head.split("\n"), 1)
    keys_by_line = {entry.line: key for key, entry in frontmatter.entries.items()}
    unread = [
        source.between(start, end)
        for start, end in pairwise([*sorted(keys_by_line), source.end - 1])  # the last line is the dashes
        if not _is_metadata(keys_by_line[start], is_dbk)
    ]
    return replace(body, other=(OtherText("Frontmatter", "\n".join(unread)), *body.other)) if unread else body


def _is_metadata(key: str, is_dbk: bool) -> bool:
    return key in vars(Metadata()) if is_dbk else vocabulary.label_fact(key) is not None
