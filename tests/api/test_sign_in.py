"""Signing in to the board, and what a session may do."""

import re
import time

import pytest

from handoff_pickup.api.access import SESSION_SECONDS
from tests.api.board import BROWSER, words

PAGE = "/workspace?workspace=shop"


def sign_in(client, token, **more):
    return client.post("/sign-in", data={"token": token} | more)


def status_with(client, cookie):
    client.set_cookie("pickup_session", cookie)
    return client.get("/v1/tasks").status_code


def test_a_browser_gets_a_form_and_only_a_program_is_offered_basic(serve):
    client = serve(token="sesame")
    for path in (PAGE, "/v1/tasks?all=true"):
        page = client.get(path, headers=BROWSER)
        assert (page.status_code, page.headers.getlist("WWW-Authenticate")) == (
            401,
            ['Bearer realm="Pickup"'],
        )
        assert f'name="next" value="{path}"' in page.text
    assert 'Basic realm="Pickup"' in client.get("/v1/tasks").headers.getlist("WWW-Authenticate")
    assert client.get("/v1/tasks", auth=("anyone", "sesame")).status_code == 200


def test_a_session_opens_with_the_token_and_ends_with_signing_out(serve):
    client = serve(token="sesame")
    for wrong in ("", "sésame"):
        refused = sign_in(client, wrong)
        assert (refused.status_code, "Set-Cookie" in refused.headers) == (401, False)
    cookie = sign_in(client, "sesame").headers["Set-Cookie"]
    assert {"HttpOnly", "SameSite=Strict"} <= set(cookie.split("; "))
    assert "sesame" not in cookie
    assert "Secure" not in cookie
    assert "Sign out" in client.get("/").text
    assert client.get("/v1/tasks", headers={"X-Requested-With": "explorer"}).status_code == 401
    client.post("/sign-out")
    assert client.get("/").status_code == 401


@pytest.mark.parametrize(
    "how", [{"base_url": "https://localhost"}, {"headers": {"Origin": "https://localhost"}}]
)
def test_over_https_the_cookie_is_secure(serve, how):
    response = serve(token="sesame").post("/sign-in", data={"token": "sesame"}, **how)
    assert "Secure" in response.headers["Set-Cookie"].split("; ")


def test_a_session_holds_on_any_replica_until_it_expires_or_the_token_changes(serve, monkeypatch):
    first, replica = serve(token="sesame"), serve(token="sesame")
    sign_in(first, "sesame")
    cookie = first.get_cookie("pickup_session").value
    assert status_with(replica, cookie) == 200
    assert status_with(serve(token="new"), cookie) == 401
    for altered in (f"9{cookie}", cookie[:-1], "sesame", "é"):
        assert status_with(replica, altered) == 401
    later = time.time() + SESSION_SECONDS + 1
    monkeypatch.setattr("handoff_pickup.api.access.time.time", lambda: later)
    assert status_with(replica, cookie) == 401


def test_signing_in_leads_only_to_this_server(serve):
    client = serve(token="sesame")
    assert sign_in(client, "sesame", next=PAGE).location == PAGE
    for address in (
        "https://other.example",
        "//other.example",
        "/\\other.example",
        "/\t/other.example",
        "/\n",
    ):
        assert sign_in(client, "sesame", next=address).location == "/"


def test_another_site_can_neither_sign_in_nor_out_nor_use_the_session(serve):
    client = serve(token="sesame")
    sign_in(client, "sesame")
    for path in ("/sign-in", "/sign-out", "/v1/dismissals"):
        response = client.post(path, data={"token": "sesame"}, headers={"Sec-Fetch-Site": "same-site"})
        assert (response.json["code"], "Set-Cookie" in response.headers) == ("cross_site", False)


@pytest.mark.parametrize("token", [None, "agents"])
def test_only_the_approvers_session_may_decide_and_the_page_says_so(serve, shop, token):
    shop.hand_off()
    client = serve(token=token, approver_token="people")
    dismissal = {"workspace": "shop", "task": "cart-totals", "dismissed_by": "Ada"}
    if token:
        sign_in(client, token)
    page = client.get(PAGE)
    assert re.search("Only the approver.s token may approve", words(page))
    assert 'id="approve"' not in page.text
    assert client.post("/v1/dismissals", json=dismissal).json["code"] == "approver_required"
    sign_in(client, "people")
    assert 'id="approve"' in client.get(PAGE).text
    assert client.post("/v1/dismissals", json=dismissal).status_code == 201
