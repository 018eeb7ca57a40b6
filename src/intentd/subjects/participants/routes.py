"""The routes by which people and agents come and go."""

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.protocol import requests, views
from intentd.protocol.problems import Refusal
from intentd.subjects.participants import commands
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
    return await commands.register(broker, caller, body)


@routes.on("PATCH", "/participants/{participant}")
async def change_participant(
    broker: Broker, caller: Participant, participant: str, body: requests.ParticipantChange
) -> views.Participant:
    """Replace a participant's roles or capabilities. For the owner."""
    return await commands.change(broker, caller, participant, body)


@routes.on("POST", "/participants/{participant}/tokens", status=201)
async def issue_token(broker: Broker, caller: Participant, participant: str) -> views.Credentials:
    """Give a participant another token. For the owner or its person."""
    return await commands.issue_token(broker, caller, participant)


@routes.on("DELETE", "/participants/{participant}/tokens")
async def revoke_tokens(broker: Broker, caller: Participant, participant: str) -> views.Participant:
    """Revoke all of a participant's tokens, and a person's agents'. For the owner or its person."""
    return await commands.revoke_tokens(broker, caller, participant)


@routes.on("POST", "/invitations", status=201)
async def invite(
    broker: Broker, caller: Participant, site: Site, body: requests.Invitation
) -> views.InvitationCode:
    """Register a person or an agent, and get a code that logs them in once. For the owner."""
    return await commands.invite(broker, caller, body, site.public_url)


@routes.on("POST", "/login", access="public", status=201)
async def log_in(broker: Broker, site: Site, peer: str, body: requests.LoginCode) -> views.Login:
    """Trade an invitation's code for tokens."""
    site.failed_logins.require_under_limit(peer, broker.clock.now())
    try:
        return await commands.log_in(broker, body.code.strip())
    except Refusal:
        site.failed_logins.count(peer, broker.clock.now())
        raise


@routes.on("POST", "/logout")
async def log_out(broker: Broker, caller: Participant, body: requests.Logout) -> views.Participant:
    """Revoke those of `tokens` that are yours or your agents'.

    If one is your own, all your browsers are signed out of the console.
    """
    return await commands.log_out(broker, caller, body.tokens)
