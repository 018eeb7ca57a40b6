"""From a token to its holder."""

from collections.abc import Callable

from msgspec import Struct

from intentd.kernel.all_records import Participant
from intentd.kernel.broker import Broker
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import State
from intentd.protocol.problems import Refusal
from intentd.store import tokens
from intentd.subjects.gateway.records import Session
from intentd.subjects.participants import rules_participants


class Outsider(Struct, frozen=True):
    """A host, by its own token or by that of one of its sessions."""

    provider_id: str
    session_id: str | None = None


async def authenticate(broker: Broker, token: str | None) -> Participant:
    holder = await identify(broker, token)
    if holder is None:
        raise join_token_refused()
    if isinstance(holder, Outsider):
        raise outsider_refused()
    return holder


def join_token_refused() -> Refusal:
    return Refusal(
        "not_permitted",
        "The join token only registers agents.",
        "Register with POST /participants, and use the token that it gives.",
    )


def outsider_refused() -> Refusal:
    return Refusal(
        "not_permitted",
        "A host's token only opens sessions, and a session's token only serves that session.",
        "Send a request through the session.",
    )


async def identify(broker: Broker, token: str | None) -> Participant | Outsider | None:
    """None stands for a join token."""
    found = await broker.holders.of(token) if token else None
    if found and found[0].startswith(tokens.HOST_HOLDER):
        return Outsider(found[0].removeprefix(tokens.HOST_HOLDER))
    if found and found[0].startswith(tokens.SESSION_HOLDER):
        session_id = found[0].removeprefix(tokens.SESSION_HOLDER)
        session = await broker.readers.lookup(lambda state: state.require(Session, session_id))
        if session.live:
            return Outsider(session.provider_id, session_id)
        detail = f"The session is {session.state}: {session.reason}."
        raise Refusal("unauthenticated", detail, "Open a new session.")
    if not found:
        raise Refusal(
            "unauthenticated",
            "The token is unknown or has been revoked." if token else "The request has no token.",
            "Use the token that you got on joining (as INTENTD_TOKEN, or `Authorization: Bearer`).",
        )
    return found[1]


async def person_behind(broker: Broker, token: str | None) -> Participant | None:
    """The person whose join token this is, if it is one."""
    found = await broker.holders.of(token) if token else None
    if not found or not found[0].startswith(tokens.PERSONS_JOIN_HOLDER):
        return None
    name = found[0].removeprefix(tokens.PERSONS_JOIN_HOLDER)
    return await broker.readers.lookup(lambda state: state.require(Participant, name))


def require_unrevoked(state: State, human: Participant) -> Participant:
    """One who was revoked while the request waited must not leave a new secret behind."""
    current = state.roster()[human.name]
    if current.retired:
        raise Refusal("unauthenticated", f"{human.name} has left the team.", "Tell the user.")
    return current


async def welcome(broker: Broker, caller: Participant) -> Participant:
    """A retired window that shows up is brought back."""
    if not caller.retired:
        return caller
    return await broker.writer.write(lambda transaction: _bring_back(transaction, caller.name))


def _bring_back(transaction: Transaction, name: str) -> Participant:
    if entries := rules_participants.come_back(transaction.state, name):
        transaction.append(entries)
    return transaction.state.roster()[name]


async def ensure_token(
    broker: Broker, holder: str, kept: str | None, keep: Callable[[str], None]
) -> None:
    """Unless the `kept` token is the holder's, make a new one.

    It replaces the holder's others, except on a shared store, where those are other brokers'.
    """
    found = await broker.holders.of(kept) if kept else None
    if found and found[0] == holder:
        return
    token = tokens.mint()

    def replace_tokens(transaction: Transaction) -> None:
        if not broker.is_shared:
            tokens.revoke_all(transaction.db, holder)
        tokens.add(transaction.db, token, holder)

    await broker.writer.write(replace_tokens)
    broker.holders.forget()
    keep(token)
