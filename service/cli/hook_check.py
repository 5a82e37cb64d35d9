"""Finds the handoff for a session's folder, and gets the verdict on it here or from a service."""

import os
import signal
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime

from service.cli.local import local_workspace
from service.client import Body, Client, Unreachable
from service.errors import Problem
from service.git.folders import find_top
from service.pathnames import ancestors, is_within
from service.redaction import printable
from service.schemas import outputs
from service.schemas.bodies import verdict_body
from service.settings import Settings, SettingsError, load_settings
from service.verdict.context import write_context
from service.verdict.gate import concerns_in
from service.verdict.model import Options
from service.verdict.session_start import (
    CONTINUING_SOURCES,
    MAX_AGE,
    Announcement,
    Checked,
    announce,
    not_checked,
)
from service.watching.watch import NO_WATCH
from service.workspace.paths import Mount
from service.workspace.places import candidates
from service.workspace.resolve import AUTO, latest_of
from service.workspace.snapshots import snapshot_files

_SERVICE_SECONDS = 1.5  # leaves time to check here instead
_GIT_SECONDS = 4  # ends a hung Git even if the hook's own process has been killed
_MAX_AGE_SECONDS = int(MAX_AGE.total_seconds())


@dataclass(frozen=True)
class _Place:
    session_folder: str
    workspace: str

    def relative(self, path: str) -> str:
        """A path in the workspace, as seen from the session's folder."""
        return os.path.relpath(os.path.join(self.workspace, path), self.session_folder)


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
    workspace = _nearest_workspace(folder, settings)
    if workspace is None:
        return None
    place, service_failure = _Place(folder, workspace), None
    if url := os.environ.get("PICKUP_URL", "").strip():
        try:
            return _from_service_in_time(Client(url, settings.token, _SERVICE_SECONDS), place)
        except Problem as problem:
            service_failure = printable(f"It was checked without the service. {problem.detail}")
    return announce(_checked_here(place, settings), datetime.now().astimezone(), service_failure)


def _nearest_workspace(start: str, settings: Settings) -> str | None:
    """From `start` up to the top of its working tree."""
    top = find_top(start, NO_WATCH) or start
    mount = Mount(top, confined=False, handoff_globs=settings.handoff_globs)
    nearest: str | None = None
    its_handoffs: set[str] = set()
    for folder in (each for each in ancestors(start) if is_within(each, top)):
        handoffs = {os.path.join(folder, path) for path in candidates(folder, mount, NO_WATCH)}
        # A folder further up wins only if it finds the same files, as it does `docs/HANDOFF.md`.
        if not its_handoffs <= handoffs:
            continue
        if os.path.lexists(latest_of(folder).path or "") or snapshot_files(folder, mount, NO_WATCH):
            return folder
        if handoffs:
            nearest, its_handoffs = folder, handoffs
    return nearest


def _checked_here(place: _Place, settings: Settings) -> Checked:
    settings = replace(settings, git_timeout_seconds=min(settings.git_timeout_seconds, _GIT_SECONDS))
    local = local_workspace(settings, place.workspace, AUTO)
    signal.signal(signal.SIGTERM, lambda *_: local.pickup.stop_git())
    verdict = local.pickup.verdict(local.selection, Options(max_age=_MAX_AGE_SECONDS))

    def context(max_tokens: int) -> str:
        return write_context(replace(verdict, options=replace(verdict.options, max_tokens=max_tokens)))

    body = verdict_body(outputs.Verdict, verdict)
    return _checked(place, body, verdict.seen.handoff.metadata.created, context)


def _from_service_in_time(client: Client, place: _Place) -> Announcement | None:
    """The client's own timeout is for each read, so it does not bound a slow answer as a whole."""
    if not client.url.lower().startswith(("http://", "https://")):
        raise Unreachable(client.url, "PICKUP_URL must start with http:// or https://")
    try:
        return ThreadPoolExecutor(1).submit(_from_service, client, place).result(_SERVICE_SECONDS)
    except TimeoutError:
        raise Unreachable(client.url, f"it took over {_SERVICE_SECONDS} s") from None
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Unreachable(client.url, "the answer is not Pickup's") from None


def _from_service(client: Client, place: _Place) -> Announcement | None:
    inputs = {"workspace": place.workspace, "handoff": AUTO, "max_age": _MAX_AGE_SECONDS}
    body = client.verdict(inputs)
    created = client.json("POST", "/v1/resolve", inputs, members=["metadata"])["metadata"]["created"]
    checked = _checked(
        place,
        body,
        datetime.fromisoformat(created) if created else None,
        lambda max_tokens: client.context({**inputs, "max_tokens": max_tokens}),
    )
    if checked.git_failure:  # Git may still work here, as when its folder is outside the service's root
        raise Problem("git_unreadable", checked.git_failure)
    return announce(checked, datetime.now().astimezone())


def _checked(place: _Place, body: Body, created: datetime | None, context: Callable[[int], str]) -> Checked:
    findings = body["drift"]["findings"]
    later_commits = [
        each["commits_total"] for each in findings if each["code"] in ("head_ahead", "head_diverged")
    ]
    failures = [each["message"] for each in findings if each["code"] == "git_unreadable"]
    return Checked(
        file=place.relative(body["handoff"]["path"]),
        workspace=place.relative("."),
        reasons=concerns_in(body),
        stated_date=created,
        commits_behind=max(later_commits, default=0),
        git_failure=failures[0] if failures and body["drift"]["current"] is None else None,
        brief=body["summary"]["brief"],
        context=context,
    )
