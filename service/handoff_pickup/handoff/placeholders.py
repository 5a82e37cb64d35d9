"""Find the template's placeholders that were never filled in."""

import re
from collections.abc import Iterator

from handoff_pickup.handoff.tree import Tree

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


def find_placeholders(tree: Tree) -> Iterator[tuple[int, str]]:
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
