"""Who holds a token."""

from collections.abc import Callable

from msgspec import Struct

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import State
from intentd.protocol.problems import Refusal
from intentd.store import tokens


class Outsider(Struct, frozen=True):
    """A host, by its own token or by that of one of its sessions."""

    provider_id: str
    session_id: str | None = None


class RunnerOf(Struct, frozen=True):
    """A runner's token, which speaks for no participant."""

    person: Participant


def require_unrevoked(state: State, human: Participant) -> Participant:
    """One who was revoked while the request waited must not leave a new secret behind."""
    current = state.roster()[human.name]
    if current.retired:
        raise Refusal("unauthenticated", f"{human.name} has left the team.", "Tell the user.")
    return current


async def ensure_token(
    broker: Broker, holder: str, kept: str | None, keep: Callable[[str], None]
) -> None:
    """Unless the `kept` token is the holder's, make a new one.

    It replaces the holder's others, except on a shared store, where those are other brokers'.
    A runner's leaves them too, since they are those of the owner's other machines.
    """
    found = await broker.holders.of(kept) if kept else None
    if found and found[0] == holder:
        return
    token = tokens.mint()

    def replace_tokens(transaction: Transaction) -> None:
        if not (broker.is_shared or holder.startswith(tokens.RUNNER_HOLDER)):
            tokens.revoke_all(transaction.db, holder)
        tokens.add(transaction.db, token, holder)

    await broker.writer.write(replace_tokens)
    broker.holders.forget()
    keep(token)
