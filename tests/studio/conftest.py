"""Debian's Chromium, driven by Playwright against a real server."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from studio.page import Studio

PATIENCE_MS = 60_000
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="package")
def browser():
    path = shutil.which("chromium")
    assert path, "chromium is not on PATH; `make test` installs it"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def open_studio(browser):
    """Opens a server's page. A script error, a breach of the page's policy or a foreign request fails the test."""
    context = browser.new_context(viewport={"width": 1440, "height": 900}, reduced_motion="reduce")
    context.set_default_timeout(PATIENCE_MS)
    faults = []

    def open_page(server, link=None):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda request: server.url in request.url or faults.append(request.url))
        page.on(
            "console",
            lambda line: (
                line.type == "error" and "Failed to load resource" not in line.text and faults.append(line.text)
            ),
        )
        page.goto(link or server.link)
        return Studio(page, server)

    yield open_page
    context.close()
    assert faults == []
