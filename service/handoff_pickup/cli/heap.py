"""Keeps a server's memory level on glibc, whose defaults suit a program with few threads."""

import os
import platform
import sys

_TUNABLES = "GLIBC_TUNABLES"
_HEAP_SETTINGS = (
    # Otherwise threads get heaps of their own, and each stays as large as its largest request made it.
    "glibc.malloc.arena_max=1",
    # Otherwise each thread holds on to small freed blocks, which split the heap into ever more pieces.
    "glibc.malloc.tcache_count=0",
)
# Marks the second start, and holds the user's own tunables meanwhile.
_USERS_TUNABLES = "_PICKUP_USERS_TUNABLES"


def restart_with_heap_settings() -> None:
    """glibc reads them only as a program starts, so this runs the command again, with the same process ID."""
    if _USERS_TUNABLES in os.environ:
        os.environ[_TUNABLES] = os.environ.pop(_USERS_TUNABLES)  # Git is not to inherit Pickup's settings
    elif platform.libc_ver()[0] == "glibc":
        users = os.environ.get(_TUNABLES, "")
        tunables = ":".join(filter(None, [*_HEAP_SETTINGS, users]))  # of two values, the later one counts
        environment = os.environ | {_TUNABLES: tunables, _USERS_TUNABLES: users}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)
