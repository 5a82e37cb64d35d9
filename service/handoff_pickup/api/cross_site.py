"""Refuses a request that another site's page makes a browser send.

A token does not stop these, because a browser sends a saved Basic password with every request.
"""

from flask import Request

from handoff_pickup.errors import Problem
from handoff_pickup.settings import Settings, host_name

_READING_METHODS = ("GET", "HEAD", "OPTIONS")
_OWN_SITE = ("same-origin", "none")  # `none` is the user's own action. `same-site` may be another port.


def check_same_origin(request: Request, settings: Settings) -> None:
    """A client that is not a browser sends neither header, and passes."""
    if request.method in _READING_METHODS:
        return
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site is not None:
        # The browser has compared the addresses itself, so a proxy makes no difference.
        if site not in _OWN_SITE:
            raise Problem("cross_site", "A page of another site sent this request. Use Pickup's own pages.")
    elif origin is not None and not _is_own_origin(origin, request, settings):
        raise Problem(
            "cross_site",
            f"The request comes from a page at `{origin[:200]}`. If that is Pickup behind a proxy, "
            "pass on the `Host` header, or add the name to PICKUP_ALLOWED_HOSTS.",
        )


def _is_own_origin(origin: str, request: Request, settings: Settings) -> bool:
    """Over plain HTTP, a browser sends `Sec-Fetch-Site` only to loopback, so `Origin` has to tell."""
    address = origin.partition("://")[2].lower()
    if not address:  # `null`, from a sandboxed frame or a file
        return False
    # A page cannot set `X-Forwarded-Host` on a request to another site, since Pickup allows no CORS.
    forwarded = request.headers.get("X-Forwarded-Host", "").partition(",")[0]
    hosts = {host.strip().lower() for host in (request.headers.get("Host", ""), forwarded) if host}
    if address in hosts:
        return True
    name = host_name(address)
    if name in hosts:  # a proxy may drop the port, as nginx's `$host` does
        return True
    is_host_rewritten = name not in {host_name(host) for host in hosts}
    return is_host_rewritten and name in settings.allowed_hosts
