"""The places in which other tools leave their handoffs. Only names are looked at here, never the disk."""

import fnmatch
import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

# Globs relative to a workspace. `**` is any number of folders, and `<name>` is one of `_NAMES`.
_PLACES = (
    "<handoff>.md",
    "docs/<handoff>.md",
    ".*/<handoff>.md",
    ".*/<folder>/**/*.md",
    "<folder>/**/*.md",
    "docs/<folder>/**/*.md",
    "thoughts/<folder>/**/*.md",
    "thoughts/shared/<folder>/**/*.md",
    ".*/*/<folder>/**/*.md",
    "docs/*/<folder>/**/*.md",
    ".planning/**/<handoff>.md",
    "memory-bank/activeContext.md",
    ".planning/HANDOFF.json",
    # Only the plural, since a package named `handoff` may keep its settings in YAML.
    ".*/handoffs/**/*.<yaml>",
    ".*/*/handoffs/**/*.<yaml>",
    "handoffs/**/*.<yaml>",
    "docs/handoffs/**/*.<yaml>",
    "thoughts/handoffs/**/*.<yaml>",
    "thoughts/shared/handoffs/**/*.<yaml>",
)
_WORDS = ("handoff", "hand[-_]off", "handover", "hand[-_]over", "交接")
_NAMES = {
    "<handoff>": [f"*{word}*" for word in (*_WORDS, "next[-_]session", "continue[-_]here", "whats[-_]next")],
    "<folder>": [f"*{word}{plural}" for word in _WORDS for plural in ("", "s")],
    "<yaml>": ["yaml", "yml"],
}
_ANY_FOLDERS = "**"
_SUFFIXES = (".md", ".json", ".yaml", ".yml")

_SKIPPED_FOLDERS = frozenset(
    {"commands", "skills", "prompts", "agents", "template", "templates", "examples"}  # how to write one
    | {"archive", "archives", "archived", "old"}
    | {"vendor", "third_party", "node_modules", "venv", "git", "worktrees"}  # not this workspace's own
)
_SKIPPED_FILES = frozenset({"readme", "index", "agents", "claude", "gemini", "skill"})
_NOT_A_HANDOFF = "(?:template|example|guide|protocol|archived?)s?"
_ABOUT_HANDOFFS = re.compile(
    rf"""
      hand[-_]?(?:off|over)s? [-_. ] {_NOT_A_HANDOFF} $     # HANDOFF_TEMPLATE
    | ^ [_.]? {_NOT_A_HANDOFF} (?: $ | [-_. ] hand )        # _template, example-handoff
    | \. (?:prompt|agent|instructions) $                    # handoff.prompt
    """,
    re.VERBOSE,
)


class Position(NamedTuple):
    """How far the folders of a path have come along one place."""

    place: int
    part: int


Positions = frozenset[Position]


@dataclass(frozen=True)
class PlaceTable:
    """Matches a path one name at a time, so that a search enters only folders that can lead to a handoff."""

    places: tuple[tuple[str, ...], ...]

    @property
    def start(self) -> Positions:
        return self._past_wildcards({Position(place, 0) for place in range(len(self.places))})

    def enter(self, positions: Positions, folder: str) -> Positions:
        """Empty if no handoff can lie below the folder."""
        reached = set()
        for place, part in positions:
            parts = self.places[place]
            if parts[part] == _ANY_FOLDERS:
                reached.add(Position(place, part))
            elif part + 1 < len(parts) and _pattern(parts[part]).match(folder):
                reached.add(Position(place, part + 1))
        return self._past_wildcards(reached) if reached and not is_skipped_folder(folder) else frozenset()

    def place_of(self, positions: Positions, file: str) -> int | None:
        """The number of the first place that holds the file."""
        if not file.lower().endswith(_SUFFIXES) or _is_skipped_file(file):
            return None
        at_the_end = (place for place, part in positions if part + 1 == len(self.places[place]))
        return min(
            (place for place in at_the_end if _pattern(self.places[place][-1]).match(file)), default=None
        )

    def holds(self, path: str) -> bool:
        *folders, file = path.split("/")
        positions = self.start
        for folder in folders:
            positions = self.enter(positions, folder)
        return self.place_of(positions, file) is not None

    def mentions(self, name: str) -> bool:
        """True if a file or a link of this name could be a handoff, or lead to one."""
        if name.lower().endswith(_SUFFIXES):
            return any(_pattern(parts[-1]).match(name) for parts in self.places)
        folders = {part for parts in self.places for part in parts[:-1]} - {_ANY_FOLDERS, "*"}
        is_scratch_file = "." in name[1:]  # an editor's `.cart.py.swp` is not a tool's folder
        return not is_scratch_file and any(_pattern(part).match(name) for part in folders)

    def _past_wildcards(self, positions: set[Position]) -> Positions:
        """`**` may stand for no folder at all."""
        pending = list(positions)
        for place, part in pending:  # the list grows
            if self.places[place][part] == _ANY_FOLDERS:
                pending.append(Position(place, part + 1))
        return frozenset(pending)


@cache
def place_table(globs: tuple[str, ...] = ()) -> PlaceTable:
    """The usual places, followed by the user's own."""
    places = (f"{glob}/*" if glob.split("/")[-1] == _ANY_FOLDERS else glob for glob in (*_PLACES, *globs))
    return PlaceTable(tuple(tuple(place.split("/")) for place in places))


def is_skipped_folder(name: str) -> bool:
    """`_archive` counts as `archive`. `.agents` is a tool's folder, unlike `.claude/agents`."""
    return name != ".agents" and name.lower().lstrip("._") in _SKIPPED_FOLDERS


def _is_skipped_file(name: str) -> bool:
    stem = name.lower().rpartition(".")[0]
    is_macos_metadata = name.startswith("._")
    return is_macos_metadata or stem in _SKIPPED_FILES or bool(_ABOUT_HANDOFFS.search(stem))


@cache
def _pattern(part: str) -> re.Pattern[str]:
    globs = [part]
    for name, spellings in _NAMES.items():
        if name in part:
            globs = [part.replace(name, spelling) for spelling in spellings]
    return re.compile("|".join(map(fnmatch.translate, globs)), re.IGNORECASE)
