"""What a server on another port of the same host learns from the browser, in Chromium."""

import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from intentd.store import expiring_secrets, log
from tests.console.test_browser import expect_arrival
from tests.console.visitor import Visitor

pytestmark = pytest.mark.programs


@pytest.fixture
def neighbour():
    """A development server, which keeps the headers of each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard.append(self.headers)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<h1>Shop</h1>")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def opens_the_console(broker, path, cookie):
    return Visitor(broker).send("GET", path, headers={"Cookie": cookie}).status == 200


@pytest.mark.parametrize("scripts", [True, False])
def test_nothing_that_reaches_another_port_signs_anyone_in(
    broker, open_console, neighbour, scripts
):
    broker.join("alice").send_message(f"See [it]({neighbour.url}/console/shop)", to="owner")
    page = open_console(java_script_enabled=scripts)
    page.locator(f'a[href^="{neighbour.url}"]').click()
    expect_arrival(page, "Shop")
    for path in ("/", "/console", "/console/", "/console/enter", "/console/s-", "/console/live"):
        page.goto(neighbour.url + path)
    cookies = {each["Cookie"] for each in neighbour.heard if each["Cookie"]}
    assert cookies
    assert not any(broker.url in each.get("Referer", "") for each in neighbour.heard)
    # Not even together with the paths that the browser keeps.
    paths = {"/console", *(each["path"] for each in page.context.cookies())}
    assert not any(opens_the_console(broker, path, each) for path in paths for each in cookies)


def test_a_shared_address_does_not_lead_to_the_cookie(broker, open_console, neighbour):
    page = open_console()
    page.get_by_role("link", name="Agents", exact=True).click()
    expect(page).to_have_url(f"{broker.url}/console/agents")
    page.goto(neighbour.url + urlsplit(page.url).path)
    assert not opens_the_console(broker, "/console/agents", neighbour.heard[0]["Cookie"])


def test_a_cookie_that_was_sent_to_every_port_opens_nothing(broker):
    now, home = broker.clock.now(), Visitor(broker, broker.owner).home

    def issue(transaction):
        secret = expiring_secrets.issue(
            transaction.db, "console_cookie", "owner", now + timedelta(1), now
        )
        return f"intentd_{log.require(transaction.db, 1).hash[:12]}", secret

    async def write():
        return await broker.core.writer.write(issue)

    name, secret = broker.run(write())
    for path in ("/console", home):
        assert not opens_the_console(broker, path, f"{name}={secret}; intentd_{home[-8:]}={secret}")


@pytest.mark.parametrize("leaving", [0, 1])
def test_signing_out_ends_every_sign_in_of_that_browser_alone(broker, open_console, leaving):
    first, elsewhere = open_console(), open_console()
    held = first.context.cookies()
    second = first.context.new_page()
    second.goto(broker.owner.console_link())
    held += first.context.cookies()

    def working():
        return [
            c for c in held if opens_the_console(broker, c["path"], f"{c['name']}={c['value']}")
        ]

    assert len({each["value"] for each in working()}) == 2
    page = (first, second)[leaving]
    page.get_by_role("button", name="Sign out").click()
    expect_arrival(page, "Sign in to intentd")
    assert working() == []
    elsewhere.reload()
    expect_arrival(elsewhere, "Decisions")


def test_bookmarks_reloads_and_spent_links_lead_to_the_page(broker, open_console):
    broker.join("alice")
    for number in range(20):
        broker.owner.request_task(f"Task {number}", to="alice")
    page, link = open_console(viewport={"width": 1000, "height": 400}), broker.owner.console_link()
    old_address = page.get_by_role("link", name="Board").first.evaluate("a => a.href")
    page.get_by_role("button", name="Sign out").click()
    expect_arrival(page, "Sign in to intentd")
    page.goto(f"{broker.url}/console/board")
    expect_arrival(page, "Sign in to intentd")
    for _ in range(2):
        page.goto(link)
        expect_arrival(page, "Decisions")
    for bookmark in (old_address, f"{broker.url}/console/board?status=open"):
        page.goto(bookmark)
        expect_arrival(page, "Board")
    page.evaluate("scrollTo(0, 90)")
    page.reload()
    expect(page.get_by_text("Task 0")).to_be_attached()
    page.wait_for_function("() => scrollY === 90")
    expect(page).to_have_url(f"{broker.url}/console/board?status=open")
    page.get_by_text("Task 19").click()
    expect_arrival(page, "t-20 Task 19")
    page.go_back()
    expect_arrival(page, "Board")
