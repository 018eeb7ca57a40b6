"""A disk that is full, read-only or damaged gives one clear line, and the store is left alone.

tests/server/test_full_disk.py fills the disk under a broker that is running.
"""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.hosted import HostedBroker
from tests.support.spawned import INTENTD

pytestmark = pytest.mark.sqlite

SERVE = ("serve", "--port", "0")
PAGE_BYTES = 4096

# Each runs its arguments, in a mount namespace, on a home that has been put on such a disk.
READ_ONLY = 'h=$INTENTD_HOME; mount --bind "$h" "$h" && mount -o remount,bind,ro "$h" && exec "$@"'
FULL = """h=$INTENTD_HOME; cd "$h" && mount -t tmpfs -o size=2m,mode=700 tmpfs "$h" || exit 99
cp -a ./. "$h"; cat /dev/zero > "$h/ballast" 2> /dev/null
"$@"; status=$?; cp "$h/intentd.db" ./; exit $status"""


@pytest.fixture(scope="module")
def used_home(tmp_path_factory):
    broker = HostedBroker(tmp_path_factory.mktemp("used")).start()
    for number in range(60):
        broker.owner.send_message(f"Note {number}. " * 50, to="owner")
    broker.stop()
    return broker.home.path


@pytest.fixture
def database(spawned, used_home):
    shutil.copytree(used_home, spawned.home.path)
    return spawned.home.database


def on_disk(script):
    namespace = ("unshare", "--map-root-user", "--mount")
    if not shutil.which("unshare") or subprocess.run([*namespace, "true"]).returncode:
        assert os.environ.get("CI") != "true", "CI must be able to mount a disk"
        pytest.skip("this system grants no mount namespace")
    return (*namespace, "sh", "-c", script, "sh")


def complaint(spawned, arguments, wrapper=()):
    process = spawned.spawn(*wrapper, *INTENTD, *arguments)
    printed = process.stdout.readline()
    assert not printed, "it went on as if all were well"
    said = process.communicate()[1]
    assert process.returncode == 1, said
    assert said.startswith("intentd: ")
    assert "Traceback" not in said
    return said


@pytest.mark.parametrize("command", [SERVE, ("log",)], ids=["serve", "log"])
@pytest.mark.parametrize(
    ("script", "causes"),
    [(READ_ONLY, ["read-only"]), (FULL, ["is full", "no space left"])],
    ids=["read-only", "full"],
)
def test_a_disk_that_takes_no_write_is_named(spawned, database, command, script, causes):
    before = database.read_bytes()
    said = complaint(spawned, command, on_disk(script))
    assert str(spawned.home.path) in said
    assert any(cause in said.lower() for cause in causes), said
    assert database.read_bytes() == before


def overwrite(database, offset, size):
    with database.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * size)


DAMAGE = {
    "header": lambda database: overwrite(database, 0, 100),
    "cut in half": lambda database: os.truncate(database, database.stat().st_size // 2),
    "cut to nothing": lambda database: os.truncate(database, 0),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_is_named_and_keeps_its_bytes(spawned, database, damage):
    DAMAGE[damage](database)
    before = database.read_bytes()
    for command in (SERVE, ("log",), ("rebuild",)):
        said = complaint(spawned, command)
        assert str(database) in said
        assert "damaged" in said
        assert database.read_bytes() == before


def test_a_damaged_page_in_mid_log_is_named_by_whatever_reads_it(spawned, database):
    """A start reads only the log's end, so the broker runs, and serves what it still can."""
    with closing(sqlite3.connect(database)) as db:
        [(content,)] = db.execute("SELECT salt FROM events WHERE event_id = 30")
    start = database.read_bytes().index(content.encode()) // PAGE_BYTES * PAGE_BYTES
    overwrite(database, start, PAGE_BYTES)
    before = database.read_bytes()
    assert f"{database} is damaged" in complaint(spawned, ("rebuild",))
    verify = spawned.command("verify")
    assert "damaged" in "".join(verify.communicate())
    assert verify.returncode == 1
    assert database.read_bytes() == before

    spawned.serve()
    assert f"{database} is damaged" in complaint(spawned, ("inbox",))
    assert spawned.command("stop").wait() == 0
    assert database.read_bytes()[start : start + PAGE_BYTES] == b"\xa5" * PAGE_BYTES
