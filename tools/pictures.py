"""Take the pictures of the board that the docs show. Needs Chromium: `python -m tools.pictures`."""

import shutil
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.server import Server

DOCS = Path(__file__).parent.parent / "docs"


def main() -> None:
    with Server("--demo", workers=1) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        inbox = browser.new_page(viewport={"width": 1120, "height": 600})
        task = browser.new_page(viewport={"width": 1120, "height": 820}, color_scheme="dark")
        for page, path in ((inbox, "/"), (task, "/workspace?workspace=billing&task=vat-rates")):
            page.goto(server.url + path)
            expect(page.locator("#link-state")).to_have_text("Live")
        inbox.screenshot(path=DOCS / "board.png", full_page=True)
        task.screenshot(path=DOCS / "workspace.png")


if __name__ == "__main__":
    main()
