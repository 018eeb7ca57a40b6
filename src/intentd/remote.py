"""A home's login to a team's broker, and reaching any broker safely.

Callbacks use this too, so it imports next to nothing.
"""

# ruff: noqa: PTH118, PTH120, PTH123
from __future__ import annotations

import json
import os

from intentd.paths import require_reachable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ssl import SSLContext

LOGIN_FOLDER = "login"
LOGIN_FILE = "login.json"


class Login:
    """`urls` are equal brokers of one team. `authority` is a private CA's certificate, as PEM."""

    def __init__(self, urls: list[str], name: str, kind: str, authority: str | None = None) -> None:
        self.urls, self.name, self.kind, self.authority = urls, name, kind, authority


def login_of(home: str | os.PathLike[str]) -> Login | None:
    path = os.path.join(home, LOGIN_FOLDER, LOGIN_FILE)
    try:
        with open(path, "rb") as file:
            found = json.load(file)
        return Login(found["urls"], found["name"], found["kind"], found["authority"])
    except (FileNotFoundError, NotADirectoryError):
        if os.path.lexists(os.path.dirname(path)):
            require_reachable(path)
        return None
    except (ValueError, KeyError, TypeError):
        raise OSError(0, "It is damaged; `intentd logout --force` removes it", path) from None


def full_name(home: str | os.PathLike[str], name: str) -> str:
    """What an agent that joins from this home as `name` is called."""
    from intentd.protocol.names import OWNER, agent_name

    login = login_of(home)
    if login is None or login.kind != "human" or login.name == OWNER:
        return name
    return agent_name(login.name, name)


class Place:
    """Where a URL points. A `ValueError` says why it may not be used."""

    def __init__(self, url: str) -> None:
        scheme, _, rest = url.strip().rpartition("://")
        self.netloc = rest.rstrip("/").lower()
        host, colon, port = self.netloc.rpartition(":")
        if not colon or port.endswith("]"):
            host, port = self.netloc, ""
        self.host = host.removeprefix("[").removesuffix("]")
        local = is_loopback(self.host)
        scheme = scheme.lower() or ("http" if local else "https")
        plain_host = self.host.isascii() and all(c.isalnum() or c in ".-_:" for c in self.host)
        plain_port = not port or (port.isascii() and port.isdigit() and int(port) < 65536)
        if scheme not in ("http", "https") or not (self.host and plain_host and plain_port):
            raise ValueError(f"{url!r} is not a broker's URL, such as https://broker.example:7468")
        if scheme == "http" and not local:
            raise ValueError(
                f"{url} is plain HTTP to another machine, which would show your token to the "
                "network. Use its https:// URL"
            )
        self.secure = scheme == "https"
        self.port = int(port) if port else 443 if self.secure else 80
        self.url = f"{scheme}://{self.netloc}"


def is_loopback(host: str) -> bool:
    first, *rest = host.split(".")
    numbers = len(rest) == 3 and all(n.isascii() and n.isdigit() and int(n) < 256 for n in rest)
    return host in ("localhost", "::1") or (first == "127" and numbers)


def tls_context(authority: str | None) -> SSLContext:
    """With a private CA, nothing else is trusted."""
    import ssl

    return ssl.create_default_context(cadata=authority)
