"""Taking a store's contents out, and putting them into an empty store. Neither needs a broker."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from intentd.store import contents, export_format, log, schema, search_index
from intentd.store.connection import Connection, Location
from intentd.store.contents import TABLES, Contents, Item
from intentd.store.engines import connect
from intentd.store.errors import StoreDamaged, StoreError, WriteRefused
from intentd.store.schema import Fold
from intentd.store.verify import EVENTS_PER_REPORT, Audit, Chain, Progress


def export(location: Location, file: BinaryIO, progress: Progress) -> Audit:
    """One snapshot, whose chain is checked on the way."""
    with closing(schema.open_for_reading(location)) as db, db.snapshot():
        chain = Chain(db, progress)

        def items() -> Iterator[Item]:
            for table in TABLES:
                if table == "events":
                    yield from map(contents.of_event, chain)
                elif table not in contents.NOT_EXPORTED:
                    yield from contents.of_table(db, table)

        found = Contents(schema.stored_format(db), log.head(db).event_id, items())
        export_format.write(file, found)
    return chain.audit([], [])


@contextmanager
def snapshot_of(location: Location) -> Iterator[Contents]:
    """All that the store holds, in whatever format it has."""
    with closing(schema.open_for_reading(location, any_format=True)) as db, db.snapshot():
        present = db.tables()
        items = (
            item for table in TABLES if table in present for item in contents.of_table(db, table)
        )
        yield Contents(schema.stored_format(db), log.head(db).event_id, items)


def fill(
    location: Location,
    found: Contents,
    fold: Fold,
    progress: Progress,
    before_commit: Callable[[], None] = lambda: None,
) -> Audit:
    """One transaction, which checks the chain and makes the views."""
    if found.format > len(schema.migrations()):
        raise StoreError(f"This has format {found.format}, from a newer intentd. Upgrade intentd.")
    with _created(location) as db:
        _require_empty(db, found.format)  # before the lock, which a running broker would miss
        with db.writing():
            for script in schema.migrations()[_require_empty(db, found.format) : found.format]:
                db.script(script)
            try:
                contents.insert(db, _reported(found, progress))
                log.head(db)
            except WriteRefused as error:
                raise StoreDamaged(f"A row cannot be stored ({error}).") from None
            schema.migrate(db, found.format)
            chain = Chain(db, lambda done, total: progress(total + done, 2 * total))
            fold(db, chain)
            search_index.reset(db)
            db.set_format_version(len(schema.migrations()))
            before_commit()
    return chain.audit([], [])


@contextmanager
def _created(location: Location) -> Iterator[Connection]:
    is_new = isinstance(location, Path) and not location.exists()
    with closing(connect(location, create=True)) as db:
        try:
            yield db
        except BaseException:
            if is_new and not db.tables():
                Path(location).unlink()
            raise


def _require_empty(db: Connection, wanted_format: int) -> int:
    """Its format, which is 0 unless a broker has made the tables and got no further."""
    stored = schema.stored_format(db)
    if stored and (stored != wanted_format or log.head(db).event_id):
        other = "Name an empty database" if db.is_shared else "Move it away, or use a new home"
        raise StoreError(f"{db.name} is not empty, and has been left as it is. {other}.")
    return stored


def _reported(found: Contents, progress: Progress) -> Iterable[Item]:
    """Report progress for the first half of an import. Making the views is the second half."""
    for number, item in enumerate(found.items, 1):
        if number % EVENTS_PER_REPORT == 0 and number <= found.events:
            progress(number, 2 * found.events)
        yield item
