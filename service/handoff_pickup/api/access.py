"""Check who may ask: by the token or else the host name, and by the site that a browser comes from."""

import ipaddress
import secrets

from flask import Request

from handoff_pickup.errors import Problem
from handoff_pickup.settings import Settings, host_name

_PROBES = ("/livez", "/readyz")
_READING_METHODS = ("GET", "HEAD", "OPTIONS")
_OWN_SITE = ("same-origin", "none")  # `none` is the user's own action. `same-site` may be another port.


def check_access(request: Request, settings: Settings, *, public: bool) -> None:
    """Raise unless the request may go on. A `public` route skips the token, but not the other checks."""
    if settings.token:
        if not public and not _holds(request, settings.approver_token):
            _check_token(request, settings.token)
    elif request.path not in _PROBES:
        _check_host(request, settings.allowed_hosts)
    if request.method not in _READING_METHODS:
        _check_same_origin(request, settings)


def check_approver(request: Request, settings: Settings) -> None:
    """Raise unless the caller may speak for a person."""
    if settings.approver_token and not _holds(request, settings.approver_token):
        detail = (
            "Approving, dismissing and `confirmed_by` need the server's PICKUP_APPROVER_TOKEN as the token."
        )
        raise Problem("approver_required", detail)


def _holds(request: Request, token: str | None) -> bool:
    return token is not None and secrets.compare_digest(_given_token(request), token.encode())


def challenges(request: Request) -> list[str]:
    """Return the `WWW-Authenticate` values of a 401.

    `Basic` makes a browser ask for a password. That cannot help a request that carries a bearer token,
    as the browser would send the same token again. A page that shows the refusal itself sends
    `X-Requested-With`.
    """
    has_bearer = request.headers.get("Authorization", "").lower().startswith("bearer")
    if has_bearer or "X-Requested-With" in request.headers:
        return ['Bearer realm="Pickup"']
    return ['Bearer realm="Pickup"', 'Basic realm="Pickup"']


def _check_token(request: Request, token: str) -> None:
    if _holds(request, token):
        return
    if _given_token(request):
        raise Problem("unauthorized", "The token is wrong. It must be the server's PICKUP_TOKEN.")
    raise Problem(
        "unauthorized",
        "Send `Authorization: Bearer <token>`. On the board, the token is the password. "
        "In the explorer, enter it under Authorize.",
    )


def _given_token(request: Request) -> bytes:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        token = (request.authorization and request.authorization.password) or ""
    elif scheme.lower() != "bearer":
        token = ""
    return token.strip().encode()


def _check_host(request: Request, allowed_hosts: frozenset[str]) -> None:
    """Stop DNS rebinding, in which a web page points its own name at this server to read every workspace."""
    host = request.environ.get("HTTP_HOST", "localhost")
    if not _is_allowed(host, allowed_hosts):
        raise Problem(
            "host_not_allowed",
            f"`{host[:200]}` is not a known host name. Set PICKUP_TOKEN, or add it to PICKUP_ALLOWED_HOSTS.",
        )


def _is_allowed(host: str, allowed: frozenset[str]) -> bool:
    name = host_name(host)
    if name == "localhost" or name in allowed:
        return True
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _check_same_origin(request: Request, settings: Settings) -> None:
    """Refuse a request that another site's page makes a browser send.

    A token does not stop it, because a browser sends a saved Basic password with every request.
    A client that is not a browser sends neither header, and passes.
    """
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
    """Go by `Origin`, since over plain HTTP a browser sends `Sec-Fetch-Site` only to loopback."""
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
