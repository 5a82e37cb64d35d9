"""The folders of a working tree in which a change could alter `git status`."""

import os
from collections.abc import Iterator

from service.files import signature, subfolders
from service.git.checkout import Checkout
from service.git.listing import Listing
from service.pathnames import ancestors
from service.watching.watch import Watch

# Asking which folders are ignored costs a process for each level. Deeper ones are simply all watched.
_DEEPEST_ASKED = 32


def watch_working_tree(checkout: Checkout, listing: Listing, watch: Watch) -> None:
    rules = (listing.folders, *map(signature, checkout.ignore_files), checkout.config)
    watch.tree(checkout.top, rules, unignored_folders(checkout, listing))


def unignored_folders(checkout: Checkout, listing: Listing) -> Iterator[str]:
    """Yield each tracked or unignored folder before listing it, so that a watcher misses no new subfolder."""
    tracked = {
        parent for folder in listing.folders for parent in ancestors(folder)
    } | listing.submodules.keys()
    level = [""]
    while level:
        children = []
        for folder in level:
            path = os.path.join(checkout.top, folder)
            yield path
            names = subfolders(path)
            if folder and ".git" in names:  # it may not be a repository yet, as while `git init` runs
                yield os.path.join(path, ".git")
            children += [os.path.join(folder, name) for name in names if name not in (".git", ".agent")]
        unknown = [child for child in children if child not in tracked and child.count("/") < _DEEPEST_ASKED]
        ignored = _ignored_among(checkout, unknown)
        level = [child for child in children if child not in ignored]


def _ignored_among(checkout: Checkout, folders: list[str]) -> set[str]:
    if not folders:
        return set()
    ignored = checkout.git_on_paths("check-ignore", "--no-index", paths=folders).fields
    return {path.removeprefix("./") for path in ignored}
