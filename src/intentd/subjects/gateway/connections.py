"""How each provider is started or reached, and the open connections to it.

A launch holds credentials, so it is kept in the home and not in the log. There is one connection
for each caller and folder, as if that caller had started the server itself.
"""

import asyncio
import os
import re
import shlex
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from pathlib import Path, PurePath
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from intentd.home import Home, read_whole, write_private
from intentd.mcp_wire.client import Launch, Upstream, UpstreamError
from intentd.mcp_wire.messages import Json
from intentd.protocol.gateway import NewProvider
from intentd.protocol.names import OWNER
from intentd.protocol.taint import Taint
from intentd.settings import GatewaySettings
from intentd.subjects.gateway import features
from intentd.subjects.gateway.descriptors import endpoint_of
from intentd.subjects.gateway.records import Provider
from intentd.subjects.gateway.sign_ins import SignIns

_SHORTEST_CREDENTIAL = 8
_NAMED_VALUE = re.compile(r"(?:key|token|secret|pass|auth)[\w-]*[=\n]([^\n&]+)", re.IGNORECASE)
_URL_PARTS = re.compile(r"://(?:[^/@\s:]*:)?([^/@\s]+)@|[?&][^=&\s]+=([^&\s]+)")


class SavedLaunch(msgspec.Struct, frozen=True):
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
        """Mask each value whose place in the launch marks it as a credential."""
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
        self.sign_ins = SignIns(home)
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
        self.sign_ins.erase(wanted.provider_id)
        self._lent[wanted.provider_id] = {OWNER: wanted.borrowed_env}
        saved = SavedLaunch(registered, launch, wanted.folder or str(Path.home()))
        text = msgspec.json.format(msgspec.json.encode(saved)).decode()
        write_private(self._home.launch_file(wanted.provider_id), text + "\n")

    def lend(self, provider: Provider, caller: str, values: Mapping[str, str]) -> None:
        lent = {name: values[name] for name in self.borrowed(provider) if name in values}
        self._lent.setdefault(provider.provider_id, {})[caller] = lent

    def borrowed(self, provider: Provider) -> tuple[str, ...]:
        return tuple(self._readable(provider).borrowed)

    def erase(self, provider_id: str) -> None:
        self._lent.pop(provider_id, None)
        self.sign_ins.erase(provider_id)
        self._home.launch_file(provider_id).unlink(missing_ok=True)

    def find(self, provider: Provider) -> SavedLaunch | None:
        """Read each time, so that the owner can change a key in the file."""
        path = self._home.launch_file(provider.provider_id)
        try:
            saved = msgspec.json.decode(read_whole(path).removeprefix(BOM_UTF8), type=SavedLaunch)
        except FileNotFoundError:
            if not path.is_symlink():
                return None
            detail = f"providers/{path.name} in the broker's home is a link whose target is gone."
            raise UpstreamError("provider_unavailable", detail, False) from None
        except (OSError, ValueError, msgspec.DecodeError) as error:
            detail = f"providers/{path.name} in the broker's home cannot be read."
            raise UpstreamError("provider_unavailable", detail, False, str(error)) from None
        return saved if saved.registered == provider.event_id else None

    def require(self, provider: Provider, caller: str = OWNER) -> SavedLaunch:
        """The launch, with the variables that it borrows from `caller`.

        If `caller` has lent none, they come from the first who has, or else from the broker.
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

    def is_remote(self, provider: Provider) -> bool:
        host = urlsplit(self._readable(provider).url or "").hostname
        return host not in (None, "localhost", "127.0.0.1", "::1")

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


_MOST_FOLDERS_OF_A_CALLER = 8


@dataclass(eq=False)
class Link:
    """A link never reconnects, so a call goes to the very process that was compared.

    `compared_at` is when its descriptors last matched the pin made in the event `pin`. `users` keep
    it open, and `calls` are the actions under way on it. `uses` only ever grows. `inode` tells its
    folder from a later one at the same path, since a process stays in the old one.

    `missing` names what is pinned and its server lacks. `listeners` take what it sends outside any
    call, one for each channel. `taints` are those of the untrusted calls under way.
    """

    provider_id: str
    caller: str
    saved: SavedLaunch
    folder: Path
    used_at: datetime
    inode: int | None = None
    upstream: Upstream | None = None
    compared_at: datetime | None = None
    pin: int = 0
    changes: int = 0
    changes_compared: int = 0
    users: int = 0
    calls: int = 0
    uses: int = 0
    is_retired: bool = False
    features: tuple[str, ...] = ()
    roots: list[Json] | None = None
    missing: frozenset[tuple[str, str]] = frozenset()
    listeners: dict[str, Callable[[str, Json], None]] = field(default_factory=dict)
    taints: dict[str, Taint] = field(default_factory=dict)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def is_open(self) -> bool:
        return self.upstream is not None and not self.upstream.closed

    @property
    def is_busy(self) -> bool:
        return bool(self.users or self.calls)

    def retire(self) -> None:
        """Its calls run their course, and new ones take a new link."""
        self.compared_at, self.is_retired = None, True

    def begin_call(self) -> None:
        self.calls += 1

    def end_call(self) -> None:
        self.calls -= 1

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self.users, self.uses = self.users + 1, self.uses + 1
        try:
            yield
        finally:
            self.users -= 1


class Connections:
    def __init__(self, settings: GatewaySettings, sign_ins: SignIns) -> None:
        self._settings, self._sign_ins = settings, sign_ins
        # Called when a link is made, and when a server announces that its tools have changed.
        self.on_change: Callable[[], None] = lambda: None
        self._current: dict[tuple[str, str, Path], Link] = {}
        self.links: list[Link] = []

    def link(
        self, provider: Provider, caller: str, saved: SavedLaunch, folder: Path, now: datetime
    ) -> Link:
        provider_id, offered = provider.provider_id, provider.features
        key, inode = (provider_id, caller, folder), _inode(saved, folder)
        link = self._current.get(key)
        if (
            link is None
            or link.is_retired
            or (link.saved, link.inode, link.features) != (saved, inode, offered)
        ):
            if link:
                link.retire()
            self._make_room(provider_id, caller)
            link = Link(provider_id, caller, saved, folder, now, inode, features=offered)
            self._current[key] = link
            self.links.append(link)
            self.on_change()
        link.used_at = now
        return link

    def _make_room(self, provider_id: str, caller: str) -> None:
        own = [
            each
            for each in self.links
            if (each.provider_id, each.caller) == (provider_id, caller) and not each.is_retired
        ]
        if len(own) >= _MOST_FOLDERS_OF_A_CALLER:
            min(own, key=lambda each: each.used_at).retire()

    async def connect(self, link: Link) -> Upstream:
        """The caller holds `link.turn`."""

        def note_change() -> None:
            link.changes += 1
            self.on_change()

        def pass_on(method: str, params: Json) -> None:
            for listener in list(link.listeners.values()):
                listener(method, params)

        if link.upstream is None:
            link.upstream = await self.open(
                link.provider_id,
                link.saved,
                link.folder,
                link.features,
                roots=link.roots,
                on_list_changed=note_change,
                on_notice=pass_on,
            )
        return link.upstream

    async def open(
        self,
        provider_id: str,
        saved: SavedLaunch,
        folder: Path,
        offered: tuple[str, ...],
        *,
        roots: list[Json] | None = None,
        on_list_changed: Callable[[], None] = lambda: None,
        on_notice: Callable[[str, Json], None] | None = None,
    ) -> Upstream:
        url = saved.launch.url
        return await Upstream.open(
            saved.launch,
            folder,
            max_bytes=self._settings.max_bytes,
            answer_seconds=saved.launch.start_seconds or self._settings.start_seconds,
            on_list_changed=on_list_changed,
            capabilities=features.capabilities(offered),
            roots=roots,
            sign_in=self._sign_ins.of(provider_id, url) if url else None,
            on_notice=on_notice,
        )

    def retire_all(self, provider_id: str) -> None:
        for link in self.links:
            if link.provider_id == provider_id:
                link.retire()
        self.on_change()

    def forget(self, link: Link) -> Upstream | None:
        """The caller must close the connection that this returns."""
        link.retire()
        self.links.remove(link)
        key = (link.provider_id, link.caller, link.folder)
        if self._current.get(key) is link:
            del self._current[key]
        return link.upstream


def _inode(saved: SavedLaunch, folder: Path) -> int | None:
    if not saved.launch.command:
        return None
    try:
        return (folder / (saved.launch.folder or "")).stat().st_ino
    except OSError:
        return None
