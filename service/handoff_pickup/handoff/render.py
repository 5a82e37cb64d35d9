"""Writes out a dbk version 1 handoff, and the bootstrap prompt that names it."""

import re
from dataclasses import dataclass

from handoff_pickup.handoff.draft import Draft
from handoff_pickup.handoff.frontmatter import read_frontmatter
from handoff_pickup.handoff.metadata import read_metadata
from handoff_pickup.handoff.model import SUPPORTED_VERSION, Metadata, RecordedGit, means_detached
from handoff_pickup.handoff.prompt import Prompt, read_prompt
from handoff_pickup.pathnames import HANDOFF_FOLDER

# YAML's own two, and the punctuation that Pickup's reader would take for a slip and repair.
_NEEDS_AN_ESCAPE = re.compile(r'["\\]|[，：]|[{,](?= *\w+ *:)')


@dataclass(frozen=True)
class Rendered:
    heading: str  # all that Pickup adds: the frontmatter, and a title if the body has none
    draft: Draft

    @property
    def text(self) -> str:
        return self.heading + self.draft.text

    def line_in_the_body(self, line: int | None) -> int | None:
        """Counted as in what the agent gave. None for a line that Pickup added."""
        below_heading = (line or 0) - self.heading.count("\n")
        return self.draft.first_line + below_heading - 1 if below_heading > 0 else None


def render(metadata: Metadata, draft: Draft) -> Rendered:
    values = {
        "created": metadata.created.isoformat(timespec="milliseconds") if metadata.created else None,
        "snapshot": metadata.snapshot,
        "workspace": metadata.workspace,
        "source_agent": metadata.source_agent,
        "source_model": metadata.source_model,
        "task": metadata.task,
        "spec": metadata.spec,
        "transcript": metadata.transcript,
    }
    lines = [f"{key}: {_quoted(value)}" for key, value in values.items() if value]
    if metadata.git:
        lines += _git_lines(metadata.git)
    title = "" if draft.text.startswith("# ") else f"# Handoff: {metadata.task}\n\n"
    return Rendered(_frontmatter(lines) + title, draft)


def _frontmatter(lines: list[str]) -> str:
    return "\n".join(["---", f"handoff_version: {SUPPORTED_VERSION}", *lines, "---", ""])


def _git_lines(git: RecordedGit) -> list[str]:
    """What is not known is left out. Readers then report it as not recorded."""
    branch = _spelling_of(git.branch) if git.branch else "HEAD"
    values = {
        "branch": branch and _quoted(branch),
        "head": _quoted(git.head or ""),
        "dirty": None if git.dirty is None else str(git.dirty).lower(),
        "fingerprint": git.fingerprint and _quoted(git.fingerprint),
    }
    return ["git:", *(f"  {key}: {value}" for key, value in values.items() if value)]


def _spelling_of(branch: str) -> str | None:
    """A branch named `detached` needs its full name. One named like a placeholder, `<x>`, has no spelling."""
    for spelling in (branch, f"refs/heads/{branch}"):
        metadata, _ = read_metadata(
            read_frontmatter(_frontmatter(["git:", f"  branch: {_quoted(spelling)}"]))
        )
        if metadata.git and metadata.git.branch == spelling and not means_detached(spelling):
            return spelling
    return None


def _quoted(value: str) -> str:
    """In double quotes, every YAML reader keeps `0123456`, `1.10` and `no` as text."""
    value = value.encode(errors="replace").decode()  # a file's name need not be UTF-8, but YAML must be
    escaped = _NEEDS_AN_ESCAPE.sub(lambda match: _escape(match[0]), value)
    return '"' + "".join(each if each.isprintable() else _escape(each) for each in escaped) + '"'


def _escape(character: str) -> str:
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def bootstrap_prompt(workspace: str, snapshot: str) -> str:
    """The report's path is absolute, unless a folder such as `notes.md copy` would make readers cut it."""
    relative = f"{HANDOFF_FOLDER}/{snapshot}"
    absolute = f"{workspace.rstrip('/')}/{relative}"
    prompt = _prompt(workspace, absolute)
    return prompt if read_prompt(prompt) == Prompt(workspace, absolute) else _prompt(workspace, relative)


def _prompt(workspace: str, report: str) -> str:
    quote = '"' if "`" in workspace else "`"
    return (
        "Take over this task. Read the handoff report, compare it with Git, "
        "tell me where things stand, and wait for my go-ahead.\n"
        f"Project directory: {quote}{workspace}{quote}\n"
        f"Handoff report: {quote}{report}{quote}"
    )
