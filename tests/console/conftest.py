import pytest

from tests.console.visitor import Visitor
from tests.isolation import require_isolation
from tests.support.programs import program


@pytest.fixture(scope="module")
def browser():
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
    contexts, faults = [], []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def opened(**options):
        contexts.append(browser.new_context(timezone_id="Asia/Tokyo", **options))
        contexts[-1].on("weberror", lambda error: faults.append(str(error.error)))
        contexts[-1].on("console", note)
        page = contexts[-1].new_page()
        page.goto(broker.owner.console_link())
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def visitor(broker):
    return Visitor(broker, broker.owner)
