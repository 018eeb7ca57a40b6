"""Opening a store: its format version, and the migrations that bring it up to date."""

from collections.abc import Callable, Iterable, Iterator
from importlib.resources import files
from pathlib import Path

from intentd.store import log, search_index
from intentd.store.connection import Connection, Location
from intentd.store.engines import connect
from intentd.store.errors import StoreError, StoreLocked
from intentd.store.log import EventRow

# Makes the views of a store from these events. The subjects' rules supply it.
Fold = Callable[[Connection, Iterable[EventRow]], None]
# Is told an upgrade's step, and how many events of how many it has done: 0 of 0 if it cannot say.
Report = Callable[[str, int, int], None]

_PACKED_SINCE_FORMAT = 2
_EVENTS_PER_REPORT = 1000
_INDEXING = "indexing for search"


def migrations() -> list[str]:
    """Number N takes format N-1 to format N. A released one never changes."""
    folder = files("intentd.store") / "migrations"
    scripts = sorted(folder.iterdir(), key=lambda each: each.name)
    return [each.read_text(encoding="utf-8") for each in scripts if each.name.endswith(".sql")]


def stored_format(db: Connection) -> int:
    found, newest = db.format_version(), len(migrations())
    if found > newest:
        raise StoreError(
            f"{db.name} has format {found}, from a newer intentd; this one reads up to format "
            f"{newest}. Upgrade intentd. It has been left as it is."
        )
    return found


def unheard(step: str, done: int, total: int) -> None:
    pass


def open_for_writing(location: Location, fold: Fold, report: Report = unheard) -> Connection:
    """Create or upgrade the store. A kill leaves each of the three parts done, or not begun."""
    db = connect(location, create=True)
    try:
        found = stored_format(db)
        db.prepare_to_write()
        if found < len(migrations()):
            _upgrade(db, fold, report if found else unheard)
        # A file's index can erase only terms that are cut as they were when it took them.
        has_file_index = not db.is_shared and "search_progress" in db.tables()
        if has_file_index and not search_index.is_cut_alike(db):
            with db.writing():
                search_index.index_all(db, _reported(db, _INDEXING, report))
        if db.needs_rewriting():
            report("rewriting the file", 0, 0)
            db.rewrite()
    except BaseException:
        db.close()
        raise
    return db


def _upgrade(db: Connection, fold: Fold, report: Report) -> None:
    """One transaction. On a server, it waits for as long as another broker's upgrade takes."""
    while True:
        try:
            with db.writing():
                # Another broker may have done it while this one waited for the lock.
                if (found := stored_format(db)) < len(migrations()):
                    migrate(db, found, report)
                    fold(db, _reported(db, "making the views", report))
                    search_index.index_all(db, _reported(db, _INDEXING, report))
                    db.set_format_version(len(migrations()))
            return
        except StoreLocked:
            if not db.is_shared:
                raise
            report("waiting for another user of the database", 0, 0)


def migrate(db: Connection, found: int, report: Report = unheard) -> None:
    """Run the migrations after format `found`. The caller makes the views and sets the format."""
    for script in migrations()[found:]:
        db.script(script)
    if 0 < found < _PACKED_SINCE_FORMAT:
        db.lift_guards()
        total = log.head(db).event_id
        for done in range(0, total, _EVENTS_PER_REPORT):
            report("compressing large content", done, total)
            log.pack_old_content(db, done, done + _EVENTS_PER_REPORT)


def _reported(db: Connection, step: str, report: Report) -> Iterator[EventRow]:
    """Not a generator itself, so that the step is reported before its old tables are dropped."""
    total = log.head(db).event_id
    report(step, 0, total)

    def rows() -> Iterator[EventRow]:
        for row in log.everything(db):
            if row.event_id % _EVENTS_PER_REPORT == 0:
                report(step, row.event_id, total)
            yield row

    return rows()


def open_for_reading(location: Location, *, any_format: bool = False) -> Connection:
    """A store that exists. Unless `any_format` will do, it must have today's."""
    if isinstance(location, Path) and not location.exists():
        raise StoreError(f"There is no store at {location}; no broker has run in this home.")
    db = connect(location)
    try:
        if not (found := stored_format(db)):
            raise StoreError(f"There is no store at {db.name}; no broker has run on it.")
        if found < len(migrations()) and not any_format:
            raise StoreError(f"{db.name} has an older format; start the broker once to upgrade it.")
    except BaseException:
        db.close()
        raise
    return db
