"""Finds the handoff for a session's folder, and gets the verdict on it here or from a service."""

import os
from collections.abc import Mapping
from datetime import datetime

from handoff_pickup.cli.hook_place import Place
from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.mount import Mount
from handoff_pickup.errors import Problem
from handoff_pickup.git.checkout import find_top
from handoff_pickup.pathnames import ancestors, is_within
from handoff_pickup.redaction import printable
from handoff_pickup.settings import Settings, SettingsError, load_settings
from handoff_pickup.verdict.session_start import (
    CONTINUING_SOURCES,
    Announcement,
    announce,
    not_checked,
)
from handoff_pickup.workspace.places import candidates
from handoff_pickup.workspace.resolve import latest_of
from handoff_pickup.workspace.snapshots import snapshot_files


def check_at_session_start(event: Mapping[str, object]) -> Announcement | None:
    if event.get("source") in CONTINUING_SOURCES:
        return None
    folder = event.get("cwd") or "."
    if not isinstance(folder, str) or not os.path.isdir(folder):
        return not_checked("The `cwd` in the hook's input is not a folder.")
    try:
        return _check(os.path.realpath(folder), load_settings(os.environ))
    except (Problem, SettingsError) as error:
        return not_checked(printable(str(error)))


def _check(folder: str, settings: Settings) -> Announcement | None:
    """Each way of checking is imported only if it is taken."""
    workspace = _nearest_workspace(folder, settings)
    if workspace is None:
        return None
    place, service_failure = Place(folder, workspace), None
    if url := os.environ.get("PICKUP_URL", "").strip():
        from handoff_pickup.cli.hook_remote import from_service_in_time

        try:
            return from_service_in_time(url, settings.token, place)
        except Problem as problem:
            service_failure = printable(f"It was checked without the service. {problem.detail}")
    from handoff_pickup.cli.hook_local import checked_here

    return announce(checked_here(place, settings), datetime.now().astimezone(), service_failure)


def _nearest_workspace(start: str, settings: Settings) -> str | None:
    """From `start` up to the top of its working tree."""
    disk = Disk(Mount(start, confined=False, handoff_globs=settings.handoff_globs))
    top = find_top(start, disk) or start
    nearest: str | None = None
    its_handoffs: set[str] = set()
    for folder in (each for each in ancestors(start) if is_within(each, top)):
        handoffs = {os.path.join(folder, path) for path in candidates(folder, disk)}
        # A folder further up wins only if it finds the same files, as it does `docs/HANDOFF.md`.
        if not its_handoffs <= handoffs:
            continue
        if os.path.lexists(latest_of(folder).path or "") or snapshot_files(folder, disk):
            return folder
        if handoffs:
            nearest, its_handoffs = folder, handoffs
    return nearest
