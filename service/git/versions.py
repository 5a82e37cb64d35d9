"""Which version of Git is needed: by Pickup, and by a repository that the installed Git refuses."""

import re

from service.errors import Problem

# An older Git ignores GIT_CONFIG_COUNT, through which a repository's programs are switched off.
OLDEST_GIT = (2, 31)

# By the names in Git's messages.
_NEEDS = {
    "compatobjectformat": "extensions.compatObjectFormat needs Git 2.45 or later",
    "refstorage": "reftable (extensions.refStorage) needs Git 2.45 or later",
    "relativeworktrees": "extensions.relativeWorktrees needs Git 2.48 or later",
    "submodulepathconfig": "extensions.submodulePathConfig needs Git 2.54 or later",
}
_MOST_NAMED = 5


def version_in(text: str) -> tuple[int, int] | None:
    """`text` is the output of `git version`, such as `git version 2.39.5 (Apple Git-154)`."""
    match = re.search(r"(\d+)\.(\d+)", text)
    return (int(match[1]), int(match[2])) if match else None


def too_old(version_text: str) -> Problem:
    """A Problem, and no mere trouble in a verdict, so that `--allow-unverified` cannot let it pass."""
    return Problem(
        "git_unreadable",
        f"Pickup needs Git {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or later, and PATH has {version_text[:100]}. "
        "It ignores the settings that keep a repository's own programs from running. Upgrade Git.",
    )


def unknown_format(stderr: str) -> str | None:
    """What a failed Git says it does not know about the repository. None for any other failure."""
    if listed := re.search(r"^fatal: unknown repository extensions? found:((?:\n\t.+)+)", stderr, re.M):
        return "; ".join(map(_need_of_extension, listed[1].split()[:_MOST_NAMED]))
    if "invalid value for 'extensions.refstorage': 'reftable'" in stderr:  # Git 2.44 knows only the key
        return _NEEDS["refstorage"]
    if setting := re.search(r"^error: invalid value for '(extensions\.\w+)'", stderr, re.M):
        return f"{setting[1]} needs a Git that knows its value"
    if version := re.search(r"^fatal: Expected git repo version <= \d+, found (\d+)", stderr, re.M):
        return f"core.repositoryFormatVersion={version[1]} needs a Git that knows that format"
    if "index uses sdir extension" in stderr:
        return "a sparse index needs Git 2.32 or later"
    return None


def _need_of_extension(name: str) -> str:
    return _NEEDS.get(name, f"extensions.{name[:100]} needs a Git that knows it")
