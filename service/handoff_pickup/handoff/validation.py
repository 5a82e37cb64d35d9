"""Checks of a dbk body, and of a handoff against the files beside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from handoff_pickup.handoff.model import Body, Finding, Handoff, Validation
from handoff_pickup.handoff.names import DBK_HEADINGS, Section
from handoff_pickup.handoff.placeholders import find_placeholders
from handoff_pickup.handoff.tree import Tree
from handoff_pickup.pathnames import LATEST, SNAPSHOT_NAME

# A section counts as present if its stand-in is. Example: "Dead Ends" for "Decisions & Dead Ends".
_STAND_INS: dict[Section, Section] = {
    "goal": "requirements",
    "decisions": "dead_ends",
    "next_steps": "later_steps",
}
_PLACEHOLDERS_LISTED = 50
_MISSING_FILES_LISTED = 3
_REWRITE = "Wait for the writer to finish. If it has, complete the handoff or have it written again."


@dataclass(frozen=True)
class Surroundings:
    """What the workspace holds beside the handoff."""

    name: str | None = None  # the handoff's file name, if it lies in the handoff folder
    twin: str | None = None  # the text of its other copy: the snapshot of latest.md, or the reverse
    newer_snapshots: tuple[str, ...] = ()  # those that replace it
    other_workspace: str | None = None  # where the recorded `workspace` leads, if not here
    retired_by: str | None = None  # a newer file whose `Supersedes:` names it
    missing_work: tuple[str, ...] = ()  # its done and half-done files, if nothing ties it to this folder


def check_dbk_body(text: str, tree: Tree, body: Body) -> Iterator[Finding]:
    missing = _missing_sections(tree)
    for section in missing:
        chinese, english = DBK_HEADINGS[section]
        fix = f"Add the heading `## {english}` or `## {chinese}`."
        yield Finding("section_missing", f"The section {english} is missing.", fix)
    for line, placeholder in islice(find_placeholders(tree), _PLACEHOLDERS_LISTED):
        message = f"The template's placeholder {placeholder} was never filled in."
        yield Finding("placeholder_unfilled", message, "Replace it with the real text, or delete it.", line)
    if sign := _sign_of_truncation(text, tree, body, missing):
        message = f"The handoff looks half-written: {sign}."
        yield Finding("handoff_incomplete", message, _REWRITE, text.rstrip().count("\n") + 1)


def _missing_sections(tree: Tree) -> list[Section]:
    present = {node.section for node in tree.nodes if not node.is_old}
    if any(node.named == "stop_point" and node.is_prose for node in tree.nodes):
        present.add("next_steps")
    required = (section for section in DBK_HEADINGS if section != "requirements")
    return [each for each in required if each not in present and _STAND_INS.get(each) not in present]


def _sign_of_truncation(text: str, tree: Tree, body: Body, missing: list[Section]) -> str | None:
    """Say why the text seems cut off, if it does. A whole one has Verification, the last section."""
    last = tree.nodes[-1]
    if not last.is_closed:
        return "it ends inside a code block"
    if last.is_prose and last.text.count("`") % 2:
        return "it ends inside a code span"
    if body.verification:
        return None
    if last.kind == "heading":
        return "nothing follows its last heading"
    if "verification" in missing and not body.next_steps:
        return "it ends before the next steps"
    return None if text.endswith("\n") else "it ends in the middle of a line, with no verification"


def validate(handoff: Handoff, around: Surroundings) -> Validation:
    findings = list(handoff.findings)
    if not handoff.later_version:
        findings += _check_file_name(handoff, around)
        findings += _check_other_copy(handoff, around)
        findings += _check_successors(handoff, around)
        findings += _check_workspace(handoff, around)
    return Validation(tuple(sorted(findings, key=lambda found: (found.severity != "error", found.line or 0))))


def _check_file_name(handoff: Handoff, around: Surroundings) -> Iterator[Finding]:
    snapshot = handoff.metadata.snapshot
    if snapshot and around.name not in (None, LATEST, snapshot):
        message = f"The file is named {around.name}, but `snapshot` says {snapshot}."
        yield Finding(
            "snapshot_name_mismatch", message, "Make the two agree.", handoff.key_lines.get("snapshot")
        )


def _check_other_copy(handoff: Handoff, around: Surroundings) -> Iterator[Finding]:
    """latest.md and its snapshot should hold the same text."""
    if around.twin is None:
        return
    own, twin = _trimmed(handoff.text), _trimmed(around.twin)
    if own == twin:
        return
    if around.name == LATEST:
        message = (
            f"latest.md differs from its snapshot {handoff.metadata.snapshot}. The text of latest.md is used."
        )
        fix = "Write a new snapshot, and copy it to latest.md."
        yield Finding("latest_differs", message, fix, handoff.key_lines.get("snapshot"))
    if twin.startswith(own) and not any(found.code == "handoff_incomplete" for found in handoff.findings):
        message = "The handoff looks half-written: its other copy goes on where it ends."
        yield Finding("handoff_incomplete", message, _REWRITE, own.count("\n") + 1)


def _trimmed(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.strip().split("\n"))


def is_of_the_same_task(snapshot_name: str, handoff: Handoff, own_name: str | None) -> bool:
    other = SNAPSHOT_NAME.fullmatch(snapshot_name)
    own = SNAPSHOT_NAME.fullmatch(own_name or "") or SNAPSHOT_NAME.fullmatch(handoff.metadata.snapshot or "")
    return other is not None and other["task"] in (own and own["task"], handoff.metadata.task)


def _check_successors(handoff: Handoff, around: Surroundings) -> Iterator[Finding]:
    line = handoff.key_lines.get("snapshot")
    for name in around.newer_snapshots:
        fix = f"Ask for that one, with `handoff={name}`."
        if is_of_the_same_task(name, handoff, around.name):
            yield Finding("superseded", f"{name} is a newer snapshot of the same task.", fix, line, name)
        else:
            fix += " If it is the one to go on with, copy it to latest.md."
            yield Finding("superseded", f"latest.md is older than the snapshot {name}.", fix, line, name)
    if around.retired_by and not around.newer_snapshots:
        message = f"The newer file {around.retired_by} says that it supersedes this handoff."
        fix = f"Ask for that one, with `handoff={around.retired_by}`."
        yield Finding("superseded", message, fix, line, around.retired_by)


def _check_workspace(handoff: Handoff, around: Surroundings) -> Iterator[Finding]:
    if around.other_workspace is not None:
        yield Finding(
            "other_workspace",
            f"The handoff was written for the workspace `{around.other_workspace}`.",
            "Ask about that workspace, or correct the path in the handoff.",
            handoff.key_lines.get("workspace"),
        )
    elif around.missing_work:
        examples = ", ".join(f"`{path}`" for path in around.missing_work[:_MISSING_FILES_LISTED])
        yield Finding(
            "other_workspace",
            "The handoff seems to be another project's. No commit ties it to this folder, and none of the "
            f"files that it calls done or half-done is here, such as {examples}.",
            "Ask about the folder that it was written in. If this is that folder, bring the work here, "
            "or correct the paths in the handoff.",
            handoff.key_lines.get("workspace"),
        )
