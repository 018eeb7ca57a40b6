"""From a human's token to a one-time link, and from that link to a cookie."""

from collections.abc import Mapping
from datetime import timedelta

from intentd.broker.access import require_unrevoked
from intentd.broker.core import Broker
from intentd.broker.transaction import Transaction
from intentd.protocol import views
from intentd.protocol.problems import Refusal
from intentd.rules.records import Participant
from intentd.store import log, passes
from intentd.store.state import StoredState

LINK_LIFETIME = timedelta(minutes=10)
COOKIE_LIFETIME = timedelta(days=30)

_LINK: passes.Purpose = "console_link"
_COOKIE: passes.Purpose = "console_cookie"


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
        return passes.issue(transaction.db, _LINK, caller.name, expires_at, now)

    code = await broker.writer.write(job)
    return views.ConsoleLink(path=f"/console/enter?code={code}", expires_at=expires_at)


async def redeem(broker: Broker, code: str) -> tuple[str, str]:
    """The cookie's name and value."""
    now = broker.clock.now()
    spent = _refused("This link has been used already, or has expired.")

    def job(transaction: Transaction) -> str:
        name = passes.take(transaction.db, _LINK, code, now)
        if name is None:
            raise spent
        return passes.issue(transaction.db, _COOKIE, name, now + COOKIE_LIFETIME, now)

    # A stranger's guess must not take the writer's time.
    if not await broker.readers.lookup(lambda s: passes.holder_of(s.db, _LINK, code, now)):
        raise spent
    return await broker.readers.lookup(_cookie_name), await broker.writer.write(job)


def _cookie_name(state: StoredState) -> str:
    """Browsers share cookies between ports. This name is the store's own, on any of its brokers."""
    return f"intentd_{log.require(state.db, 1).hash[:12]}"


async def reader_of(broker: Broker, cookies: Mapping[str, str]) -> Participant:
    def look(state: StoredState) -> Participant:
        secret = cookies.get(_cookie_name(state))
        name = passes.holder_of(state.db, _COOKIE, secret, broker.clock.now()) if secret else None
        if name is None:
            raise _refused("This browser is not signed in.")
        return state.require(Participant, name)

    return await broker.readers.lookup(look)


async def sign_out(broker: Broker, cookies: Mapping[str, str]) -> str:
    """Gives the name of the cookie, which now opens nothing."""
    name = await broker.readers.lookup(_cookie_name)
    await broker.writer.write(lambda tx: passes.revoke(tx.db, _COOKIE, cookies[name]))
    return name
