"""How each provider is started or reached. That holds credentials, so it is kept in the home."""

import os
import re
import shlex
from codecs import BOM_UTF8
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path, PurePath
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from intentd.home import Home, read_whole, write_private
from intentd.mcp_wire.client import Launch, UpstreamError
from intentd.protocol.gateway import NewProvider
from intentd.protocol.names import OWNER
from intentd.subjects.gateway.descriptors import endpoint_of
from intentd.subjects.gateway.records import Provider

_SHORTEST_CREDENTIAL = 8
_NAMED_VALUE = re.compile(r"(?:key|token|secret|pass|auth)[\w-]*[=\n]([^\n&]+)", re.IGNORECASE)
_URL_PARTS = re.compile(r"://(?:[^/@\s:]*:)?([^/@\s]+)@|[?&][^=&\s]+=([^&\s]+)")


class Saved(msgspec.Struct, frozen=True):
    """`registered` is the event that added the provider, since a name can be used again."""

    registered: int
    launch: Launch
    folder: str

    @property
    def logged_endpoint(self) -> str:
        """No scanner knows every secret that an argument can be, so the log gets a digest."""
        launch = self.launch
        if launch.command:
            head = shlex.quote(PurePath(launch.command[0]).name)
        else:
            head = urlsplit(launch.url or "").netloc.rpartition("@")[2]
        return f"{head} (sha256 {sha256(endpoint_of(launch).encode()).hexdigest()[:32]})"

    def without_credentials(self, words: str) -> str:
        """Less whatever may be one by its place in the launch: a scanner knows only some."""
        launch = self.launch
        # An imported server has many variables that name folders, which its command may be in.
        values = [each for each in launch.env.values() if not os.path.isdir(each)]  # noqa: PTH112
        values += launch.headers.values()
        text = "\n".join([*(launch.command or [launch.url or ""]), *values])
        values += [value.rpartition(" ")[2] for value in launch.headers.values()]
        values += _NAMED_VALUE.findall(text)
        values += [part for parts in _URL_PARTS.findall(text) for part in parts]
        for each in sorted(values, key=len, reverse=True):
            if len(each) >= _SHORTEST_CREDENTIAL:
                words = words.replace(each, "[redacted]")
        return words


class Launches:
    def __init__(self, home: Home) -> None:
        self._home = home
        # For each provider and caller, the values of the borrowed variables. Only in memory.
        self._lent: dict[str, dict[str, dict[str, str]]] = {}

    def save(self, wanted: NewProvider, registered: int) -> None:
        launch = Launch(
            command=list(wanted.command) if wanted.command else None,
            url=wanted.url,
            env=wanted.env,
            borrowed=list(wanted.borrowed_env),
            headers=wanted.headers,
            folder=wanted.cwd,
            start_seconds=wanted.start_seconds,
            quiet_seconds=wanted.quiet_seconds,
            call_seconds=wanted.call_seconds,
        )
        self._lent[wanted.provider_id] = {OWNER: wanted.borrowed_env}
        saved = Saved(registered, launch, wanted.folder or str(Path.home()))
        text = msgspec.json.format(msgspec.json.encode(saved)).decode()
        write_private(self._home.launch_file(wanted.provider_id), text + "\n")

    def lend(self, provider: Provider, caller: str, values: Mapping[str, str]) -> None:
        lent = {name: values[name] for name in self.borrowed(provider) if name in values}
        self._lent.setdefault(provider.provider_id, {})[caller] = lent

    def borrowed(self, provider: Provider) -> tuple[str, ...]:
        return tuple(self._readable(provider).borrowed)

    def erase(self, provider_id: str) -> None:
        self._lent.pop(provider_id, None)
        self._home.launch_file(provider_id).unlink(missing_ok=True)

    def find(self, provider: Provider) -> Saved | None:
        """Read each time, so that the owner can change a key in the file."""
        path = self._home.launch_file(provider.provider_id)
        try:
            saved = msgspec.json.decode(read_whole(path).removeprefix(BOM_UTF8), type=Saved)
        except FileNotFoundError:
            if not path.is_symlink():
                return None
            detail = f"providers/{path.name} in the broker's home is a link whose target is gone."
            raise UpstreamError("provider_unavailable", detail, False) from None
        except (OSError, ValueError, msgspec.DecodeError) as error:
            detail = f"providers/{path.name} in the broker's home cannot be read."
            raise UpstreamError("provider_unavailable", detail, False, str(error)) from None
        return saved if saved.registered == provider.event_id else None

    def require(self, provider: Provider, caller: str = OWNER) -> Saved:
        """With the variables that it borrows. If `caller` has lent none, those of the first who has
        will do, and failing that the broker's own.
        """
        if saved := self.find(provider):
            if not saved.launch.borrowed:
                return saved
            lent = self._lent.get(provider.provider_id, {})
            values = lent.get(caller, next(iter(lent.values()), os.environ))
            borrowed = {name: values[name] for name in saved.launch.borrowed if name in values}
            return replace(saved, launch=replace(saved.launch, env=borrowed | saved.launch.env))
        detail = f"This broker does not have its command or URL; it was added on {provider.broker}."
        raise UpstreamError("provider_unavailable", detail, False)

    def call_seconds(self, provider: Provider) -> float | None:
        return self._readable(provider).call_seconds

    def quiet_seconds(self, provider: Provider) -> float | None:
        return self._readable(provider).quiet_seconds

    def _readable(self, provider: Provider) -> Launch:
        """A file that cannot be read is reported when the provider is reached."""
        try:
            return self.require(provider).launch
        except UpstreamError:
            return Launch()

    def is_here(self, provider: Provider) -> bool:
        try:
            return self.find(provider) is not None
        except UpstreamError:
            return True
