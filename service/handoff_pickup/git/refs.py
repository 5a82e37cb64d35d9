"""Tell when Git last wrote a ref or an object, by the times of its files. Git keeps only whole seconds."""

import os
from contextlib import suppress

from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.files import FileVersion
from handoff_pickup.git.checkout import GitFolders, loose_path


def head_files(folders: GitFolders) -> list[FileVersion]:
    """List the files that say where HEAD is: HEAD itself, and the ref of its branch."""
    files = [
        folders.disk.version(os.path.join(folders.git_dir, name)) for name in ("HEAD", "reftable/tables.list")
    ]
    if ref := _ref_of_head(folders):
        files.append(
            _loose_ref(folders, ref) or folders.disk.version(os.path.join(folders.common_dir, "packed-refs"))
        )
    return [file for file in files if file]


def head_moved_ns(folders: GitFolders) -> int:
    """Return the latest time at which HEAD can have moved. A commit changes no file in the working tree."""
    return max((file.ctime_ns for file in head_files(folders)), default=0)


def head_written_ns(folders: GitFolders) -> int:
    """Return when HEAD or its branch was last written. Packing or copying does not count here."""
    ref = _ref_of_head(folders)
    loose_ref = _loose_ref(folders, ref) if ref else None
    return max(switched_ns(folders) or 0, loose_ref.mtime_ns if loose_ref else 0)


def switched_ns(folders: GitFolders) -> int | None:
    """Return when another branch or commit was last checked out. Reftable has no file to tell that."""
    is_reftable = folders.disk.exists(os.path.join(folders.git_dir, "reftable"))
    return None if is_reftable else _mtime_ns(folders, os.path.join(folders.git_dir, "HEAD"))


def logged_ns(folders: GitFolders) -> int | None:
    """Return when the reflog of HEAD was last written."""
    return _mtime_ns(folders, os.path.join(folders.git_dir, "logs/HEAD"))


def is_detached(folders: GitFolders) -> bool:
    return _ref_of_head(folders) is None


def reset_ns(folders: GitFolders) -> int | None:
    """Return when HEAD was last reset, as a stash does too. A second reset from one commit leaves no time."""
    return _mtime_ns(folders, os.path.join(folders.git_dir, "ORIG_HEAD"))


def indexed_ns(folders: GitFolders) -> int:
    return _mtime_ns(folders, os.path.join(folders.git_dir, "index")) or 0


def loose_objects_since(folders: GitFolders, since_ns: int) -> dict[str, int]:
    """Return when each loose object was written, if that was later. Writing one again renews its time."""
    times = {
        prefix + os.path.basename(file): _mtime_ns(folders, file) or 0
        for prefix in folders.disk.subfolders(folders.objects)
        if len(prefix) == 2
        for file in _object_files(folders, prefix)
    }
    return {name: time for name, time in times.items() if time > since_ns}


def was_a_pack_reused(folders: GitFolders, since_ns: int) -> bool:
    """Tell whether a packed object was written again, which makes its pack younger than the pack's index."""
    if folders.disk.is_folder(os.path.join(folders.common_dir, "worktrees")):
        return False  # any of the worktrees may have done it
    packs = (file for file in _object_files(folders, "pack") if file.endswith(".pack"))
    return any(
        (_mtime_ns(folders, pack) or 0)
        > max(since_ns, _mtime_ns(folders, pack.removesuffix("pack") + "idx") or 0)
        for pack in packs
    )


def made_ns(folders: GitFolders, commit: str) -> int | None:
    """Return when the commit was written to this repository, or None once it is packed."""
    return _mtime_ns(folders, loose_path(folders.objects, commit))


def branch_in_head_file(git_dir: str, disk: Disk) -> str | None:
    head = (disk.read_small(os.path.join(git_dir, "HEAD")) or "").strip()
    is_branch = head.startswith("ref: refs/heads/") and ".." not in head and "\0" not in head
    return head.removeprefix("ref: refs/heads/") if is_branch else None


def _ref_of_head(folders: GitFolders) -> str | None:
    branch = branch_in_head_file(folders.git_dir, folders.disk)
    return branch and f"refs/heads/{branch}"


def _loose_ref(folders: GitFolders, ref: str) -> FileVersion | None:
    return folders.disk.version(os.path.join(folders.common_dir, ref))


def _mtime_ns(folders: GitFolders, path: str) -> int | None:
    file = folders.disk.version(path)
    return file.mtime_ns if file else None


def _object_files(folders: GitFolders, subfolder: str) -> list[str]:
    with suppress(OSError):
        return [entry.path for entry in folders.disk.entries(os.path.join(folders.objects, subfolder))]
    return []
