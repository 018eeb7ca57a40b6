"""What the store asks of an engine. Queries are plain SQL that both accept, with `?` for values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from intentd.store.search_terms import Term

T = TypeVar("T")
Row = tuple[Any, ...]
# A SQLite file, or a PostgreSQL URL. That may hold a password, so show `Connection.name` instead.
Location = Path | str


class Connection(ABC):
    """One connection, for one user at a time."""

    # Whether other brokers may write to the same store.
    is_shared: ClassVar[bool]
    name: str

    @abstractmethod
    def prepare_to_write(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    async def on_loop(self, work: Callable[[], T]) -> T:
        """Do `work` on the event loop, which runs on whenever `work` waits for a server."""

    @abstractmethod
    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def read_ahead(self, sql: str, parameters: Sequence[Any] = ()) -> None:  # noqa: B027
        """Say that `rows` will be asked for this before the next write, to save a round trip."""

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        rows = self.rows(sql, parameters)
        return rows[0][0] if rows else None

    @abstractmethod
    def stream(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Row]:
        """Rows as they are asked for, inside a transaction, whose end also ends the stream."""

    @abstractmethod
    def run(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        """A write inside a transaction. Its failure may show only at the next read or commit."""

    @abstractmethod
    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """No two of the rows have the same key."""

    @abstractmethod
    def script(self, sql: str) -> None:
        """Statements without values. Column types are INTEGER, TEXT and BLOB."""

    @abstractmethod
    def begin_write(self, *, wait: bool) -> None:
        """Lock the log's head. Without `wait`, raise `StoreLocked` rather than hold up a loop."""

    @abstractmethod
    def begin_read(self) -> None: ...

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def rollback(self) -> None:
        """Never waits, and does nothing outside a transaction."""

    @contextmanager
    def writing(self) -> Iterator[None]:
        self.begin_write(wait=True)
        try:
            yield
            self.commit()
        finally:
            self.rollback()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        self.begin_read()
        try:
            yield
        finally:
            self.rollback()

    @abstractmethod
    def roster_stamp(self) -> int:
        """Under the write lock: a number that changes if another may have changed a participant."""

    @abstractmethod
    def note_roster_change(self) -> None: ...

    @abstractmethod
    def announce(self, event_id: int) -> None:
        """Once this transaction is committed, nudge the other brokers."""

    @abstractmethod
    def format_version(self) -> int:
        """The number of the store's format, which is 0 for an empty store."""

    @abstractmethod
    def set_format_version(self, version: int) -> None:
        """Record the format, and add the triggers that keep the log append-only."""

    @abstractmethod
    def lift_guards(self) -> None:
        """Let an upgrade change how events are stored, until it sets the format's version."""

    @abstractmethod
    def tables(self) -> set[str]: ...

    @abstractmethod
    def columns(self, table: str) -> list[str]: ...

    @abstractmethod
    def renew_table(
        self, name: str, definition: str, indexes: Sequence[str] = (), *, short_rows: bool = False
    ) -> None:
        """Leave an empty table of this shape. `short_rows` may be kept in the index of its key."""

    @abstractmethod
    def renew_search_index(self) -> None: ...

    @abstractmethod
    def index_terms(self, terms_by_event: Iterable[tuple[int, set[str]]]) -> None: ...

    @abstractmethod
    def erase_terms(self, terms_by_event: Iterable[tuple[int, set[str]]]) -> None:
        """Each event comes with the very terms that it was indexed with."""

    @abstractmethod
    def terms_match(self, terms: Iterable[Term]) -> tuple[str, str]:
        """A condition on `search_index s`, whose `rowid` is an event's id, and its one value."""

    @abstractmethod
    def size_bytes(self) -> int:
        """What the store takes on its disk."""

    @abstractmethod
    def physical_faults(self) -> list[str]: ...

    @abstractmethod
    def scrub(self) -> bool:
        """One short step in removing from the disk what traces of erased content the engine lets
        us, and in giving back its space. True if that was the last. A reader may hold it up, with
        `StoreLocked`.
        """

    @abstractmethod
    def needs_rewriting(self) -> bool:
        """Whether the store is in a file whose gaps may hold copies that `scrub` would miss."""

    @abstractmethod
    def rewrite(self) -> None: ...
