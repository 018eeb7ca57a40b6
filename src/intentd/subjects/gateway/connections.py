"""Open connections to providers: one for each caller and folder, as if it had started them."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from intentd.mcp_wire.client import Upstream
from intentd.settings import GatewaySettings
from intentd.subjects.gateway.launches import Saved

_MOST_FOLDERS_OF_A_CALLER = 8


@dataclass(eq=False)
class Link:
    """One connection, never a second: so a call goes to the very process that was compared.

    `compared_at` is when its descriptors last matched the pin made in the event `pin`. `users` keep
    it open, and `calls` are the actions under way on it. `uses` only ever grows. `inode` tells its
    folder from a later one at the same path, since a process stays in the old one.
    """

    provider_id: str
    caller: str
    saved: Saved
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
    def __init__(self, settings: GatewaySettings) -> None:
        self._settings = settings
        # Called when a link is made, and when a server announces that its tools have changed.
        self.on_change: Callable[[], None] = lambda: None
        self._current: dict[tuple[str, str, Path], Link] = {}
        self.links: list[Link] = []

    def link(
        self, provider_id: str, caller: str, saved: Saved, folder: Path, now: datetime
    ) -> Link:
        key, inode = (provider_id, caller, folder), _inode(saved, folder)
        link = self._current.get(key)
        if link is None or link.is_retired or (link.saved, link.inode) != (saved, inode):
            if link:
                link.retire()
            self._make_room(provider_id, caller)
            link = self._current[key] = Link(provider_id, caller, saved, folder, now, inode)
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

        if link.upstream is None:
            link.upstream = await self.open(link.saved, link.folder, note_change)
        return link.upstream

    async def open(
        self, saved: Saved, folder: Path, on_list_changed: Callable[[], None] = lambda: None
    ) -> Upstream:
        return await Upstream.open(
            saved.launch,
            folder,
            max_bytes=self._settings.max_bytes,
            answer_seconds=saved.launch.start_seconds or self._settings.start_seconds,
            on_list_changed=on_list_changed,
        )

    def forget(self, link: Link) -> Upstream | None:
        """Gives what is left to close."""
        link.retire()
        self.links.remove(link)
        key = (link.provider_id, link.caller, link.folder)
        if self._current.get(key) is link:
            del self._current[key]
        return link.upstream


def _inode(saved: Saved, folder: Path) -> int | None:
    if not saved.launch.command:
        return None
    try:
        return (folder / (saved.launch.folder or "")).stat().st_ino
    except OSError:
        return None
