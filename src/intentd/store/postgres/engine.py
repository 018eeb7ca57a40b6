"""The store on PostgreSQL: locking, streaming, the format's record, triggers and text search."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import accumulate, count, islice
from typing import Any

from intentd.store.connection import Connection, Row, T
from intentd.store.errors import StoreDamaged, StoreError
from intentd.store.postgres import dialect, waiting
from intentd.store.postgres.address import Address
from intentd.store.postgres.pipeline import Pipeline, Statement
from intentd.store.search_terms import Term

LOG_CHANNEL = "log"

_ROWS_PER_INSERT = 8
_FIRST_PAGE_ROWS = 32
_MOST_PAGE_ROWS = 1024
_PAGE_CHARACTERS = 1024 * 1024
_MOST_TSVECTOR_BYTES = 1_000_000
# The table keeps the terms as text, which takes half the room of a tsvector.
_TERMS = "array_to_tsvector(string_to_array(terms, ' '))"

# Every query has an index, and is read from its start. A plan is kept, so one that was made while
# a table was small must not scan it.
_SETTINGS = """
SET enable_seqscan = off;
SET enable_mergejoin = off;
SET enable_hashjoin = off;
SET cursor_tuple_fraction = 0.001;
SET random_page_cost = 1.1;
SET jit = off;
SET bytea_output = hex;
SET client_min_messages = error;
SET lock_timeout = '5s';
SET statement_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off';
"""

# The server frees the lock of a broker that has frozen, and drops a query that was given up.
_BROKERS_SETTINGS = """
SET lock_timeout = '2s';
SET statement_timeout = '{seconds}s';
SET idle_in_transaction_session_timeout = '{idle_seconds}s';
"""

# It stands for the head's row, but is granted in order and exists before any table does.
_LOCK_HEAD = "SELECT pg_advisory_xact_lock(1768846436, hashtext(current_schema()))"
# Channels belong to a database, in which each schema may hold a store.
_NOTIFY = "SELECT pg_notify('intentd_' || ?::text || '_' || md5(current_schema()), ?)"

# The planner's statistics would keep samples of content that has since been erased.
_GUARDS = """
CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    RAISE 'the log is append-only; only content can be erased' USING ERRCODE = '23000';
END $$;
CREATE OR REPLACE TRIGGER events_are_kept BEFORE DELETE OR TRUNCATE ON events
EXECUTE FUNCTION refuse_change();
CREATE OR REPLACE TRIGGER events_are_fixed BEFORE UPDATE ON events FOR EACH ROW
WHEN (NEW.content IS NOT NULL OR OLD.content IS NULL) EXECUTE FUNCTION refuse_change();
CREATE OR REPLACE TRIGGER facts_are_fixed BEFORE UPDATE OF {fixed_columns} ON events
EXECUTE FUNCTION refuse_change();
ALTER TABLE events ALTER content SET STATISTICS 0, ALTER salt SET STATISTICS 0;
ALTER TABLE blobs ALTER data SET STATISTICS 0;
ALTER TABLE packed_contents ALTER data SET STATISTICS 0, ALTER data SET STORAGE EXTERNAL;
CREATE TABLE IF NOT EXISTS intentd_store (format BIGINT NOT NULL, roster_stamp BIGINT NOT NULL);
DELETE FROM intentd_store;
INSERT INTO intentd_store VALUES ({version}, 0);
"""


class PostgresConnection(Connection):
    """It connects when it is first used, and again after a failure."""

    is_shared = True

    def __init__(self, url: str) -> None:
        address = Address(url)
        self.name = address.name
        self._pipeline = Pipeline(address, _SETTINGS)
        self._cursor_numbers = count()
        self._format = 0
        self._stamp: Statement | None = None
        self._announced = 0
        self._read_ahead: dict[Row, Statement] = {}

    def limit_waits(self, seconds: int, *, idle_seconds: int = 60) -> None:
        """For a broker's connections. `idle_seconds` is how long it may stall in a transaction."""
        pipeline = self._pipeline
        pipeline.close()
        pipeline.answer_seconds = seconds
        pipeline.settings += _BROKERS_SETTINGS.format(seconds=seconds, idle_seconds=idle_seconds)

    def prepare_to_write(self) -> None:
        pass

    def close(self) -> None:
        self._pipeline.close()

    async def on_loop(self, work: Callable[[], T]) -> T:
        return await waiting.on_loop(work)

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        ahead = self._read_ahead and self._read_ahead.get((sql, *parameters))
        statement = ahead or self._pipeline.queue(sql, parameters)
        self._pipeline.exchange()
        return statement.rows

    def read_ahead(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        self._read_ahead[sql, *parameters] = self._pipeline.queue(sql, parameters)

    def stream(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Row]:
        cursor, page_rows = f"c{next(self._cursor_numbers)}", _FIRST_PAGE_ROWS
        self._pipeline.queue(f"DECLARE {cursor} NO SCROLL CURSOR FOR {sql}", parameters)
        while True:
            page = self.rows(f"FETCH {page_rows} FROM {cursor}")
            yield from page
            if len(page) < page_rows:
                self._pipeline.queue(f"CLOSE {cursor}")
                return
            characters = sum(len(x) for row in page for x in row if isinstance(x, str | bytes))
            if characters < _PAGE_CHARACTERS:
                page_rows = min(2 * page_rows, _MOST_PAGE_ROWS)

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        self._read_ahead.clear()
        self._pipeline.queue(sql, parameters)

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        remaining = iter(rows)
        together = dialect.for_several_rows(sql, _ROWS_PER_INSERT)
        while some := list(islice(remaining, _ROWS_PER_INSERT)):
            if together and len(some) == _ROWS_PER_INSERT:
                self.run(together, [value for row in some for value in row])
            else:
                for row in some:
                    self.run(sql, row)

    def script(self, sql: str) -> None:
        self._pipeline.script(dialect.script(sql))

    def begin_write(self, *, wait: bool) -> None:
        """Each statement after the lock sees all that was committed before it was granted."""
        self._pipeline.begin("BEGIN ISOLATION LEVEL READ COMMITTED")
        self._cursor_numbers, self._announced = count(), 0
        self.run(_LOCK_HEAD)
        if self._format:
            self._stamp = self._pipeline.queue("SELECT format, roster_stamp FROM intentd_store")

    def begin_read(self) -> None:
        self._pipeline.begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        self._cursor_numbers = count()

    def commit(self) -> None:
        self._read_ahead.clear()
        self.rows("COMMIT")
        # Inside the transaction, NOTIFY would hold a lock of the whole server during the sync.
        self._pipeline.end(_NOTIFY if self._announced else None, (LOG_CHANNEL, self._announced))

    def rollback(self) -> None:
        self._read_ahead.clear()
        self._pipeline.end("ROLLBACK")

    def roster_stamp(self) -> int:
        assert self._stamp
        self._pipeline.exchange()
        [(stored_format, stamp)] = self._stamp.rows
        if stored_format != self._format:
            raise StoreError(
                f"Another broker has upgraded {self.name} to format {stored_format}. "
                "Upgrade this one too."
            )
        return int(stamp)

    def note_roster_change(self) -> None:
        if self._format:
            self.run("UPDATE intentd_store SET roster_stamp = roster_stamp + 1")

    def announce(self, event_id: int) -> None:
        self._announced = event_id

    def listen(self, *channels: str) -> None:
        """Pass on the other brokers' notices, until this connection fails."""
        suffix = self.value("SELECT md5(current_schema())")
        self._pipeline.script(";".join(f"LISTEN intentd_{each}_{suffix}" for each in channels))

    def notify(self, channel: str, texts: Iterable[str]) -> None:
        """Each text must be under 8,000 bytes."""
        self.run_many(_NOTIFY, ((channel, text) for text in texts))
        self._pipeline.exchange()

    def notices(self) -> list[tuple[str, str]]:
        return [(channel.split("_")[1], text) for channel, text in self._pipeline.notices()]

    @property
    def socket(self) -> int:
        return self._pipeline.socket

    def format_version(self) -> int:
        tables = self.tables()
        if tables and "intentd_store" not in tables:
            raise StoreDamaged(f"{self.name} holds tables, but is not an intentd database.")
        self._format = self.value("SELECT format FROM intentd_store") if tables else 0
        return self._format

    def set_format_version(self, version: int) -> None:
        fixed = ", ".join(
            name for name in self.columns("events") if name not in ("salt", "content")
        )
        self._pipeline.script(_GUARDS.format(fixed_columns=fixed, version=version))
        self._format = version

    def lift_guards(self) -> None:
        self.script("DROP TRIGGER IF EXISTS events_are_fixed ON events")

    def tables(self) -> set[str]:
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        return {name for (name,) in self.rows(sql)}

    def columns(self, table: str) -> list[str]:
        sql = (
            "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(?) "
            "AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        )
        return [name for (name,) in self.rows(sql, (table,))]

    def renew_table(
        self, name: str, definition: str, indexes: Sequence[str] = (), *, short_rows: bool = False
    ) -> None:
        # A table that is replaced stops readers, and then looks empty to their older snapshots.
        shape = sha256(repr((definition, *indexes)).encode()).hexdigest()[:16]
        parts = self.value(
            "SELECT count(*) FROM pg_class WHERE obj_description(to_regclass(?), 'pg_class') = ? "
            "AND relnamespace = current_schema()::regnamespace AND relname = ANY (?::name[])",
            (name, shape, f"{{{name}{''.join(f',{name}_{n + 1}' for n in range(len(indexes)))}}}"),
        )
        if parts == 1 + len(indexes):
            return self.script(f"DELETE FROM {name}")
        statements = [
            f"DROP TABLE IF EXISTS {name}",
            f"CREATE TABLE {name} ({definition})",
            f"COMMENT ON TABLE {name} IS '{shape}'",
            *(f"CREATE INDEX {name}_{n} ON {name} {each}" for n, each in enumerate(indexes, 1)),
        ]
        return self.script(";".join(statements))

    def renew_search_index(self) -> None:
        definition = "rowid INTEGER PRIMARY KEY, terms TEXT NOT NULL"
        self.renew_table("search_index", definition, [f"USING gin ({_TERMS})"])
        self.script("""
            ALTER TABLE search_index ALTER terms SET STATISTICS 0;
            ALTER INDEX search_index_1 ALTER 1 SET STATISTICS 0;
        """)

    def index_terms(self, terms_by_event: Iterable[tuple[int, set[str]]]) -> None:
        # In order, they compress better.
        rows = (
            (event_id, " ".join(sorted(_that_fit(terms)))) for event_id, terms in terms_by_event
        )
        self.run_many("INSERT INTO search_index VALUES (?, ?)", rows)

    def erase_terms(self, terms_by_event: Iterable[tuple[int, set[str]]]) -> None:
        ids = ((event_id,) for event_id, _ in terms_by_event)
        self.run_many("DELETE FROM search_index WHERE rowid = ?", ids)

    def terms_match(self, terms: Iterable[Term]) -> tuple[str, str]:
        query = " & ".join(f"'{term.text}'{':*' * term.is_prefix}" for term in terms)
        # Asked directly, the planner would test every event in order, hoping for an early match.
        matches = f"SELECT rowid FROM search_index WHERE {_TERMS} @@ ?::tsquery"
        return f"s.rowid = ANY (ARRAY ({matches}))", query

    def size_bytes(self) -> int:
        sql = (
            "SELECT sum(pg_total_relation_size(oid)) FROM pg_class "
            "WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace"
        )
        return int(self.value(sql))

    def physical_faults(self) -> list[str]:
        """The server checks its own pages as they are read."""
        return []

    def scrub(self) -> bool:
        """Rewriting the log would stop every broker, and still not reach the WAL or a replica."""
        return True

    def needs_rewriting(self) -> bool:
        return False

    def rewrite(self) -> None:
        pass


def _that_fit(terms: set[str]) -> list[str]:
    shortest_first = sorted(terms, key=len)
    sizes = accumulate(len(term.encode()) for term in shortest_first)
    return [
        term
        for term, size in zip(shortest_first, sizes, strict=True)
        if size < _MOST_TSVECTOR_BYTES
    ]
