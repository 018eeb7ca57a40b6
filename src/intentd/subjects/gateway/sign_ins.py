"""Where providers' OAuth tokens are kept: beside their launches in the home, and not in the log."""

from functools import partial
from pathlib import Path

import msgspec

from intentd.home import Home, read_whole, write_private
from intentd.mcp_wire.client import UpstreamError
from intentd.mcp_wire.client.credentials import Credentials
from intentd.mcp_wire.client.sign_in import SignIn


class SignIns:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._known: dict[str, SignIn] = {}

    def of(self, provider_id: str, url: str) -> SignIn:
        """Tokens are for one URL. If the owner edits that, they are not sent to the new one."""
        known = self._known.get(provider_id)
        if known is None or known.credentials.url != url:
            stored = self._read(provider_id)
            credentials = stored if stored and stored.url == url else Credentials(url=url)
            if known:
                known.end()
            known = SignIn(credentials, partial(self._write, provider_id))
            self._known[provider_id] = known
        return known

    def erase(self, provider_id: str) -> None:
        if known := self._known.pop(provider_id, None):
            known.end()
        self._path(provider_id).unlink(missing_ok=True)

    def _path(self, provider_id: str) -> Path:
        return self._home.launch_file(provider_id).with_suffix(".sign-in")

    def _read(self, provider_id: str) -> Credentials | None:
        """A damaged file is as good as none, since signing in again replaces it."""
        try:
            return msgspec.json.decode(read_whole(self._path(provider_id)), type=Credentials)
        except (OSError, ValueError, msgspec.DecodeError):
            return None

    def _write(self, provider_id: str, credentials: Credentials) -> None:
        try:
            write_private(self._path(provider_id), msgspec.json.encode(credentials).decode())
        except OSError as error:
            detail = f"The provider's sign-in cannot be saved: {error.strerror}."
            raise UpstreamError("provider_unavailable", detail, False) from None
