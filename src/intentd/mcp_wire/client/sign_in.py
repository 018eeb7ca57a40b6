"""A provider's OAuth tokens: which one to send, and what to do when the server refuses it.

All connections to a provider share one `SignIn`, since a refresh token may work only once.
The protocol itself is in `oauth.py`, which takes a second to load and is seldom needed.
"""

import asyncio
import importlib
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from intentd.mcp_wire.client.credentials import Challenge, Credentials, Registration
from intentd.mcp_wire.client.wire import SIGN_IN, UpstreamError

if TYPE_CHECKING:
    from intentd.mcp_wire.client.oauth import Login


class SignIn:
    def __init__(self, credentials: Credentials, save: Callable[[Credentials], None]) -> None:
        self.credentials, self._save = credentials, save
        self._renewal: asyncio.Task[None] | None = None
        self._login: Login | None = None

    def keep(self, credentials: Credentials) -> None:
        if credentials != self.credentials:
            self.credentials = credentials
            self._save(credentials)

    async def token(self) -> str | None:
        now = self.credentials
        if now.can_refresh and now.renew_at and time.time() >= now.renew_at:
            await self._renew(now.challenge)
        return self.credentials.access_token

    async def renewed(self, refused: str | None, challenge: Challenge, *, may_renew: bool) -> str:
        is_same = self.credentials.access_token == refused
        if may_renew and is_same and challenge.status == 401 and self.credentials.can_refresh:
            await self._renew(challenge)
        if may_renew and (token := self.credentials.access_token) not in (refused, None):
            return str(token)
        self.keep(replace(self.credentials, demand=challenge))
        detail = "The provider needs its owner to sign in."
        if challenge.status == 403:
            detail = "The provider needs its owner to sign in again, and allow it more."
        raise UpstreamError("sign_in_needed", detail, False, need=SIGN_IN)

    async def _renew(self, challenge: Challenge) -> None:
        async def renew() -> None:
            await load()
            from intentd.mcp_wire.client import oauth

            before = self.credentials
            after = await oauth.refresh(before, challenge)
            if self.credentials.tokens == before.tokens:  # else the owner has signed in or out
                self.keep(after)

        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(renew())
            self._renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
        # A cancelled call must not lose the new tokens, since the old ones are spent.
        await asyncio.shield(self._renewal)

    async def begin_login(self, redirect_uri: str, registration: Registration | None) -> str:
        """The address at which the person signs in. Without `registration`, the last one holds."""
        await load()
        from intentd.mcp_wire.client import oauth

        self._drop_login()
        start = self.credentials
        if registration and registration != start.registration:
            start = replace(start, registration=registration, client=None, tokens=None)
        self._login = oauth.Login(start, redirect_uri)
        return await self._login.address()

    async def finish_login(self, redirected_to: str) -> None:
        if self._login is None:
            raise UpstreamError("sign_in_needed", "No sign-in has been begun.", False)
        self.keep(await self._login.finish(redirected_to))
        self._login = None

    def end(self) -> None:
        """Connections that still have this send no token from now on, and save nothing."""
        self._drop_login()
        self._save = lambda _: None
        self.credentials = Credentials(url=self.credentials.url)

    def _drop_login(self) -> None:
        if self._login:
            self._login.cancel()
        self._login = None


async def load() -> None:
    await asyncio.to_thread(importlib.import_module, "intentd.mcp_wire.client.oauth")
