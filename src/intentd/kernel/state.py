"""The rules' state, read from the views on demand, with changes held until `flush`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from intentd.kernel.records import Counter, Participant, Timer
from intentd.kernel.rules import Rulebook
from intentd.store.connection import Connection
from intentd.store.errors import StoreDamaged
from intentd.store.log import EventRow, to_entry
from intentd.store.records import R, Record
from intentd.store.views import VIEWS

_MOST_REMEMBERED = 500
_EVENTS_PER_FLUSH = 2000

_ByKey = defaultdict[type[Record], dict[Any, Any]]


def expect_counter(db: Connection, prefix: str) -> None:
    db.read_ahead(VIEWS[Counter].select_sql, (prefix,))


class _Roster(Mapping[str, Participant]):
    """Looking a name up reads one row. Iterating reads everyone who has ever joined."""

    def __init__(self, state: "StoredState", known: dict[str, Participant]) -> None:
        self._state, self._known = state, known

    def __getitem__(self, name: str) -> Participant:
        if found := self._known.get(name):
            return found
        if (found := self._state.get(Participant, name)) is None:
            raise KeyError(name)
        self._known[name] = found
        return found

    def __iter__(self) -> Iterator[str]:
        everyone = {each.name: each for each in self._state.find(Participant)}
        self._known |= everyone
        return iter(everyone)

    def __len__(self) -> int:
        return len(self._state.find(Participant))


class StoredState:
    """It remembers what it has read, so it is valid for as long as nobody else writes."""

    def __init__(self, db: Connection) -> None:
        self.db = db
        self.soonest_timer: datetime | None = None
        self._participants: dict[str, Participant] = {}
        self._roster: _Roster | None = None
        self._unretired: list[Participant] | None = None
        self._stored: _ByKey = defaultdict(dict)
        self._remembered = 0
        self._changed: _ByKey = defaultdict(dict)

    def get(self, shape: type[R], key: Any) -> R | None:
        record: R | None
        changed, stored = self._changed.get(shape), self._stored[shape]
        if changed and key in changed:
            record = changed[key]
        elif key in stored:
            record = stored[key]
        else:
            view = VIEWS[shape]
            rows = self.db.rows(view.select_sql, view.key_row(key))
            record = stored[key] = view.from_row(rows[0]) if rows else None
            self._remembered += 1
        return record

    def counters_read(self) -> list[str]:
        return list(self._stored[Counter])

    def require(self, shape: type[R], key: Any) -> R:
        record = self.get(shape, key)
        if record is None:
            raise StoreDamaged(f"The view `{VIEWS[shape].table}` has lost {key}.")
        return record

    def find(self, shape: type[R], **columns: Any) -> Sequence[R]:
        view = VIEWS[shape]
        conditions, values = ["1 = 1"], []
        for name, value in columns.items():
            if value is None:
                conditions.append(f"{name} IS NULL")
            elif isinstance(value, bool):  # a literal, so that a partial index can serve
                conditions.append(f"{name} = {int(value)}")
            else:
                conditions.append(f"{name} = ?")
                values.append(value)
        sql = f"SELECT {view.selection} FROM {view.table} WHERE {' AND '.join(conditions)}"
        found = list(map(view.from_row, self.db.rows(sql, values)))
        if changed := self._changed.get(shape):
            found = [record for record in found if view.key_of(record) not in changed]
            found += (
                record
                for record in changed.values()
                if record and all(getattr(record, name) == value for name, value in columns.items())
            )
        found.sort(key=view.order_of)
        return found

    def roster(self) -> Mapping[str, Participant]:
        if self._roster is None:
            self._roster = _Roster(self, self._participants)
        return self._roster

    def unretired(self) -> Sequence[Participant]:
        if self._unretired is None:
            self._unretired = list(self.find(Participant, retired=False))
        return self._unretired

    def put(self, record: Record) -> None:
        shape = type(record)
        self._changed[shape][VIEWS[shape].key_of(record)] = record
        if type(record) is Participant:
            self._participants[record.name], self._unretired = record, None
        elif type(record) is Timer:
            self.soonest_timer = min(record.due_at, self.soonest_timer or record.due_at)

    def drop(self, shape: type[Record], key: Any) -> None:
        self._changed[shape][key] = None

    def flush(self) -> None:
        for shape, changed in self._changed.items():
            stored = self._stored[shape]
            VIEWS[shape].write(self.db, changed, stored)
            for key in stored.keys() & changed.keys() if stored else ():
                stored[key] = changed[key]
            if shape is Participant:
                self.db.note_roster_change()
        self._changed.clear()
        self.trim()

    def trim(self) -> None:
        if self._remembered > _MOST_REMEMBERED:
            self.forget_records()

    def forget_records(self) -> None:
        """Forget every record that was read, except the participants."""
        self._stored.clear()
        self._remembered = 0


def fold_into(rulebook: Rulebook, db: Connection, rows: Iterable[EventRow]) -> None:
    """Replace the views of `db`, inside the caller's transaction and in flat memory."""
    for view in VIEWS.values():
        view.recreate(db)
    state = StoredState(db)
    for row in rows:
        rulebook.evolve(state, to_entry(row))
        if row.event_id % _EVENTS_PER_FLUSH == 0:
            state.flush()
    state.flush()
