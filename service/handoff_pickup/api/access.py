"""Who may ask: whoever has the token or, where there is none, whoever uses a known host name."""

import ipaddress
import secrets
from functools import lru_cache

from flask import Request

from handoff_pickup.errors import Problem
from handoff_pickup.settings import Settings, host_name

PROBES = ("/livez", "/readyz")


def check_access(request: Request, settings: Settings, *, public: bool) -> None:
    """A `public` route needs no token, but it does need a known host name on a server without one."""
    if settings.token:
        if not public:
            _check_token(request, settings.token)
    elif request.path not in PROBES:
        _check_host(request, settings.allowed_hosts)


def challenges(request: Request) -> list[str]:
    """The `WWW-Authenticate` values of a 401.

    `Basic` makes a browser ask for a password. That cannot help a request that carries a bearer token,
    as the browser would send the same token again. A page that shows the refusal itself sends
    `X-Requested-With`.
    """
    has_bearer = request.headers.get("Authorization", "").lower().startswith("bearer")
    if has_bearer or "X-Requested-With" in request.headers:
        return ['Bearer realm="Pickup"']
    return ['Bearer realm="Pickup"', 'Basic realm="Pickup"']


def _check_token(request: Request, token: str) -> None:
    given = _given_token(request)
    if secrets.compare_digest(given, token.encode()):
        return
    if given:
        raise Problem("unauthorized", "The token is wrong. It must be the server's PICKUP_TOKEN.")
    raise Problem(
        "unauthorized",
        "Send `Authorization: Bearer <token>`. On the board, the token is the password. "
        "In the explorer, enter it under Authorize.",
    )


def _check_host(request: Request, allowed_hosts: frozenset[str]) -> None:
    """Stops DNS rebinding, in which a web page points its own name at this server to read every workspace."""
    host = request.environ.get("HTTP_HOST", "localhost")
    if not _is_allowed(host, allowed_hosts):
        raise Problem(
            "host_not_allowed",
            f"`{host[:200]}` is not a known host name. Set PICKUP_TOKEN, or add it to PICKUP_ALLOWED_HOSTS.",
        )


def _given_token(request: Request) -> bytes:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        token = (request.authorization and request.authorization.password) or ""
    elif scheme.lower() != "bearer":
        token = ""
    return token.strip().encode()


@lru_cache(maxsize=64)
def _is_allowed(host: str, allowed: frozenset[str]) -> bool:
    name = host_name(host)
    if name == "localhost" or name in allowed:
        return True
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
