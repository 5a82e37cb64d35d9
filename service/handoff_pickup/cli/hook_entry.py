"""Pickup's entry in the text of an agent's settings. All three agents use the same shape."""

import json
import re
import shlex
from dataclasses import dataclass

from handoff_pickup.cli import json_text
from handoff_pickup.cli.json_text import Node

# The commands that `pickup setup` writes, with a NUL between their words.
_OWN_COMMAND = re.compile(
    r"""
    (?: (?:[^\0]*/)? pickup                                      # pickup, /opt/venv/bin/pickup
      | env \0 PYTHONPATH=[^\0]* \0 [^\0]* \0 -P \0 -m \0 service  # a checkout that is not installed
    ) \0 hook
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Entry:
    command: str
    timeout: int

    @property
    def group(self) -> dict[str, object]:
        return {"hooks": [{"type": "command", "command": self.command, "timeout": self.timeout}]}

    @property
    def as_whole_settings(self) -> str:
        return json.dumps({"hooks": {"SessionStart": [self.group]}}, indent=2, ensure_ascii=False)


def with_entry(text: str, entry: Entry) -> str:
    """Raises ValueError if the text is not JSON of the expected shape."""
    if not text.strip():
        return text + entry.as_whole_settings
    root = json_text.parse(text)
    if commands := _own_commands(root):
        for command in reversed(commands):  # from the end, so that the earlier positions stay true
            if command.value != entry.command:
                text = json_text.replace(text, command, entry.command)
        return text
    if not (hooks := root.get("hooks")):
        return json_text.append(text, root, {"SessionStart": [entry.group]}, key="hooks")
    if not (groups := hooks.get("SessionStart")):
        return json_text.append(text, hooks, [entry.group], key="SessionStart")
    return json_text.append(text, groups, entry.group)


def without_entry(text: str) -> str:
    """Only white space is left if the settings held nothing else. Raises as `with_entry` does."""
    while text.strip() and (commands := _own_commands(json_text.parse(text))):
        handler = commands[0].parent
        assert handler
        assert handler.parent
        is_alone = len(handler.parent.children) == 1
        group = handler.parent.parent
        own = group if group and is_alone else handler
        text = json_text.remove(text, json_text.with_what_was_made_for_it(text, own))
    return text


def _own_commands(root: Node) -> list[Node]:
    _expect(root, dict, "the top level")
    hooks = _expect(root.get("hooks"), dict, "`hooks`")
    groups = _expect(hooks and hooks.get("SessionStart"), list, "`hooks.SessionStart`")
    commands = []
    for group in groups.children if groups else []:
        _expect(group, dict, "an item of `hooks.SessionStart`")
        handlers = _expect(group.get("hooks"), list, "`hooks` in an item of `hooks.SessionStart`")
        commands += [handler.get("command") for handler in (handlers.children if handlers else [])]
    return [command for command in commands if command and _is_own(command.value)]


def _expect(node: Node | None, kind: type, name: str) -> Node | None:
    if node and not isinstance(node.value, kind):
        raise ValueError(f"{name} is not {'an object' if kind is dict else 'a list'}")
    return node


def _is_own(command: object) -> bool:
    try:
        return isinstance(command, str) and bool(_OWN_COMMAND.fullmatch("\0".join(shlex.split(command))))
    except ValueError:  # a quote that is never closed
        return False
