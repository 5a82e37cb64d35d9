"""When Git last wrote a ref or an object, by the times of its files. Git itself keeps only whole seconds."""

import os

from service.files import FileVersion, read_small, signature
from service.git.folders import GitFolders, loose_path


def head_files(folders: GitFolders) -> list[FileVersion]:
    """The files that say where HEAD is: HEAD itself, and the ref of its branch."""
    files = [signature(os.path.join(folders.git_dir, name)) for name in ("HEAD", "reftable/tables.list")]
    if ref := _ref_of_head(folders):
        files.append(_loose_ref(folders, ref) or signature(os.path.join(folders.common_dir, "packed-refs")))
    return [file for file in files if isinstance(file, FileVersion)]


def head_moved_ns(folders: GitFolders) -> int:
    """The latest time at which HEAD can have moved. A commit changes no file in the working tree."""
    return max((file.ctime_ns for file in head_files(folders)), default=0)


def head_written_ns(folders: GitFolders) -> int:
    """When HEAD or its branch was last written. Unlike `head_moved_ns`, packing or copying does not count."""
    ref = _ref_of_head(folders)
    loose_ref = _loose_ref(folders, ref) if ref else None
    return max(switched_ns(folders) or 0, loose_ref.mtime_ns if loose_ref else 0)


def switched_ns(folders: GitFolders) -> int | None:
    """When another branch or commit was last checked out. None with reftable, which has no such file."""
    is_reftable = os.path.exists(os.path.join(folders.git_dir, "reftable"))
    return None if is_reftable else _mtime_ns(os.path.join(folders.git_dir, "HEAD"))


def logged_ns(folders: GitFolders) -> int | None:
    """When the reflog of HEAD was last written."""
    return _mtime_ns(os.path.join(folders.git_dir, "logs/HEAD"))


def made_ns(folders: GitFolders, commit: str) -> int | None:
    """When the commit was written to this repository. None once it is packed."""
    return _mtime_ns(loose_path(folders.objects, commit))


def _ref_of_head(folders: GitFolders) -> str | None:
    head = (read_small(os.path.join(folders.git_dir, "HEAD")) or "").strip()
    is_branch = head.startswith("ref: refs/heads/") and ".." not in head and "\0" not in head
    return head.removeprefix("ref: ") if is_branch else None


def _loose_ref(folders: GitFolders, ref: str) -> FileVersion | None:
    found = signature(os.path.join(folders.common_dir, ref))
    return found if isinstance(found, FileVersion) else None


def _mtime_ns(path: str) -> int | None:
    found = signature(path)
    return found.mtime_ns if isinstance(found, FileVersion) else None
