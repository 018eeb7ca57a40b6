"""What a provider has pinned. Reading it joins no agent, since a client may only list it."""

import os
import time
from collections.abc import Iterator

from intentd.agents.window.connecting import CONNECTION, background_client, given_agent, given_token
from intentd.client import Client, ClientError, Refusal
from intentd.client.broker_start import ensure_broker
from intentd.home import Home
from intentd.protocol.gateway_views import Pinned
from intentd.remote import login_of

_WATCH_SECONDS = 50
_RETRY_SECONDS = 1


class Listing:
    def __init__(self, provider: str) -> None:
        ensure_broker()
        with given_agent(CONNECTION) if given_token() else Client.registrar(**CONNECTION) as client:
            self.pinned = client.pinned_tools(provider)
        self._provider, self._token = provider, client.token
        if self.pinned.state == "REMOVED":
            raise ClientError(f"{provider} was removed. Add it again, or take out this entry.")
        if self.pinned.descriptor_hash is None:
            raise ClientError(
                f"{provider} has no pinned tools. Run `intentd provider pin {provider}`."
            )

    def borrowed_env(self) -> dict[str, str]:
        """The variables that the client set for the server. They never leave this machine."""
        names = self.pinned.borrowed_variables
        if not names or os.environ.get("INTENTD_URL") or login_of(Home().path):
            return {}
        return {name: os.environ[name] for name in names if name in os.environ}

    def current(self) -> Pinned:
        """The pinned tools now or, while the broker is away, as last read."""
        try:
            return self._read(0)
        except (ClientError, Refusal):
            return self.pinned

    def changes(self) -> Iterator[None]:
        """Yields for each pin that changes what is served, for ever."""
        while True:
            try:
                found = self._read(_WATCH_SECONDS)
            except (ClientError, Refusal):
                time.sleep(_RETRY_SECONDS)
                continue
            if _version(found) != _version(self.pinned):
                before, self.pinned = self.pinned, found
                if (before.descriptor_hash, before.features) != (
                    found.descriptor_hash,
                    found.features,
                ):
                    yield
            elif found.descriptor_hash is None:
                time.sleep(_RETRY_SECONDS)

    def _read(self, wait: float) -> Pinned:
        with background_client(self._token) as client:
            known, pin = self.pinned.descriptor_hash, self.pinned.pinned_event_id
            return client.pinned_tools(self._provider, wait=wait, unless_hash=known, unless_pin=pin)


def _version(pinned: Pinned) -> object:
    return pinned.descriptor_hash, pinned.pinned_event_id
