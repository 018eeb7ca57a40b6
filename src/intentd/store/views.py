"""The table behind each kind of record.

Views are disposable, so each table is declared on its record and not in a migration: `rebuild`
and every migration drop them and fold the log again.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, Generic

import msgspec

from intentd.store.connection import Connection, Row
from intentd.store.errors import StoreDamaged
from intentd.store.records import R, Record

_encode = msgspec.json.Encoder().encode


class View(Generic[R]):
    """`key` and `columns` are what queries need. Unless they hold every field of the record,
    the column `record` holds it as JSON.

    Records that are `numbered` each have their own `event_id`, and are stored in its order.
    A `scratch` column starts from the record but may then be changed without an event.
    """

    def __init__(
        self,
        table: str,
        shape: type[R],
        *,
        key: str,
        columns: str = "",
        numbered: bool = False,
        short_rows: bool = False,
        indexes: Sequence[str] = (),
        scratch: Mapping[str, Callable[[R], int]] | None = None,
    ) -> None:
        self.table, self.shape, self.indexes = table, shape, indexes
        self.key = _names(key)
        self.columns = (*self.key, *_names(columns))
        self.key_of = attrgetter(*self.key)
        self.narrow = self.columns == shape.__struct_fields__
        self._short_rows = short_rows or self.narrow
        self._order = ("event_id",) if "event_id" in self.columns else self.key
        self.order_of = attrgetter(*self._order)
        self._values_of = attrgetter(*self.columns)
        self._scratch = scratch or {}
        self._updates_in_place = bool(indexes) and not (self.narrow or scratch)

        document = () if self.narrow else ("record",)
        self.derived = (*self.columns, *document)
        self.selection = ", ".join(document or self.columns)
        declared = [*filter(None, (key, columns)), *(f"{name} TEXT" for name in document)]
        declared += (f"{name} INTEGER" for name in self._scratch)
        unique = "PRIMARY KEY (event_id), UNIQUE" if numbered else "PRIMARY KEY"
        self.definition = f"{', '.join(declared)}, {unique} ({', '.join(self.key)})"

        written = (*self.derived, *self._scratch)
        updates = ", ".join(f"{name} = excluded.{name}" for name in written[len(self.key) :])
        by_key = self._by_key = " AND ".join(f"{name} = ?" for name in self.key)
        self.select_sql = f"SELECT {self.selection} FROM {table} WHERE {by_key}"
        self._delete_sql = f"DELETE FROM {table} WHERE {by_key}"
        self._upsert_sql = (
            f"INSERT INTO {table} VALUES ({', '.join('?' * len(written))}) "
            f"ON CONFLICT ({', '.join(self.key)}) DO UPDATE SET {updates}"
        )
        self._to_row: Callable[[R], Row] = self._values_of if self.narrow else self._with_document

    @cached_property
    def _decode(self) -> Callable[[str], R]:
        """Made at first use, since a record may name its own class."""
        return msgspec.json.Decoder(self.shape).decode

    def _with_document(self, record: R) -> Row:
        values = self._values_of(record) if len(self.columns) > 1 else (self._values_of(record),)
        row = (*values, _encode(record).decode())
        return (*row, *(of(record) for of in self._scratch.values())) if self._scratch else row

    def write(
        self, db: Connection, changed: Mapping[Any, R | None], stored: Mapping[Any, R | None]
    ) -> None:
        """`stored` has those of the rows that are known as they stand. None is no row."""
        writes: defaultdict[str, list[Row]] = defaultdict(list)
        for key, record in changed.items():
            if record is None:
                writes[self._delete_sql].append(self.key_row(key))
            elif self._updates_in_place and (before := stored.get(key)):
                sql, row = self._update(record, before)
                writes[sql].append(row)
            else:
                writes[self._upsert_sql].append(self._to_row(record))
        for sql, rows in writes.items():
            db.run_many(sql, rows)

    def _update(self, record: R, stored: R) -> tuple[str, Row]:
        """It names only the columns that change, so that the other indexes stay clean."""
        row = self._to_row(record)
        pairs = zip(self.columns, row, self._values_of(stored), strict=False)
        changes = {name: value for name, value, old in pairs if value != old} | {"record": row[-1]}
        sql = f"UPDATE {self.table} SET {' = ?, '.join(changes)} = ? WHERE {self._by_key}"
        return sql, (*changes.values(), *row[: len(self.key)])

    def from_row(self, row: Row) -> R:
        try:
            return self.shape(*row) if self.narrow else self._decode(row[0])
        except (msgspec.DecodeError, TypeError) as error:
            raise StoreDamaged(f"A row of the view `{self.table}` is damaged ({error}).") from None

    def key_row(self, key: Any) -> Row:
        return key if len(self.key) > 1 else (key,)

    def recreate(self, db: Connection) -> None:
        db.renew_table(self.table, self.definition, self.indexes, short_rows=self._short_rows)


def _names(declared: str) -> tuple[str, ...]:
    return tuple(column.split()[0] for column in declared.split(",") if column)


VIEWS: dict[type[Record], View[Any]] = {}


def view(table: str, **options: Any) -> Callable[[type[R]], type[R]]:
    """Declare the table of the record below. The options are those of `View`."""

    def declare(shape: type[R]) -> type[R]:
        VIEWS[shape] = View(table, shape, **options)
        return shape

    return declare
