"""Reads the commands that verify the work."""

import re

from service.handoff.block_text import entry_texts
from service.handoff.mentions import code_spans
from service.handoff.outline import Block, Code, Item, Table, walk

_NOT_A_COMMAND = re.compile(
    r"""
      \S*/                            # a folder: `web/`
    | \d+\ .*                         # a result: `12 passed`
    | https?://\S+
    | (?!\.[/\\]|(?:bin|scripts?)/)   # a file such as `cart.py`, but not `./run.py`, `bin/run.py`
      \S+\.(?!sh$|bat$|ps1$)\w+       # or `run.sh`
    """,
    re.VERBOSE,
)
_SHELLS = ("", "bash", "sh", "shell", "zsh", "console", "powershell", "pwsh", "cmd", "bat", "text")


def read_verification(blocks: list[Block]) -> tuple[str, ...]:
    """The section's commands, each once. A section without commands gives its text."""
    commands = [command for block in walk(blocks) for command in _commands_in_block(block)]
    return tuple(dict.fromkeys(commands or entry_texts(blocks)))


def _commands_in_block(block: Block) -> list[str]:
    if isinstance(block, Code) and block.language.lower() in _SHELLS:
        return _commands_in_script(block.text)
    if isinstance(block, Table):
        return [command for row in block.rows for command in _commands_in_text(" ".join(row))[:1]]
    if isinstance(block, Item):
        return _commands_in_text(block.text)
    return []


def _commands_in_script(script: str) -> list[str]:
    """Joins continued lines, and drops prompts and comments."""
    lines = (line.strip().removeprefix("$ ") for line in script.replace("\\\n", " ").split("\n"))
    return [line for line in lines if line and not line.startswith("#")]


def _commands_in_text(text: str) -> list[str]:
    """After the first command, a single word is a result. Example: "Run `make`, and expect `OK`"."""
    spans = [span for span in code_spans(text) if not _NOT_A_COMMAND.fullmatch(span)]
    return spans[:1] + [span for span in spans[1:] if " " in span]
