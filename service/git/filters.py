"""Files that pass through a clean filter, such as LFS's.

Pickup runs no filter, so such a file differs from its blob even when it is unchanged.
"""

import os
import re

from service.files import status_of
from service.git.checkout import Checkout
from service.git.runner import batches
from service.pathnames import ancestors

_INDEX_STAT = re.compile(
    r"""
    ([^\0]*)\0                 # the path, as `ls-files -z --debug` prints it
    \ +ctime.*\n
    \ +mtime:\ (\d+):(\d+)\n   # seconds and nanoseconds
    .*\n .*\n                  # the device and inode, the owner
    \ +size:\ (\d+).*\n
    """,
    re.VERBOSE,
)


def filtered_among(checkout: Checkout, paths: list[str]) -> set[str]:
    # Most repositories have no attributes, and asking Git costs a process.
    if not paths or not _has_attributes(checkout, paths):
        return set()
    fields = checkout.git_on_paths("check-attr", "filter", paths=paths).fields
    pairs = zip(fields[::3], fields[2::3], strict=True)
    return {path.removeprefix("./") for path, value in pairs if value not in ("unspecified", "unset", "set")}


def _has_attributes(checkout: Checkout, paths: list[str]) -> bool:
    folders = {folder for path in paths for folder in ancestors(os.path.dirname(path))}
    in_tree = (os.path.join(checkout.top, folder, ".gitattributes") for folder in folders)
    return any(map(os.path.lexists, (*checkout.attribute_files, *in_tree)))


def untouched_among(checkout: Checkout, paths: set[str]) -> set[str]:
    """The files whose size and mtime are still what the real index has."""
    untouched = set()
    for batch in batches(sorted(paths)):
        output = checkout.git("--literal-pathspecs", "ls-files", "-z", "--debug", "--", *batch)
        for path, seconds, nanoseconds, size in _INDEX_STAT.findall(os.fsdecode(output.stdout)):
            status = status_of(os.path.join(checkout.top, path))
            if status and path in paths and _is_as_indexed(status, int(size), int(seconds), int(nanoseconds)):
                untouched.add(path)
    return untouched


def _is_as_indexed(status: os.stat_result, size: int, seconds: int, nanoseconds: int) -> bool:
    own_seconds, own_nanoseconds = divmod(status.st_mtime_ns, 10**9)
    has_whole_seconds = 0 in (own_nanoseconds, nanoseconds)  # as some copies and file shares keep them
    return (
        status.st_size % 2**32 == size  # the index has 32 bits for it
        and own_seconds == seconds
        and (own_nanoseconds == nanoseconds or has_whole_seconds)
    )
