"""Check who may ask: by a token, a session or else the host name, and by the site that a browser is on."""

import hmac
import ipaddress
import re
import time
from typing import NamedTuple

from flask import Request

from handoff_pickup.errors import Problem
from handoff_pickup.settings import Settings, host_name

SESSION_SECONDS = 7 * 86_400

_PROBES = ("/livez", "/readyz")
_READING_METHODS = ("GET", "HEAD", "OPTIONS")
_OWN_SITE = ("same-origin", "none")  # `none` is the user's own action. `same-site` may be another port.
_SESSION = re.compile(r"(?P<expires>[0-9]{1,12})\.[0-9a-f]{64}")
# Over plain HTTP a browser sends no `Sec-Fetch-Site`, but it does send one of the others.
_BROWSER_HEADERS = ("Sec-Fetch-Site", "Upgrade-Insecure-Requests", "Referer", "X-Requested-With")


class Viewer(NamedTuple):
    """What a request's credentials allow."""

    may_read: bool
    may_decide: bool  # approve and dismiss
    is_signed_in: bool  # with a cookie, so that signing out means something


def viewer_of(request: Request, settings: Settings) -> Viewer:
    given, session = _given_token(request), _given_session(request)
    in_session = {token for token in _tokens(settings) if session and _is_session_of(token, session)}
    held = in_session | {token for token in _tokens(settings) if hmac.compare_digest(given, token.encode())}
    may_read = not settings.token or bool(held)
    may_decide = settings.approver_token in held if settings.approver_token else may_read
    return Viewer(may_read, may_decide, bool(in_session))


def check_access(request: Request, settings: Settings, viewer: Viewer, *, public: bool) -> None:
    """Raise unless the request may go on. A `public` route skips the token, but not the other checks."""
    if not (public or viewer.may_read):
        raise _unauthorized(request)
    if not settings.token and request.path not in _PROBES:
        _check_host(request, settings.allowed_hosts)
    if request.method not in _READING_METHODS:
        _check_same_origin(request, settings)


def check_approver(request: Request, settings: Settings) -> None:
    """Raise unless the caller may speak for a person."""
    if not viewer_of(request, settings).may_decide:
        detail = (
            "Approving, dismissing and `confirmed_by` need the server's PICKUP_APPROVER_TOKEN as the token."
        )
        raise Problem("approver_required", detail)


def challenges(request: Request) -> list[str]:
    """Return the `WWW-Authenticate` values of a 401.

    Some libraries send a password only once they are offered `Basic`. A browser is not offered it, since it
    would prompt for the password and then keep it, with no way to sign out.
    """
    has_bearer = request.headers.get("Authorization", "").lower().startswith("bearer")
    if has_bearer or any(name in request.headers for name in _BROWSER_HEADERS):
        return ['Bearer realm="Pickup"']
    return ['Bearer realm="Pickup"', 'Basic realm="Pickup"']


def _unauthorized(request: Request) -> Problem:
    if _given_token(request):
        return Problem("unauthorized", "The token is wrong. It must be the server's PICKUP_TOKEN.")
    return Problem(
        "unauthorized",
        "Send `Authorization: Bearer <token>`. On the board, sign in with the token. "
        "In the explorer, enter it under Authorize.",
    )


def _tokens(settings: Settings) -> list[str]:
    return [token for token in (settings.approver_token, settings.token) if token]


def _given_token(request: Request) -> bytes:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        token = (request.authorization and request.authorization.password) or ""
    elif scheme.lower() != "bearer":
        token = ""
    return token.strip().encode()


# A session is its expiry, signed with the token that opened it. So every worker and replica can check one
# without a store, and a new token ends them all.


def new_session(given_token: str, settings: Settings) -> str | None:
    """Make the value of a session's cookie. Return None if the token is not one of the server's."""
    for token in _tokens(settings):
        if hmac.compare_digest(given_token.strip().encode(), token.encode()):
            return _signed(token, int(time.time()) + SESSION_SECONDS)
    return None


def cookie_name(request: Request) -> str:
    """Name the cookie after the port, since a browser shares cookies among all the servers of a host."""
    port = re.search(r":([0-9]{1,5})$", request.headers.get("Host", ""))
    return f"pickup_session_{port[1]}" if port else "pickup_session"


def _signed(token: str, expires: int) -> str:
    return f"{expires}.{hmac.new(token.encode(), f'pickup session {expires}'.encode(), 'sha256').hexdigest()}"


def _is_session_of(token: str, session: str) -> bool:
    parts = _SESSION.fullmatch(session)
    expires = int(parts["expires"]) if parts else 0
    return expires > time.time() and hmac.compare_digest(session, _signed(token, expires))


def _given_session(request: Request) -> str | None:
    """Read the cookie. The explorer goes by its own token alone, or its Logout would change nothing."""
    if "Cookie" not in request.headers or request.headers.get("X-Requested-With") == "explorer":
        return None
    return request.cookies.get(cookie_name(request))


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

    A token does not stop it: a page on another port of this host gets the cookie sent along.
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
