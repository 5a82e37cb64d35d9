"""Turns paths from outside (requests, prompts, handoffs, `.git` files) into paths inside the root."""

import os
import re
from dataclasses import dataclass

from handoff_pickup.disk.files import real
from handoff_pickup.errors import Problem
from handoff_pickup.pathnames import below, is_absolute, is_windows_path, is_within

_SHOWN_BYTE = re.compile(r"\\x([0-9a-f]{2})")


@dataclass(frozen=True)
class Mount:
    root: str
    host_root: str | None = None
    confined: bool = True  # False for the command line, which follows a checkout wherever it leads
    setting: str = "PICKUP_HOST_ROOT"  # the variable that an error tells the user to set
    handoff_globs: tuple[str, ...] = ()  # the user's own places for handoffs

    def allows(self, path: str) -> bool:
        return not self.confined or is_within(path, self.root)

    def name(self, path: str) -> str:
        """How users see a real path: relative to the root, which is `.`."""
        if not is_within(path, self.root):
            return path
        return path.removeprefix(self.root).lstrip("/") or "."

    def path(self, name: str) -> str:
        """The reverse of `name`. It checks nothing."""
        return self.root if name == "." else os.path.join(self.root, name)

    def find(self, path: str, base: str | None = None) -> str | None:
        """Return the real path that `path` means here, or None if that is outside the root.

        A name may be spelt as an answer shows it, with each byte that is not UTF-8 or not printable in hex.
        """
        found = self._find_as_spelt(path, base)
        if "\\x" not in path or (found and os.path.lexists(found)):
            return found
        return self._find_as_spelt(
            _SHOWN_BYTE.sub(lambda byte: os.fsdecode(bytes.fromhex(byte[1])), path), base
        )

    def _find_as_spelt(self, path: str, base: str | None) -> str | None:
        if self.host_root and is_absolute(path) and (inner := below(path, self.host_root)) is not None:
            path = os.path.join(self.root, inner)
        elif is_windows_path(path):
            return None
        resolved = real(os.path.join(base or self.root, path))
        return resolved if resolved and self.allows(resolved) else None

    def locate(self, path: str, base: str | None = None) -> str:
        """Like `find`, but a path outside the root is an error."""
        if found := self.find(path, base):
            return found
        unmapped = is_absolute(path) and not self.host_root
        hint = f" If it is a path on the host, set {self.setting}." if unmapped else ""
        raise Problem("outside_root", f"`{path[:300]}` leads outside the root.{hint}")


def unreadable(path: str) -> Problem:
    return Problem(
        "unreadable",
        f"`{path[:300]}` is not readable. Run Pickup as a user who may read it. "
        "In compose, set PICKUP_USER=$(id -u):$(id -g).",
    )
