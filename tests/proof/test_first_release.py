"""A store that the first release wrote opens whole, whenever its upgrade is killed."""

import json
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from hashlib import sha256

import apsw
import pytest

from intentd.server.subjects import fold
from intentd.store import schema, transfer, verify
from intentd.store.engines import connect
from tests.proof import effort
from tests.support.first_release import FirstRelease
from tests.support.traces import found_in, pieces_of, secret_text

ENGINES = pytest.mark.parametrize(
    "on", ["sqlite", pytest.param("postgres", marks=pytest.mark.programs)]
)
TEXTS = [secret_text(seed, words) for seed, words in enumerate([2, 20, 60, 300, 2000] * 4)]

# A tick is a call to the store, or 2,000 of SQLite's own steps. With no limit it counts them.
UPGRADES_UNTIL = """
import json, os, resource, signal, sys
from collections import Counter
from pathlib import Path
import apsw
from intentd.server.subjects import fold
from intentd.store import schema
from intentd.store.postgres.pipeline import Pipeline
from intentd.store.sqlite import SqliteConnection

store, (last_step, last_tick) = sys.argv[1], json.loads(sys.argv[2])
step, ticks = "opening", Counter()

def report(name, *_):
    global step
    step = name

def tick():
    ticks[step] += 1
    if (step, ticks[step]) == (last_step, last_tick):
        os.kill(os.getpid(), signal.SIGKILL)

def ticking(method):
    return lambda *arguments: (method(*arguments), tick())[0]

SqliteConnection.rows = ticking(SqliteConnection.rows)
Pipeline.exchange = ticking(Pipeline.exchange)
apsw.connection_hooks.append(lambda db: db.set_progress_handler(lambda: bool(tick()), 2000))
if last_step == "bytes":  # in the middle of a write
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (last_tick, last_tick))
db = schema.open_for_writing(store if "://" in store else Path(store), fold, report)
print(json.dumps([ticks, 0 if db.is_shared else os.stat(store + "-wal").st_size]))
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return FirstRelease(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def modest(release, tmp_path_factory):
    return release.write(tmp_path_factory.mktemp("modest") / "home", 2000, TEXTS)


@pytest.fixture(scope="module")
def large(release, modest, tmp_path_factory):
    if not effort.soak:
        yield modest
        return
    file = release.write(tmp_path_factory.mktemp("large") / "home", 1_000_000, TEXTS)
    yield file
    file.unlink()


@pytest.fixture
def copy_of(on, release, request):
    """Put a store of the release on this engine, and give its location."""

    def copy(file, target):
        if on == "sqlite":
            for each in target.parent.glob(f"{target.name}*"):
                each.unlink()
            return shutil.copy(file, target)
        url = request.getfixturevalue("postgres").empty_database()
        release.copy_to_postgres(file, url)
        return url

    return copy


def digest_of(store, events):
    """Of those first events, with their content and salts, in whatever format they are."""
    digest = sha256()
    with transfer.snapshot_of(store) as found:
        for table, row in found.items:
            if table == "events" and row["event_id"] <= events:
                digest.update(repr(tuple(row.values())).encode())
    return digest.hexdigest()


def count_events(file):
    with transfer.snapshot_of(file) as found:
        return found.events


@ENGINES
def test_the_first_command_upgrades_it_and_everything_is_there(
    on, large, copy_of, spawned, record_property
):
    home, events = spawned.home, count_events(large)
    home.create()
    if isinstance(store := copy_of(large, home.database), str):
        home.database_url.write_text(store)
    began = time.monotonic()
    command = spawned.command("search", "ticket77x")
    said, progress = command.communicate()
    seconds = time.monotonic() - began
    assert "See ticket77x." in said, progress
    assert "making the views" in progress or not effort.soak

    owner = spawned.client()
    assert owner.search(TEXTS[-1].split()[-1]).items[0].body["text"] == TEXTS[-1]
    assert (owner.task("t-1").status, owner.task("t-2").status) == ("open", "completed")
    assert owner.hook(f"h-{events // 11}").status == "pending"
    owner.send_message("After the upgrade", to="worker")
    assert digest_of(store, events) == digest_of(large, events)
    assert spawned.verify().ok
    record_property(f"upgrade on {on}", f"{events:,} events in {seconds:.0f} s")


@ENGINES
def test_a_kill_at_any_point_of_the_upgrade_loses_nothing(on, modest, copy_of, tmp_path):
    def upgrade(store, until=(None, 0)):
        command = [sys.executable, "-c", UPGRADES_UNTIL, str(store), json.dumps(until)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    events, file = count_events(modest), tmp_path / "intentd.db"
    expected, formats_left = digest_of(modest, events), set()
    ticks, wal_bytes = json.loads(upgrade(copy_of(modest, file)).stdout)
    assert len(ticks) == (5 if on == "sqlite" else 4), ticks
    parts = effort.scaled(2, 8)
    points = [
        (step, 1 + (last - 1) * part // parts)
        for step, last in ticks.items()
        for part in range(parts + 1)
    ]
    points += [("bytes", wal_bytes * n // (parts + 2)) for n in range(1, parts + 2) if wal_bytes]
    store = copy_of(modest, file)
    for point in points:
        killed = upgrade(store, point)
        assert -killed.returncode in (signal.SIGKILL, signal.SIGXFSZ), (point, killed.stderr)
        assert digest_of(store, events) == expected, point
        with closing(connect(store)) as db:
            formats_left.add(left := db.format_version())
            assert ("packed_contents" in db.tables()) == (left == 2), point
        # Until the upgrade is committed, the next attempt meets what this one left.
        if left == 2 or point == points[-1]:
            with closing(schema.open_for_writing(store, fold)) as db:
                assert not db.needs_rewriting()
            assert verify.verify(store, fold, print).ok, point
            assert digest_of(store, events) == expected, point
            store = copy_of(modest, file)
    assert formats_left == {1, 2}


def test_redaction_reaches_the_copies_that_it_left_in_the_gaps_of_pages(modest, spawned):
    spawned.home.create()
    file = shutil.copy(modest, spawned.home.database)
    first = count_events(modest) - len(TEXTS) + 1
    # The SQLite of its day left such copies when rows moved. Today's has to be told to.
    with closing(apsw.Connection(str(file))) as db:
        db.execute("PRAGMA secure_delete = OFF")
        db.execute("INSERT INTO passes VALUES ('gap', ?, '', 0)", [" ".join(TEXTS[:2])])
        db.execute("INSERT INTO passes VALUES ('kept', '', '', 1 << 62)")
        db.execute("DELETE FROM passes WHERE pass_hash = 'gap'")
    assert file.read_bytes().count(TEXTS[1].encode()) == 2
    spawned.serve()
    owner = spawned.client()
    for event_id, text in enumerate(TEXTS, first):
        pieces = pieces_of(file, event_id, text)
        assert found_in(file, pieces)
        owner.redact(event_id)
        assert found_in(file, pieces) == set()
    assert spawned.verify().redacted == len(TEXTS)
