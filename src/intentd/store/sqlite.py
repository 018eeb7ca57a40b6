"""The SQLite seam: connecting, transactions, errors and scrubbing the file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import apsw

from intentd.store import merge_leftovers
from intentd.store.connection import Connection, Row, T
from intentd.store.errors import StoreDamaged, StoreError, StoreLocked, WriteRefused
from intentd.store.search_terms import Term

_APPLICATION_ID = 0x696E7464  # "intd"
_LOCK_WAIT_MS = 5000
# Writes wait during a step of scrubbing.
_SCRUB_WAIT_MS = 50
_PAGES_PER_SCRUB = 2048
_INCREMENTAL = 2  # as `PRAGMA auto_vacuum` gives it

# A commit changes a little on each of many pages, and has to write them whole.
_LAYOUT = "PRAGMA page_size = 2048; PRAGMA auto_vacuum = INCREMENTAL"

_APPEND_ONLY = """
CREATE TRIGGER IF NOT EXISTS events_are_kept BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TRIGGER IF NOT EXISTS events_are_fixed BEFORE UPDATE ON events
WHEN NEW.content IS NOT NULL OR OLD.content IS NULL
BEGIN SELECT RAISE(ABORT, 'the log is append-only; only content can be erased'); END;
CREATE TRIGGER IF NOT EXISTS facts_are_fixed BEFORE UPDATE OF {fixed_columns} ON events
BEGIN SELECT RAISE(ABORT, 'the log is append-only; only content can be erased'); END;
"""

_OUT_OF_REACH = (
    apsw.CantOpenError,
    apsw.IOError,
    apsw.NoMemError,
    apsw.PermissionsError,
    apsw.ProtocolError,
    apsw.ReadOnlyError,
)


class SqliteConnection(Connection):
    """`path=None` is a scratch database on disk."""

    is_shared = False

    def __init__(self, path: Path | None, *, create: bool = False) -> None:
        self.name = str(path)
        self._streams: list[apsw.Cursor] = []
        flags = apsw.SQLITE_OPEN_READWRITE | (apsw.SQLITE_OPEN_CREATE if create else 0)
        try:
            self._raw = apsw.Connection(str(path or ""), flags=flags)
        except apsw.Error as error:
            raise self._translated(error) from error
        self._raw.set_busy_timeout(_LOCK_WAIT_MS)
        # Since SQLite 3.55 this also wipes the gaps that rows leave when they move between pages.
        self.script("PRAGMA secure_delete = ON")
        if create and not self.value("PRAGMA page_count"):
            self.script(_LAYOUT)

    def prepare_to_write(self) -> None:
        # Writes wait during a checkpoint, so one comes only when the WAL nears its limit.
        self.script("""
            PRAGMA journal_mode = WAL;
            PRAGMA wal_autocheckpoint = 7500;
            PRAGMA synchronous = FULL;
            PRAGMA fullfsync = ON;
            PRAGMA journal_size_limit = 16777216;
        """)

    def close(self) -> None:
        self._raw.close()

    async def on_loop(self, work: Callable[[], T]) -> T:
        return work()

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        try:
            return self._raw.execute(sql, parameters).fetchall()
        except apsw.Error as error:
            raise self._translated(error) from error

    def stream(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Row]:
        try:
            cursor = self._raw.execute(sql, parameters)
            self._streams.append(cursor)
            yield from cursor
        except (apsw.Error, UnicodeDecodeError) as error:
            raise self._translated(error) from error

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        self.rows(sql, parameters)

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            self._raw.executemany(sql, rows)
        except apsw.Error as error:
            raise self._translated(error) from error

    def script(self, sql: str) -> None:
        self.rows(sql)

    def begin_write(self, *, wait: bool) -> None:
        self._raw.set_busy_timeout(_LOCK_WAIT_MS if wait else 0)
        self.rows("BEGIN IMMEDIATE")

    def begin_read(self) -> None:
        self._raw.set_busy_timeout(_LOCK_WAIT_MS)
        self.rows("BEGIN")

    def commit(self) -> None:
        self._close_streams()
        self.rows("COMMIT")

    def _close_streams(self) -> None:
        # An open cursor would pin this connection to an old snapshot.
        while self._streams:
            self._streams.pop().close(True)

    def rollback(self) -> None:
        self._close_streams()
        if self._raw.in_transaction:
            self.rows("ROLLBACK")

    def roster_stamp(self) -> int:
        return int(self.value("PRAGMA data_version"))

    def note_roster_change(self) -> None:
        """The stamp changes with every commit of another connection."""

    def announce(self, event_id: int) -> None:
        """There is nobody to tell, since a file has only one broker."""

    def format_version(self) -> int:
        if self.value("PRAGMA application_id") == _APPLICATION_ID:
            return int(self.value("PRAGMA user_version"))
        if self.tables():
            raise StoreDamaged(f"{self.name} is not an intentd database.")
        return 0

    def set_format_version(self, version: int) -> None:
        self.script(f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {version}")
        columns = self.columns("events")
        fixed_columns = ", ".join(name for name in columns if name not in ("salt", "content"))
        self.script(_APPEND_ONLY.format(fixed_columns=fixed_columns))

    def lift_guards(self) -> None:
        self.script("DROP TRIGGER IF EXISTS events_are_fixed")

    def tables(self) -> set[str]:
        return {name for (name,) in self.rows("SELECT name FROM sqlite_schema WHERE type='table'")}

    def columns(self, table: str) -> list[str]:
        return [name for (name,) in self.rows("SELECT name FROM pragma_table_info(?)", (table,))]

    def renew_table(
        self, name: str, definition: str, indexes: Sequence[str] = (), *, short_rows: bool = False
    ) -> None:
        self.script(f"DROP TABLE IF EXISTS {name}")
        self.script(f"CREATE TABLE {name} ({definition}){' WITHOUT ROWID' if short_rows else ''}")
        for number, index in enumerate(indexes, 1):
            self.script(f"CREATE INDEX {name}_{number} ON {name} {index}")

    def renew_search_index(self) -> None:
        # Erasing a term looks in each part of the index, and rewrites a block: so few, and small.
        self.script("""
            DROP TABLE IF EXISTS search_index;
            CREATE VIRTUAL TABLE search_index USING fts5(
                terms, content = '', columnsize = 0, detail = none, tokenize = ascii
            );
            INSERT INTO search_index (search_index, rank)
            VALUES ('secure-delete', 1), ('pgsz', 1980), ('automerge', 2);
        """)

    def index_terms(self, terms_by_event: Iterable[tuple[int, set[str]]]) -> None:
        rows = [(event_id, " ".join(terms)) for event_id, terms in terms_by_event]
        self.run_many("INSERT INTO search_index (rowid, terms) VALUES (?, ?)", rows)
        self.run("INSERT INTO search_index (search_index) VALUES ('flush')")
        merge_leftovers.remove(self)  # as they arise, so that a redaction never meets many

    def erase_terms(self, terms_by_event: Iterable[tuple[int, set[str]]]) -> None:
        sql = "INSERT INTO search_index (search_index, rowid, terms) VALUES ('delete', ?, ?)"
        self.run_many(sql, [(event_id, " ".join(terms)) for event_id, terms in terms_by_event])

    def terms_match(self, terms: Iterable[Term]) -> tuple[str, str]:
        query = " ".join(f'"{term.text}"{"*" * term.is_prefix}' for term in terms)
        return "search_index MATCH ?", query

    def size_bytes(self) -> int:
        return int(
            self.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        )

    def physical_faults(self) -> list[str]:
        return [fault for (fault,) in self.rows("PRAGMA integrity_check(5)") if fault != "ok"]

    def scrub(self) -> bool:
        """Erased bytes were overwritten in the WAL. This carries that to the file."""
        self._raw.set_busy_timeout(_SCRUB_WAIT_MS)
        self.rows("BEGIN IMMEDIATE")
        try:
            merge_leftovers.remove(self)
            self.commit()
        finally:
            self.rollback()
        free_pages = self.value("PRAGMA freelist_count")
        if free_pages:
            self.script(f"PRAGMA incremental_vacuum({_PAGES_PER_SCRUB})")
        if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise StoreLocked(f"A reader of {self.name} keeps its WAL from being emptied.")
        return bool(free_pages <= _PAGES_PER_SCRUB) or self.needs_rewriting()

    def needs_rewriting(self) -> bool:
        """Only a new file or a rewritten one has this setting, so it also marks the job as done."""
        return bool(self.value("PRAGMA auto_vacuum") != _INCREMENTAL)

    def rewrite(self) -> None:
        self.script("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")

    def _translated(self, error: Exception) -> Exception:
        if isinstance(error, apsw.BusyError | apsw.LockedError):
            return StoreLocked(f"{self.name} is locked by another process.")
        if isinstance(error, apsw.ConstraintError | apsw.MismatchError):
            return WriteRefused(str(error))
        cannot_grow = getattr(error, "extendedresult", None) == apsw.SQLITE_IOERR_SHMSIZE
        if isinstance(error, apsw.FullError) or cannot_grow:
            return StoreError(f"The disk that holds {self.name} is full.")
        if isinstance(error, apsw.CorruptError | apsw.NotADBError | UnicodeDecodeError):
            return StoreDamaged(f"{self.name} is damaged ({error}); it has been left as it is.")
        if isinstance(error, _OUT_OF_REACH):
            return StoreError(f"{self.name} cannot be read or written ({error}).")
        if isinstance(error, apsw.SQLError) and str(error).startswith(("no such", "SQLError: no")):
            return StoreDamaged(f"A part of {self.name} is missing ({error}).")
        return error
