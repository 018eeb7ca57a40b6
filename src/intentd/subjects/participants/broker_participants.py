"""Registering, listing, changing and adopting participants."""

from collections.abc import Callable

from msgspec.structs import replace

from intentd.kernel import all_event_queries, presenting
from intentd.kernel.all_records import Participant
from intentd.kernel.broker import Broker
from intentd.kernel.delivery import cursor_of
from intentd.kernel.identity import require_unrevoked
from intentd.kernel.rights import require_keeper, require_owner, require_user, sees_participant
from intentd.kernel.routing import is_within
from intentd.kernel.state import StoredState
from intentd.kernel.transaction import Transaction
from intentd.protocol import views
from intentd.protocol.facts import ParticipantRegistered
from intentd.protocol.problems import not_found
from intentd.protocol.requests import ParticipantChange, ParticipantQuery, Registration
from intentd.store import log, tokens
from intentd.subjects.participants import rules_participants
from intentd.subjects.permissions import rules as permissions
from intentd.subjects.tasks.rules import adoption
from intentd.subjects.waking import signals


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
        entry = rules_participants.register(
            transaction.world, wanted, by_owner=by_owner, person=person
        )
        transaction.append([entry])
        assert isinstance(entry.facts, ParticipantRegistered)
        tokens.add(transaction.db, token, entry.facts.participant_id)
        return entry.facts.participant_id

    joined = await write_and_show(broker, job)
    await signals.offer_stranded_tasks(broker, joined.participant_id)
    return views.Credentials(joined, token)


async def change(
    broker: Broker, caller: Participant, name: str, wanted: ParticipantChange
) -> views.Participant:
    require_owner(caller, "change roles and capabilities")

    def job(transaction: Transaction) -> str:
        transaction.append([rules_participants.change(transaction.state, name, wanted)])
        return name

    return await write_and_show(broker, job)


async def issue_token(broker: Broker, caller: Participant, name: str) -> views.Credentials:
    token = tokens.mint()

    def job(transaction: Transaction) -> str:
        require_keeper(transaction.state, caller, name, "issue tokens")
        require_unrevoked(transaction.state, caller)
        transaction.append([rules_participants.issue_token(transaction.state, name, caller.name)])
        tokens.add(transaction.db, token, name)
        return name

    return views.Credentials(await write_and_show(broker, job), token)


async def revoke_tokens(broker: Broker, caller: Participant, name: str) -> views.Participant:
    """A person's agents, join tokens and unused invitations go too."""

    def job(transaction: Transaction) -> str:
        require_keeper(transaction.state, caller, name, "revoke tokens")
        for each in rules_participants.with_agents(transaction.state, name):
            transaction.append(
                rules_participants.revoke_tokens(transaction.state, each, caller.name)
            )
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
        unread = all_event_queries.inbox(transaction.db, old, cursor_of(state, old).acked)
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
