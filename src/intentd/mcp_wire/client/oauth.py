"""Signing in and refreshing, on the SDK's OAuth provider.

The SDK's flow is stepped through here, and not attached to a connection. Attached, it would hold a
lock for the whole of each call, read answers without a bound, and open a browser during a call.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from urllib.parse import parse_qsl, urlsplit

import httpx2
from mcp.client.auth import OAuthClientProvider
from mcp.client.auth.exceptions import OAuthFlowError
from mcp.shared.auth import (
    AuthorizationCodeResult,
    OAuthClientInformationFull,
    OAuthClientMetadata,
    OAuthToken,
)
from msgspec.structs import replace

from intentd.mcp_wire.client import http
from intentd.mcp_wire.client.credentials import Challenge, Credentials
from intentd.mcp_wire.client.wire import UpstreamError
from intentd.mcp_wire.messages import WITH_HANDSHAKE

LOGIN_SECONDS = 15 * 60
REQUEST_SECONDS = 30
MAX_BYTES = 1 << 20

# The SDK logs each failure with what the server answered, which may hold a token.
_sdk_logger = logging.getLogger("mcp.client.auth")
_sdk_logger.addHandler(logging.NullHandler())
_sdk_logger.propagate = False


class _NeedsAPerson(Exception):
    pass


class _Storage:
    """A working copy, so that a flow which fails changes nothing."""

    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials

    async def get_tokens(self) -> OAuthToken | None:
        tokens = self.credentials.tokens
        return OAuthToken.model_validate(tokens) if tokens else None

    async def set_tokens(self, tokens: OAuthToken) -> None:
        if not (tokens.access_token.isascii() and tokens.access_token.isprintable()):
            raise _failed("The authorization server gave a token that cannot be sent.")
        self.credentials = self.credentials.with_tokens(tokens.model_dump(mode="json"))

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        client = self.credentials.client
        return OAuthClientInformationFull.model_validate(client) if client else None

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self.credentials = replace(self.credentials, client=client_info.model_dump(mode="json"))


def _provider(
    storage: _Storage,
    redirect_uri: str,
    select_scopes: Callable[[list[str]], Awaitable[list[str]]],
    login: "Login | None" = None,
) -> OAuthClientProvider:
    about = {"client_name": "intentd", "redirect_uris": [redirect_uri]}
    return OAuthClientProvider(
        storage.credentials.url,
        OAuthClientMetadata.model_validate(about),
        storage,
        redirect_handler=login.show if login else None,
        callback_handler=login.wait if login else None,
        client_metadata_url=storage.credentials.registration.client_metadata_url,
        select_scopes=select_scopes,
    )


async def refresh(credentials: Credentials, challenge: Challenge) -> Credentials:
    """With new tokens, or without the refresh token if the server has refused it for good."""

    async def stop(_: list[str]) -> list[str]:  # the SDK's first step towards a new sign-in
        raise _NeedsAPerson

    storage = _Storage(replace(credentials, challenge=challenge))
    try:
        await _run(_provider(storage, "http://127.0.0.1/", stop), credentials.url, challenge)
    except _NeedsAPerson:
        return _without_refresh_token(credentials)
    return storage.credentials


def _without_refresh_token(credentials: Credentials) -> Credentials:
    tokens = credentials.tokens and credentials.tokens | {"refresh_token": None}
    return replace(credentials, tokens=tokens)


class Login:
    """One sign-in, from the address that the person opens to the one that she is sent back to."""

    def __init__(self, credentials: Credentials, redirect_uri: str) -> None:
        loop = asyncio.get_running_loop()
        self._address: asyncio.Future[str] = loop.create_future()
        self._code: asyncio.Future[AuthorizationCodeResult] = loop.create_future()
        self._challenge = credentials.demand or credentials.challenge
        start, client = _without_refresh_token(credentials), credentials.client or {}
        is_own = not credentials.registration.client_id
        if is_own and redirect_uri not in (client.get("redirect_uris") or ()):
            start = replace(start, client=None)  # it is registered for another port
        self._storage, self._redirect_uri = _Storage(start), redirect_uri
        self._task = loop.create_task(self._sign_in())
        self._task.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def address(self) -> str:
        either: list[asyncio.Future[str] | asyncio.Task[None]] = [self._address, self._task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not self._address.done():
            await self._end()
            raise _failed("The server wants a scope that was not asked for.")
        return self._address.result()

    async def finish(self, redirected_to: str) -> Credentials:
        given = dict(parse_qsl(redirected_to.partition("?")[2].partition("#")[0]))
        if "error" in given:
            said = f"{given['error']} {given.get('error_description', '')}"
            raise _failed("The sign-in was refused.", said.strip())
        if "code" not in given:
            raise _failed("That address has no `code`. Give the whole of the one you were sent to.")
        if not self._code.done():
            fields = {name: given.get(name) for name in ("code", "state", "iss")}
            self._code.set_result(AuthorizationCodeResult.model_validate(fields))
        await self._end()
        signed_in = self._storage.credentials
        usual = self._challenge if self._challenge.status == 401 else signed_in.challenge
        return replace(signed_in, challenge=usual, demand=None)

    def cancel(self) -> None:
        self._task.cancel()

    async def _end(self) -> None:
        await asyncio.wait([self._task])
        if self._task.cancelled():
            raise _failed("Another sign-in has taken the place of this one.")
        self._task.result()

    async def show(self, address: str) -> None:
        _require_safe(address, self._storage.credentials.url)
        self._address.set_result(address)

    async def wait(self) -> AuthorizationCodeResult:
        try:
            return await asyncio.wait_for(self._code, LOGIN_SECONDS)
        except TimeoutError:
            raise _failed("The sign-in was not finished in time.") from None

    async def _sign_in(self) -> None:
        try:
            self._provider = _provider(self._storage, self._redirect_uri, self._choose, self)
        except ValueError as error:
            raise _failed("The client's details are not valid.", str(error)) from None
        await _run(self._provider, self._storage.credentials.url, self._challenge)

    async def _choose(self, offered: list[str]) -> list[str]:
        """The SDK calls this once it knows the authorization server, and before it registers."""
        context, given = self._provider.context, self._storage.credentials.registration
        server = context.oauth_metadata
        methods = (server and server.token_endpoint_auth_methods_supported) or []
        if "none" in methods:
            context.client_metadata.token_endpoint_auth_method = "none"
        if given.client_id and not context.client_info:
            if self._storage.credentials.client:  # its secret must not go to a stranger
                raise _failed("It has another authorization server now. Log out, then log in.")
            posts = "client_secret_post" in methods and "client_secret_basic" not in methods
            method = "client_secret_post" if posts else "client_secret_basic"
            context.client_info = OAuthClientInformationFull(
                client_id=given.client_id,
                client_secret=given.client_secret,
                token_endpoint_auth_method=method if given.client_secret else "none",
                issuer=str(server.issuer) if server else None,
            )
            await self._storage.set_client_info(context.client_info)
        granted = ((context.current_tokens and context.current_tokens.scope) or "").split()
        if given.scopes and self._challenge.status == 401:
            offered = [each for each in offered if each == "offline_access"]
        return [*offered, *given.scopes, *granted]


async def _run(provider: OAuthClientProvider, url: str, challenge: Challenge) -> None:
    """Step through the flow as if a request had met `challenge`, until it would be sent again."""
    call = httpx2.Request("POST", url, headers={"mcp-protocol-version": WITH_HANDSHAKE[0]})
    demand = {"www-authenticate": challenge.header}
    replies = [httpx2.Response(challenge.status, headers=demand, request=call)]
    try:
        async with aclosing(provider.async_auth_flow(call)) as flow:
            request = await anext(flow)
            while request is not call or replies:
                reply = replies.pop() if request is call else await _send(request, url)
                request = await flow.asend(reply)
    except StopAsyncIteration:
        pass
    except (OAuthFlowError, ValueError) as error:
        raise _failed("The sign-in failed.", str(error)) from None


async def _send(request: httpx2.Request, server_url: str) -> httpx2.Response:
    _require_safe(str(request.url), server_url)
    request.headers["accept-encoding"] = "identity"
    try:
        async with (
            asyncio.timeout(REQUEST_SECONDS),
            http.client_for(request.url, {}) as client,
            aclosing(await client.send(request, stream=True)) as reply,
        ):
            body = await http.bounded_body(reply, MAX_BYTES)
    except (httpx2.HTTPError, TimeoutError, UpstreamError) as error:
        detail = "The provider's authorization server cannot be reached."
        raise UpstreamError("provider_unavailable", detail, False, str(error)) from None
    # The SDK would take this for a refusal, and an outage must not cost the person her sign-in.
    if reply.is_server_error or reply.status_code == 429:
        detail = f"The provider's authorization server answered with status {reply.status_code}."
        raise UpstreamError("provider_unavailable", detail, False)
    whole = httpx2.Response(reply.status_code, headers=reply.headers, content=body, request=request)
    whole.next_request = reply.next_request
    return whole


def _require_safe(address: str, server_url: str) -> None:
    """The server names these addresses. One that has TLS may not send a secret around it."""
    if urlsplit(address).scheme not in ("https", urlsplit(server_url).scheme):
        raise _failed("The provider names an address for signing in that is not https://.")


def _failed(detail: str, said: str = "") -> UpstreamError:
    return UpstreamError("provider_unavailable", detail, False, said)
