"""Guards a look against the writes that the kernel does not report: through `mmap`, or another hard link."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from service import limits
from service.files import CLOCK_TICK_NS, content_digest, has_one_name, real
from service.git.scan import Scan
from service.pathnames import Rebase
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
