"""Guards a look against the writes that the kernel does not report: through `mmap`, or another hard link."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache

from service import limits
from service.facts.git import Change
from service.files import CLOCK_TICK_NS, content_digest, has_one_name, open_regular, real
from service.git.filters import filtered_among
from service.git.hidden import read_hidden
from service.git.listing import Flagged
from service.git.scan import Scan
from service.pathnames import Rebase, is_agent_path
from service.watching.rechecks import plan_rechecks
from service.workspace.locate import Located


def files_to_recheck(located: Located, scan: Scan, workspace: str) -> list[str]:
    """Lists the task's files and, where there are few to ask about, the others that have a hard link."""
    changed = list(map(Rebase(scan.top, workspace), scan.status.changes))
    paths = {*located.files, *located.task.select(changed)}
    for top, listing in scan.listings.items():
        paths.update(listing.of_task(located.task, top, workspace))
    for top, others in [(workspace, changed), *((top, each.paths) for top, each in scan.listings.items())]:
        if len(others) <= limits.FILES_ASKED_FOR_LINKS:
            linked = (path for path in others if not has_one_name(f"{top}/{path}"))
            paths.update(map(Rebase(top, workspace), linked))
    return real_paths(paths, workspace)


def with_unstamped_edits(scan: Scan, located: Located, workspace: str) -> Scan:
    """Add the edits to the task's newest files that moved no time, which Git cannot see."""
    found = {}
    for top, listing in scan.listings.items():
        files = real_paths(listing.of_task(located.task, top, workspace), workspace)
        clean = (file for file in files if file.removeprefix(f"{scan.top}/") not in scan.status.changes)
        flagged = {entry.path for entry in listing.flagged}
        suspects = []
        for file in (each.path for each in plan_rechecks(clean) if each.checksum is not None):
            path = file.removeprefix(f"{top}/")
            if path not in flagged and not _has_the_bytes_of(file, blob := listing.blob_of(path)):
                suspects.append(Flagged(path, "100644", blob))
        checkout = scan.checkouts[top]
        edited = list(read_hidden(checkout, tuple(suspects)).changes)  # line endings may explain the others
        for path in set(edited) - filtered_among(checkout, edited):
            with suppress(OSError):  # it has changed again, which the next look will see
                file, name = f"{top}/{path}", Rebase(top, scan.top)(path)
                found[name] = Change(name, "modified", content_digest(file, os.lstat(file)))
    work = {path: change for path, change in found.items() if not is_agent_path(path)}
    return replace(scan, status=replace(scan.status, changes=scan.status.changes | work)) if work else scan


def _has_the_bytes_of(file: str, blob: str) -> bool:
    with suppress(OSError), open_regular(file) as opened:
        header = b"blob %d\0" % os.fstat(opened.fileno()).st_size
        digest = hashlib.file_digest(
            opened, lambda: hashlib.new("sha1" if len(blob) == 40 else "sha256", header)
        )
        return digest.hexdigest() == blob
    return True


def real_paths(paths: Iterable[str], workspace: str) -> list[str]:
    """Makes the paths absolute. It leaves out those behind a linked folder, which may lead anywhere."""
    is_real = cache(lambda folder: real(folder) == folder)
    absolute = (os.path.normpath(f"{workspace}/{path}") for path in paths)
    return [path for path in absolute if is_real(os.path.dirname(path))]


def was_written_since(scan: Scan, path: str) -> bool:
    """Tells whether the file may no longer be as the scan found it. `path` is absolute."""
    change = scan.status.changes.get(path.removeprefix(scan.top).lstrip("/"))
    with suppress(OSError):
        status = os.lstat(path)
        if change is None:
            return status.st_ctime_ns > scan.made_at * 1e9 - CLOCK_TICK_NS
        if change.content not in ("", "deleted") and not change.content.startswith("folder"):
            return content_digest(path, status) != change.content
    return False
