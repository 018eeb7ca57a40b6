"""The table behind each kind of record.

Views are disposable, so their tables are declared here and not in migrations: `rebuild` and
every migration drop them and fold the log again.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, Generic

import msgspec

from intentd.kernel import all_records as r
from intentd.kernel.world import R
from intentd.store.connection import Connection, Row
from intentd.store.errors import StoreDamaged
from intentd.store.moments import to_us
from intentd.subjects.gateway import records as g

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
        self._decode = msgspec.json.Decoder(shape).decode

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


_ALL: tuple[View[Any], ...] = (
    View("counters", r.Counter, key="prefix TEXT", columns="last INTEGER"),
    View(
        "participants",
        r.Participant,
        key="name TEXT",
        columns="event_id INTEGER, retired INTEGER",
        indexes=("(retired) WHERE retired = 0",),
    ),
    View("projects", r.Project, key="folded TEXT", columns="name TEXT"),
    View("window_numbers", r.WindowNumbers, key="stem TEXT", columns="taken_up_to INTEGER"),
    View(
        "inbox",
        r.Delivery,
        key="participant TEXT, event_id INTEGER",
        columns="wakes INTEGER, acked_alone INTEGER",
    ),
    View("inbox_cursors", r.InboxCursor, key="participant TEXT", columns="acked INTEGER"),
    View("threads", r.Thread, key="thread_id TEXT", short_rows=True),
    View(
        "tasks",
        r.Task,
        key="task_id TEXT",
        columns="event_id INTEGER, status TEXT, project TEXT, queued INTEGER",
        numbered=True,
        indexes=(
            "(status, event_id)",
            "(project, event_id)",
            "(queued, event_id) WHERE queued = 1",
        ),
    ),
    View(
        "stakes",
        r.Stake,
        key="participant TEXT, relation TEXT, active INTEGER, task_event_id INTEGER",
        columns="task_id TEXT",
    ),
    View(
        "approvals",
        r.Approval,
        key="approval_id TEXT",
        columns="event_id INTEGER, status TEXT, subject TEXT, asker TEXT, project TEXT, "
        "task_id TEXT",
        numbered=True,
        indexes=("(status, event_id)", "(task_id, event_id)"),
    ),
    View(
        "timers",
        r.Timer,
        key="kind TEXT, about TEXT",
        short_rows=True,
        scratch={"check_at_us": lambda timer: to_us(timer.due_at)},
        indexes=("(check_at_us)",),
    ),
    View("switches", r.Switch, key="name TEXT"),
    View("wake_histories", r.WakeHistory, key="participant TEXT"),
    View("braked_chains", r.BrakedChain, key="chain INTEGER", columns="event_id INTEGER"),
    View("offer_turns", r.OfferTurn, key="task_id TEXT"),
    View(
        "reservations",
        r.Reservation,
        key="event_id INTEGER",
        columns="holder TEXT, project TEXT, task_id TEXT",
    ),
    View("last_tasks", r.LastTask, key="participant TEXT", columns="task_id TEXT"),
    View(
        "usage",
        r.Usage,
        key="participant TEXT, task_id TEXT",
        columns="input_tokens INTEGER, output_tokens INTEGER, cached_tokens INTEGER",
        indexes=("(task_id)",),
    ),
    View(
        "hooks",
        r.Hook,
        key="hook_id TEXT",
        columns="event_id INTEGER, status TEXT, live INTEGER, kind TEXT, author TEXT, target TEXT, "
        "project TEXT, task_id TEXT, thread_id TEXT, watches TEXT, awaits_ack_of TEXT, "
        "failed_event_id INTEGER",
        numbered=True,
        indexes=(
            "(status, event_id)",
            "(author, live, event_id)",
            "(target, event_id) WHERE live = 1",
            "(task_id) WHERE task_id IS NOT NULL",
            "(watches) WHERE watches IS NOT NULL",
            "(awaits_ack_of) WHERE awaits_ack_of IS NOT NULL",
            "(failed_event_id) WHERE failed_event_id IS NOT NULL",
        ),
    ),
    View("live_hooks", r.LiveHooks, key="author TEXT", columns="count INTEGER"),
    View("follow_up_chains", r.FollowUpChain, key="author TEXT, scope TEXT"),
    View(
        "budget_days",
        r.BudgetDay,
        key="agent TEXT, day TEXT",
        columns="reserved INTEGER, spent INTEGER",
    ),
    View("unbilled_runs", r.UnbilledRun, key="participant TEXT"),
    View("providers", g.Provider, key="provider_id TEXT", columns="event_id INTEGER, state TEXT"),
    View(
        "sessions",
        g.Session,
        key="session_id TEXT",
        columns="event_id INTEGER, provider_id TEXT, principal TEXT, state TEXT, live INTEGER",
        numbered=True,
        indexes=(
            "(provider_id, event_id)",
            "(principal, provider_id) WHERE live = 1",
            "(provider_id) WHERE live = 1",
        ),
    ),
    View(
        "delegations",
        g.Delegation,
        key="delegation_id TEXT",
        columns="event_id INTEGER, caller TEXT, request_id TEXT, provider_id TEXT, "
        "session_id TEXT, status TEXT, verdict TEXT, live INTEGER",
        numbered=True,
        indexes=(
            "(request_id, caller) WHERE request_id IS NOT NULL",
            "(caller, event_id)",
            "(provider_id, event_id)",
            "(session_id, event_id)",
            "(live, caller) WHERE live = 1",
        ),
    ),
    View(
        "evidence",
        g.Evidence,
        key="evidence_id TEXT",
        columns="event_id INTEGER, status TEXT, provider_id TEXT, delegation_id TEXT",
        numbered=True,
        indexes=("(status, event_id)", "(delegation_id)"),
    ),
    View("grants", g.Grant, key="provider_id TEXT, tool TEXT, scope TEXT"),
)

VIEWS: dict[type[r.Record], View[Any]] = {view.shape: view for view in _ALL}
