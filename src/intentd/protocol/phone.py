"""A person's phone on the wire."""

import re
from datetime import datetime

from msgspec import Struct

from intentd.protocol.intents import Strict
from intentd.protocol.names import Line

_SERVER = re.compile(
    r"(?:(https?)://)?([a-z0-9][a-z0-9._-]*|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/*",
    re.IGNORECASE | re.ASCII,
)
_USUAL_PORTS = {"http": 80, "https": 443}


def server_url(typed: str) -> str:
    """The one spelling of an ntfy server's address. The error never repeats a typed password."""
    found = _SERVER.fullmatch(typed.strip())
    if found is None or int(found[3] or 1) not in range(1, 65536):
        raise ValueError("an ntfy server is https://HOST[:PORT], with no topic, path or password")
    scheme = (found[1] or "https").lower()
    port = int(found[3] or _USUAL_PORTS[scheme])
    return f"{scheme}://{found[2].lower()}" + f":{port}" * (port != _USUAL_PORTS[scheme])


class PhoneSetup(Strict, kw_only=True):
    """`token` is an access token of the ntfy `server`."""

    server: Line
    token: Line | None = None
    trust_server: bool = False

    def __post_init__(self) -> None:
        self.server = server_url(self.server)
        if self.token is not None:
            self.token = re.sub(r"(?i)^bearer\s+", "", self.token.strip())
            if not re.fullmatch(r"[!-~]+", self.token):
                raise ValueError("`token` is not an ntfy access token, such as tk_...")


class Phone(Struct, frozen=True, kw_only=True):
    """How a phone stands. The server keeps its topic from strangers if it `is_private`."""

    server: str
    may_approve: bool
    is_private: bool
    buttons_carry_token: bool
    set_up_at: datetime
    last_sent_at: datetime | None
    is_listening: bool
    trouble: str | None


class PhoneStatus(Struct, frozen=True, kw_only=True):
    """An invited person may use only these `servers`. The first is everyone's default."""

    phone: Phone | None
    servers: tuple[str, ...]


class NewPhone(Struct, frozen=True, kw_only=True):
    """The `topic` is shown only this once. The Android app subscribes when it opens `link`."""

    phone: Phone
    topic: str
    link: str
