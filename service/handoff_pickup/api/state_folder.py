"""Make the state folder ready, also for a server that is started as another user than last time."""

import fcntl
import os
import stat
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from handoff_pickup.settings import FIRST_ROOT_FILE, Settings, SettingsError, default_state_dir

_DATABASE = "claims.sqlite"
_INDEX_COPIES = "indexes"


def with_own_state_folder(settings: Settings) -> Settings:
    """Take over the default folder if no root has yet. Of several that start at once, one gets it.

    Nothing is moved, so a server of an earlier version that still runs there sees the same claims.
    """
    home = settings.state_home
    if home is None or settings.state_dir != home:
        return settings
    try:
        os.makedirs(home, 0o700, exist_ok=True)
        folder = os.open(home, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            if not os.path.exists(note := os.path.join(home, FIRST_ROOT_FILE)):
                with open(f"{note}.new", "wb") as file:
                    file.write(os.fsencode(settings.root))
                    file.flush()
                    os.fsync(file.fileno())
                os.replace(f"{note}.new", note)
                os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        raise SettingsError(f"PICKUP_STATE_DIR cannot be made: {home}: {error.strerror}.") from None
    return replace(settings, state_dir=default_state_dir(home, settings.root))


def prepare_state_folder(settings: Settings) -> None:
    folder = Path(settings.state_dir or "")
    database = None if settings.database_url else folder / _DATABASE
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        if _is_open_to_all(folder):
            _share_contents(folder, database)
    except OSError as error:
        raise SettingsError(f"PICKUP_STATE_DIR cannot be made: {folder}: {error.strerror}.") from None
    if database:
        _refuse_another_users(database)


def _is_open_to_all(folder: Path) -> bool:
    """Tell whether any user could replace a file there, as in the image's volume but not in `/tmp`."""
    mode = folder.stat().st_mode
    return bool(mode & stat.S_IWOTH) and not mode & stat.S_ISVTX


def _share_contents(folder: Path, database: Path | None) -> None:
    """Let any user write the index copies and the database, whose mode its -wal and -shm files get."""
    with suppress(OSError):  # on a full disk the server still starts, and reports its store as down
        (folder / _INDEX_COPIES).mkdir(exist_ok=True)
        if database and not os.path.lexists(database):
            database.touch(exist_ok=False)
    _set_mode(folder / _INDEX_COPIES, 0o777)
    for suffix in ("", "-wal", "-shm"):
        _set_mode(folder / f"{_DATABASE}{suffix}", 0o666)


def _set_mode(path: Path, mode: int) -> None:
    """Change a mode, but never through a link, which another user could point at a private file."""
    with suppress(OSError):  # it is missing, a link, or another user's
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            if stat.S_ISDIR(status.st_mode) or status.st_nlink == 1:
                os.fchmod(descriptor, mode)
        finally:
            os.close(descriptor)


def _refuse_another_users(database: Path) -> None:
    try:
        owner = database.stat().st_uid
    except OSError:
        return
    if owner != os.getuid() and not os.access(database, os.R_OK | os.W_OK):
        raise SettingsError(
            f"{database} belongs to user {owner}, and user {os.getuid()} may not write it. "
            f"Give PICKUP_STATE_DIR and its files to user {os.getuid()}. In compose, start once with "
            f"PICKUP_USER={owner} instead, which opens the volume to every user."
        )
