"""Keeps the list of workspaces for `handoff=auto`, which changes when a handoff's file comes or goes."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from service.settings import Settings
from service.watching.cache import Policy, ScanCache
from service.workspace.discovery import Workspaces, discover_with_auto
from service.workspace.paths import Mount
from service.workspace.place_table import place_table

if TYPE_CHECKING:
    from service.watching.inotify import Inotify

_BYTES_PER_NAME = 200


class FoundWorkspaces:
    def __init__(self, settings: Settings, wait_seconds: float, *, is_watching: bool) -> None:
        self._depth = settings.discovery_depth
        self._inotify = _open_inotify(settings.handoff_globs) if is_watching else None
        self._cache: ScanCache[None, Workspaces] = ScanCache(
            self._inotify,
            wait_seconds,
            Policy(lambda found: _BYTES_PER_NAME * len(found.possible), layout_only=True),
        )

    def get(self, mount: Mount) -> Workspaces:
        return self._cache.get(None, partial(discover_with_auto, mount, self._depth))

    def take_in_events(self) -> None:
        if self._inotify:
            self._inotify.drain()

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()


def _open_inotify(globs: tuple[str, ...]) -> "Inotify | None":
    """None when the user's inotify instances are used up. Every request then walks."""
    from service.watching.named_files import NamedFilesInotify  # it can be imported only on Linux

    with suppress(OSError):
        return NamedFilesInotify(place_table(globs).mentions)
    return None
