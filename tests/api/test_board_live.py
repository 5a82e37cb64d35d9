"""Open pages follow changes and take approvals, in a real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.api.board import hand_off, sign_in
from tests.builder import SNAPSHOT, Workspace
from tests.server import Server

PAGE = "/workspace?workspace=shop"
TOKEN = {"Authorization": "Bearer sesame"}
SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""


@pytest.fixture
def server(shop, root):
    shop.hand_off()
    with Server(root=root, workers=1, token="sesame") as server:
        yield server


@pytest.fixture
def open_page(visit, server):
    def open_live_page(path, **options):
        page = visit(server, path, **options)
        sign_in(page, "sesame")
        expect(page.locator("#link-state")).to_have_text("Live")
        return page

    return open_live_page


def approver(server):
    return server.call("GET", "/v1/pickup", None, {"Authorization": "Bearer sesame"}, workspace="shop")[1][
        "approved_by"
    ]


def test_a_page_follows_changes_in_place_and_says_when_it_is_cut_off(open_page, server, shop):
    page = open_page(PAGE, viewport={"width": 390, "height": 500})
    page.get_by_text("Show the context").click()
    name = page.locator("#approver")
    name.fill("lea")
    position = name.bounding_box()["y"]
    shop.write("src/cart.py")
    expect(page.locator("h1")).to_contain_text("needs you")
    page.keyboard.type("d")
    expect(name).to_have_value("lead")
    expect(page.locator("#context")).to_be_visible()
    assert name.bounding_box()["y"] == pytest.approx(position, abs=2)

    page.evaluate(SET_HIDDEN, True)
    shop.git("checkout", "src/cart.py")
    shop.git("checkout", "-b", "elsewhere")
    page.wait_for_timeout(700)
    assert "elsewhere" not in page.content()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("status")).to_have_text("Copied.")
    assert "elsewhere" in page.evaluate("navigator.clipboard.readText()")
    shop.git("checkout", "-b", "further")
    page.evaluate(SET_HIDDEN, False)
    expect(page.get_by_role("status")).to_contain_text("has changed since you copied")

    server.kill()
    expect(page.get_by_role("alert")).to_contain_text("Cut off")
    expect(page.locator("main")).to_have_css("filter", "grayscale(1)")
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("status")).to_contain_text("Not copied")


def test_only_the_state_that_was_seen_is_approved(open_page, server, shop):
    page = open_page(PAGE)
    news, approve = page.locator("#news"), page.get_by_role("button", name="Approve")
    page.locator("#approver").fill("Prof. Lee")

    shop.write("src/cart.py", "an update that lands just before the click\n")
    expect(page.locator("h1")).to_contain_text("needs you")
    approve.dblclick()
    expect(news).to_contain_text("Not approved")
    page.wait_for_timeout(1100)
    assert approver(server) is None

    page.evaluate(SET_HIDDEN, True)
    shop.write("src/cart.py", "an edit that the page has not heard of\n")
    with page.expect_response("**/v1/approvals") as refused:
        approve.click()
    assert refused.value.status == 409
    expect(news).to_contain_text("Not approved")
    expect(page.locator(".diff")).to_contain_text("has not heard of")
    page.evaluate(SET_HIDDEN, False)
    page.wait_for_timeout(1100)

    page.locator("#approver").press("Enter")
    expect(news).to_contain_text("Approved. The task is approved by Prof. Lee")
    assert approver(server) == "Prof. Lee"
    page.get_by_role("button", name="Withdraw").click()
    expect(page.locator("#approver")).to_have_value("Prof. Lee")
    assert approver(server) is None


def test_the_list_is_live_on_a_phone_and_in_many_windows(open_page, server, root, shop):
    page = open_page("/", viewport={"width": 390, "height": 844})
    for _ in range(6):
        last = page.context.new_page()
        last.goto(server.url, timeout=10_000)  # waits for a free connection
    page.locator("[data-group] a").focus()
    Workspace.make(root / "A_very_long_name/for_one_service_in_a_monorepo").hand_off()
    for each in (page, last):
        expect(each.locator("[data-group]")).to_have_count(2, timeout=10_000)
    expect(page.locator("[data-workspace=shop] a")).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.locator(".counts")).to_be_in_viewport(ratio=1)

    page.get_by_role("searchbox").fill("SHO")
    expect(page.locator("[data-group]")).to_have_count(1)
    page.get_by_role("link", name="cart-totals").click()
    expect(page.locator("#decision")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    shop.write("src/cart.py")
    page.go_back()
    expect(page.locator("[data-workspace=shop]")).to_have_attribute("data-group", "needs_you")
    expect(page).to_have_title("(1) Tasks · Pickup")


def test_withdrawing_says_what_became_of_the_approval_and_what_stands(open_page, server):
    def post(path, **body):
        state_id = server.call("GET", "/v1/pickup", None, TOKEN, workspace="shop")[1]["state_id"]
        assert server.call("POST", path, {"workspace": "shop", "state_id": state_id} | body, TOKEN)[0] == 201

    page = open_page(PAGE)
    news = page.locator("#news")
    post("/v1/approvals", approved_by="Ada")
    post("/v1/approvals", approved_by="Bob", handoff=SNAPSHOT)
    expect(page.locator("#standing")).to_contain_text("approved by Bob and Ada")
    page.get_by_role("button", name="Withdraw Ada").click()
    expect(news).to_contain_text(re.compile("Ada.s approval was withdrawn. The task is approved by Bob, so"))

    page.evaluate(SET_HIDDEN, True)
    post("/v1/claims", holder="agent-1")
    page.get_by_role("button", name="Withdraw Bob").click()
    expect(news).to_contain_text(re.compile("Bob.s approval was used by an agent. The workspace is claimed"))


def tab_to(page, target):
    for _ in range(30):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail("The keyboard does not reach it")


def test_by_keyboard_alone_a_task_is_dismissed_and_restored_and_the_session_ended(visit, server, shop):
    hand_off(shop, "vat", 18)
    page = visit(server, PAGE)
    for token in ("wrong", "sesame"):
        expect(page.get_by_label("Token")).to_be_focused()
        with page.expect_navigation():
            page.keyboard.type(f"{token}\n")
    expect(page.locator("#link-state")).to_have_text("Live")
    assert page.evaluate("document.cookie") == ""
    inbox = page.context.new_page()
    inbox.goto(server.url)
    row, news = inbox.locator("[data-task=vat]"), page.locator("#news")

    tab_to(page, page.get_by_text("Dismiss this task"))
    page.keyboard.press("Enter")
    for text in ("Ada", "Not this year\n"):
        page.keyboard.press("Tab")
        page.keyboard.type(text)
    expect(news).to_contain_text("Dismissed. The task is dismissed by Ada")
    expect(news).to_be_focused()
    expect(page.locator("h1")).to_have_text("vat ended")  # though `auto` now takes the other task
    expect(row).to_contain_text("Not this year")

    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(news).to_contain_text("dismissal was undone. The task is open and not approved.")
    expect(row).to_have_attribute("data-group", "ready")

    tab_to(page, page.get_by_role("button", name="Sign out"))
    page.keyboard.press("Enter")
    expect(page.get_by_label("Token")).to_be_visible()
    shop.write("src/cart.py")
    expect(inbox.get_by_label("Token")).to_be_visible()


def test_a_link_from_elsewhere_finds_the_session(open_page, server):
    page = open_page("/")
    page.goto(f"data:text/html,<a href='{server.url}{PAGE}'>Look</a>")
    with page.expect_response(lambda response: response.status == 401):
        page.get_by_role("link").click()
    expect(page.locator("h1")).to_contain_text("cart-totals")
