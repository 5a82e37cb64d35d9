"""Sign a browser in with a token, and out again."""

import re

from flask import Blueprint, Response, g, request

from handoff_pickup.api.access import SESSION_SECONDS, cookie_name, new_session
from handoff_pickup.api.rendering import sign_in_page
from handoff_pickup.settings import Settings

# A path on this server. A browser takes `//host` and `/\host` for another, and skips tabs and line breaks.
_OWN_ADDRESS = re.compile(r"/(?!/)[!-\[\]-~]*")


def sign_in_routes(settings: Settings) -> Blueprint:
    routes = Blueprint("sign_in", __name__)

    @routes.get("/sign-in")
    def form() -> Response:
        if not (settings.token or settings.approver_token):
            return _go_to("/")
        return sign_in_page(g.viewer, _own_address(request.args.get("next", ""))).response(200)

    @routes.post("/sign-in")
    def sign_in() -> Response:
        address = _own_address(request.form.get("next", ""))
        session = new_session(request.form.get("token", ""), settings)
        if session is None:
            response = sign_in_page(g.viewer, address, is_wrong=True).response(401)
            response.headers["WWW-Authenticate"] = 'Bearer realm="Pickup"'
            return response
        return _with_cookie(_go_to(address), session, SESSION_SECONDS)

    @routes.post("/sign-out")
    def sign_out() -> Response:
        return _with_cookie(_go_to("/"), "", 0)

    return routes


def _own_address(given: str) -> str:
    return given if _OWN_ADDRESS.fullmatch(given) else "/"


def _go_to(address: str) -> Response:
    return Response(status=303, headers={"Location": address})


def _with_cookie(response: Response, value: str, seconds: int) -> Response:
    # Behind a proxy that ends TLS, only the browser's `Origin` may show that the page came over HTTPS.
    is_https = request.is_secure or request.headers.get("Origin", "").startswith("https://")
    response.set_cookie(
        cookie_name(request), value, seconds, secure=is_https, httponly=True, samesite="Strict"
    )
    return response
