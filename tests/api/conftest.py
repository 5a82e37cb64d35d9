import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        assert not os.environ.get("REQUIRE_ALL_TESTS"), "Chromium is not installed"
        pytest.skip("Chromium is not installed, so the board is not tested in a browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def visit(browser):
    """Open a page, and afterwards check that it loaded nothing foreign and broke no policy."""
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
