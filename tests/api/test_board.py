"""The board, in a real Chromium."""

from playwright.sync_api import expect

from tests.api.board import sign_in
from tests.server import Server

ATTACK = "<img src=x onerror=window.planted=1></pre><script>window.planted=1</script>[a](javascript:x)"


def test_from_the_list_to_the_copied_context(visit):
    with Server("--demo", token="sesame", workers=1) as server:
        page = visit(server, "/")
        sign_in(page, "sesame")
        expect(page.locator(".counts a")).to_have_text(["4 Needs you", "4 Ready", "1 Running", "1 Ended"])
        page.get_by_role("link", name="4 Ready").click()
        expect(page.locator("[data-group]")).to_have_count(4)
        page.get_by_role("link", name="spread-discounts").click()
        expect(page.locator("dt")).to_have_text(["Task", "What changed", "What to do"])
        for text in ("was written (main at", "1 of 3 done", "rounding only the sum", "+Money = Decimal"):
            expect(page.locator("main")).to_contain_text(text)
        page.get_by_role("button", name="Copy").click()
        expect(page.get_by_role("status")).to_have_text("Copied.")
        headers = {"Accept": "text/markdown", "Authorization": "Bearer sesame"}
        assert (
            page.evaluate("navigator.clipboard.readText()")
            == server.call("GET", "/v1/summary", None, headers, workspace="half-done")[1]
        )
        page.locator("#history a").last.click()
        expect(page.locator("main")).to_contain_text("is a newer snapshot of the same task")
        page.get_by_role("link", name="中文").click()
        expect(page.locator("#line-to-do")).to_contain_text("交接报告已被取代")


def test_handoff_text_stays_text_in_light_and_dark(visit, shop, root):
    shop.hand_off(shop.text(stop=ATTACK, step=f"`{ATTACK}`").replace("task: cart-totals", "task: a & b"))
    shop.commit(ATTACK, "src/cart.py")
    shop.write("<img src=x>", ATTACK)
    shop.path.rename(root / '"><img src=x>&a=#')
    backgrounds = set()
    with Server(root=root, workers=1) as server:
        for scheme in ("light", "dark"):
            page = visit(server, "/", color_scheme=scheme)
            page.locator("[data-group] a").click()
            expect(page.locator("main")).to_contain_text(ATTACK)
            assert (page.evaluate("window.planted"), page.locator("main img, main script").count()) == (
                None,
                0,
            )
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_a_missing_handoff_offers_the_snapshots(visit, shop, root):
    shop.hand_off()
    (shop.path / ".agent/handoff/latest.md").unlink()
    with Server(root=root, workers=1) as server:
        page = visit(server, "/workspace?workspace=shop")
        page.locator("main a").first.click()
        expect(page.locator("#line-changes")).to_contain_text("unchanged")


def test_many_files_are_folded_and_all_times_are_in_the_browsers_zone(visit, shop, root):
    shop.hand_off()
    for number in range(700):
        shop.write(f"new/{number}.txt")
    with Server(root=root, workers=1) as server:
        state_id = server.verdict(workspace="shop")["state_id"]
        body = {"workspace": "shop", "state_id": state_id, "holder": "agent-1", "confirmed_by": "Ada"}
        assert server.call("POST", "/v1/claims", body)[0] == 201
        page = visit(server, "/workspace?workspace=shop", timezone_id="Asia/Tokyo", locale="en-GB")
        expect(page.locator("#history")).to_contain_text("24 Dec 2026, 18:30")
        expect(page.locator("#line-to-do time")).to_be_visible()
        assert "UTC" not in page.locator("main").inner_text()
        assert page.evaluate("document.documentElement.scrollHeight") < 3000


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
    with Server(root=root, workers=1) as server:
        page = visit(server, "/workspace?workspace=shop")

        def section(title):
            return page.locator("section", has=page.get_by_role("heading", name=title, level=2))

        shown = {
            "Goal": ("Aim", "Code"),
            "Constraints": ("Rule",),
            "From earlier handoffs": ("Earlier",),
            "Also in the handoff": ("Heading", "Remark"),
        }
        for title, fields in shown.items():
            for field in fields:
                expect(section(title)).to_contain_text(f"{field} {ATTACK}")
        assert "\n- to the cent" in section("Goal").inner_text()
        expect(section("From earlier handoffs").get_by_role("link")).to_have_text(older)
        expect(section("Handoff").last).to_contain_text("Compared with")
        titles = page.locator("h2").all_inner_texts()
        assert titles.index("Constraints") < titles.index("Next steps")
        assert secret not in page.content()
        assert (page.evaluate("window.planted"), page.locator("main img, main script").count()) == (None, 0)
