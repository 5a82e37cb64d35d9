"""An inotify instance for a value that depends on the folders, and on whether certain files exist."""

from collections.abc import Callable

from inotify_simple import Event, flags

from service.watching.inotify import Inotify

_COMES_OR_GOES = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO


class NamedFilesInotify(Inotify):
    """A file whose name `matters` changes the layout when it comes or goes, as a folder does."""

    def __init__(self, matters: Callable[[str], bool]) -> None:
        super().__init__()
        self._matters = matters

    def _apply(self, event: Event) -> None:
        if event.mask & _COMES_OR_GOES and self._matters(event.name):
            event = event._replace(mask=event.mask | flags.ISDIR)
        super()._apply(event)
