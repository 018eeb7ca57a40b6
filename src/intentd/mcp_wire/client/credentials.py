"""What is kept of a sign-in to a provider."""

import time
from collections.abc import Mapping
from typing import Protocol, Self

import msgspec
from msgspec.structs import replace

from intentd.mcp_wire.messages import Json

# A token is renewed this long before it expires, or after nine tenths of a shorter life.
_EARLY_SECONDS = 30


class Challenge(msgspec.Struct, frozen=True):
    """A server's demand for a token, or with the status 403 for one of a wider scope."""

    status: int = 401
    header: str = ""

    @classmethod
    def of(cls, status: int, headers: Mapping[str, str]) -> Self | None:
        header = headers.get("www-authenticate", "")
        is_demand = status == 401 or (status == 403 and "insufficient_scope" in header)
        return cls(status, header) if is_demand else None


class Registration(msgspec.Struct, frozen=True, kw_only=True):
    """What the user knows of the authorization server. Most servers need none of it."""

    client_id: str | None = None
    client_secret: str | None = None
    client_metadata_url: str | None = None
    scopes: tuple[str, ...] = ()


class Credentials(msgspec.Struct, frozen=True, kw_only=True):
    """`tokens` and `client` are in the SDK's form. `demand` is what the next login must meet."""

    url: str
    registration: Registration = Registration()
    client: Json | None = None
    tokens: Json | None = None
    renew_at: float | None = None
    challenge: Challenge = Challenge()
    demand: Challenge | None = None

    @property
    def access_token(self) -> str | None:
        return self.tokens["access_token"] if self.tokens else None

    @property
    def can_refresh(self) -> bool:
        return bool(self.tokens and self.tokens.get("refresh_token"))

    def masked(self, words: str) -> str:
        """`words`, less any of these secrets."""
        held = (self.tokens or {}) | (self.client or {})
        for name in ("access_token", "refresh_token", "client_secret"):
            words = words.replace(held[name], "[redacted]") if held.get(name) else words
        return words

    def with_tokens(self, tokens: Json) -> "Credentials":
        life = tokens.get("expires_in")
        renew_at = time.time() + max(life - _EARLY_SECONDS, 0.9 * life) if life else None
        return replace(self, tokens=tokens, renew_at=renew_at)


class TokenSource(Protocol):
    async def token(self) -> str | None: ...

    async def renewed(self, refused: str | None, challenge: Challenge, *, may_renew: bool) -> str:
        """A token to try in place of the one that was refused. Raises if that takes a person."""
