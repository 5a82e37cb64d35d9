"""What the commits since another one did to files. All paths are relative to the working tree's top."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from service.files import read_small
from service.git.checkout import Checkout
from service.git.history import PLAIN_DIFF, PLAIN_LOG

_SHALLOW_FILE_BYTES = 16 * 1024 * 1024
_COMMIT_MARK = "/"  # no path in a repository can be this


class _Version(NamedTuple):
    """With the suffix, a new empty `HANDOFF.md` is not taken for a moved `__init__.py`."""

    blob: str
    suffix: str


def commit_named(checkout: Checkout, name: str) -> str | None:
    """The name goes to Git's standard input, where it cannot pass for an option."""
    if not name.isprintable():
        return None
    question = os.fsencode(f"{name}^{{commit}}\n")
    answer = checkout.git("cat-file", "--batch-check=%(objectname)", stdin=question).text
    return answer if answer.isalnum() else None  # otherwise "<name> missing" or "<name> ambiguous"


def merge_bases(checkout: Checkout, base: str, head: str) -> list[str]:
    """There are several where two branches have each merged the other."""
    return checkout.git("merge-base", "--all", base, head, may_fail=True).text.split()


def is_history_cut(checkout: Checkout, base: str, head: str) -> bool:
    """True if a shallow clone ends before the two commits' histories have met."""
    shallow_file = os.path.join(checkout.folders.common_dir, "shallow")
    ends = set((read_small(shallow_file, _SHALLOW_FILE_BYTES) or "").split())
    if not ends:
        return False
    return not ends.isdisjoint(checkout.git("rev-list", f"{base}...{head}", "--").text.split())


def written_files(checkout: Checkout, start: str, head: str) -> set[str]:
    """The files with new content. One that was deleted, only moved or only given a new mode is left out."""
    fields = checkout.git("diff-tree", "-r", "--raw", *PLAIN_DIFF, start, head, "--").fields
    before: set[_Version] = set()
    after: dict[str, _Version] = {}
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        _old_mode, _new_mode, old_blob, new_blob, status = header.split()
        suffix = os.path.splitext(path)[1].lower()
        before.add(_Version(old_blob, suffix))
        if status != "D":
            after[path] = _Version(new_blob, suffix)
    return {path for path, version in after.items() if version not in before}


def last_committed(checkout: Checkout, base: str, head: str, paths: Iterable[str]) -> set[str]:
    """Those of the paths that the newest commit to change any of them changed."""
    log = checkout.git(
        *("--literal-pathspecs", "log", f"--format=tformat:{_COMMIT_MARK}", "--date-order", *PLAIN_LOG),
        *("--name-only", "--root", "--no-follow", *PLAIN_DIFF),
        "-c",  # a merge changes a file only where it differs from every parent
        *(f"{base}..{head}", "--", *paths),
    )
    changed: set[str] = set()
    for field in log.fields:
        name = field.lstrip("\n")
        if name == _COMMIT_MARK and changed:
            break
        if name and name != _COMMIT_MARK:
            changed.add(name)
    return changed
