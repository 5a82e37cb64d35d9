"""Text in, a `Handoff` out. No text makes this fail."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.block_source import written_out
from handoff_pickup.handoff.body import read_body
from handoff_pickup.handoff.data_blocks import data_blocks, yaml_comments
from handoff_pickup.handoff.data_files import DataFile, read_data_file, redacted_entries
from handoff_pickup.handoff.frontmatter import Frontmatter, read_frontmatter
from handoff_pickup.handoff.labelled import read_labelled
from handoff_pickup.handoff.mentions import paths_in
from handoff_pickup.handoff.metadata import read_metadata
from handoff_pickup.handoff.model import (
    SUPPORTED_VERSION,
    Body,
    Finding,
    Handoff,
    Mention,
    Metadata,
    Mode,
)
from handoff_pickup.handoff.outline import outline
from handoff_pickup.handoff.passages import Source
from handoff_pickup.handoff.sections import Sections, sort_sections
from handoff_pickup.handoff.sessions import split_sessions
from handoff_pickup.handoff.task_state import read_task_state
from handoff_pickup.handoff.uncommitted import speaks_of_uncommitted_work
from handoff_pickup.handoff.validation import check_dbk_body
from handoff_pickup.handoff.warning_signs import warning_signs
from handoff_pickup.handoff.whole_body import sections_of, whole_body, with_unread_keys
from handoff_pickup.redaction import redact, secret_lines

_DBK_KEY = re.compile(r"^\W?(?:handoff_version|snapshot\W?: .*\.md)", re.MULTILINE)
_DBK_ONLY_HEADINGS = {"requirements", "working_set", "decisions"}
_SECRETS_LISTED = 50


def normalized(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def parse(text: str, *, in_handoff_folder: bool = False) -> Handoff:
    text = normalized(text)
    frontmatter = read_frontmatter(text)
    secrets = list(_secret_findings(text))
    metadata, findings = read_metadata(frontmatter)
    version = metadata.handoff_version or frontmatter.declared_version or 0
    if version > SUPPORTED_VERSION:
        later = _later_version_finding(version, frontmatter)
        return Handoff(text, "dbk", "plain_text", None, Metadata(version), findings=(later, *secrets))

    data = None if _DBK_KEY.search(frontmatter.source or "") else read_data_file(text, frontmatter)
    if data is None:
        handoff = _read_markdown(text, frontmatter, metadata, findings, in_handoff_folder)
    elif data.fault:
        handoff = _read_as_text(text, frontmatter, data.fault)
    else:
        handoff = _read_data(text, data)
    if secrets:
        handoff = _with_paths_behind_redaction(handoff, frontmatter, data)
    return replace(handoff, findings=(*handoff.findings, *secrets))


def _read_markdown(
    text: str, frontmatter: Frontmatter, metadata: Metadata, findings: list[Finding], in_handoff_folder: bool
) -> Handoff:
    """`metadata` and `findings` are those of the frontmatter read as dbk's, and count only if it is."""
    # Redacted first, so that no later cut or join can leave part of a secret unrecognisable.
    redacted = redact(frontmatter.body)
    blocks = outline(redacted, frontmatter.body_line)
    sessions = split_sessions(blocks)
    sections = sections_of(sessions)
    is_dbk = _is_dbk(frontmatter, sections, in_handoff_folder)
    if not is_dbk:
        metadata, findings = read_labelled(frontmatter, sessions.current), []
    body = whole_body(Source(redacted.split("\n"), frontmatter.body_line), blocks, sections, metadata.spec)
    keys = data_blocks(redacted_entries(list(frontmatter.entries.items()), frontmatter.source or ""))
    head = redact(text.removesuffix(frontmatter.body)).rstrip()
    body = with_unread_keys(body, frontmatter, head, is_dbk=is_dbk)
    if _is_empty(sections):
        findings = [*findings, _empty_finding(frontmatter.body_line)]
    elif is_dbk:
        findings = [*findings, *check_dbk_body(text, blocks, sections, body)]
    return Handoff(
        text=text,
        format="dbk" if is_dbk else "other",
        mode=_mode(body),
        title=sections.title,
        frontmatter=head.strip(),
        metadata=metadata,
        body=body,
        findings=(
            *frontmatter.findings,
            *findings,
            *warning_signs(text, frontmatter, blocks, sessions.current),
        ),
        task_state=read_task_state(sessions.current, sections, body, keys),
        speaks_of_uncommitted_work=speaks_of_uncommitted_work([*keys, *sessions.current]),
        key_lines={key: entry.line for key, entry in frontmatter.entries.items()},
    )


def _read_data(text: str, data: DataFile) -> Handoff:
    """The keys give the sections. They also give the metadata, as those of a frontmatter do."""
    entries = redacted_entries(data.entries, text)
    frontmatter = Frontmatter("", entries=dict(entries))
    lines: list[str] = []
    blocks = written_out([*data_blocks(entries), *yaml_comments(text)], lines)
    sections = sort_sections(blocks)
    body = whole_body(Source(lines, 1), blocks, sections, spec=None)
    return Handoff(
        text=text,
        format="other",
        mode=_mode(body),
        metadata=read_labelled(frontmatter, blocks),
        body=body,
        findings=(
            *([_empty_finding(1)] if _is_empty(sections) else []),
            *warning_signs(text, frontmatter, blocks, blocks),
        ),
        task_state=read_task_state(blocks, sections, body),
        speaks_of_uncommitted_work=speaks_of_uncommitted_work(blocks),
        key_lines={key: entry.line for key, entry in entries},
    )


def _read_as_text(text: str, frontmatter: Frontmatter, fault: Finding) -> Handoff:
    """JSON or YAML that does not parse has no sections, so every path in it counts as the task's."""
    blocks = outline(redact(frontmatter.body), frontmatter.body_line)
    paths = dict.fromkeys(found.path for line in text.split("\n") for found in paths_in(line))
    return Handoff(
        text=text,
        format="other",
        mode="plain_text",
        metadata=read_labelled(frontmatter, blocks),
        body=Body(mentions=tuple(Mention(path, "unlisted", certain=False) for path in paths)),
        findings=(fault, *warning_signs(text, frontmatter, blocks, blocks)),
        speaks_of_uncommitted_work=speaks_of_uncommitted_work(blocks),
    )


def _with_paths_behind_redaction(
    handoff: Handoff, frontmatter: Frontmatter, data: DataFile | None
) -> Handoff:
    """Adds the paths of the text as it was written, since what looks like a secret may be a file of the task.

    They are neither certain nor to be read first, so they are only matched against files and never shown.
    """
    blocks = data_blocks(data.entries) if data else outline(frontmatter.body, frontmatter.body_line)
    known = set(handoff.body.mentions)
    hidden = (
        Mention(mention.path, mention.role, certain=False)
        for mention in read_body(sort_sections(blocks), blocks, spec=None).mentions
        if mention not in known
    )
    return replace(handoff, body=replace(handoff.body, mentions=(*handoff.body.mentions, *hidden)))


def _mode(body: Body) -> Mode:
    """Rules and paths are found in any text, so they show no structure."""
    unsorted = Body(constraints=body.constraints, mentions=body.mentions)
    return "plain_text" if body == unsorted else "structured"


def _is_empty(sections: Sections) -> bool:
    return not any(sections.blocks.values()) and not sections.stop_points


def _empty_finding(line: int) -> Finding:
    fix = "Have the previous agent write the handoff again."
    return Finding("body_empty", "The handoff has no content.", fix, line)


def _later_version_finding(version: int, frontmatter: Frontmatter) -> Finding:
    entry = frontmatter.entries.get("handoff_version")
    return Finding(
        "version_unsupported",
        f"The handoff is version {version}, and Pickup reads version 1, so it is given as plain text.",
        "Read the text yourself and check Git by hand, or upgrade Pickup.",
        entry.line if entry else None,
    )


def _is_dbk(frontmatter: Frontmatter, sections: Sections, in_handoff_folder: bool) -> bool:
    """Content outranks the folder: early dbk handoffs have no frontmatter, and files get moved."""
    if _DBK_KEY.search(frontmatter.source or ""):
        return True
    if {"git_commit", "git_branch", "branch"} & frontmatter.entries.keys():
        return False
    kinds = [vocabulary.dbk_heading(heading.text) for heading in sections.headings]
    if len(_DBK_ONLY_HEADINGS.intersection(kinds)) >= 2:
        return True
    return in_handoff_folder and (all(kinds) or not sections.lines)


def _secret_findings(text: str) -> Iterator[Finding]:
    for line, kind in islice(secret_lines(text), _SECRETS_LISTED):
        message = f"This line seems to hold a secret ({kind}), which Pickup redacts."
        yield Finding("secret", message, "Remove it from the handoff and rotate it.", line)
