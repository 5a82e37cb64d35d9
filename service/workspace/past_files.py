"""Whether a repository's history ever held one of some files."""

import os
import re
import threading
from collections.abc import Hashable, Iterable

from cachetools import LRUCache, cached

from service.files import signature
from service.git.checkout import Checkout
from service.git.runner import none_if_git_fails
from service.git.scan import Scan


def may_have_held(scan: Scan, workspace: str, paths: Iterable[str]) -> bool:
    """The paths may start at any folder of the workspace. True too if a partial clone cannot tell."""
    head, folder = scan.status.head, os.path.relpath(workspace, scan.top)
    start = "" if folder == "." else f"{_escaped(folder)}/"
    patterns = tuple(f":(glob){start}**/{_escaped(path)}" for path in sorted(paths) if path.isprintable())
    if not head or not patterns:
        return False
    return none_if_git_fails(lambda: _has_a_commit(scan.checkout, head, patterns)) is not False


def _escaped(path: str) -> str:
    return re.sub(r"[\\*?\[]", r"\\\g<0>", path.replace("../", ""))


def _history_key(checkout: Checkout, head: str, patterns: tuple[str, ...]) -> Hashable:
    """The history of a commit changes only when a shallow clone is deepened."""
    common_dir = checkout.folders.common_dir
    return common_dir, head, patterns, signature(os.path.join(common_dir, "shallow"))


@cached(LRUCache(256), key=_history_key, lock=threading.Lock())  # it may walk the whole history
def _has_a_commit(checkout: Checkout, head: str, patterns: tuple[str, ...]) -> bool:
    request = "".join(f"{line}\n" for line in (head, "--", *patterns))
    return bool(checkout.git("rev-list", "--max-count=1", "--stdin", stdin=os.fsencode(request)).text)
