"""The ports: plain loopback for the home's own commands, and perhaps one for other machines."""

import errno
import os
import resource
import socket
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from intentd.home import Home
from intentd.remote import Place, is_loopback
from intentd.settings import ServerSettings

DEFAULT_PORT = 7468

_LOOPBACK = "127.0.0.1"
# For the store, providers' pipes and TLS handshakes.
_SPARE_FILES = 512
_MAC_OPEN_MAX = 10240


class CannotServe(Exception):
    pass


class Ports(NamedTuple):
    local: socket.socket
    public: socket.socket | None = None
    public_url: str | None = None
    tls: ssl.SSLContext | None = None

    @property
    def local_url(self) -> str:
        host, port = self.local.getsockname()[:2]
        return f"http://{_netloc(host, port)}"


@contextmanager
def opened(home: Home, wanted: ServerSettings) -> Iterator[Ports]:
    tls = _tls(home, wanted)
    with ExitStack() as sockets:
        if tls or wanted.behind_proxy:
            public_url = _given_url(wanted)
            port = DEFAULT_PORT if wanted.port is None else wanted.port
            public = sockets.enter_context(_listen(wanted.host, port))
            public_url = public_url or f"https://{_netloc(wanted.host, public.getsockname()[1])}"
            local = sockets.enter_context(_listen(_LOOPBACK, 0))
            # Browsers leave the default port out of `Origin`.
            yield Ports(local, public, public_url.removesuffix(":443"), tls)
        elif is_loopback(wanted.host) and not wanted.public_url:
            yield Ports(sockets.enter_context(_listen(wanted.host, wanted.port)))
        else:
            raise CannotServe(
                "Other machines must not reach the broker over plain HTTP. Give --tls-certificate "
                "and --tls-key, or --behind-proxy if a proxy provides TLS."
            )


def _given_url(wanted: ServerSettings) -> str | None:
    if wanted.public_url is None:
        if wanted.behind_proxy or wanted.host in ("", "0.0.0.0", "::"):
            raise CannotServe("Give --public-url, the https:// URL by which others will come.")
        return None
    try:
        place = Place(wanted.public_url)
    except ValueError:
        place = None
    if place is None or not place.secure:
        raise CannotServe(f"The public URL must be https://HOST[:PORT], not {wanted.public_url!r}.")
    return place.url


def _tls(home: Home, wanted: ServerSettings) -> ssl.SSLContext | None:
    if not (wanted.tls_certificate or wanted.tls_key):
        return None
    if not (wanted.tls_certificate and wanted.tls_key):
        raise CannotServe("TLS takes both --tls-certificate and --tls-key.")
    certificate, key = (
        home.path / Path(each).expanduser() for each in (wanted.tls_certificate, wanted.tls_key)
    )
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")  # or OpenSSL would ask for one
    except OSError as error:
        is_content = isinstance(error, ssl.SSLError)
        why = "they are not a PEM certificate and its plain key" if is_content else error.strerror
        raise CannotServe(f"Cannot use {certificate} and {key} for TLS: {why}.") from None
    return context


def _netloc(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host.lower()}:{port}"


def _listen(host: str, port: int | None) -> socket.socket:
    """With no `port`, take the default or else a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    address = (host, DEFAULT_PORT if port is None else port)
    try:
        listener = socket.create_server(address, family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:  # such as by another home's broker
            return _listen(host, 0)
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        where = "" if host == _LOOPBACK else f" of {host}"
        raise CannotServe(f"Cannot listen on port {address[1]}{where}: {why}.") from None
    # Connections inherit this. asyncio's own loop would not set it, and replies would lag 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def make_room_for(connections: int) -> int:
    """Raise the limit on open files, often 256 or 1,024. Gives the connections that then fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = connections + _SPARE_FILES
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return connections
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    except (ValueError, OSError):  # macOS has a ceiling below its "unlimited"
        if allowed > _MAC_OPEN_MAX:
            return make_room_for(_MAC_OPEN_MAX - _SPARE_FILES)
        allowed = soft
    return min(connections, max(allowed - _SPARE_FILES, allowed // 2))
