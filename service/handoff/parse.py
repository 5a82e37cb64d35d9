"""Text in, a `Handoff` out. No text makes this fail."""

import re
from collections.abc import Iterator
from itertools import islice

from service import limits
from service.errors import Problem
from service.handoff import vocabulary
from service.handoff.body import read_body
from service.handoff.frontmatter import Frontmatter, read_frontmatter
from service.handoff.labelled import read_labelled
from service.handoff.metadata import read_metadata
from service.handoff.model import SUPPORTED_VERSION, Body, Finding, Handoff, Metadata
from service.handoff.outline import outline
from service.handoff.sections import Sections, sort_sections
from service.handoff.validation import check_dbk_body
from service.redaction import redact, secret_lines

_DBK_KEY = re.compile(r"^\W?(?:handoff_version|snapshot\W?: .*\.md)", re.MULTILINE)
_DBK_ONLY_HEADINGS = {"requirements", "working_set", "decisions"}
_SECRETS_LISTED = 50


def decode(data: bytes) -> str:
    if len(data) > limits.HANDOFF_BYTES:
        raise Problem("too_large", "The handoff is larger than 256 KiB. Move logs and long output out of it.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Problem(
            "not_utf8",
            f"The handoff is not UTF-8 text (line {line}). Save it again with the encoding UTF-8, "
            "or convert it: iconv -f GB18030 -t UTF-8 (or -f UTF-16, -f WINDOWS-1252).",
        ) from None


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

    # Redacted first, so that no later cut or join can leave part of a secret unrecognisable.
    blocks = outline(redact(frontmatter.body), frontmatter.body_line)
    sections = sort_sections(blocks)
    is_dbk = _is_dbk(frontmatter, sections, in_handoff_folder)
    if not is_dbk:
        metadata, findings = read_labelled(frontmatter, blocks), []
    body = read_body(sections, metadata.spec)
    if not any(sections.blocks.values()) and not sections.stop_points:
        fix = "Have the previous agent write the handoff again."
        findings.append(Finding("body_empty", "The handoff has no content.", fix, frontmatter.body_line))
    elif is_dbk:
        findings += check_dbk_body(text, blocks, sections, body)
    return Handoff(
        text=text,
        format="dbk" if is_dbk else "other",
        mode="plain_text" if body == Body(mentions=body.mentions) else "structured",
        title=sections.title,
        metadata=metadata,
        body=body,
        findings=(*frontmatter.findings, *findings, *secrets),
        key_lines={key: entry.line for key, entry in frontmatter.entries.items()},
    )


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
