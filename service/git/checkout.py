"""One checkout, opened so that Git writes nothing to it and runs nothing that it configures."""

import os
import tempfile
from dataclasses import dataclass
from typing import Any

from service.git.config import ATTRIBUTES_FILE, EXCLUDES_FILE, HostSettings, overrides_for, read_config
from service.git.folders import Boundary, GitFolders, find_folders
from service.git.process import Output
from service.git.runner import GitFailure, GitRunner
from service.watching.watch import Watch


@dataclass(frozen=True)
class Checkout:
    runner: GitRunner
    top: str
    folders: GitFolders
    config: dict[str, str]
    overrides: dict[str, str]
    is_sparse: bool

    @property
    def ignore_files(self) -> tuple[str, ...]:
        """Those outside the working tree."""
        return self.overrides[EXCLUDES_FILE], os.path.join(self.folders.common_dir, "info/exclude")

    @property
    def attribute_files(self) -> tuple[str, ...]:
        """Those outside the working tree."""
        return self.overrides[ATTRIBUTES_FILE], os.path.join(self.folders.common_dir, "info/attributes")

    def is_on(self, setting: str) -> bool:
        return self.config.get(setting, "false").lower() not in ("false", "no", "off", "0")

    def git(self, *arguments: str, index: str | None = None, **options: Any) -> Output:
        """`index` is a file to use instead of the real index. The options are those of `GitRunner.run`."""
        environment = _location(self.top, self.folders) | ({"GIT_INDEX_FILE": index} if index else {})
        if not self.is_sparse:
            environment |= _borrowing(self.folders.alternates)
            return self.runner.run(self.top, arguments, environment, self.overrides, **options)
        # Expanding a sparse index writes tree objects, so Git gets a scratch folder to write them to.
        with _scratch_folder() as scratch:
            environment |= _borrowing((*self.folders.alternates, self.folders.objects))
            environment["GIT_OBJECT_DIRECTORY"] = scratch
            return self.runner.run(self.top, arguments, environment, self.overrides, **options)

    def git_on_paths(self, *arguments: str, paths: list[str]) -> Output:
        """For `check-attr` and `check-ignore`, which are faster when they find no index to load."""
        # Without `./`, a name that starts with a colon would be read as pathspec magic.
        stdin = b"".join(os.fsencode(f"./{path}\0") for path in paths)
        no_index = os.path.join(self.folders.git_dir, "no such index")
        return self.git(*arguments, "-z", "--stdin", index=no_index, stdin=stdin, may_fail=True)


def open_checkout(
    top: str, runner: GitRunner, boundary: Boundary, host: HostSettings, watch: Watch
) -> Checkout:
    folders = find_folders(top, boundary, watch)
    config = read_config(runner, top, _location(top, folders))
    for source in config.sources:
        watch.file(source)
    if "://" in config.own.get("extensions.refstorage", ""):  # such as reftable:///elsewhere
        raise GitFailure("refs_elsewhere")
    overrides = overrides_for(config, top, boundary, host, watch)
    has_patterns = os.path.exists(os.path.join(folders.git_dir, "info/sparse-checkout"))
    return Checkout(
        runner, top, folders, config.values, overrides, has_patterns or "index.sparse" in config.values
    )


def _location(top: str, folders: GitFolders) -> dict[str, str]:
    # Given both, Git does not search for a repository. That search refuses one that another user owns.
    return {"GIT_DIR": folders.git_dir, "GIT_WORK_TREE": top}


def _borrowing(object_folders: tuple[str, ...]) -> dict[str, str]:
    if not object_folders:
        return {}
    escaped = (path.replace("\\", "\\\\").replace('"', '\\"') for path in object_folders)
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(f'"{path}"' for path in escaped)}


def _scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    try:
        return tempfile.TemporaryDirectory()
    except OSError:
        raise GitFailure("broken", "a sparse checkout needs a writable TMPDIR") from None
