"""Gives a dbk frontmatter's strings their types, and reports the ones that have none."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from marshmallow import ValidationError, fields

from service.handoff.frontmatter import Entry, Frontmatter
from service.handoff.model import Finding, Metadata, RecordedGit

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
_BOOLEAN = fields.Boolean()

_NUMERIC_DATE = re.compile(
    r"(\d{4})[-/.年] ?(\d{1,2})[-/.月] ?(\d{1,2})日?(?:[tT ,]*(\d{1,2}):(\d\d)(?::(\d\d)(\.\d+)?)?)?"
    r" ?(?i:UTC|GMT|Z)?(?:([+-])(\d{1,2}):?(\d\d)?)?"
)
_NAMED_MONTHS = [
    f"{date}{time}"
    for month in ("%B", "%b")
    for date in (f"{month} %d %Y", f"%d {month} %Y")
    for time in (" %H:%M:%S %z", " %H:%M %z", " %I:%M %p %z", " %H:%M:%S", " %H:%M", " %I:%M %p", "")
]


def read_time(text: str) -> datetime | None:
    """Reads the spellings that leave no doubt about day and month. No offset gives a naive time."""
    text = " ".join(text[:80].replace("：", ":").split())
    if match := _NUMERIC_DATE.fullmatch(text):
        year, month, day, hour, minute, second, fraction, sign, hours, minutes = match.groups("")
        offset = f"{sign}{hours:0>2}:{minutes:0>2}" if sign else "Z" if text[-1] in "ZzCT" else ""
        text = f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}:{minute:0>2}:{second:0>2}{fraction}{offset}"
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    for spelling in _NAMED_MONTHS:
        with suppress(ValueError):
            return datetime.strptime(text.replace(",", ""), spelling)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text)
    return None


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


def _unfilled(key: str, entry: Entry, findings: list[Finding]) -> bool:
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
    if key == "spec" and isinstance(entry.value, list) and all(isinstance(each, str) for each in entry.value):
        entry = Entry(", ".join(map(str, entry.value)), entry.line)
    if not isinstance(entry.value, str):
        if entry.value and isinstance(entry.value, dict) and next(iter(entry.value)).startswith("{"):
            entry = Entry("{{...}}", entry.line)  # YAML reads `{{task}}` as nested mappings
        else:
            fix = "Write one value, in quotes if it starts with a bracket."
            findings.append(Finding("key_unreadable", f"`{key}` is not a single value.", fix, entry.line))
            return None
    return None if _unfilled(key, entry, findings) else str(entry.value)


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
    if str(block).lower() in _NO_VALUE or _unfilled("git", entry, findings):
        return None
    if not isinstance(block, dict):
        report("git_malformed", "`git` is not a mapping of branch, head and dirty.")
        return None
    values: dict[str, str] = {}
    for key in ("branch", "head", "dirty", "fingerprint"):
        value = block.get(key)
        if isinstance(value, str):
            values[key] = value.strip("`")
        elif value is not None:
            report("git_malformed", f"`git.{key}` is not a single value.")
        elif key != "fingerprint":
            report("key_missing", f"`git.{key}` is missing.")

    branch, head = values.get("branch"), values.get("head")
    if branch and branch.startswith("-"):
        report("git_malformed", "`git.branch` is not a branch name.")
        branch = None
    if head is not None:
        head = "" if head.lower() in _NO_COMMIT else head
        if head and not re.fullmatch(r"[0-9a-fA-F]{4,64}", head):
            report("git_malformed", "`git.head` is not a commit hash of 4 to 64 hex digits.")
            head = None
    dirty = None
    if "dirty" in values:
        try:
            dirty = _BOOLEAN.deserialize(values["dirty"].lower())
        except ValidationError:
            report("git_malformed", "`git.dirty` is neither true nor false.")
    fingerprint = values.get("fingerprint", "").lower()
    return RecordedGit(branch, head, dirty, None if fingerprint in _NOTHING else fingerprint)
