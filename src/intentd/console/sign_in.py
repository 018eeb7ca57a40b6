"""From a human's token to a one-time link, and from that link to a signed-in browser.

Browsers send a host's cookies to all of its ports, but only under each cookie's path. So a sign-in
has a random path of its own, which no other server can guess, and its cookie is good only there.
A second cookie ties one browser's sign-ins together. Any port may see that one: it opens nothing.
"""

import re
import secrets
from datetime import timedelta
from typing import NamedTuple

from starlette.requests import HTTPConnection

from intentd.kernel.broker import Broker
from intentd.kernel.identity import require_unrevoked
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.kernel.transaction import Transaction
from intentd.protocol import views
from intentd.protocol.problems import Refusal
from intentd.store import expiring_secrets, log
from intentd.web.guard import check_site

ROOT = "/console"
LINK_LIFETIME = timedelta(minutes=10)
COOKIE_LIFETIME = timedelta(days=30)

_HOME = re.compile(rf"{ROOT}(/s-[0-9a-f]{{32}})?(?=/|$)")
_LINK: expiring_secrets.Purpose = "console_link"
_BROWSER: expiring_secrets.Purpose = "console_browser"
_COOKIE: expiring_secrets.Purpose = "console_cookie"


class SignIn(NamedTuple):
    home: str
    cookie: str
    browser_cookie_name: str
    browser_cookie: str


def split_home(path: str) -> tuple[str, str]:
    """A sign-in's own path, or else `ROOT`; and the page under it."""
    found = _HOME.match(path)
    return (found[0], path[found.end() :]) if found else (ROOT, "")


def home_of(connection: HTTPConnection) -> str:
    return str(connection.scope["console_home"])


def cookie_name(home: str) -> str:
    """A server on another port cannot guess this name, so it cannot set a cookie to hide ours."""
    return f"intentd_{home[-8:]}"


def _refused(detail: str) -> Refusal:
    return Refusal("unauthenticated", detail, "Run `intentd open` in a terminal to sign in.")


async def issue_link(broker: Broker, caller: Participant) -> views.ConsoleLink:
    if caller.kind != "human":
        raise Refusal(
            "not_permitted",
            "The console is for people; an agent's token does not open it.",
            "The user opens it with `intentd open`.",
        )
    broker.rate_limit.charge(caller.name)
    now = broker.clock.now()
    expires_at = now + LINK_LIFETIME

    def job(transaction: Transaction) -> str:
        require_unrevoked(transaction.state, caller)
        return expiring_secrets.issue(transaction.db, _LINK, caller.name, expires_at, now)

    code = await broker.writer.write(job)
    return views.ConsoleLink(path=f"{ROOT}/enter?code={code}", expires_at=expires_at)


async def redeem(broker: Broker, code: str, connection: HTTPConnection) -> SignIn:
    now = broker.clock.now()
    spent = _refused("This link has been used already, or has expired.")

    def job(transaction: Transaction) -> SignIn:
        db, browser_cookie_name = transaction.db, _browser_cookie_name(transaction.state)
        name = expiring_secrets.take(db, _LINK, code, now)
        if name is None:
            raise spent
        browser = connection.cookies.get(browser_cookie_name, "")
        if not expiring_secrets.holder_of(db, _BROWSER, browser, now):
            browser = expiring_secrets.new_secret()
        home, cookie = (
            f"{ROOT}/s-{secrets.token_hex(16)}",
            f"{browser}.{expiring_secrets.new_secret()}",
        )
        expiring_secrets.keep(db, _BROWSER, browser, name, now + COOKIE_LIFETIME, now)
        expiring_secrets.keep(db, _COOKIE, f"{home} {cookie}", name, now + COOKIE_LIFETIME, now)
        return SignIn(home, cookie, browser_cookie_name, browser)

    # A stranger's guess must not take the writer's time.
    if not await broker.readers.lookup(
        lambda s: expiring_secrets.holder_of(s.db, _LINK, code, now)
    ):
        raise spent
    return await broker.writer.write(job)


def _browser_cookie_name(state: StoredState) -> str:
    """All brokers of one store use the same name, and other stores use another."""
    return f"intentd_{log.require(state.db, 1).hash[:12]}"


def _presented(connection: HTTPConnection) -> tuple[str, str]:
    """The secrets of the browser and of the sign-in."""
    home = home_of(connection)
    cookie = connection.cookies.get(cookie_name(home), "")
    return cookie.partition(".")[0], f"{home} {cookie}"


async def reader_of(broker: Broker, connection: HTTPConnection) -> Participant:
    browser, secret = _presented(connection)

    def look(state: StoredState) -> Participant:
        now = broker.clock.now()
        name = expiring_secrets.holder_of(state.db, _COOKIE, secret, now)
        if name is None or not expiring_secrets.holder_of(state.db, _BROWSER, browser, now):
            raise _refused("This browser is not signed in.")
        return state.require(Participant, name)

    return await broker.readers.lookup(look)


async def sign_out(broker: Broker, connection: HTTPConnection) -> None:
    """End every sign-in of this browser."""
    browser, _ = _presented(connection)
    await broker.writer.write(lambda tx: expiring_secrets.revoke(tx.db, _BROWSER, browser))


def check_origin(connection: HTTPConnection) -> None:
    """Keep other pages from using the cookie, even those on another port of localhost.

    Another page may link here, and nothing more. A change or a socket must name our origin.
    """
    check_site(connection.scope)
    headers = connection.headers
    from_elsewhere = headers.get("sec-fetch-site") in ("same-site", "cross-site")
    if connection.scope.get("method") in ("GET", "HEAD"):
        allowed = not from_elsewhere or headers.get("sec-fetch-dest") == "document"
    else:
        allowed = not from_elsewhere and "origin" in headers
    if not allowed:
        raise Refusal(
            "forbidden_origin",
            "The request did not come from one of the console's own pages.",
            "Use the console itself. Programs use the API, with a token.",
        )
