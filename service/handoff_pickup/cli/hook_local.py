"""The hook's check, in this process."""

import signal
from dataclasses import replace

from handoff_pickup.cli.hook_place import MAX_AGE_SECONDS, Place, checked_from
from handoff_pickup.cli.local import local_workspace
from handoff_pickup.schemas import outputs
from handoff_pickup.schemas.bodies import verdict_body
from handoff_pickup.settings import Settings
from handoff_pickup.verdict.context import write_context
from handoff_pickup.verdict.model import Options
from handoff_pickup.verdict.session_start import Checked
from handoff_pickup.workspace.resolve import AUTO

_GIT_SECONDS = 4  # ends a hung Git even if the hook's own process has been killed


def checked_here(place: Place, settings: Settings) -> Checked:
    settings = replace(settings, git_timeout_seconds=min(settings.git_timeout_seconds, _GIT_SECONDS))
    local = local_workspace(settings, place.workspace, AUTO)
    signal.signal(signal.SIGTERM, lambda *_: local.pickup.stop_git())
    verdict = local.pickup.verdict(local.selection, Options(max_age=MAX_AGE_SECONDS))

    def context(max_tokens: int) -> str:
        return write_context(replace(verdict, options=replace(verdict.options, max_tokens=max_tokens)))

    body = verdict_body(outputs.Verdict, verdict)
    return checked_from(place, body, verdict.observation.handoff.metadata.created, context)
