"""Opening a store: its format version, and the migrations that bring it up to date."""

from collections.abc import Callable, Iterable
from importlib.resources import files
from pathlib import Path

from intentd.store import log, search_index
from intentd.store.connection import Connection, Location
from intentd.store.engines import connect
from intentd.store.errors import StoreError
from intentd.store.log import EventRow

# Makes the views of a store from these events. The subjects' rules supply it.
Fold = Callable[[Connection, Iterable[EventRow]], None]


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


def open_for_writing(location: Location, fold: Fold) -> Connection:
    """Create or upgrade the store. An upgrade is one transaction: all of it, or none."""
    db = connect(location, create=True)
    try:
        outdated = stored_format(db) < len(migrations())
        db.prepare_to_write()
        if outdated:
            with db.writing():
                # Another broker may have done it while this one waited for the lock.
                if (found := stored_format(db)) < len(migrations()):
                    upgrade(db, found, log.everything, fold)
    except BaseException:
        db.close()
        raise
    return db


def upgrade(
    db: Connection, found: int, read: Callable[[Connection], Iterable[EventRow]], fold: Fold
) -> None:
    """Run the migrations after format `found`, and make the views from the log that is `read`."""
    for script in migrations()[found:]:
        db.script(script)
    fold(db, read(db))
    search_index.reset(db)
    db.set_format_version(len(migrations()))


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
