"""Turns paths from outside (requests, prompts, handoffs, `.git` files) into paths inside the root."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from service.errors import Problem

HANDOFF_FOLDER = ".agent/handoff"
_DRIVE = re.compile(r"[A-Za-z]:(?:[/\\]|$)|\\\\")


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "\\")) or bool(_DRIVE.match(path))


def is_agent_path(path: str) -> bool:
    return "/.agent/" in f"/{path}"


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def ancestors(path: str) -> Iterator[str]:
    """The path itself, then each folder above it."""
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def below(path: str, folder: str) -> str | None:
    """What follows `folder` in `path`, both being a host's. Windows ignores case."""
    inner, outer = (posixpath.normpath(text.replace("\\", "/")).rstrip("/") + "/" for text in (path, folder))
    start = inner[: len(outer)]
    if start == outer or (_DRIVE.match(folder) and start.lower() == outer.lower()):
        return inner[len(outer) :].rstrip("/")
    return None


def real(path: str) -> str | None:
    """With every symbolic link resolved. The path need not exist."""
    try:
        return os.path.realpath(path, strict=True)
    except OSError:
        # At a link loop, realpath gives up and leaves the later links unresolved.
        resolved = os.path.realpath(path)
        return resolved if os.path.realpath(resolved) == resolved else None
    except ValueError:  # a NUL, or text that no file name can hold
        return None


@dataclass(frozen=True)
class Mount:
    root: str
    host_root: str | None = None
    confined: bool = True  # the command line follows a checkout wherever it leads
    setting: str = "PICKUP_HOST_ROOT"

    def allows(self, path: str) -> bool:
        return not self.confined or is_within(path, self.root)

    def name(self, path: str) -> str:
        return path[len(self.root) :].lstrip("/") or "." if is_within(path, self.root) else path

    def path(self, name: str) -> str:
        """The reverse of `name`. It checks nothing."""
        return self.root if name == "." else f"{self.root.rstrip('/')}/{name}"

    def find(self, path: str, base: str | None = None) -> str | None:
        """The real path that `path` means here, or None if that is outside the root."""
        if self.host_root and is_absolute(path) and (inner := below(path, self.host_root)) is not None:
            path = os.path.join(self.root, inner)
        elif _DRIVE.match(path):
            return None
        resolved = real(os.path.join(base or self.root, path))
        return resolved if resolved and self.allows(resolved) else None

    def locate(self, path: str, base: str | None = None) -> str:
        if found := self.find(path, base):
            return found
        unmapped = is_absolute(path) and not self.host_root
        hint = f" If it is a path on the host, set {self.setting}." if unmapped else ""
        raise Problem("outside_root", f"`{path[:300]}` leads outside the root.{hint}")
