"""Finds a working tree's Git folders, and opens it with everything that could run switched off."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from service.files import read_small, real, status_of
from service.git.runner import GitFailure, GitRunner, Output
from service.pathnames import ancestors
from service.watching.watch import Watch
from service.workspace.paths import Mount

# Git opens these by name, so a link among them could lead it out of the root.
_GIT_FILES = ("HEAD", "index", "config", "objects", "objects/pack", "refs", "packed-refs", "reftable", "info")
_LOCAL_SCOPES = ("local", "worktree")
_MOST_ALTERNATES = 20


@dataclass(frozen=True)
class Checkout:
    runner: GitRunner
    top: str
    git_dir: str
    common_dir: str
    environment: dict[str, str]
    overrides: dict[str, str] = field(default_factory=dict)
    config: dict[str, str] = field(default_factory=dict)
    ignore_files: tuple[str, ...] = ()
    attribute_files: tuple[str, ...] = ()
    sparse: bool = False

    def git(self, *arguments: str, index: str | None = None, **options: Any) -> Output:
        environment = self.environment | ({"GIT_INDEX_FILE": index} if index else {})
        return self.runner.run(self.top, arguments, environment, self.overrides, **options)

    def git_on_paths(self, *arguments: str, paths: list[str]) -> Output:
        """For `check-attr` and `check-ignore`, which are faster for not loading the index."""
        stdin = b"".join(os.fsencode(f"./{path}\0") for path in paths)  # `./` disarms a leading colon
        no_index = os.path.join(self.git_dir, "no such index")
        return self.git(*arguments, "-z", "--stdin", index=no_index, stdin=stdin, may_fail=True)


def find_top(workspace: str, watch: Watch) -> str | None:
    for folder in ancestors(workspace):
        marker = os.path.join(folder, ".git")
        watch.file(marker)
        if os.path.lexists(marker):
            return folder
    return None


@contextmanager
def open_checkout(
    top: str, runner: GitRunner, mount: Mount, excludes: str | None, watch: Watch
) -> Iterator[Checkout]:
    git_dir, common_dir = _git_folders(top, mount, watch)
    objects = os.path.join(common_dir, "objects")
    alternates = _alternates(objects, mount)
    # Naming both folders also spares the search that refuses another user's repository.
    environment = {"GIT_DIR": git_dir, "GIT_WORK_TREE": top}
    listed = runner.run(top, ["config", "-z", "--list", "--show-scope", "--show-origin"], environment, {})
    config, operators = _read_config(listed.fields, top, watch)
    overrides = _disarming(config)
    if excludes:
        operators["core.excludesfile"] = excludes
    for key, name in (("core.excludesfile", "ignore"), ("core.attributesfile", "attributes")):
        own = config.get(key) and mount.find(os.path.expanduser(config[key]), top)
        overrides[key] = own or os.path.join(top, os.path.expanduser(operators.get(key, _user_file(name))))
        watch.file(overrides[key])
    ignore_files = (overrides["core.excludesfile"], os.path.join(common_dir, "info/exclude"))
    attribute_files = (overrides["core.attributesfile"], os.path.join(common_dir, "info/attributes"))
    sparse = os.path.exists(os.path.join(git_dir, "info/sparse-checkout")) or "index.sparse" in config
    with ExitStack() as stack:
        if sparse:  # expanding a sparse index writes tree objects
            try:
                environment["GIT_OBJECT_DIRECTORY"] = stack.enter_context(tempfile.TemporaryDirectory())
            except OSError:
                raise GitFailure("broken", "a sparse checkout needs a writable TMPDIR") from None
            alternates.append(objects)
        if alternates:
            quoted = (path.replace("\\", "\\\\").replace('"', '\\"') for path in alternates)
            environment["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = ":".join(f'"{path}"' for path in quoted)
        yield Checkout(
            runner,
            top,
            git_dir,
            common_dir,
            environment,
            overrides,
            config,
            ignore_files,
            attribute_files,
            sparse,
        )


def _inside(path: str, base: str, mount: Mount) -> str:
    if found := mount.find(path, base):
        return found
    raise GitFailure("outside_root")


def _git_folders(top: str, mount: Mount, watch: Watch) -> tuple[str, str]:
    if not mount.allows(top):
        raise GitFailure("outside_root")
    watch.folder(top)
    git_dir = _inside(".git", top, mount)
    if not os.path.isdir(git_dir):
        pointer = read_small(git_dir) or ""
        if not pointer.startswith("gitdir:"):
            raise GitFailure("broken", ".git is neither a folder nor a readable pointer to one")
        git_dir = _inside(pointer.removeprefix("gitdir:").strip(), top, mount)
    watch.file(git_dir)
    watch.folder(git_dir)
    common = read_small(os.path.join(git_dir, "commondir"))
    common_dir = _inside(common.strip(), git_dir, mount) if common else git_dir
    for folder in {git_dir, common_dir}:
        for name in _GIT_FILES:
            path = os.path.join(folder, name)
            try:
                status = status_of(path)
            except PermissionError:
                raise GitFailure("unreadable_files", ".git") from None
            if status and os.path.islink(path) and not mount.allows(real(path) or "/"):
                raise GitFailure("outside_root")
            if status and name in ("index", "config", "HEAD", "objects") and not os.access(path, os.R_OK):
                raise GitFailure("unreadable_files", f".git/{name}")
        for name in (".", "info", "reftable", "objects/pack", "refs"):
            watch.folder(os.path.join(folder, name))
    watch.file(common_dir)
    watch.branches(os.path.join(common_dir, "refs/heads"))
    return git_dir, common_dir


def _alternates(objects: str, mount: Mount) -> list[str]:
    """Borrowed object folders. Git would follow them anywhere, and cannot follow a host path."""
    folders = [objects]
    for folder in folders:
        for line in (read_small(os.path.join(folder, "info/alternates")) or "").splitlines():
            if line.startswith('"') or len(folders) > _MOST_ALTERNATES:
                raise GitFailure("outside_root")
            if line and not line.startswith("#") and (found := _inside(line, folder, mount)) not in folders:
                folders.append(found)
    return folders[1:]


def _user_file(name: str) -> str:
    return os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", name)


def _read_config(fields: list[str], top: str, watch: Watch) -> tuple[dict[str, str], dict[str, str]]:
    """The values in force, with paths only as the repository gives them; and the operator's values."""
    config: dict[str, str] = {}
    operators: dict[str, str] = {}
    files = {os.environ.get("GIT_CONFIG_GLOBAL") or os.path.expanduser("~/.gitconfig"), _user_file("config")}
    for scope, origin, setting in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        if not origin.startswith("file:"):
            continue
        key, _, value = setting.partition("\n")
        file = os.path.join(top, origin.removeprefix("file:"))
        files.add(file)
        if key.startswith("include") and key.endswith(".path"):
            files.add(os.path.join(os.path.dirname(file), os.path.expanduser(value)))
        if scope not in _LOCAL_SCOPES and key in ("core.excludesfile", "core.attributesfile"):
            operators[key] = value or os.devnull
        else:
            config[key] = value
    for file in files:
        watch.file(file)
    return config, operators


def _disarming(config: dict[str, str]) -> dict[str, str]:
    """Filters and hooks have names of the repository's choosing, so each is switched off by name."""
    overrides: dict[str, str] = {}
    for key in config:
        driver = key.rpartition(".")[0]
        if driver.startswith("filter."):
            overrides |= {f"{driver}.{step}": "" for step in ("clean", "smudge", "process")}
            overrides[f"{driver}.required"] = "false"
        elif driver.startswith("hook."):
            overrides[f"{driver}.enabled"] = "false"
    return overrides
