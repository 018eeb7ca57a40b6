"""The routes by which people and agents come and go."""

from intentd.kernel import presenting
from intentd.kernel.broker import Broker
from intentd.kernel.holders import holder_of
from intentd.kernel.identity import require_unrevoked
from intentd.kernel.records import Participant
from intentd.kernel.submit import STRANGER, a_user, anyone, keeper_of, submit
from intentd.kernel.transaction import Transaction
from intentd.protocol import requests, views
from intentd.protocol.facts import ParticipantInvited, ParticipantRegistered
from intentd.protocol.problems import Refusal
from intentd.store import expiring_secrets, tokens
from intentd.subjects.participants import rules
from intentd.subjects.participants.commands import submit_and_show
from intentd.web.routes import Routes
from intentd.web.site import Site

routes = Routes()


@routes.on("POST", "/participants", access="join", status=201)
async def register(
    broker: Broker, caller: Participant | None, body: requests.Registration
) -> views.Credentials:
    """Register a participant, with the owner's token or a join token.

    With a person's token or join token, it is an agent of theirs, named `PERSON.NAME`.
    """
    # `caller` is None for the home's join token, and the person for a person's join token.
    token = tokens.mint()

    def job(transaction: Transaction) -> str:
        person = (
            require_unrevoked(transaction.state, caller) if caller and caller.is_person else None
        )
        by_owner = caller is not None and caller.is_owner
        entry = rules.register(transaction.world, body, by_owner=by_owner, person=person)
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


@routes.on("PATCH", "/participants/{participant}")
async def change_participant(
    broker: Broker, caller: Participant, participant: str, body: requests.ParticipantChange
) -> views.Participant:
    """Replace a participant's roles or capabilities. For the owner."""

    def job(transaction: Transaction) -> str:
        transaction.append([rules.change(transaction.state, participant, body)])
        return participant

    return await submit_and_show(broker, caller, "change roles and capabilities", job)


@routes.on("POST", "/participants/{participant}/tokens", status=201)
async def issue_token(broker: Broker, caller: Participant, participant: str) -> views.Credentials:
    """Give a participant another token. For the owner or its person."""
    token = tokens.mint()

    def job(transaction: Transaction) -> str:
        require_unrevoked(transaction.state, caller)
        transaction.append([rules.issue_token(transaction.state, participant, caller.name)])
        tokens.add(transaction.db, token, participant)
        return participant

    holder = await submit_and_show(broker, caller, "issue tokens", job, may=keeper_of(participant))
    return views.Credentials(holder, token)


@routes.on("DELETE", "/participants/{participant}/tokens")
async def revoke_tokens(broker: Broker, caller: Participant, participant: str) -> views.Participant:
    """Revoke all of a participant's tokens, and a person's agents'. For the owner or its person."""

    def job(transaction: Transaction) -> str:
        for each in rules.with_agents(transaction.state, participant):
            transaction.append(rules.revoke_tokens(transaction.state, each, caller.name))
            tokens.revoke_all(transaction.db, each)
        for holder in (tokens.join_holder(participant), tokens.RUNNER_HOLDER + participant):
            tokens.revoke_all(transaction.db, holder)
        return participant

    # It is not rate limited, so that a flood from a stolen token cannot hold it off.
    return await submit_and_show(
        broker, caller, "revoke tokens", job, may=keeper_of(participant), cost=0
    )


@routes.on("POST", "/invitations", status=201)
async def invite(
    broker: Broker, caller: Participant, site: Site, body: requests.Invitation
) -> views.InvitationCode:
    """Register a person or an agent, and get a code that logs them in once. For the owner."""
    name = body.participant_id

    def job(transaction: Transaction) -> views.InvitationCode:
        entries = rules.invite(transaction.world, body)
        transaction.append(entries)
        invited = entries[-1].facts
        assert isinstance(invited, ParticipantInvited)
        code = expiring_secrets.issue(
            transaction.db, "invitation", name, invited.expires_at, transaction.world.now
        )
        shown = presenting.participant(transaction.state.roster()[name], broker.attendance)
        return views.InvitationCode(
            participant=shown, code=code, expires_at=invited.expires_at, url=site.public_url
        )

    return await submit(broker, caller, "invite others", job)


@routes.on("POST", "/login", access="public", status=201)
async def log_in(broker: Broker, site: Site, peer: str, body: requests.LoginCode) -> views.Login:
    """Trade an invitation's code for tokens."""
    site.failed_logins.require_under_limit(peer, broker.clock.now())
    try:
        return await _trade_code(broker, body.code.strip())
    except Refusal:
        site.failed_logins.count(peer, broker.clock.now())
        raise


async def _trade_code(broker: Broker, code: str) -> views.Login:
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


@routes.on("POST", "/logout")
async def log_out(broker: Broker, caller: Participant, body: requests.Logout) -> views.Participant:
    """Revoke those of `tokens` that are yours or your agents'.

    If one is your own, all your browsers are signed out of the console.
    """

    def job(transaction: Transaction) -> None:
        transaction.flush()
        own = {caller.name, tokens.RUNNER_HOLDER + caller.name}
        if caller.is_owner:
            own |= {tokens.JOIN_HOLDER, *transaction.state.roster()}
        elif caller.is_person:
            own |= {
                tokens.join_holder(caller.name),
                *rules.with_agents(transaction.state, caller.name),
            }
        holders = []
        for token in body.tokens:
            if (found := holder_of(transaction.db, token)) and found[0] in own:
                tokens.revoke(transaction.db, token)
                holders.append(found[0])
                if found[0] == caller.name:
                    # No cookie is tied to the token that led to it, so all of them end.
                    expiring_secrets.revoke_all(transaction.db, "console_link", caller.name)
                    expiring_secrets.revoke_all(transaction.db, "console_cookie", caller.name)
        transaction.append(rules.log_out(transaction.state, caller.name, holders))

    await submit(broker, caller, "log out", job, may=anyone)
    return presenting.participant(caller, broker.attendance)
