"""From a request's token to whoever sent it."""

from intentd.kernel.broker import Broker
from intentd.kernel.identity import Outsider, RunnerOf
from intentd.kernel.records import Participant
from intentd.protocol.problems import Refusal
from intentd.store import tokens
from intentd.subjects.gateway.records import CallerSession
from intentd.subjects.workers.records import Worker


async def authenticate(broker: Broker, token: str | None) -> Participant:
    holder = await identify(broker, token)
    if holder is None:
        raise join_token_refused()
    if isinstance(holder, Outsider):
        raise outsider_refused()
    if isinstance(holder, RunnerOf):
        raise runner_refused()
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


def runner_refused() -> Refusal:
    return Refusal(
        "not_permitted",
        "A runner's token only claims work and reports on it.",
        "Use a participant's token.",
    )


async def identify(broker: Broker, token: str | None) -> Participant | Outsider | RunnerOf | None:
    """None stands for a join token."""
    found = await broker.holders.of(token) if token else None
    if found and found[0].startswith(tokens.HOST_HOLDER):
        return Outsider(found[0].removeprefix(tokens.HOST_HOLDER))
    if found and found[0].startswith(tokens.SESSION_HOLDER):
        session_id = found[0].removeprefix(tokens.SESSION_HOLDER)
        session = await broker.readers.lookup(
            lambda state: state.require(CallerSession, session_id)
        )
        if session.live:
            return Outsider(session.provider_id, session_id)
        detail = f"The session is {session.state}: {session.reason}."
        raise Refusal("unauthenticated", detail, "Open a new session.")
    if found and found[0].startswith(tokens.RUNNER_HOLDER):
        name = found[0].removeprefix(tokens.RUNNER_HOLDER)
        return RunnerOf(await broker.readers.lookup(lambda s: s.require(Participant, name)))
    if not found:
        raise Refusal(
            "unauthenticated",
            "The token is unknown or has been revoked." if token else "The request has no token.",
            "Use the token that you got on joining (as INTENTD_TOKEN, or `Authorization: Bearer`).",
        )
    if found[1] and found[1].worker_of:
        await _require_process(broker, found[1].name)
    return found[1]


async def _require_process(broker: Broker, worker_id: str) -> None:
    """A runner that was lost reports no exit, which would have revoked the token."""
    worker = await broker.readers.lookup(lambda state: state.require(Worker, worker_id))
    if worker.process is None:
        detail = f"The process of {worker_id} has ended, and its token with it."
        raise Refusal("unauthenticated", detail, "Stop here. Your work is kept.")


async def person_behind(broker: Broker, token: str | None) -> Participant | None:
    """The person whose join token this is, if it is one."""
    found = await broker.holders.of(token) if token else None
    if not found or not found[0].startswith(tokens.PERSONS_JOIN_HOLDER):
        return None
    name = found[0].removeprefix(tokens.PERSONS_JOIN_HOLDER)
    return await broker.readers.lookup(lambda state: state.require(Participant, name))
