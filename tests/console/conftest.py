import pytest

from tests.console.visitor import Visitor
from tests.isolation import require_isolation
from tests.support.programs import program


@pytest.fixture
def browser():
    """One for each test, since only a whole browser is sure to close.

    Chromium drops the request to close a page or a context while that page is navigating.
    """
    require_isolation()
    chromium = program("chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        started = playwright.chromium.launch(executable_path=chromium)
        yield started
        started.close()


@pytest.fixture
def open_console(browser, broker):
    """Sign a new browser in. No page may then throw, or break its content security policy."""
    faults = []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def opened(**options):
        context = browser.new_context(timezone_id="Asia/Tokyo", **options)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("console", note)
        page = context.new_page()
        page.goto(broker.owner.console_link())
        return page

    yield opened
    browser.close()  # now, so that late faults count and no page outlives the broker
    assert faults == []


@pytest.fixture
def visitor(broker):
    return Visitor(broker, broker.owner)
