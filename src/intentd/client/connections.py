"""One open connection to a broker.

On loopback it is a bare socket, since `http.client` takes longer to import than a command takes
to run. Over TLS a proxy may answer, so there it is `http.client`.
"""

import socket
from typing import Protocol

from intentd.client.errors import ClientError
from intentd.remote import Place, tls_context

_CONNECT_SECONDS = 5.0
_LONGEST_LINE_BYTES = 65536


class OpenConnection(Protocol):
    @property
    def is_open(self) -> bool: ...

    def exchange(
        self, method: str, target: str, headers: dict[str, str], body: bytes | None, seconds: float
    ) -> tuple[int, bytes]:
        """The reply's status and body. Any failure is an `OSError`."""

    def close(self) -> None: ...


def place_of(url: str) -> Place:
    try:
        return Place(url)
    except ValueError as error:
        raise ClientError(f"{error}.") from None


def connect(url: str, authority: str | None = None) -> OpenConnection:
    place = place_of(url)
    return _Secure(place, authority) if place.secure else _Loopback(place)


class _Loopback:
    def __init__(self, place: Place) -> None:
        self._netloc = place.netloc
        # As bytes, the name needs no IDNA codec.
        address = (place.host.encode(), place.port)
        self.sock = socket.create_connection(address, _CONNECT_SECONDS)  # type: ignore[arg-type]
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self.sock.makefile("rb")

    @property
    def is_open(self) -> bool:
        return not self._replies.closed

    def exchange(
        self, method: str, target: str, headers: dict[str, str], body: bytes | None, seconds: float
    ) -> tuple[int, bytes]:
        fields = {"Host": self._netloc, "Content-Length": len(body or b""), **headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self.sock.settimeout(seconds)
        try:
            self.sock.sendall(f"{method} {target} HTTP/1.1\r\n{lines}\r\n".encode() + (body or b""))
            return self._reply()
        except ValueError:
            raise ConnectionError("its reply is not HTTP") from None

    def _reply(self) -> tuple[int, bytes]:
        first = self._replies.readline(_LONGEST_LINE_BYTES)
        if not first:
            raise ConnectionResetError("it closed the connection")
        status, headers = int(first[9:12]), {}
        while line := self._replies.readline(_LONGEST_LINE_BYTES).strip().lower():
            name, _, value = line.partition(b":")
            headers[name] = value.strip()
        size = int(headers.get(b"content-length", -1))
        body = self._replies.read(size)
        if len(body) < size:
            raise ConnectionResetError("its reply broke off")
        if size < 0 or first.startswith(b"HTTP/1.0") or headers.get(b"connection") == b"close":
            self.close()
        return status, body

    def close(self) -> None:
        self._replies.close()
        self.sock.close()


class _Secure:
    def __init__(self, place: Place, authority: str | None) -> None:
        import ssl
        from http.client import HTTPSConnection

        self._http = HTTPSConnection(
            place.host, place.port, timeout=_CONNECT_SECONDS, context=tls_context(authority)
        )
        try:
            self._http.connect()
        except ssl.SSLCertVerificationError as error:
            raise ClientError(
                f"The certificate of {place.url} is not trusted: {error.verify_message.rstrip('.')}"
                ". Nothing was sent. For a private CA, log in with --ca FILE."
            ) from None

    @property
    def is_open(self) -> bool:
        return self._http.sock is not None

    def exchange(
        self, method: str, target: str, headers: dict[str, str], body: bytes | None, seconds: float
    ) -> tuple[int, bytes]:
        from http.client import HTTPException

        self._http.sock.settimeout(seconds)
        try:
            self._http.request(method, target, body, headers)
            response = self._http.getresponse()
            return response.status, response.read()
        except HTTPException as error:
            raise ConnectionError(str(error)) from None

    def close(self) -> None:
        self._http.close()
