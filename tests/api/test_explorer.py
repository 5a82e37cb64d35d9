"""The explorer at /docs, and signing in, in a real Chromium."""

import json

import pytest
from playwright.sync_api import expect

from tests.api.board import sign_in
from tests.server import Server

PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True}


@pytest.fixture(scope="module")
def server():
    with Server("--demo", token="sesame", workers=1) as server:
        yield server


def open_operation(page, name):
    block = page.locator(f".opblock[id$='-{name}']")
    block.locator(".opblock-summary-control").click()
    block.locator("button.try-out__btn").click()
    return block


def execute(block):
    """The last response, which the explorer shows."""
    block.locator("button.execute").click()
    expect(block.locator(".loading-container")).to_have_count(0)
    return block.locator(".live-responses-table .highlight-code")


def authorize(page, token):
    page.locator(".auth-wrapper button.authorize").click()
    page.locator(".modal-ux input").fill(token)
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux .btn-done").click()


def password_prompts(page):
    """The requests for which Chromium asks for a password from now on. Each prompt is cancelled."""
    prompts = []
    session = page.context.new_cdp_session(page)

    def cancel(event):
        prompts.append(event["request"]["url"])
        answer = {"requestId": event["requestId"], "authChallengeResponse": {"response": "CancelAuth"}}
        session.send("Fetch.continueWithAuth", answer)

    session.on("Fetch.authRequired", cancel)
    session.on(
        "Fetch.requestPaused",
        lambda event: session.send("Fetch.continueRequest", {"requestId": event["requestId"]}),
    )
    session.send("Fetch.enable", {"handleAuthRequests": True})
    return prompts


def test_on_a_phone_a_missing_or_wrong_token_is_refused_without_a_prompt(visit, server):
    page = visit(server, "/docs", **PHONE)
    prompts = password_prompts(page)
    block = open_operation(page, "getPickup")
    expect(block.locator(".parameter__name").first).to_have_text("workspace")
    expect(execute(block)).to_contain_text("enter it under Authorize")
    authorize(page, "wrong")
    expect(execute(block)).to_contain_text("The token is wrong")
    assert prompts == []
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.get_by_role("link", name="Back to the board").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert prompts == []
    assert page.evaluate("getComputedStyle(document.body).margin") == "0px", "the page has no style"


def test_the_explorer_works_offline_and_a_claim_executed_twice_is_one_claim_until_it_ends(visit, server):
    token = {"Authorization": "Bearer sesame"}
    state_id = server.call("GET", "/v1/pickup", None, token, workspace="consistent")[1]["state_id"]
    page = visit(server, "/docs")
    authorize(page, "sesame")
    expect(page.locator(".opblock").first).to_contain_text("Decide whether to dispatch an agent")
    expect(execute(open_operation(page, "getPickup"))).to_contain_text("state_id")

    block = open_operation(page, "takeClaim")
    body = json.loads(block.locator("textarea").input_value()) | {"state_id": state_id}
    block.locator("textarea").fill(json.dumps(body))

    def claim():
        with page.expect_response(lambda response: response.status == 201) as taken:
            shown = execute(block)
        expect(shown).to_contain_text(taken.value.json()["id"])
        return taken.value.json()

    first = claim()
    assert claim() == first
    server.call("DELETE", f"/v1/claims/{first['id']}", None, token)
    expect(execute(block)).to_contain_text("an attempt may have ended")


@pytest.mark.parametrize("is_signed_in", [True, False])
def test_on_your_own_folder_the_examples_work_until_logout(visit, shop, root, is_signed_in):
    shop.write("HANDOFF.md", "## Next steps\n- Go on\n")
    with Server(root=root, token="sesame", workers=1) as server:
        page = visit(server, "/")
        if is_signed_in:
            sign_in(page, "sesame")
            expect(page.locator("#link-state")).to_have_text("Live")
        page.goto(f"{server.url}/docs")
        authorize(page, "sesame")
        page.wait_for_function('() => ui.specSelectors.specStr().includes(\'"example":"shop"\')')
        expect(execute(open_operation(page, "postDrift"))).to_contain_text('"path": "HANDOFF.md"')
        block = open_operation(page, "getPickup")
        expect(execute(block)).to_contain_text("state_id")
        page.locator(".auth-wrapper button.authorize").click()
        page.locator(".modal-ux").get_by_text("Logout").click()
        page.locator(".modal-ux .btn-done").click()
        expect(execute(block)).to_contain_text("unauthorized")


def test_a_browser_with_an_unknown_host_name_is_told_so_on_a_page_that_loads_nothing(client):
    response = client.get("/", headers={"Host": "pickup.example", "Accept": "text/html"})
    assert response.status_code == 403
    assert "PICKUP_ALLOWED_HOSTS" in response.text
    assert "/static/" not in response.text
