"""What an agent hands to `pickup write`: a task's name and a body. Both are tidied here, or refused."""

import re
import unicodedata
from dataclasses import dataclass, field, replace

from handoff_pickup.handoff.frontmatter import Frontmatter, read_frontmatter
from handoff_pickup.handoff.model import SUPPORTED_VERSION
from handoff_pickup.handoff.parse import normalized

TEMPLATE = """\
## Goal
<what the task must achieve, and any rule that the user set>

## Key Files & Working Set
- `<path of a file>`: <its part in the task, and whether it is half-done>

## Completed
- <what is done>

## Decisions & Dead Ends
- **Decision**: <what was chosen, and why>
- **Dead end**: <what was tried and failed, and why>

## Next Steps
- Stop point: <the file and line where the work stopped>
- [ ] <the first thing to do next>

## Verification
- `<the command that tests the work>`
"""

_TASK_BYTES = 100
_TASK_NAME = re.compile(r"[^\W_]+(?:-[^\W_]+){1,4}")
# A fence that opens on a heading or a frontmatter, and closes on the last line.
_WHOLE_FENCE = re.compile(
    r"\s*(?P<fence>`{3,}|~{3,})[ \w]*\n(?P<inside>\s*(?:#+ |---).*\n)(?P=fence)\s*", re.DOTALL
)
_MEASURED_KEYS = ("handoff_version", "created", "snapshot", "workspace", "task", "git")
_STATED_KEYS = ("source_agent", "source_model", "spec", "transcript")


class NotWritten(Exception):
    """The handoff was not written, and nothing has changed. The message says why."""


@dataclass(frozen=True)
class Draft:
    text: str
    first_line: int = 1  # where `text` starts in what the agent gave
    had_frontmatter: bool = False
    stated: dict[str, str] = field(default_factory=dict)  # what only the agent knows, from that frontmatter

    def narrowed(self, start: int, end: int | None = None) -> "Draft":
        first_line = self.first_line + self.text.count("\n", 0, start)
        return replace(self, text=self.text[start:end], first_line=first_line)


def task_name(given: str) -> str:
    """Gives `cart-totals` for "Cart Totals". Only letters, digits and `-` can reach a file's name."""
    name = re.sub(r"[\s_-]+", "-", unicodedata.normalize("NFC", given.lower())).strip("-")
    if not _TASK_NAME.fullmatch(name) or len(name.encode()) > _TASK_BYTES:
        raise NotWritten(
            f"`{given[:200]}` is not a task's name. Give two to five words of letters and digits, "
            f"such as cart-totals, in at most {_TASK_BYTES} bytes."
        )
    return name


def read_draft(given: str) -> Draft:
    """Takes off a frontmatter, and a code fence that stands around the body or around both."""
    draft = _without_fence(_without_frontmatter(_without_fence(Draft(normalized(given)))))
    first_text = len(draft.text) - len(draft.text.lstrip())
    return draft.narrowed(draft.text.rfind("\n", 0, first_text) + 1)


def _without_fence(draft: Draft) -> Draft:
    match = _WHOLE_FENCE.fullmatch(draft.text)
    return draft.narrowed(*match.span("inside")) if match else draft


def _without_frontmatter(draft: Draft) -> Draft:
    frontmatter = read_frontmatter(draft.text)
    if not frontmatter.entries and not frontmatter.findings:
        return draft
    if fault := _why_it_cannot_be_replaced(frontmatter, draft.first_line - 1):
        raise NotWritten(f"{fault} Leave the frontmatter out, and put what matters under a heading.")
    stated = {key: str(entry.value) for key, entry in frontmatter.entries.items() if key in _STATED_KEYS}
    body = draft.narrowed(len(draft.text) - len(frontmatter.body))
    if frontmatter.title:  # it takes the place of the closing dashes
        body = replace(body, text=f"# {frontmatter.title}{body.text}")
    return replace(body, had_frontmatter=True, stated=stated)


def _why_it_cannot_be_replaced(frontmatter: Frontmatter, lines_before: int) -> str | None:
    for finding in frontmatter.findings:
        return f"Line {(finding.line or 1) + lines_before}: {finding.message}"
    if (frontmatter.declared_version or 0) > SUPPORTED_VERSION:
        return f"The body says that it is version {frontmatter.declared_version}. Pickup writes version 1."
    for key, entry in frontmatter.entries.items():
        is_kept = key in _STATED_KEYS and isinstance(entry.value, str)
        if not is_kept and key not in _MEASURED_KEYS:
            return f"Line {entry.line + lines_before}: `{key}` in the body's frontmatter would be lost."
    return None
