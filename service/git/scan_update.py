"""Brings a kept scan up to date after some files changed, or says that only a full scan can."""

import os
from collections.abc import Iterable
from dataclasses import replace

from service.facts.git import Trouble
from service.git.runner import GitFailure
from service.git.scan import Part, Scan
from service.git.status_update import updated_status
from service.pathnames import ancestors, is_within

# These change what Git says about other files.
_RULE_FILES = {".gitignore", ".gitattributes", ".gitmodules"}


def updated_scan(scan: Scan | Trouble, files: frozenset[str]) -> Scan | Trouble | None:
    """`files` are the absolute paths of all that changed since the scan. No folder may be among them."""
    if isinstance(scan, Trouble) or _has_failed_part(scan) or _plain_work_among(files, scan) != files:
        return None
    try:
        outer = _updated_part(scan.outer, {os.path.relpath(file, scan.top) for file in files})
    except GitFailure as failure:
        return failure.trouble if failure.trouble.cause == "timeout" else None
    return Scan.of(outer, scan.made_at) if outer else None


def ignored_files(scan: Scan | Trouble) -> frozenset[str]:
    """The absolute paths of files whose content makes no difference to the scan."""
    if isinstance(scan, Trouble):
        return frozenset()
    parts = scan.outer.with_all_inner()
    files = (os.path.join(part.checkout.top, path) for part in parts for path in part.status.ignored_files)
    return _plain_work_among(files, scan)


def _has_failed_part(scan: Scan) -> bool:
    parts = scan.outer.with_all_inner()
    return any(isinstance(inner, Trouble) for part in parts for inner in part.inner.values())


def _plain_work_among(files: Iterable[str], scan: Scan) -> frozenset[str]:
    """Leaves out what Git reads for its own purposes, and what lies outside the working tree."""
    git_folders = {
        folder
        for each in scan.checkouts.values()
        for folder in (each.folders.git_dir, each.folders.common_dir, *each.folders.alternates)
    }

    def is_plain_work(file: str) -> bool:
        if "/.git/" in file.removeprefix(scan.top) or any(is_within(file, each) for each in git_folders):
            return False
        return is_within(file, scan.top) and os.path.basename(file) not in _RULE_FILES

    return frozenset(filter(is_plain_work, files))


def _updated_part(part: Part, paths: set[str]) -> Part | None:
    """Each path goes to the innermost checkout that holds it."""
    inner = dict(part.inner)
    for folder, each in part.inner.items():
        below = {path.removeprefix(f"{folder}/") for path in paths if path.startswith(f"{folder}/")}
        if below and isinstance(each, Part):
            if (updated := _updated_part(each, below)) is None:
                return None
            inner[folder] = updated
    own = {path for path in paths if not _is_beyond(part, path)}
    if not own:
        return replace(part, inner=inner)
    status = updated_status(part.status, own, part.checkout, part.index_copy, part.listing)
    if status is None or (part.index_copy and not os.path.exists(part.index_copy)):  # it was evicted
        return None
    return replace(part, status=status, inner=inner)


def _is_beyond(part: Part, path: str) -> bool:
    """True inside a submodule or a nested repository, which this checkout's Git does not enter."""
    folders = ancestors(os.path.dirname(path))
    return any(folder in part.inner or folder in part.listing.submodules for folder in folders)
