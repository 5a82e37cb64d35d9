"""Brings one checkout's status up to date by asking Git about only the paths that changed.

The caller must know that nothing else has changed: not the index, HEAD, the rules or any folder.
"""

from collections.abc import Callable
from dataclasses import replace

from service.facts.git import Trouble
from service.git.checkout import Checkout
from service.git.listing import Listing
from service.git.status import Status, read_status
from service.pathnames import ancestors
from service.watching.changed_files import MOST_FILES


def updated_status(
    earlier: Status, paths: set[str], checkout: Checkout, index: str | None, listing: Listing
) -> Status | None:
    """None if the result could differ from that of a full scan."""
    if not _can_be_updated(earlier, checkout):
        return None
    asked = _with_other_halves_of_renames(paths, earlier)
    if len(asked) > MOST_FILES:
        return None

    def is_asked(path: str) -> bool:
        # A file may stand where the index has a folder. Git then answers for all that the folder had.
        return not asked.isdisjoint(ancestors(path))

    flagged = tuple(entry for entry in listing.flagged if is_asked(entry.path))
    part = read_status(checkout, index, flagged, only=sorted(asked))
    if (part.branch, part.head) != (earlier.branch, earlier.head) or _has_unreadable_files(part):
        return None
    return _merged(earlier, part, is_asked)


def _can_be_updated(earlier: Status, checkout: Checkout) -> bool:
    # Where case is ignored, the kernel may report a file under another name than the index has for it.
    # In a sparse checkout, a file that appears changes the flags of the index.
    ignores_case = checkout.is_on("core.ignorecase")
    return not (ignores_case or checkout.is_sparse or _has_unreadable_files(earlier))


def _has_unreadable_files(status: Status) -> bool:
    """Only Git's warnings name these, and not always as it names a path elsewhere."""
    return any(trouble.cause == "unreadable_files" for trouble in status.troubles)


def _with_other_halves_of_renames(paths: set[str], earlier: Status) -> set[str]:
    """A rename is found by pairing a staged addition with a staged deletion, so Git must show them all."""
    halves = earlier.halves_of_renames
    is_touched = any(not paths.isdisjoint(ancestors(half)) for half in halves)
    return paths | halves if is_touched else paths


def _merged(earlier: Status, part: Status, is_asked: Callable[[str], bool]) -> Status:
    changes = {path: change for path, change in earlier.changes.items() if not is_asked(path)}
    seemingly_staged = {path: blob for path, blob in earlier.seemingly_staged.items() if not is_asked(path)}
    filtered = {path for trouble in earlier.troubles for path in trouble.paths if not is_asked(path)}
    filtered |= {path for trouble in part.troubles for path in trouble.paths}
    return replace(
        earlier,
        changes=changes | part.changes,
        troubles=[Trouble("filtered_files", paths=tuple(sorted(filtered)))] if filtered else [],
        seemingly_staged=seemingly_staged | part.seemingly_staged,
        ignored_files=earlier.ignored_files | part.ignored_files,
    )
