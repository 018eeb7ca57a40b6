"""Noticing that the store has gone back in time, and what follows from that.

A restored store gives out again the event ids that came after its backup, and has forgotten what
was done since. So an id that a reader kept may name another event, and a call that still looks
due may have run.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import msgspec

from intentd.home import Home
from intentd.kernel import delivery
from intentd.kernel.broker import Broker
from intentd.kernel.state import StoredState
from intentd.kernel.transaction import Transaction
from intentd.protocol import views
from intentd.store import log, restored_inboxes
from intentd.store.entries import Entry
from intentd.store.restored_inboxes import Cut, Note, read_note

_NOTE_SECONDS = 1


def _mark_of(home: Home) -> str:
    """No program can copy a file's change time, so this shows a home that was copied back whole."""
    try:
        return str(home.history_mark.stat().st_ctime_ns)
    except FileNotFoundError:
        return "gone"


@asynccontextmanager
async def following_history(broker: Broker, home: Home) -> AsyncIterator[None]:
    """Enter it before the broker takes requests or makes calls."""
    left = read_note(home)
    was_copied = left is not None and not broker.is_shared and left.mark != _mark_of(home)

    def take_up(transaction: Transaction) -> Note:
        transaction.flush()
        if left and (was_copied or not _has(transaction.state, left.event_id, left.hash)):
            _cut_inboxes(transaction)
            for each in broker.lifecycles:
                each.after_restore(broker, transaction)
        return Note(transaction.head.event_id, transaction.head.hash, "")

    note = await broker.writer.write(take_up)
    has_news = False

    def after_commit(entries: Sequence[Entry]) -> None:
        nonlocal has_news
        if entries and entries[-1].event_id > note.event_id:
            note.event_id, note.hash, has_news = entries[-1].event_id, entries[-1].hash, True

    def save() -> None:
        draft = home.history_note.with_suffix(".draft")
        with suppress(OSError):  # on a full disk, the note before this one stays
            draft.touch(0o600)
            draft.write_bytes(msgspec.json.encode(note))
            draft.replace(home.history_note)

    def mark_and_save() -> None:
        with suppress(OSError):
            home.history_mark.touch(0o600)
        note.mark = _mark_of(home)
        save()

    async def keep_saving() -> None:
        nonlocal has_news
        while True:
            await asyncio.sleep(_NOTE_SECONDS)
            if has_news:
                has_news = False
                save()

    mark_and_save()
    broker.after_commit.append(after_commit)
    saving = asyncio.create_task(keep_saving())
    try:
        yield
    finally:
        saving.cancel()
        mark_and_save()


def _has(state: StoredState, event_id: int, event_hash: str) -> bool:
    row = log.by_id(state.db, event_id)
    return row is not None and row.hash == event_hash


def _cut_inboxes(transaction: Transaction) -> None:
    """A reader that has yet to get past an earlier restore may hold ids from before that one."""
    state, head = transaction.state, transaction.head.event_id
    earlier = {name: _open_cut(state, name) for name in state.roster()}
    cuts = {name: cut.restored_at if cut else head for name, cut in earlier.items()}
    restored_inboxes.cut_all(transaction.db, cuts)


def _open_cut(state: StoredState, name: str) -> Cut | None:
    """It stops mattering once the reader has acked something that came after the restore."""
    cut = restored_inboxes.of(state.db, name)
    return cut if cut and delivery.cursor_of(state, name).acked <= cut.restored_at else None


async def ack_through(broker: Broker, name: str, event_id: int, seen_hash: str | None) -> int:
    """`event_id`, or 0 if the reader has it from another history.

    `seen_hash` is the hash with which the reader saw that event, and settles the matter.
    """

    def look(state: StoredState) -> int:
        if seen_hash:
            return event_id if _has(state, event_id, seen_hash) else 0
        cut = _open_cut(state, name)
        return 0 if cut and event_id > cut.read_through else event_id

    return await broker.readers.lookup(look)


async def inbox_start(broker: Broker, name: str, after: int, seen_hash: str | None) -> int:
    """`after`, or if the reader has that from another history, a point that skips nothing new."""

    def look(state: StoredState) -> int:
        if seen_hash and _has(state, after, seen_hash):
            return after
        cut = restored_inboxes.of(state.db, name)
        if seen_hash or (cut and after > log.head(state.db).event_id):
            return _before(after, cut.restored_at if cut else None)
        cut = _open_cut(state, name)
        return cut.restored_at if cut and after > cut.read_through else after

    return await broker.readers.lookup(look) if after else 0


async def log_start(broker: Broker, after: int, seen_hash: str | None) -> int:
    """Like `inbox_start`, for a reader of the log."""

    def look(state: StoredState) -> int:
        if _has(state, after, seen_hash) if seen_hash else after <= log.head(state.db).event_id:
            return after
        restored_at = restored_inboxes.latest(state.db)
        return _before(after, restored_at) if seen_hash or restored_at else after

    return await broker.readers.lookup(look) if after else 0


def _before(stale: int, restored_at: int | None) -> int:
    """The two histories part at the restore, unless they differ even before it."""
    return restored_at if restored_at and restored_at < stale else 0


async def note_read(broker: Broker, name: str, inbox: views.Inbox) -> None:
    if not inbox.items:
        return
    last = inbox.items[-1].event_id
    cut = await broker.readers.lookup(lambda state: _open_cut(state, name))
    if cut and last > cut.read_through:
        await broker.writer.write(
            lambda writing: restored_inboxes.note_read(writing.db, name, last)
        )
