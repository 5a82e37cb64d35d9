"""Check a handoff: its dbk body, the signs that it must not be followed, and the files beside it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from handoff_pickup.handoff import lexicon, names
from handoff_pickup.handoff.lexicon import plain
from handoff_pickup.handoff.model import Body, Finding, Handoff, Validation
from handoff_pickup.handoff.names import DBK_HEADINGS, Section
from handoff_pickup.handoff.tree import Node, Tree
from handoff_pickup.handoff.yaml_values import Entry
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
    for line, placeholder in islice(_placeholders(tree), _PLACEHOLDERS_LISTED):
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


# A placeholder stands where a whole value should: `List<String>` and "fix the `<div>`" are prose.
_PLACEHOLDER = re.compile(
    r"""
      (?: ^ | [:：]\**\ ? | ^\d+\.\  )           # at the start, after a label, or after a number
      (?P<value> `?
        (?: <(?![a-z]+://)[^<>@=]{1,120}>       # <the goal>, but not a URL or an e-mail address
          | \{\{[^{}]{1,80}\}\}                 # {{goal}}
          | \[TODO\b[^\]]{0,200}\]              # [TODO: the goal]
        ) `? )
      (?: $ | [:：（] )
    | ^(?:待办|Todo)\ ?\d+[:：]\ ? (?P<dots>\.\.\.|…) $   # "Todo 1: ..."
    | ^(?P<whole_line>
          \{[^\W\d][\w\ ]{1,80}\}                        # {the goal}
        | \[(?!REDACTED)[^\W\d][\w\ /、，]{3,120}\]       # [Describe the goal]
      )$
    """,
    re.VERBOSE,
)
_HTML_ELEMENT = re.compile(r"`?<(?:/\w+|\w+ ?/|br|hr|div|span|img|input|button|table|form|[A-Z][a-z]\w*)>`?")


def _placeholders(tree: Tree) -> Iterator[tuple[int, str]]:
    """Yield each with its line. Code may hold anything, so it has none."""
    for node in tree.nodes:
        if node.is_prose and not node.children and node.text in ("TODO", "TBD"):
            yield node.line, node.text
        for offset, text in enumerate(node.lines if node.kind not in ("code", "table") else ()):
            if placeholder := placeholder_in(text):
                yield node.line + (0 if node.kind == "row" else offset), placeholder


def placeholder_in(text: str) -> str | None:
    match = _PLACEHOLDER.search(text)
    if not match or _HTML_ELEMENT.fullmatch(match["value"] or ""):
        return None
    return match["value"] or match["dots"] or match["whole_line"]


# Signs that a handoff must not be followed: conflict markers, and a banner that retires it.

_CONFLICT_START = re.compile(r"<{7}(?: [^<>]*)?")
_CONFLICT_END = re.compile(r">{7} [^\s<>][^<>]*")

_RETIRED = r"(?:super[sc]eded|obsoleted?|已?作废|已废弃|已过时|已失效|已被.{0,60}?(?:取代|替代))"
# These are as often said of code, so they retire a handoff only where nothing else can be meant.
_OUT_OF_USE = r"(?:deprecated|outdated|out\ of\ date|archived|retired|stale|replaced)"
_BANNER = re.compile(
    rf"""
    \W* (?:(?:status|state|warning|note|notice|important|caution|update|状态|注意|警告) \W+)?
    (?: {_RETIRED} (?: $ | \ ?[^\w\ -] | \ -+\  | \ (?:by|on|as\ of|since|see|do\ not|hand-?off|\d) )
      | {_OUT_OF_USE} (?:\ hand-?off)?
        (?: [^\w:：]*$ | \W+ (?:see|do\ not\ (?:resume|follow|use\W*$)|use\ \S+\.md|by\ \S+\.md) )
      | do\ not\ (?:resume|(?:use|follow)(?=\ this\ hand)) (?:\ (?:from\ )?this(?:\ hand-?off|\ file)?)?
        (?: $ | \ ?[.!,:—–] )
      | this\ (?:document|doc|file|note|plan|snapshot)\ (?:is|was|has\ been)\ (?:now\ )?
        (?:{_RETIRED}|{_OUT_OF_USE})
      | [本此该](?:文档|文件){_RETIRED}
    )
    """,
    re.VERBOSE,
)
# Examples: "Superseded by: none", "Obsolete: false", and a label with nothing after it.
_DENIED = re.compile(
    r"(?:ed|obsolete|by)\W*(?:[:：]\W*(?:$|(?:none|no|not|nothing|false|null|n/a|tbd|无)\b)|\bnone\b)"
)
_TITLE_TAG = re.compile(
    rf"""
    (?: [(\[（【—–:：|] | \ -\  ) \W{{0,4}} (?: (?i:{_RETIRED}) | DEPRECATED|ARCHIVED|OUTDATED|STALE )
    (?: \W*$ | \ ?[)\]）】,，—–] | \ by\ | \ -\  )
    """,
    re.VERBOSE,
)
_SAID_OUTRIGHT = re.compile(
    rf"""
    (?: ^\W* | [.!:;—–。：]\ ? | \ -\  )  # the start of a sentence, so not "if this handoff is stale"
    (?: this\ hand-?(?:off|over) (?:\ (?:document|doc|file|note))? \ (?:is|was|has\ been)\ (?:now\ )?
        (?:{_RETIRED}|{_OUT_OF_USE}|no\ longer\ (?:valid|current)) \b (?!\ (?:if|when|once|after|as\ soon)\b)
      | [本此该这]份?交接(?:文档|文件|记录)?{_RETIRED} )
    """,
    re.VERBOSE,
)
_RETIRING_KEY = re.compile(r"(?:super[sc]eded|obsoleted?|replaced(?= ?by))(?: ?by)?")


def warning_signs(text: str, keys: dict[str, Entry], tree: Tree) -> Iterator[Finding]:
    if line := _conflict_line(text, tree):
        yield Finding(
            "conflict_markers",
            "The handoff holds Git's conflict markers, so it mixes two versions.",
            "Keep the right version, and delete the other one and the marker lines.",
            line,
        )
    if line := next(_retiring_lines(keys, tree), None):
        yield Finding(
            "superseded",
            "The handoff says that it is superseded.",
            "Use the handoff that replaces it. If this one still holds, remove the notice.",
            line,
        )


def _conflict_line(text: str, tree: Tree) -> int | None:
    """Find the markers. `=======` also underlines and `>>>>>>>` also quotes, so they count only together."""
    code = (node for node in tree.nodes if node.kind == "code")
    in_code = {node.line + offset for node in code for offset in range(len(node.lines) + 1)}
    divider = None
    for number, line in enumerate(map(str.rstrip, text.split("\n")), start=1):
        if number in in_code:
            continue
        if _CONFLICT_START.fullmatch(line):
            return number
        if line == "=======":
            divider = number
        elif divider and _CONFLICT_END.fullmatch(line) and _names_a_commit(line[8:]):
            return divider
    return None


def _names_a_commit(label: str) -> bool:
    return " " not in label or bool(re.match(r"[0-9a-f]{7,} \(|Stashed changes", label))


def _retiring_lines(keys: dict[str, Entry], tree: Tree) -> Iterator[int]:
    for key, entry in keys.items():
        if _key_retires(names.words(key), entry.value):
            yield entry.line
    for node in _opening(tree):
        yield from _banner_lines(node)
    for node in tree.nodes:
        if node.kind != "code" and not node.is_old and _SAID_OUTRIGHT.search(plain(node.text)):
            yield node.line


def _key_retires(key: str, value: object) -> bool:
    if _RETIRING_KEY.fullmatch(key):
        return bool(value) and _is_banner(f"superseded by: {value}")
    if not isinstance(value, str):
        return False
    return (
        _is_banner(value) if key in ("status", "state", "状态") else key == "title" and _title_retires(value)
    )


def _opening(tree: Tree) -> Iterator[Node]:
    """Yield the title and what stands before the first section. A status or a notice is no section."""
    for node in (each for each in tree.nodes if not each.is_old):
        if node.kind == "heading" and node is not tree.title and node is not tree.nodes[0]:
            is_notice = re.fullmatch(
                r"(?:session )?metadata|status|notice|warning|状态", names.words(node.text)
            )
            if not (is_notice or _is_banner_heading(node)):
                return
        if not any(each.is_prose for each in tree.above(node)):
            yield node


def _is_banner_heading(heading: Node) -> bool:
    """Look for capitals or an order, since a bare "## Obsolete" may head a list of old things."""
    is_emphatic = re.search(r"SUPERSEDED|OBSOLETE|(?i:do not|\.md|status)|作废", heading.text)
    return bool(is_emphatic) and _is_banner(heading.text)


def _banner_lines(node: Node) -> Iterator[int]:
    if node.kind in ("heading", "row"):
        is_banner = _title_retires(node.text) if node.kind == "heading" else _is_banner(": ".join(node.lines))
        yield from [node.line] if is_banner else []
    elif node.is_prose:
        for offset, line in enumerate(node.lines):
            continues_a_sentence = offset > 0 and line[:1].islower() and not names.split_label(line)
            if not continues_a_sentence and any(map(_is_banner, re.split(r" [|·] ", line))):
                yield node.line + offset


def _title_retires(title: str) -> bool:
    shouted = re.match(r"\W*(?:SUPERSEDED|OBSOLETE|(?:DEPRECATED|ARCHIVED|OUTDATED)[\]):])", title)
    return _is_banner(title) or bool(shouted or _TITLE_TAG.search(lexicon.simplified(title[:300])))


def _is_banner(line: str) -> bool:
    text = plain(line)
    return bool(_BANNER.match(text)) and not _DENIED.search(text[:40])
