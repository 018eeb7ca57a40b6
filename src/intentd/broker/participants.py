"""Registering, listing, changing and adopting participants."""

from collections.abc import Callable

from msgspec.structs import replace

from intentd.broker import presenting, windows
from intentd.broker.access import require_unrevoked
from intentd.broker.core import Broker
from intentd.broker.transaction import Transaction
from intentd.protocol import views
from intentd.protocol.facts import ParticipantRegistered
from intentd.protocol.problems import not_found
from intentd.protocol.requests import ParticipantChange, ParticipantQuery, Registration
from intentd.rules import adoption, participants, permissions
from intentd.rules.inboxes import cursor_of
from intentd.rules.records import Participant
from intentd.rules.rights import require_keeper, require_owner, require_user, sees_participant
from intentd.rules.routing import is_within
from intentd.store import event_queries, log, tokens
from intentd.store.state import StoredState


async def write_and_show(broker: Broker, job: Callable[[Transaction], str]) -> views.Participant:
    """Run a job that gives a participant's name, and show that participant as the job left it."""

    def run(transaction: Transaction) -> Participant:
        name = job(transaction)
        return transaction.state.roster()[name]

    return presenting.participant(await broker.writer.write(run), broker.attendance)


async def register(
    broker: Broker, caller: Participant | None, wanted: Registration
) -> views.Credentials:
    """The `caller` is None for the home's join token, and the person for a person's."""
    if caller:
        require_user(caller, "register others")
    broker.rate_limit.charge(caller.name if caller else tokens.JOIN_HOLDER)
    token = tokens.mint()

    def job(transaction: Transaction) -> str:
        person = (
            require_unrevoked(transaction.state, caller) if caller and caller.is_person else None
        )
        by_owner = caller is not None and caller.is_owner
        entry = participants.register(transaction.world, wanted, by_owner=by_owner, person=person)
        transaction.append([entry])
        assert isinstance(entry.facts, ParticipantRegistered)
        tokens.add(transaction.db, token, entry.facts.participant_id)
        return entry.facts.participant_id

    joined = await write_and_show(broker, job)
    await windows.offer_stranded_tasks(broker, joined.participant_id)
    return views.Credentials(joined, token)


async def change(
    broker: Broker, caller: Participant, name: str, wanted: ParticipantChange
) -> views.Participant:
    require_owner(caller, "change roles and capabilities")

    def job(transaction: Transaction) -> str:
        transaction.append([participants.change(transaction.state, name, wanted)])
        return name

    return await write_and_show(broker, job)


async def issue_token(broker: Broker, caller: Participant, name: str) -> views.Credentials:
    token = tokens.mint()

    def job(transaction: Transaction) -> str:
        require_keeper(transaction.state, caller, name, "issue tokens")
        require_unrevoked(transaction.state, caller)
        transaction.append([participants.issue_token(transaction.state, name, caller.name)])
        tokens.add(transaction.db, token, name)
        return name

    return views.Credentials(await write_and_show(broker, job), token)


async def revoke_tokens(broker: Broker, caller: Participant, name: str) -> views.Participant:
    """A person's agents, join tokens and unused invitations go too."""

    def job(transaction: Transaction) -> str:
        require_keeper(transaction.state, caller, name, "revoke tokens")
        for each in participants.with_agents(transaction.state, name):
            transaction.append(participants.revoke_tokens(transaction.state, each, caller.name))
            tokens.revoke_all(transaction.db, each)
        tokens.revoke_all(transaction.db, tokens.join_holder(name))
        return name

    return await write_and_show(broker, job)


async def adopt(broker: Broker, caller: Participant, old: str, new: str) -> views.Participant:
    def job(transaction: Transaction) -> str:
        for name in (old, new):
            require_keeper(transaction.state, caller, name, "hand work from one to another")
        transaction.flush()
        state = transaction.state
        unread = event_queries.inbox(transaction.db, old, cursor_of(state, old).acked)
        transaction.append(adoption.adopt(state, old, new, map(log.to_entry, unread), caller.name))
        return new

    return await write_and_show(broker, job)


async def get(broker: Broker, reader: Participant, name: str) -> views.Participant:
    def look(state: StoredState) -> views.Participant:
        found = state.get(Participant, name)
        if found is None or not sees_participant(reader, found):
            raise not_found("participant", name)
        return presenter(broker, state, reader)(found)

    return await broker.readers.lookup(look)


def presenter(
    broker: Broker, state: StoredState, reader: Participant
) -> Callable[[Participant], views.Participant]:
    blocked = permissions.blocked_agents(state)

    def present(each: Participant) -> views.Participant:
        return replace(
            presenting.participant(each, broker.attendance),
            blocked=each.name in blocked,
            confined_to=tuple(p for p in each.confined_to if is_within(reader, p)),
        )

    return present


async def listing(
    broker: Broker, reader: Participant, query: ParticipantQuery
) -> views.Page[views.Participant]:
    return await broker.readers.lookup(lambda state: _read_page(broker, state, reader, query))


def _read_page(
    broker: Broker, state: StoredState, reader: Participant, query: ParticipantQuery
) -> views.Page[views.Participant]:
    newest_first = query.order == "newest"
    listed = state.find(Participant) if query.status in ("retired", "all") else state.unretired()
    everyone = reversed(listed) if newest_first else listed
    found = (
        each
        for each in everyone
        if sees_participant(reader, each)
        and (not query.after or (each.event_id > query.after) != newest_first)
        and each.event_id != query.after
        and _wanted(broker, each, query)
    )
    return presenting.page(found, query.limit, presenter(broker, state, reader))


def _wanted(broker: Broker, each: Participant, query: ParticipantQuery) -> bool:
    if each.retired:
        in_status = query.status in ("retired", "all")
    else:
        in_status = query.status in (None, "all", broker.attendance.presence(each.name))
    return (
        in_status
        and query.kind in (None, each.kind)
        and (query.project is None or (each.project or "").casefold() == query.project.casefold())
        and (query.role is None or query.role in each.roles)
        and (query.capability is None or query.capability in each.capabilities)
    )
