"""The board and the explorer, in a real Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server import Server

ATTACK = "<img src=x onerror=window.planted=1></pre><script>window.planted=1</script>[a](javascript:x)"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        assert not os.environ.get("REQUIRE_ALL_TESTS"), "Chromium is not installed"
        pytest.skip("Chromium is not installed, so the board is not tested in a browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a page, and afterwards checks that it loaded nothing foreign and broke no policy."""
    faults, contexts = [], []

    def open_page(server, path, **options):
        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options))
        page = contexts[-1].new_page()
        page.on(
            "request",
            lambda request: request.url.startswith((server.url, "data:")) or faults.append(request.url),
        )
        page.on(
            "console",
            lambda message: "Content Security Policy" in message.text and faults.append(message.text),
        )
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(server.url + path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def test_from_the_list_to_the_copied_context(visit):
    with Server("--demo", token="sesame") as server:
        page = visit(server, "/", http_credentials={"username": "anyone", "password": "sesame"})
        expect(page.locator("tbody tr")).to_have_count(6)
        page.get_by_role("navigation").get_by_role("link", name="consistent").click()
        expect(page.locator("tbody th")).to_have_text(["consistent", "half-done"])
        page.get_by_role("link", name="half-done").click()
        for text in ("left it: main at", "1 of 3 done", "rounding only the sum", "+Money = Decimal"):
            expect(page.locator("main")).to_contain_text(text)
        page.get_by_role("button", name="Copy").click()
        expect(page.get_by_role("status")).to_have_text("Copied.")
        headers = {"Accept": "text/markdown", "Authorization": "Bearer sesame"}
        assert (
            page.evaluate("navigator.clipboard.readText()")
            == server.call("GET", "/v1/summary", None, headers, workspace="half-done")[1]
        )
        page.locator("aside li a").last.click()
        expect(page.locator("main")).to_contain_text("is a newer snapshot of the same task")
        page.get_by_role("link", name="中文").click()
        expect(page.locator(".brief > p")).to_contain_text("交接报告已被取代")


def test_handoff_text_stays_text_in_light_and_dark(visit, shop, root):
    shop.hand_off(shop.text(stop=ATTACK, step=f"`{ATTACK}`").replace("task: cart-totals", "task: a & b"))
    shop.commit(ATTACK, "src/cart.py")
    shop.write("<img src=x>", ATTACK)
    shop.path.rename(root / '"><img src=x>&a=#')
    backgrounds = set()
    with Server(root=root) as server:
        for scheme in ("light", "dark"):
            page = visit(server, "/", color_scheme=scheme)
            page.locator("tbody a").click()
            expect(page.locator(".brief > p")).to_contain_text(ATTACK)
            assert (page.evaluate("window.planted"), page.locator("main img, main script").count()) == (
                None,
                0,
            )
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_a_missing_handoff_offers_the_snapshots(visit, shop, root):
    shop.hand_off()
    (shop.path / ".agent/handoff/latest.md").unlink()
    with Server(root=root) as server:
        page = visit(server, "/workspace?workspace=shop")
        page.locator("main a").click()
        expect(page.locator("h1")).to_contain_text("consistent")


def test_the_explorer_works_offline(visit):
    with Server("--demo") as server:
        page = visit(server, "/docs")
        page.get_by_text("Decide whether to dispatch an agent").first.click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text("state_id")


def test_all_that_a_handoff_says_is_shown_inert_and_redacted(visit, shop, root):
    secret = "ghp_" + "a1B2" * 9

    def planted(field):
        return f"{field} {ATTACK} {secret}"

    older = "261223-0900-cart-totals.md"
    shop.hand_off(shop.text(snapshot=older).replace("rounding only the sum", planted("Earlier")), older)
    goal = f"Match the invoice.\n\n- {planted('Aim')}\n- to the cent\n\n```\n{planted('Code')}\n```"
    shop.hand_off(
        shop.text().replace("Make the total match the invoice.", goal)
        + f"\n## Constraints\n- {planted('Rule')}\n\n## {planted('Heading')}\n{planted('Remark')}\n"
    )
    with Server(root=root) as server:
        page = visit(server, "/workspace?workspace=shop")

        def section(title):
            return page.locator("section", has=page.get_by_role("heading", name=title, level=2))

        shown = {
            "Goal": ("Aim", "Code"),
            "Constraints": ("Rule",),
            "From earlier snapshots": ("Earlier",),
            "Also in the handoff": ("Heading", "Remark"),
        }
        for title, fields in shown.items():
            for field in fields:
                expect(section(title)).to_contain_text(f"{field} {ATTACK}")
        assert "\n- to the cent" in section("Goal").inner_text()
        expect(section("From earlier snapshots").get_by_role("link")).to_have_text(older)
        expect(section("Handoff").last).to_contain_text("Compared with")
        titles = page.locator("h2").all_inner_texts()
        assert titles.index("Constraints") < titles.index("Next steps")
        assert secret not in page.content()
        assert (page.evaluate("window.planted"), page.locator("main img, main script").count()) == (None, 0)
