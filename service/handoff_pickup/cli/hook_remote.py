"""The hook's check, by the service at PICKUP_URL."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from handoff_pickup.cli.hook_place import MAX_AGE_SECONDS, Place, checked_from
from handoff_pickup.client import Client, Unreachable
from handoff_pickup.errors import Problem
from handoff_pickup.verdict.session_start import Announcement, announce
from handoff_pickup.workspace.resolve import AUTO

_SERVICE_SECONDS = 1.5  # leaves time to check here instead


def from_service_in_time(url: str, token: str | None, place: Place) -> Announcement | None:
    """The client's own timeout is for each read, so it does not bound a slow answer as a whole."""
    client = Client(url, token, _SERVICE_SECONDS)
    if not client.url.lower().startswith(("http://", "https://")):
        raise Unreachable(client.url, "PICKUP_URL must start with http:// or https://")
    try:
        return ThreadPoolExecutor(1).submit(_from_service, client, place).result(_SERVICE_SECONDS)
    except TimeoutError:
        raise Unreachable(client.url, f"it took over {_SERVICE_SECONDS} s") from None
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Unreachable(client.url, "the answer is not Pickup's") from None


def _from_service(client: Client, place: Place) -> Announcement | None:
    inputs = {"workspace": place.workspace, "handoff": AUTO, "max_age": MAX_AGE_SECONDS}
    body = client.verdict(inputs)
    created = client.json("POST", "/v1/resolve", inputs, members=["metadata"])["metadata"]["created"]
    checked = checked_from(
        place,
        body,
        datetime.fromisoformat(created) if created else None,
        lambda max_tokens: client.context({**inputs, "max_tokens": max_tokens}),
    )
    if checked.git_failure:  # Git may still work here, as when its folder is outside the service's root
        raise Problem("git_unreadable", checked.git_failure)
    return announce(checked, datetime.now().astimezone())
