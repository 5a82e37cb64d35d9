"""Open pages follow changes and take approvals, in a real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.builder import Workspace
from tests.server import Server

PAGE = "/workspace?workspace=shop"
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
        page = visit(server, path, http_credentials={"username": "", "password": "sesame"}, **options)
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
    name = page.get_by_label("Your name")
    name.fill("lea")
    position = name.bounding_box()["y"]
    shop.write("src/cart.py")
    expect(page.locator("h1")).to_contain_text(" changed")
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
    news, approve = page.locator("#approval-news"), page.get_by_role("button", name="Approve")
    page.get_by_label("Your name").fill("Prof. Lee")

    shop.write("src/cart.py", "an update that lands just before the click\n")
    expect(page.locator("h1")).to_contain_text(" changed")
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

    page.get_by_label("Your name").press("Enter")
    expect(page.locator("#decision")).to_contain_text("Approved by Prof. Lee")
    assert approver(server) == "Prof. Lee"
    page.get_by_role("button", name="Withdraw").click()
    expect(page.get_by_label("Your name")).to_have_value("Prof. Lee")
    assert approver(server) is None


def test_the_list_is_live_on_a_phone_and_in_many_windows(open_page, server, root, shop):
    page = open_page("/", viewport={"width": 390, "height": 844})
    for _ in range(6):
        last = page.context.new_page()
        last.goto(server.url, timeout=10_000)  # waits for a free connection
    page.locator("tbody a").focus()
    Workspace.make(root / "A_very_long_name/for_one_service_in_a_monorepo").hand_off()
    for each in (page, last):
        expect(each.locator("tbody tr")).to_have_count(2, timeout=10_000)
    expect(page.get_by_role("link", name="shop")).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.locator("tbody .consistent").first).to_be_in_viewport(ratio=1)

    page.get_by_role("searchbox").fill("SHO")
    expect(page.locator("tbody th")).to_have_text(["shop"])
    page.get_by_role("link", name="shop").click()
    shop.write("src/cart.py")
    page.go_back()
    expect(page.locator("tbody .drift")).to_contain_text([re.compile(r"^changed")])
