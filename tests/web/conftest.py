import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not program:
        assert not os.environ.get("CI"), "CI must install Chromium"
        pytest.skip("there is no Chromium on PATH")
    microphone = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic", *microphone])


@pytest.fixture
def page(browser):
    """A page on which any error in the console fails the test. So does a request to another server."""
    faults = []

    def note_if_foreign(request):
        if not request.is_navigation_request() and request.url.split("/")[2] != page.url.split("/")[2]:
            faults.append(request.url)

    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", note_if_foreign)
        yield page
        assert faults == []


@pytest.fixture(autouse=True)
def _no_embedding_model(monkeypatch):
    monkeypatch.setenv("WATCHBILL_EMBEDDING_MODEL", "none")
