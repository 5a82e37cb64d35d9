"""Adds to and takes from a JSON text, and leaves every other character as it is.

Taking an item away must also take the objects and lists that were made to hold it, but not those that were
there, empty, before. The layout tells them apart: one that is made here has white space after its opening
bracket, while an item that is put into an empty one follows the bracket directly.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NoReturn

_GAP = re.compile(r"[ \t\r\n,:]*")  # what stands between keys and values in valid JSON
_DECODER = json.JSONDecoder()
_DEFAULT_INDENT = "  "


@dataclass(eq=False)
class Node:
    """A value, and where it stands in the text."""

    value: Any
    key: str | None
    item_start: int  # of its key, if it has one
    start: int
    end: int
    parent: "Node | None"
    children: list["Node"] = field(default_factory=list)

    def get(self, key: str) -> "Node | None":
        return next((child for child in self.children if child.key == key), None)


def parse(text: str) -> Node:
    """Raises ValueError unless it is plain JSON with no repeated key."""
    json.loads(text, object_pairs_hook=_refuse_repeated_keys, parse_constant=_refuse_constant)
    return _node(text, _after_gap(text, 0), None)


def append(text: str, container: Node, value: object, key: str | None = None) -> str:
    """Adds the last item of a list, or with `key` of an object, in the text's own layout."""
    if container.children:
        last = container.children[-1]
        position, before = last.end, text[: last.item_start]
        separator, margin = "," + before[len(before.rstrip()) :], _margin(text, last.item_start)
    else:
        position, separator, margin = container.start + 1, "", _margin(text, container.start)
    label = "" if key is None else f"{json.dumps(key)}: "
    return text[:position] + separator + label + _laid_out(value, text, margin) + text[position:]


def replace(text: str, node: Node, value: str) -> str:
    return text[: node.start] + json.dumps(value, ensure_ascii=False) + text[node.end :]


def with_what_was_made_for_it(text: str, node: Node) -> Node:
    """The outermost value that holds nothing but `node`, and was not there before it."""
    while node.parent and len(node.parent.children) == 1 and text[node.parent.start + 1].isspace():
        node = node.parent
    return node


def remove(text: str, node: Node) -> str:
    """The reverse of `append`."""
    siblings = node.parent.children if node.parent else [node]
    index = siblings.index(node)
    if index > 0:
        return text[: siblings[index - 1].end] + text[node.end :]
    return text[: node.item_start] + text[siblings[1].item_start if len(siblings) > 1 else node.end :]


def _node(text: str, item_start: int, parent: Node | None) -> Node:
    key, start = None, item_start
    if parent and isinstance(parent.value, dict):
        key, key_end = _DECODER.raw_decode(text, item_start)
        start = _after_gap(text, key_end)
    value, end = _DECODER.raw_decode(text, start)
    node = Node(value, key, item_start, start, end, parent)
    if isinstance(value, dict | list):
        position = start + 1
        for _ in value:
            node.children.append(_node(text, _after_gap(text, position), node))
            position = node.children[-1].end
    return node


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _margin(text: str, position: int) -> str:
    """The indentation of the line that holds the position."""
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]


def _laid_out(value: object, text: str, margin: str) -> str:
    if "\n" not in text.strip() and json.loads(text):  # a file on one line stays on one line
        return json.dumps(value, indent=0, ensure_ascii=False).replace("\n", " ")
    first_indent = re.search(r'\n([ \t]+)"', text)
    lines = json.dumps(value, indent=first_indent[1] if first_indent else _DEFAULT_INDENT, ensure_ascii=False)
    return lines.replace("\n", ("\r\n" if "\r\n" in text else "\n") + margin)


def _refuse_repeated_keys(pairs: list[tuple[str, object]]) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise ValueError(f"the key {json.dumps(key)} is repeated")
        seen.add(key)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")
