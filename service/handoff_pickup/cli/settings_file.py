"""Reads and rewrites an agent's settings file, and removes one that Pickup made."""

import os
import secrets
import stat
from contextlib import suppress

from handoff_pickup.cli.hook_entry import Entry, with_entry, without_entry
from handoff_pickup.disk.files import open_regular

_BOM = "\ufeff"
# Pickup keeps no list of what it made. Instead, the end of a new file tells what to remove with it.
_END_OF_A_NEW_FILE = "\n"
_END_IF_THE_FOLDER_WAS_EMPTY = "\n\n"


def add_hook(path: str, entry: Entry) -> bool:
    """False if it was there already. Raises OSError or ValueError, and has then changed nothing."""
    old = _read(path)
    if old is None:
        _create(path, entry.as_whole_settings)
        return True
    bom = _BOM if old.startswith(_BOM) else ""
    new = bom + with_entry(old.removeprefix(_BOM), entry)
    if new != old:
        _write(path, new)
    return new != old


def remove_hook(path: str) -> bool:
    """False if it was not there. Raises as `add_hook` does."""
    old = _read(path)
    if old is None:
        return False
    bom = _BOM if old.startswith(_BOM) else ""
    new = bom + without_entry(old.removeprefix(_BOM))
    if new == old:
        return False
    was_made_here = not new.strip() and old.endswith(_END_OF_A_NEW_FILE)
    if not was_made_here:
        _write(path, new)
    elif os.path.islink(path):  # the link is the user's, and must still lead to settings
        _write(path, "{}\n")
    else:
        os.unlink(path)
        if new != _END_IF_THE_FOLDER_WAS_EMPTY:
            with suppress(OSError):  # it holds other files, or is a link
                os.rmdir(os.path.dirname(path))
    return True


def _read(path: str) -> str | None:
    try:
        with open_regular(os.path.realpath(path)) as file:
            return file.read().decode()
    except FileNotFoundError:
        if os.path.islink(path):
            raise ValueError("it is a link to a file that does not exist") from None
        return None


def _create(path: str, text: str) -> None:
    folder = os.path.dirname(path)
    if os.path.isdir(folder):
        _write(path, text + (_END_OF_A_NEW_FILE if os.listdir(folder) else _END_IF_THE_FOLDER_WAS_EMPTY))
        return
    os.mkdir(folder)
    try:
        _write(path, text + _END_OF_A_NEW_FILE)
    except (OSError, ValueError):
        os.rmdir(folder)
        raise


def _write(path: str, text: str) -> None:
    """All or nothing, through a link, and with the owner and permissions that the file had."""
    data, target = text.encode(), os.path.realpath(path)
    before = os.stat(target) if os.path.exists(target) else None
    if before and not os.access(target, os.W_OK):
        raise ValueError("it is read-only")
    temporary = f"{target}.{secrets.token_hex(4)}.tmp"
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if before else 0o666)
    try:
        with open(descriptor, "wb") as file:
            if before:
                with suppress(PermissionError):  # only root may give a file to another user
                    os.fchown(descriptor, before.st_uid, before.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(before.st_mode))
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
