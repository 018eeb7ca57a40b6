"""From an invitation to a code, from the code to tokens, and giving those up again."""

from collections.abc import Sequence

from intentd.kernel import presenting
from intentd.kernel.all_records import Participant
from intentd.kernel.broker import Broker
from intentd.kernel.rights import require_owner
from intentd.kernel.transaction import Transaction
from intentd.protocol import views
from intentd.protocol.facts import ParticipantInvited
from intentd.protocol.problems import Refusal
from intentd.protocol.requests import Invitation
from intentd.store import expiring_secrets, tokens
from intentd.subjects.participants import rules, rules_participants


async def invite(
    broker: Broker, caller: Participant, wanted: Invitation, url: str | None
) -> views.InvitationCode:
    require_owner(caller, "invite others")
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

    return await broker.writer.write(job)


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
    return await broker.writer.write(job)


async def log_out(broker: Broker, caller: Participant, given: Sequence[str]) -> views.Participant:
    """Tokens of others, and unknown ones, are passed over.

    No cookie is tied to the token that led to it, so one of the caller's own ends them all.
    """
    broker.rate_limit.charge(caller.name)

    def job(transaction: Transaction) -> None:
        transaction.flush()
        own = {caller.name}
        if caller.is_owner:
            own |= {tokens.JOIN_HOLDER, *transaction.state.roster()}
        elif caller.is_person:
            own |= {
                tokens.join_holder(caller.name),
                *rules_participants.with_agents(transaction.state, caller.name),
            }
        holders = []
        for token in given:
            if (found := tokens.holder_of(transaction.db, token)) and found[0] in own:
                tokens.revoke(transaction.db, token)
                holders.append(found[0])
                if found[0] == caller.name:
                    expiring_secrets.revoke_all(transaction.db, "console_link", caller.name)
                    expiring_secrets.revoke_all(transaction.db, "console_cookie", caller.name)
        transaction.append(rules.log_out(transaction.state, caller.name, holders))

    await broker.writer.write(job)
    return presenting.participant(caller, broker.attendance)
