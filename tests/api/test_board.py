"""The board, in a real Chromium."""

from playwright.sync_api import expect

from tests.server import Server

ATTACK = "<img src=x onerror=window.planted=1></pre><script>window.planted=1</script>[a](javascript:x)"


def test_from_the_list_to_the_copied_context(visit):
    with Server("--demo", token="sesame", workers=1) as server:
        page = visit(server, "/", http_credentials={"username": "anyone", "password": "sesame"})
        expect(page.locator("tbody tr")).to_have_count(6)
        page.get_by_role("navigation").get_by_role("link", name="unchanged").click()
        expect(page.locator("tbody th")).to_have_text(["consistent", "half-done"])
        page.get_by_role("link", name="half-done").click()
        for text in ("was written (main at", "1 of 3 done", "rounding only the sum", "+Money = Decimal"):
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
    with Server(root=root, workers=1) as server:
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
    with Server(root=root, workers=1) as server:
        page = visit(server, "/workspace?workspace=shop")
        page.locator("main a").click()
        expect(page.locator("h1")).to_contain_text("unchanged")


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
