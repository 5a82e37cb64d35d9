"""What the session-start hook says, and when it says nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from service.verdict.context_fit import clip, fit_context, size
from service.verdict.wording import code

MAX_AGE = timedelta(days=14)
MAX_COMMITS_BEHIND = 20
CONTEXT_BYTES = 9_999  # from 10,000 on, agents cut the context themselves
CONTINUING_SOURCES = ("resume", "compact", "fork")  # these sessions already know their task

_PATH_BYTES = 500
_MESSAGE_BYTES = 2_000
_ONLY_IF_WANTED = (
    "Pickup found an earlier session's handoff. What follows applies only if the user wants that task "
    "continued. If they ask for something else, ignore it."
)
_CLAIMS_NOT_SEEN = "Claims were not seen, so another agent may hold this workspace."


@dataclass(frozen=True)
class Announcement:
    for_user: str
    for_model: str | None = None


@dataclass(frozen=True)
class Checked:
    """What the hook needs of a verdict that was asked for with `MAX_AGE`, here or from a service."""

    file: str  # this and `workspace` are relative to the session's folder
    workspace: str
    reasons: tuple[str, ...]
    stated_date: datetime | None
    commits_behind: int
    git_failure: str | None  # why Git could say nothing at all
    brief: str
    context: Callable[[int], str]  # for a budget in tokens


def announce(checked: Checked, now: datetime, service_failure: str | None = None) -> Announcement | None:
    """`service_failure` says why the service that knows the claims gave no verdict."""
    if {"task_finished", "superseded"}.intersection(checked.reasons):
        return None
    file = code(clip(checked.file, _PATH_BYTES))
    if checked.git_failure:
        return not_checked(checked.git_failure, file)
    caveat = [_CLAIMS_NOT_SEEN] if service_failure else []
    if staleness := _staleness(checked, now):
        pointer = f"Pickup did not load the handoff {file}, which is {staleness}."
        for_model = f"{pointer} Read it only if the user wants that task continued."
        return Announcement(" ".join([pointer, *caveat]), " ".join([for_model, *caveat]))
    opening = " ".join([_ONLY_IF_WANTED, *_where(checked.workspace), *caveat]) + "\n\n"
    context = fit_context(checked.context, CONTEXT_BYTES - size(opening), file)
    sentences = [checked.brief, *caveat, service_failure]
    for_user = " ".join(clip(sentence, _MESSAGE_BYTES) for sentence in sentences if sentence)
    return Announcement(for_user, opening + context)


def not_checked(cause: str, handoff: str = "for a handoff") -> Announcement:
    """The model is told nothing, so that it never gets a handoff without the check."""
    cause = clip(" ".join(cause.split()), _MESSAGE_BYTES)
    return Announcement(f"Pickup could not check {handoff}, so the agent was given none. {cause}")


def _staleness(checked: Checked, now: datetime) -> str | None:
    if "too_old" in checked.reasons or _states_an_old_date(checked.stated_date, now):
        return f"over {MAX_AGE.days} days old"
    if checked.commits_behind > MAX_COMMITS_BEHIND:
        return f"{checked.commits_behind} commits behind"
    return None


def _states_an_old_date(stated: datetime | None, now: datetime) -> bool:
    """A copy or a shallow clone makes an old file look new, but keeps the date in its text."""
    if stated is None:
        return False
    is_whole_day = stated.time() == time()  # a date alone may mean any time until its midnight
    age = now - stated.replace(tzinfo=stated.tzinfo or now.tzinfo)
    return age > MAX_AGE + timedelta(days=1 if is_whole_day else 0)


def _where(workspace: str) -> list[str]:
    if workspace == ".":
        return []
    return [f"Its paths are relative to {code(clip(workspace, _PATH_BYTES))}, not to the current folder."]
