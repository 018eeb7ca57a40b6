"""Statements that travel together: all that is queued goes out with the next read.

This uses psycopg's libpq layer, since its cursors can neither put a deadline on an answer nor wait
in two ways. Any failure drops the connection, which rolls back whatever was open.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGconn, PGresult

from intentd.store.connection import Row
from intentd.store.errors import StoreAway, StoreDamaged, StoreError, StoreLocked, WriteRefused
from intentd.store.postgres import dialect, waiting
from intentd.store.postgres.address import Address

_MOST_PREPARED = 500
_MOST_QUEUED = 500
_MOST_QUEUED_BYTES = 4 * 1024 * 1024


class Statement:
    """`rows` is there once the pipeline has been exchanged."""

    __slots__ = ("rows", "sql", "values")
    rows: list[Row]

    def __init__(self, sql: str, values: Sequence[Any]) -> None:
        self.sql = sql
        self.values = [dialect.dump(value) for value in values]


class _Silent(Exception):
    pass


class Pipeline:
    def __init__(self, address: Address, settings: str) -> None:
        self._address = address
        # The script that each new connection runs, and how long the server may stay silent.
        self.settings = settings
        self.answer_seconds: float | None = None
        self._connection: psycopg.Connection[Any] | None = None
        self._prepared: dict[str, bytes] = {}
        self._queued: list[Statement] = []
        self._queued_bytes = 0
        self._unread_syncs = 0
        self._transaction_is_sent = False
        self._failure: Exception | None = None
        self.in_transaction = False

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._unread_syncs = None, 0
        self._prepared.clear()

    def begin(self, sql: str) -> None:
        self.in_transaction = True
        self.queue(sql)

    def end(self, farewell: str | None, values: Sequence[Any] = ()) -> None:
        """Forget the transaction, and send a last statement whose answer nobody waits for."""
        if farewell and self._connection and self._transaction_is_sent:
            wire = self._connection.pgconn
            try:
                wire.send_query_params(dialect.statement(farewell), [*map(dialect.dump, values)])
                wire.pipeline_sync()
                self._unread_syncs += 1
                if wire.flush():
                    self.close()
            except psycopg.OperationalError:
                self.close()
        self._queued, self._queued_bytes, self._failure = [], 0, None
        self.in_transaction = self._transaction_is_sent = False

    def queue(self, sql: str, values: Sequence[Any] = ()) -> Statement:
        if len(self._queued) >= _MOST_QUEUED or self._queued_bytes >= _MOST_QUEUED_BYTES:
            self.exchange()
        statement = Statement(sql, values)
        self._queued.append(statement)
        self._queued_bytes += sum(map(len, filter(None, statement.values)))
        return statement

    def exchange(self) -> None:
        """Send what is queued, and wait for its answers: one round trip."""
        queued, self._queued, self._queued_bytes = self._queued, [], 0
        if not queued:
            return None
        # A connection that has lain idle may have died with a server that is back by now.
        may_start_again = self.in_transaction and not self._transaction_is_sent
        if self._connection and may_start_again:
            try:
                with self._guarded() as wire:
                    return self._exchange(wire, queued)
            except StoreAway as error:
                if isinstance(error.__context__, _Silent) or queued[-1].sql == "COMMIT":
                    raise
                self._failure = None
        with self._guarded() as wire:
            return self._exchange(wire, queued)

    def script(self, sql: str) -> None:
        self.exchange()
        with self._guarded() as wire:
            self._script(wire, sql)

    def notices(self) -> list[tuple[str, str]]:
        """The channel and text of each NOTIFY that has arrived."""
        with self._guarded() as wire:
            wire.consume_input()
            arrived = iter(wire.notifies, None)
            return [(each.relname.decode(), each.extra.decode()) for each in arrived]

    @property
    def socket(self) -> int:
        with self._guarded() as wire:
            return wire.socket

    @contextmanager
    def _guarded(self) -> Iterator[PGconn]:
        if self._failure:  # or the rest of a transaction would run outside of it
            raise self._failure
        try:
            if self._connection is None:
                self._connection = waiting.for_call(self._address.connect)
                self._connection.pgconn.enter_pipeline_mode()
                self._script(self._connection.pgconn, self.settings)
            yield self._connection.pgconn
        except BaseException as error:
            self.close()
            failure = self._address.away(str(error) or type(error).__name__)
            is_loss = isinstance(error, psycopg.OperationalError | _Silent)
            if self.in_transaction:
                self._failure = error if isinstance(error, StoreError | WriteRefused) else failure
            if is_loss:
                raise failure from None
            raise

    def _exchange(self, wire: PGconn, queued: list[Statement]) -> None:
        awaited: deque[Statement | None] = deque()
        for statement in queued:
            sql = statement.sql
            name = self._prepared.get(sql)
            # What a FETCH returns depends on its cursor, so it cannot be prepared.
            if name is None and len(self._prepared) < _MOST_PREPARED and sql[:5] != "FETCH":
                name = self._prepared[sql] = b"s%d" % len(self._prepared)
                wire.send_prepare(name, dialect.statement(sql))
                awaited.append(None)
            if name is None:
                wire.send_query_params(dialect.statement(sql), statement.values)
            else:
                wire.send_query_prepared(name, statement.values)
            awaited.append(statement)
        wire.pipeline_sync()
        self._flush(wire)
        self._skip_unread(wire)
        for result in self._results_until_sync(wire):
            self._check(result)
            if answered := awaited.popleft():
                answered.rows = dialect.load(result)
        self._transaction_is_sent = self.in_transaction

    def _script(self, wire: PGconn, sql: str) -> None:
        self._skip_unread(wire)
        wire.exit_pipeline_mode()  # which takes only one statement at a time
        wire.send_query(sql.encode())
        self._flush(wire)
        while (result := self._next_result(wire)) is not None:
            self._check(result)
        wire.enter_pipeline_mode()

    def _skip_unread(self, wire: PGconn) -> None:
        while self._unread_syncs:
            deque(self._results_until_sync(wire), maxlen=0)
            self._unread_syncs -= 1

    def _results_until_sync(self, wire: PGconn) -> Iterator[PGresult]:
        while True:
            result = self._next_result(wire)
            if result is None:
                if wire.status != psycopg.pq.ConnStatus.OK:
                    raise psycopg.OperationalError("the connection was lost")
            elif result.status == ExecStatus.PIPELINE_SYNC:
                return
            else:
                yield result

    def _next_result(self, wire: PGconn) -> PGresult | None:
        while wire.is_busy():
            self._wait(wire)
        return wire.get_result()

    def _flush(self, wire: PGconn) -> None:
        while wire.flush():
            self._wait(wire, or_writable=True)

    def _wait(self, wire: PGconn, *, or_writable: bool = False) -> None:
        if not waiting.for_socket(wire.socket, self.answer_seconds, or_writable=or_writable):
            raise _Silent(f"no answer in {self.answer_seconds:g} s")
        wire.consume_input()

    def _check(self, result: PGresult) -> None:
        if result.status != ExecStatus.FATAL_ERROR:
            return
        name = self._address.name
        code = (result.error_field(DiagnosticField.SQLSTATE) or b"08").decode()
        # Not the detail, which quotes rows.
        said = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
        reason = said.decode(errors="replace")
        if known := _FAILURES.get(code) or _FAILURES.get(code[:2]):
            kind, words = known
            raise kind(words.format(name=name, reason=reason.strip()))
        raise psycopg.ProgrammingError(f"{reason} [{code}]")


_AWAY = (StoreAway, "{name} cannot be reached ({reason}).")
_UNUSABLE = (StoreError, "{name} cannot be read or written ({reason}).")
_LOCKED = (StoreLocked, "{name} is locked by another process.")
_MISSING = (StoreDamaged, "A part of {name} is missing ({reason}).")
_REFUSED = (WriteRefused, "{reason}")

# By SQLSTATE, or else by its class. Anything else is a bug in our SQL.
_FAILURES: dict[str, tuple[type[Exception], str]] = {
    "08": _AWAY,
    "22": _REFUSED,
    "23": _REFUSED,
    "25006": _UNUSABLE,
    "25P03": _AWAY,
    "3F": _UNUSABLE,
    "40": _LOCKED,
    "42501": _UNUSABLE,
    "42703": _MISSING,
    "42P01": _MISSING,
    "53": _UNUSABLE,
    "53100": (StoreError, "The disk that holds {name} is full."),
    "54": _REFUSED,
    "55P03": _LOCKED,
    "57": _AWAY,
    "58": _UNUSABLE,
    "XX": (StoreDamaged, "{name} is damaged ({reason}); it has been left as it is."),
}
