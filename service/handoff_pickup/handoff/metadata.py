"""Turns a dbk frontmatter's strings into `Metadata`, with a finding for each missing or unreadable value."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from handoff_pickup.handoff.frontmatter import Frontmatter
from handoff_pickup.handoff.model import Finding, Metadata, RecordedGit
from handoff_pickup.handoff.times import read_time
from handoff_pickup.handoff.yaml_values import Entry, Value

# Each required key, with the example line that a finding suggests.
_REQUIRED = {
    "created": "created: 2026-12-24T17:30:00+08:00",
    "snapshot": "snapshot: 261224-1730-cart-totals.md",
    "workspace": "workspace: /home/dev/shop",
    "source_agent": "source_agent: claude-code",
    "task": "task: cart-totals",
}
_OPTIONAL = ("source_model", "spec", "transcript")
_NOTHING = {"", "~", "null"}
_NO_VALUE = _NOTHING | {"none", "n/a"}
_NO_COMMIT = _NO_VALUE | {"head", "unborn", "(initial)"}
_GIT_FIX = "Write it as `git: { branch: main, head: 1a2b3c4, dirty: false }`."
_PLACEHOLDER = re.compile(r"<[^<>@]{1,80}>|\{\{[^{}]{1,80}\}\}")
_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}

_Report = Callable[[str, str], None]  # takes a finding's code and message


def read_metadata(frontmatter: Frontmatter) -> tuple[Metadata, list[Finding]]:
    if frontmatter.source is None:
        fix = "Start the file with `---`, `handoff_version: 1` and the other keys, and `---`."
        return Metadata(), [Finding("frontmatter_missing", "The handoff has no frontmatter.", fix, 1)]
    if frontmatter.refused:
        return Metadata(), []
    entries = frontmatter.entries
    findings: list[Finding] = []
    version = _version(entries.get("handoff_version"), findings)
    texts = {key: _text(key, entries.get(key), findings) for key in (*_REQUIRED, *_OPTIONAL)}
    created = texts.pop("created")
    metadata = Metadata(
        handoff_version=version,
        created=_created(created, entries["created"].line, findings) if created else None,
        git=_git(entries["git"], findings) if "git" in entries else None,
        **texts,
    )
    return metadata, findings


def _version(entry: Entry | None, findings: list[Finding]) -> int | None:
    if entry is None:
        findings.append(
            Finding("version_missing", "`handoff_version` is missing.", "Add `handoff_version: 1`.", 1)
        )
    elif re.fullmatch(r"0{0,8}[1-9][0-9]{0,17}", str(entry.value)):
        return int(str(entry.value))
    else:
        message = "`handoff_version` is not a positive integer."
        findings.append(Finding("version_invalid", message, "Write `handoff_version: 1`.", entry.line))
    return None


def _report_placeholder(key: str, entry: Entry, findings: list[Finding]) -> bool:
    """Adds a finding, and returns true, if the value still holds a placeholder such as `<task>`."""
    match = _PLACEHOLDER.search(str(entry.value))
    if match is None or "://" in match[0]:
        return False
    message = f"`{key}` still holds the template's placeholder {match[0]}."
    findings.append(Finding("placeholder_unfilled", message, "Put the real value there.", entry.line))
    return True


def _text(key: str, entry: Entry | None, findings: list[Finding]) -> str | None:
    if entry is None or str(entry.value).lower() in _NOTHING:
        if key in _REQUIRED:
            fix = f"Add a line such as `{_REQUIRED[key]}`."
            findings.append(Finding("key_missing", f"`{key}` is missing.", fix, entry.line if entry else 1))
        return None
    text = _single_value(key, entry.value)
    if text is None:
        fix = "Write one value, in quotes if it starts with a bracket."
        findings.append(Finding("key_unreadable", f"`{key}` is not a single value.", fix, entry.line))
        return None
    return None if _report_placeholder(key, Entry(text, entry.line), findings) else text


def _single_value(key: str, value: Value) -> str | None:
    """The value as one string, or None if it is a list or a mapping. Only `spec` may be a list."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        is_list_of_specs = key == "spec" and all(isinstance(each, str) for each in value)
        return ", ".join(map(str, value)) if is_list_of_specs else None
    first_key = next(iter(value), "")
    return "{{...}}" if first_key.startswith("{") else None  # YAML reads `{{task}}` as nested mappings


def _created(text: str, line: int, findings: list[Finding]) -> datetime | None:
    created = read_time(text)
    if created and created.tzinfo:
        return created
    message = "`created` has no UTC offset, so it is read as UTC." if created else "`created` is not a time."
    findings.append(Finding("key_unreadable", message, f"Write it as `{_REQUIRED['created']}`.", line))
    return created.replace(tzinfo=UTC) if created else None


def _git(entry: Entry, findings: list[Finding]) -> RecordedGit | None:
    def report(code: str, message: str) -> None:
        findings.append(Finding(code, message, _GIT_FIX, entry.line))

    block = entry.value
    if str(block).lower() in _NO_VALUE or _report_placeholder("git", entry, findings):
        return None
    if not isinstance(block, dict):
        report("git_malformed", "`git` is not a mapping of branch, head and dirty.")
        return None
    values = _git_values(block, report)
    fingerprint = values.get("fingerprint", "").lower()
    return RecordedGit(
        branch=_branch(values.get("branch"), report),
        head=_head(values.get("head"), report),
        dirty=_dirty(values.get("dirty"), report),
        fingerprint=None if fingerprint in _NOTHING else fingerprint,
    )


def _git_values(block: dict[str, Value], report: _Report) -> dict[str, str]:
    values: dict[str, str] = {}
    for key in ("branch", "head", "dirty", "fingerprint"):
        value = block.get(key)
        if isinstance(value, str):
            values[key] = value.strip("`")
        elif value is not None:
            report("git_malformed", f"`git.{key}` is not a single value.")
        elif key != "fingerprint":
            report("key_missing", f"`git.{key}` is missing.")
    return values


def _branch(text: str | None, report: _Report) -> str | None:
    if text and text.startswith("-"):
        report("git_malformed", "`git.branch` is not a branch name.")
        return None
    return text


def _head(text: str | None, report: _Report) -> str | None:
    """Gives "" for a repository that was recorded as having no commit."""
    if text is None:
        return None
    if text.lower() in _NO_COMMIT:
        return ""
    if not re.fullmatch(r"[0-9a-fA-F]{4,64}", text):
        report("git_malformed", "`git.head` is not a commit hash of 4 to 64 hex digits.")
        return None
    return text


def _dirty(text: str | None, report: _Report) -> bool | None:
    if text is None:
        return None
    dirty = _BOOLEANS.get(text.lower())
    if dirty is None:
        report("git_malformed", "`git.dirty` is neither true nor false.")
    return dirty
