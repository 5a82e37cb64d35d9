"""Reads the output of `git status --porcelain=v2 -z --branch --no-renames`. Nothing here runs Git."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from service.facts.git import Change, ChangeStatus

SUBMODULE_MODE = "160000"
# Git only warns about what it cannot read, and exits with 0.
_UNREADABLE = re.compile(
    r"""
    ^(?!warning:\ unable\ to\ access\ '/)  # an absolute path is one of the operator's files
    (?: [^'\n]*'(.*)'                      # warning: could not open directory 'docs/': ...
      | (.*) )                             # src/cart.py: ...
    :\ (?:Permission\ denied|Operation\ not\ permitted|Input/output\ error|Stale\ file\ handle
         |File\ name\ too\ long)$
    """,
    re.MULTILINE | re.VERBOSE,
)


class _Entry(NamedTuple):
    """The fields of a line about a tracked path, in Git's order."""

    line_type: str
    code: str  # two letters: the index against HEAD, and the disk against the index. A dot is "same".
    submodule_state: str
    head_mode: str
    index_mode: str
    disk_mode: str
    head_blob: str
    index_blob: str
    path: str


@dataclass(frozen=True)
class Porcelain:
    branch: str  # or "(detached)"
    head: str  # or "(initial)"
    changes: dict[str, Change]
    changed_content_only: frozenset[str]  # Git's only evidence for these is the content on the disk
    halves_of_renames: frozenset[str]  # the staged additions and deletions, if there are both
    ignored_files: tuple[str, ...]  # with `--ignored=matching`; none that lie in an ignored folder


def parse_porcelain(lines: list[str]) -> Porcelain:
    headers: dict[str, str] = {}
    changes: dict[str, Change] = {}
    entries: list[_Entry] = []
    ignored_files = []
    for line in lines:
        line_type, _, rest = line.partition(" ")
        if line_type == "#":
            name, _, value = rest.partition(" ")
            headers[name] = value
        elif line_type == "?":
            # After `git rm --cached`, a path is listed twice: as deleted, and then as untracked.
            changes[rest] = Change(rest, "modified" if rest in changes else "untracked")
        elif line_type == "!":
            if not rest.endswith("/"):
                ignored_files.append(rest)
        elif line_type == "u":
            path = line.split(" ", 10)[10]
            changes[path] = Change(path, "conflicted")
        else:
            entry = _Entry(*line.split(" ", 8))
            entries.append(entry)
            changes[entry.path] = _change(entry)
    for new, old in _renames(entries).items():
        changes[new] = replace(changes[new], status="renamed", renamed_from=old)
    content_only = frozenset(entry.path for entry in entries if _changed_content_only(entry))
    branch, head = headers["branch.head"], headers["branch.oid"]
    return Porcelain(branch, head, changes, content_only, _halves_of_renames(entries), tuple(ignored_files))


def _change(entry: _Entry) -> Change:
    status: ChangeStatus = "modified"
    if "D" in entry.code:
        status = "deleted"
    elif "A" in entry.code:
        status = "added"
    is_staged_apart = "." not in entry.code
    return Change(entry.path, status, staged=entry.index_blob if is_staged_apart else None)


def _changed_content_only(entry: _Entry) -> bool:
    return entry.code == ".M" and entry.index_mode == entry.disk_mode and entry.disk_mode != SUBMODULE_MODE


def _renames(entries: list[_Entry]) -> dict[str, str]:
    """The old path of each file that was added with the very content of a deleted one."""
    deleted = {entry.head_blob: entry.path for entry in entries if entry.code == "D."}
    renames = {}
    for entry in entries:
        if entry.code in ("A.", "AM", "AT") and entry.index_blob in deleted:
            renames[entry.path] = deleted.pop(entry.index_blob)
    return renames


def _halves_of_renames(entries: list[_Entry]) -> frozenset[str]:
    added = {entry.path for entry in entries if entry.code[0] == "A"}
    deleted = {entry.path for entry in entries if entry.code[0] == "D"}
    return frozenset(added | deleted if added and deleted else ())


def unreadable_paths(stderr: str) -> list[str]:
    return [quoted or bare for quoted, bare in _UNREADABLE.findall(stderr)]
