"""The Chromium on PATH, driven by Playwright, and tabs that note every error."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.service import TOKEN

PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")  # the first takes the least CPU
# Playwright adds --no-sandbox by itself.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 30_000
PHONE = {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True}
REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) => console.error(`violation: ${event.violatedDirective}`))
"""


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


def link_to(service, session=None, view=None):
    place = {"token": TOKEN, "session": session and session.id, "view": view}
    return f"{service.url}/#{urlencode({name: value for name, value in place.items() if value})}"


class Tab:
    """Leaving its `with` block fails on any console error, exception or violation of the policy."""

    def __init__(self, browser, **options):
        self.page = browser.new_context(**options).new_page()
        self.notice = self.page.locator("#notice")
        self.errors, self._expected = [], []
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.add_init_script(REPORT_VIOLATIONS)
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(f"uncaught: {error}"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.page.context.close()
        unexpected = [text for text in self.errors if not any(part in text for part in self._expected)]
        assert not unexpected, unexpected

    def tolerate(self, *parts):
        """Chromium logs every failed request as an error, so a test names those that it causes."""
        self._expected += parts

    def open(self, service, session=None, view="timeline"):
        self.page.goto(link_to(service, session, view))

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def row(self, region, session):
        return self.region(region).locator(f"li:has(> a[href$='{session.id}'])")

    def budget(self, name):
        return self.page.get_by_role("textbox", name=name, exact=True)

    def confirm(self, name):
        self.page.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()


# Playwright keeps an event loop running in its thread, so it must not outlive the module that uses it.
@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def tab(browser):
    with Tab(browser) as opened:
        yield opened
