"""What is uncommitted in one checkout, including what `git status` is told to overlook."""

import os
import re
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from service.facts.git import Change, ChangeStatus, Trouble
from service.files import content_digest, is_behind_link, status_of
from service.git.checkout import Checkout
from service.git.index import Flagged, Listing
from service.git.runner import GitFailure
from service.pathnames import ancestors, is_agent_path

_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--untracked-files=all"),
    "--no-renames",  # both names count, and finding renames needs blobs that a partial clone lacks
    "--ignore-submodules=dirty",  # Git would enter them with their own configuration; we do, without
)
_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}
# Git only warns about what it cannot read, and exits with 0. Absolute paths are the operator's files.
_UNREADABLE = re.compile(
    r"^(?!warning: unable to access '/)(?:[^'\n]*'(.*)'|(.*)): "
    r"(?:Permission denied|Operation not permitted|Input/output error|Stale file handle|File name too long)$",
    re.MULTILINE,
)
_INDEX_STAT = re.compile(r"([^\0]*)\0 +ctime.*\n +mtime: (\d+):(\d+)\n.*\n.*\n +size: (\d+).*\n")
_PATHS_PER_CALL = 300


@dataclass(frozen=True)
class Status:
    branch: str | None
    head: str | None
    changes: dict[str, Change]
    operations: list[str]
    troubles: list[Trouble]


def batches(paths: list[str]) -> Iterator[list[str]]:
    remaining = iter(paths)
    while batch := list(islice(remaining, _PATHS_PER_CALL)):
        yield batch


def read_status(checkout: Checkout, index: str | None, listing: Listing) -> Status:
    output = checkout.git(*_STATUS, index=index)
    headers: dict[str, str] = {}
    changes: dict[str, Change] = {}
    only_on_disk: list[str] = []  # Git's only evidence is the file's content
    deleted_blobs: dict[str, str] = {}
    added_blobs: dict[str, str] = {}
    for entry in output.fields:
        if entry.startswith("# "):
            name, _, headers[name] = entry[2:].partition(" ")
        elif entry.startswith("? "):
            changes[entry[2:]] = Change(entry[2:], "modified" if entry[2:] in changes else "untracked")
        elif entry.startswith("u "):
            path = entry.split(" ", 10)[10]
            changes[path] = Change(path, "conflicted")
        else:
            _, code, _, _, index_mode, disk_mode, head_blob, index_blob, path = entry.split(" ", 8)
            status: ChangeStatus = "deleted" if "D" in code else "added" if "A" in code else "modified"
            # What is staged is content of its own only if the disk has moved on from it.
            changes[path] = Change(path, status, "" if "." in code else f"{index_blob}+")
            if code == ".M" and index_mode == disk_mode != "160000":
                only_on_disk.append(path)
            elif code == "D.":
                deleted_blobs[head_blob] = path
            elif code[0] == "A":
                added_blobs[path] = index_blob
    for path, blob in added_blobs.items():
        if blob in deleted_blobs and changes[path].status == "added":
            changes[path] = replace(changes[path], status="renamed", renamed_from=deleted_blobs.pop(blob))

    unreadable = [quoted or bare for quoted, bare in _UNREADABLE.findall(output.stderr)]
    hidden = {change.path: change for change in _hidden_changes(checkout, listing.flagged, unreadable)}
    changes = hidden | changes
    suspects = only_on_disk + [path for path in hidden if changes[path].kind == "hidden"]
    filtered = _filtered(checkout, [path for path in suspects if not is_agent_path(path)])
    for path in _matching_index(checkout, filtered):
        filtered.remove(path)
        del changes[path]

    changes = {path: change for path, change in changes.items() if not is_agent_path(path)}
    deadline = time.monotonic() + checkout.runner.timeout_seconds
    doubts = set(only_on_disk)
    for path, change in changes.items():
        if time.monotonic() > deadline:
            raise GitFailure("too_many_files")
        try:
            change = replace(change, digest=change.digest + _digest(checkout.top, change))
        except OSError:
            unreadable.append(path)
            change = replace(change, kind="doubtful" if path in doubts else change.kind)
        changes[path] = replace(change, kind="doubtful") if path in filtered else change

    troubles = []
    if unreadable := [path for path in unreadable if not is_agent_path(path)]:
        troubles.append(Trouble("unreadable_files", paths=tuple(sorted(set(unreadable)))))
    if filtered:
        troubles.append(Trouble("filtered_files", paths=tuple(sorted(filtered))))
    branch, head = headers["branch.head"], headers["branch.oid"]
    if branch == "(unknown)" or (head == "(initial)" and branch.startswith("(")):
        raise GitFailure("broken", "HEAD cannot be resolved")
    return Status(
        branch=None if branch == "(detached)" else branch,
        head=None if head == "(initial)" else head,
        changes=changes,
        operations=_operations(checkout, changes),
        troubles=troubles,
    )


def _digest(top: str, change: Change) -> str:
    path = os.path.join(top, change.path)
    is_gone = change.status == "deleted" or (change.status != "untracked" and is_behind_link(path))
    status = None if is_gone else status_of(path)
    return content_digest(path, status) if status else "deleted"


def _operations(checkout: Checkout, changes: dict[str, Change]) -> list[str]:
    found = [name for file, name in _OPERATIONS.items() if os.path.lexists(f"{checkout.git_dir}/{file}")]
    if checkout.config.get("extensions.refstorage") == "reftable":  # there, these two are not files
        for ref in ("CHERRY_PICK_HEAD", "REVERT_HEAD"):
            if checkout.git("rev-parse", "-q", "--verify", ref, may_fail=True).stdout:
                found.append(_OPERATIONS[ref])
    if not found and os.path.lexists(f"{checkout.git_dir}/sequencer"):  # between the commits of a series
        found.append("cherry-pick/revert")
    if any(change.status == "conflicted" for change in changes.values()):
        found.append("conflicts")
    return found


def _hidden_changes(
    checkout: Checkout, flagged: tuple[Flagged, ...], unreadable: list[str]
) -> Iterator[Change]:
    """Compares the `assume-unchanged` and `skip-worktree` files ourselves."""
    is_sparse = checkout.config.get("core.sparsecheckout", "false").lower() not in ("false", "no", "off", "0")
    real_folders: dict[str, bool] = {}
    to_hash: dict[str, str] = {}
    for entry in flagged:
        path = os.path.join(checkout.top, entry.path)
        folder = os.path.dirname(path)
        if folder not in real_folders:
            real_folders[folder] = os.path.isdir(folder) and not is_behind_link(path)
        try:
            status = status_of(path) if real_folders[folder] else None
        except PermissionError:
            unreadable.append(entry.path)
            continue
        if status is None:
            if not (is_sparse and entry.skip_worktree):
                yield Change(entry.path, "deleted", kind="hidden")
        elif stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
            to_hash[entry.path] = entry.blob
        elif not stat.S_ISLNK(status.st_mode) or entry.mode != "120000" or _link_moved(checkout, entry):
            yield Change(entry.path, "modified", kind="hidden")
    for batch in batches(list(to_hash)):
        for path, blob in zip(batch, checkout.git("hash-object", "--", *batch).text.split(), strict=True):
            if blob != to_hash[path]:
                yield Change(path, "modified", kind="hidden")


def _link_moved(checkout: Checkout, entry: Flagged) -> bool:
    target = os.fsencode(os.readlink(os.path.join(checkout.top, entry.path)))
    return checkout.git("hash-object", "--stdin", stdin=target).text != entry.blob


def _filtered(checkout: Checkout, paths: list[str]) -> set[str]:
    """With its clean filter off, a file such as LFS's differs from its blob even when it is unchanged."""
    folders = {folder for path in paths for folder in ancestors(os.path.dirname(path))}
    files = [
        *(os.path.join(checkout.top, each, ".gitattributes") for each in folders),
        *checkout.attribute_files,
    ]
    # Most repositories have no attributes, and asking Git costs a process.
    if not paths or not any(map(os.path.lexists, files)):
        return set()
    fields = checkout.git_on_paths("check-attr", "filter", paths=paths).fields
    pairs = zip(fields[::3], fields[2::3], strict=True)
    return {path.removeprefix("./") for path, value in pairs if value not in ("unspecified", "unset", "set")}


def _matching_index(checkout: Checkout, paths: set[str]) -> list[str]:
    """The files whose size and mtime are what the real index has."""
    matching = []
    for batch in batches(sorted(paths)):
        output = checkout.git("--literal-pathspecs", "ls-files", "-z", "--debug", "--", *batch)
        for path, seconds, nanoseconds, size in _INDEX_STAT.findall(os.fsdecode(output.stdout)):
            status = status_of(os.path.join(checkout.top, path))
            if status and path in paths and status.st_size % 2**32 == int(size):
                whole, fraction = divmod(status.st_mtime_ns, 10**9)
                # Some copies and file shares keep whole seconds only.
                if whole == int(seconds) and (
                    fraction == int(nanoseconds) or 0 in (fraction, int(nanoseconds))
                ):
                    matching.append(path)
    return matching
