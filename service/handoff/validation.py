"""Checks of a dbk body, and of a handoff against the files beside it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from service.handoff.model import Body, Finding, Handoff, Validation
from service.handoff.outline import Block, Code, Heading, Item, Table, walk
from service.handoff.sections import Sections
from service.handoff.vocabulary import DBK_HEADINGS, Kind

LATEST = "latest.md"
SNAPSHOT_NAME = re.compile(r"([0-9]{6}-[0-9]{4})-(.+)\.md")

# A placeholder stands where a whole value should: `List<String>` and "fix the `<div>`" are prose.
_PLACEHOLDER = re.compile(
    r"(?:^|[:：]\** ?|^\d+\. )(`?(?:<(?![a-z]+://)[^<>@=]{1,120}>|\{\{[^{}]{1,80}\}\}|\[TODO\b[^\]]{0,200}\])`?)"
    r"(?:$|[:：（])|^(?:待办|Todo) ?\d+[:：] ?(\.\.\.|…)$"
    r"|^(\{[^\W\d][\w ]{1,80}\}|\[(?!REDACTED)[^\W\d][\w /、，]{3,120}\])$"
)
_HTML_ELEMENT = re.compile(r"`?<(?:/\w+|\w+ ?/|br|hr|div|span|img|input|button|table|form|[A-Z][a-z]\w*)>`?")
_PLACEHOLDERS_LISTED = 50
_REWRITE = "Wait for the writer to finish. If it has, complete the handoff or have it written again."


@dataclass(frozen=True)
class Surroundings:
    """What the workspace holds beside the handoff."""

    name: str | None = None  # the handoff's file name, if it lies in the handoff folder
    twin: str | None = None  # the text of its other copy: the snapshot of latest.md, or the reverse
    snapshots: tuple[str, ...] = ()  # newest first
    other_workspace: str | None = None  # where the recorded `workspace` leads, if not here


def check_dbk_body(text: str, blocks: list[Block], sections: Sections, body: Body) -> Iterator[Finding]:
    present = {*sections.lines, *sections.blocks}
    # Baseline may replace Goal, and a section may hold only its second half.
    stand_ins: dict[Kind, Kind] = {
        "goal": "requirements",
        "decisions": "dead_ends",
        "next_steps": "later_steps",
    }
    missing: list[Kind] = [
        kind
        for kind in DBK_HEADINGS
        if kind != "requirements" and kind not in present and stand_ins.get(kind) not in present
    ]
    for kind in missing:
        chinese, english = DBK_HEADINGS[kind]
        fix = f"Add the heading `## {english}` or `## {chinese}`."
        yield Finding("section_missing", f"The section {english} is missing.", fix)
    for _, (line, placeholder) in zip(range(_PLACEHOLDERS_LISTED), _placeholders(blocks), strict=False):
        message = f"The template's placeholder {placeholder} was never filled in."
        yield Finding("placeholder_unfilled", message, "Replace it with the real text, or delete it.", line)
    if sign := _sign_of_a_cut(text, blocks, body, missing):
        message = f"The handoff looks half-written: {sign}."
        yield Finding("handoff_incomplete", message, _REWRITE, text.rstrip().count("\n") + 1)


def _placeholders(blocks: list[Block]) -> Iterator[tuple[int, str]]:
    for block in walk(blocks):
        texts: list[tuple[int, str]] = []
        if isinstance(block, Table):
            texts = [(block.line + 2 + index, cell) for index, row in enumerate(block.rows) for cell in row]
        elif isinstance(block, Heading):
            texts = [(block.line, block.text)]
        elif isinstance(block, Item):
            texts = list(enumerate(block.lines, block.line))
        if isinstance(block, Item) and not block.children and block.text in ("TODO", "TBD"):
            yield block.line, block.text
        for line, text in texts:
            match = _PLACEHOLDER.search(text)
            if match and not _HTML_ELEMENT.fullmatch(match[1] or ""):
                yield line, match[1] or match[2] or match[3]


def _sign_of_a_cut(text: str, blocks: list[Block], body: Body, missing: list[Kind]) -> str | None:
    """Verification is written last, so a cut shows there."""
    last = list(walk(blocks[-1:]))[-1]
    if isinstance(last, Code) and not last.closed:
        return "it ends inside a code block"
    if isinstance(last, Item) and last.text.count("`") % 2:
        return "it ends inside a code span"
    if body.verification:
        return None
    if isinstance(last, Heading):
        return "nothing follows its last heading"
    if "verification" in missing and not body.next_steps:
        return "it ends before the next steps"
    return None if text.endswith("\n") else "it ends in the middle of a line, with no verification"


def validate(handoff: Handoff, around: Surroundings) -> Validation:
    findings = list(handoff.findings)
    if not handoff.later_version:
        findings += _check_surroundings(handoff, around)
    return Validation(tuple(sorted(findings, key=lambda found: (found.severity != "error", found.line or 0))))


def _lines(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.strip().split("\n"))


def _check_surroundings(handoff: Handoff, around: Surroundings) -> Iterator[Finding]:
    snapshot, line = handoff.metadata.snapshot, handoff.key_lines.get("snapshot")
    if snapshot and around.name not in (None, LATEST, snapshot):
        message = f"The file is named {around.name}, but `snapshot` says {snapshot}."
        yield Finding("snapshot_name_mismatch", message, "Make the two agree.", line)

    own, twin = _lines(handoff.text), _lines(around.twin or "")
    if around.twin is not None and own != twin:
        if around.name == LATEST:
            message = f"latest.md differs from its snapshot {snapshot}. The text of latest.md is used."
            yield Finding("latest_differs", message, "Write a new snapshot, and copy it to latest.md.", line)
        if twin.startswith(own) and not any(found.code == "handoff_incomplete" for found in handoff.findings):
            message = "The handoff looks half-written: its other copy goes on where it ends."
            yield Finding("handoff_incomplete", message, _REWRITE, own.count("\n") + 1)

    named = SNAPSHOT_NAME.fullmatch(around.name or "") or SNAPSHOT_NAME.fullmatch(snapshot or "")
    for other in filter(None, map(SNAPSHOT_NAME.fullmatch, around.snapshots)):
        if named and other[1] > named[1] and other[2] in (named[2], handoff.metadata.task):
            message = f"{other[0]} is a newer snapshot of the same task."
            yield Finding("superseded", message, f"Ask for that one, with `handoff={other[0]}`.", line)
            break

    if around.other_workspace is not None:
        yield Finding(
            "other_workspace",
            f"The handoff was written for the workspace `{around.other_workspace}`.",
            "Ask about that workspace, or correct the path in the handoff.",
            handoff.key_lines.get("workspace"),
        )
