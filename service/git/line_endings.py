"""Notices a checkout that was made with `core.autocrlf`, and is now read without it.

Git for Windows sets that in the system configuration, which a container does not have.
"""

import os
from itertools import islice

from service.files import is_behind_link, read_small
from service.git.config import AUTOCRLF
from service.git.scan import Scan

# Every text file seems modified in such a checkout, so a few are enough to tell.
_SAMPLED_FILES = 20
_SAMPLED_BYTES = 4096


def seems_to_lack_autocrlf(scan: Scan) -> bool:
    """True if a modified file has CRLF where the index has LF, and nothing tells Git to convert it."""
    checkout = scan.checkout
    if AUTOCRLF in checkout.config or AUTOCRLF in checkout.overrides:
        return False
    modified = (path for path, change in scan.status.changes.items() if change.status == "modified")
    sample = [path for path in islice(modified, _SAMPLED_FILES) if _has_crlf(os.path.join(scan.top, path))]
    if not sample:
        return False
    entries = checkout.git("--literal-pathspecs", "ls-files", "-z", "--eol", "--", *sample).fields
    return any(entry.partition("\t")[0].split() == ["i/lf", "w/crlf", "attr/"] for entry in entries)


def _has_crlf(path: str) -> bool:
    return "\r\n" in (read_small(path, _SAMPLED_BYTES) or "") and not is_behind_link(path)
