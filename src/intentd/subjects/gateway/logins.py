"""What the owner does to sign in to a provider with OAuth, and out again."""

from contextlib import suppress

from intentd.kernel.records import Participant
from intentd.mcp_wire.client import UpstreamError
from intentd.mcp_wire.client.credentials import Registration
from intentd.mcp_wire.client.sign_in import SignIn
from intentd.protocol import gateway_views as views
from intentd.protocol.gateway import NewLogin
from intentd.protocol.problems import Refusal
from intentd.subjects.gateway import drift, provider_reading, providers
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.records import Provider
from intentd.subjects.gateway.rules import sign_in as sign_in_rules


async def _named(gateway: Gateway, caller: Participant, name: str) -> tuple[Provider, SignIn]:
    provider = await providers.named(gateway, caller, name)
    url = None
    if provider.state != "REMOVED" and provider.kind == "mcp":
        try:
            url = gateway.launches.require(provider).launch.url
        except UpstreamError as error:
            raise await _refusal(gateway, provider, error) from None
    if not url:
        detail = f"{name} is not a server that is reached by a URL, so it has no sign-in."
        raise Refusal("wrong_state", detail, "A command gets its keys from `--env`.")
    return provider, gateway.launches.sign_ins.of(name, url)


async def _refusal(gateway: Gateway, provider: Provider, error: UpstreamError) -> Refusal:
    said = await drift.said_without_secrets(gateway, provider, error)
    detail = f"{error.detail} {said or ''}".strip()
    return Refusal("provider_unavailable", detail, "Mend that, and log in again.", cause=error.code)


async def begin(gateway: Gateway, caller: Participant, name: str, wanted: NewLogin) -> views.Login:
    provider, sign_in = await _named(gateway, caller, name)
    if provider.tier == "BLOCKED":
        raise Refusal("wrong_state", f"{name} is BLOCKED.", "Change that first.")
    given = Registration(
        client_id=wanted.client_id,
        client_secret=wanted.client_secret,
        client_metadata_url=wanted.client_metadata_url,
        scopes=wanted.scopes,
    )
    if not (sign_in.credentials.demand or sign_in.credentials.tokens):
        with suppress(UpstreamError):  # its refusal says where to sign in
            await drift.discover(gateway, provider, ())
    try:
        registration = None if given == Registration() else given
        return views.Login(address=await sign_in.begin_login(wanted.redirect_uri, registration))
    except UpstreamError as error:
        raise await _refusal(gateway, provider, error) from None


async def finish(
    gateway: Gateway, caller: Participant, name: str, redirected_to: str
) -> views.Provider:
    provider, sign_in = await _named(gateway, caller, name)
    try:
        await sign_in.finish_login(redirected_to)
    except UpstreamError as error:
        raise await _refusal(gateway, provider, error) from None
    provider = await providers.apply(gateway, caller, name, sign_in_rules.signed_in)
    if provider.descriptor_hash is None:
        with suppress(Refusal):  # its `reason` says what went wrong
            return await providers.discover(gateway, caller, name)
    return await provider_reading.get(gateway, caller, name)


async def log_out(gateway: Gateway, caller: Participant, name: str) -> views.Provider:
    await _named(gateway, caller, name)
    gateway.launches.sign_ins.erase(name)
    gateway.connections.retire_all(name)
    await providers.apply(gateway, caller, name, lambda _, now: sign_in_rules.signed_out(now))
    return await provider_reading.get(gateway, caller, name)
