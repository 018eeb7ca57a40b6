"""Registering and inviting participants, and giving out and revoking their tokens."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from intentd.kernel import holders as kernel_holders
from intentd.kernel import presenting
from intentd.kernel.broker import Broker
from intentd.kernel.identity import require_unrevoked
from intentd.kernel.records import Participant
from intentd.kernel.submit import STRANGER, a_user, anyone, keeper_of, submit
from intentd.kernel.transaction import Transaction
from intentd.protocol import views
from intentd.protocol.facts import ParticipantInvited, ParticipantRegistered
from intentd.protocol.problems import Refusal
from intentd.protocol.requests import Invitation, ParticipantChange, Registration
from intentd.store import expiring_secrets, tokens
from intentd.subjects.participants import rules


async def welcome(broker: Broker, caller: Participant) -> Participant:
    """A retired window that shows up is brought back."""
    if not caller.retired:
        return caller
    return await submit(
        broker, caller, "come back", partial(_bring_back, caller.name), may=anyone, cost=0
    )


def _bring_back(name: str, transaction: Transaction) -> Participant:
    if entries := rules.come_back(transaction.state, name):
        transaction.append(entries)
    return transaction.state.roster()[name]


async def submit_and_show(
    broker: Broker,
    sender: Participant,
    action: str,
    job: Callable[[Transaction], str],
    **options: Any,
) -> views.Participant:
    """Submit a job that gives a participant's name, and show that participant afterwards."""

    def run(transaction: Transaction) -> Participant:
        name = job(transaction)
        return transaction.state.roster()[name]

    shown = await submit(broker, sender, action, run, **options)
    return presenting.participant(shown, broker.attendance)


async def register(
    broker: Broker, caller: Participant | None, wanted: Registration
) -> views.Credentials:
    """The `caller` is None for the home's join token, and the person for a person's."""
    token = tokens.mint()

    def job(transaction: Transaction) -> str:
        person = (
            require_unrevoked(transaction.state, caller) if caller and caller.is_person else None
        )
        by_owner = caller is not None and caller.is_owner
        entry = rules.register(transaction.world, wanted, by_owner=by_owner, person=person)
        transaction.append([entry])
        assert isinstance(entry.facts, ParticipantRegistered)
        tokens.add(transaction.db, token, entry.facts.participant_id)
        return entry.facts.participant_id

    # Not confined, since a name must be free in every project.
    may = a_user if caller else anyone
    joined = await submit_and_show(
        broker, caller or STRANGER, "register others", job, may=may, confined=False
    )
    for each in broker.lifecycles:
        await each.after_joining(broker, joined.participant_id)
    return views.Credentials(joined, token)


async def change(
    broker: Broker, caller: Participant, name: str, wanted: ParticipantChange
) -> views.Participant:
    def job(transaction: Transaction) -> str:
        transaction.append([rules.change(transaction.state, name, wanted)])
        return name

    return await submit_and_show(broker, caller, "change roles and capabilities", job)


async def issue_token(broker: Broker, caller: Participant, name: str) -> views.Credentials:
    token = tokens.mint()

    def job(transaction: Transaction) -> str:
        require_unrevoked(transaction.state, caller)
        transaction.append([rules.issue_token(transaction.state, name, caller.name)])
        tokens.add(transaction.db, token, name)
        return name

    holder = await submit_and_show(broker, caller, "issue tokens", job, may=keeper_of(name))
    return views.Credentials(holder, token)


async def revoke_tokens(broker: Broker, caller: Participant, name: str) -> views.Participant:
    """A person's agents, join tokens and unused invitations go too."""

    def job(transaction: Transaction) -> str:
        for each in rules.with_agents(transaction.state, name):
            transaction.append(rules.revoke_tokens(transaction.state, each, caller.name))
            tokens.revoke_all(transaction.db, each)
        tokens.revoke_all(transaction.db, tokens.join_holder(name))
        return name

    return await submit_and_show(broker, caller, "revoke tokens", job, may=keeper_of(name), cost=0)


async def invite(
    broker: Broker, caller: Participant, wanted: Invitation, url: str | None
) -> views.InvitationCode:
    name = wanted.participant_id

    def job(transaction: Transaction) -> views.InvitationCode:
        entries = rules.invite(transaction.world, wanted)
        transaction.append(entries)
        invited = entries[-1].facts
        assert isinstance(invited, ParticipantInvited)
        code = expiring_secrets.issue(
            transaction.db, "invitation", name, invited.expires_at, transaction.world.now
        )
        shown = presenting.participant(transaction.state.roster()[name], broker.attendance)
        return views.InvitationCode(
            participant=shown, code=code, expires_at=invited.expires_at, url=url
        )

    return await submit(broker, caller, "invite others", job)


async def log_in(broker: Broker, code: str) -> views.Login:
    now = broker.clock.now()
    spent = Refusal(
        "unauthenticated",
        "The code is unknown, has been used already, or has expired.",
        "Ask whoever invited you for a new one.",
    )

    def job(transaction: Transaction) -> views.Login:
        name = expiring_secrets.take(transaction.db, "invitation", code, now)
        if name is None:
            raise spent
        transaction.append(rules.log_in(transaction.state, name))
        who = transaction.state.roster()[name]
        token, join_token = tokens.mint(), tokens.mint() if who.kind == "human" else None
        tokens.add(transaction.db, token, who.name)
        if join_token:
            tokens.add(transaction.db, join_token, tokens.join_holder(who.person))
        shown = presenting.participant(who, broker.attendance)
        return views.Login(participant=shown, token=token, join_token=join_token)

    # A stranger's guess must not take the writer's time.
    if not await broker.readers.lookup(
        lambda s: expiring_secrets.holder_of(s.db, "invitation", code, now)
    ):
        raise spent
    return await submit(broker, STRANGER, "log in", job, may=anyone, cost=0)


async def log_out(broker: Broker, caller: Participant, given: Sequence[str]) -> views.Participant:
    """Tokens of others, and unknown ones, are passed over.

    No cookie is tied to the token that led to it, so one of the caller's own ends them all.
    """

    def job(transaction: Transaction) -> None:
        transaction.flush()
        own = {caller.name}
        if caller.is_owner:
            own |= {tokens.JOIN_HOLDER, *transaction.state.roster()}
        elif caller.is_person:
            own |= {
                tokens.join_holder(caller.name),
                *rules.with_agents(transaction.state, caller.name),
            }
        holders = []
        for token in given:
            if (found := kernel_holders.holder_of(transaction.db, token)) and found[0] in own:
                tokens.revoke(transaction.db, token)
                holders.append(found[0])
                if found[0] == caller.name:
                    expiring_secrets.revoke_all(transaction.db, "console_link", caller.name)
                    expiring_secrets.revoke_all(transaction.db, "console_cookie", caller.name)
        transaction.append(rules.log_out(transaction.state, caller.name, holders))

    await submit(broker, caller, "log out", job, may=anyone)
    return presenting.participant(caller, broker.attendance)
