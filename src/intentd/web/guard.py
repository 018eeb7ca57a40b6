"""Keeping other sites' pages away from the server, and finding a request's token and address."""

from collections.abc import Mapping
from functools import lru_cache
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from intentd.protocol.problems import Refusal
from intentd.web.site import site_of

Headers = dict[bytes, bytes]
Scope = Mapping[str, Any]


@lru_cache(maxsize=64)
def _is_own(host_header: bytes, public_url: str | None) -> bool:
    """A public port also takes a bare address, as probes send: no DNS answer can forge one."""
    try:
        parts = urlsplit("//" + host_header.decode("ascii"))
        if parts.netloc.encode() != host_header or parts.username is not None:
            return False
        if parts.hostname in ("localhost", urlsplit(public_url or "//localhost").hostname):
            return True
        return ip_address(parts.hostname or "").is_loopback or public_url is not None
    except ValueError:
        return False


def check_site(scope: Scope, headers: Headers | None = None) -> None:
    """`Host` stops DNS rebinding, and `Origin` stops a page that aims at the address itself."""
    headers, site = headers or dict(scope["headers"]), site_of(scope)
    host, public_url = headers.get(b"host", b""), site.public_url if site.is_public else None
    own_origin = public_url.encode() if public_url else b"http://" + host
    if not _is_own(host, public_url):
        detail = "The Host header is not a name of this broker."
    elif headers.get(b"origin") not in (None, own_origin):
        detail = "The Origin header is another site's."
    else:
        return
    where = public_url or "the URL in server.json"
    raise Refusal("forbidden_origin", detail, f"Use {where}, from a program.")


def is_secure(scope: Scope) -> bool:
    """Whether the request set out over TLS."""
    return site_of(scope).is_public


def peer_address(scope: Scope, headers: Headers) -> str:
    """Of X-Forwarded-For, only the last entry is the proxy's own word."""
    if site_of(scope).behind_proxy and (forwarded := headers.get(b"x-forwarded-for")):
        return forwarded.rpartition(b",")[2].strip().decode("latin-1")[:64]
    return str(scope["client"][0]) if scope.get("client") else ""


def bearer_token(headers: Headers) -> str | None:
    scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None
