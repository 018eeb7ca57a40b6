import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from intentd.client import Client, Refusal, every
from intentd.home import Home
from intentd.server.subjects import fold
from intentd.store import verify
from tests.support.refusals import refused

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and namespaces")

TEXT = "x" * 50_000
MOUNT = 'mount -t tmpfs -o size=6m tmpfs "$INTENTD_HOME" && exec "$@"'
ON_A_SMALL_DISK = ("unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT, "sh")


def fill_and_recover(owner, make_room):
    confirmed = []
    with pytest.raises(Refusal) as caught:
        for number in range(100):
            confirmed.append(owner.send_message(TEXT, to="owner", intent_id=str(number)).intent_id)
    assert (caught.value.status, caught.value.code) == (503, "store_unavailable")
    assert confirmed
    with refused("store_unavailable"):
        owner.send_message(TEXT, to="owner", intent_id=str(number))
    assert [item.intent_id for item in every(owner.inbox)] == confirmed
    make_room()
    assert not owner.send_message(TEXT, to="owner", intent_id=str(number)).duplicate
    assert [item.intent_id for item in every(owner.inbox)] == [*confirmed, str(number)]
    return caught.value, len(confirmed) + 1


def test_a_file_size_limit_gives_503_and_every_confirmed_write_outlives_a_kill(spawned):
    server = spawned.serve()
    before = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (1_000_000, before[1]))
    _, confirmed = fill_and_recover(
        spawned.client(), lambda: resource.prlimit(server.pid, resource.RLIMIT_FSIZE, before)
    )
    server.kill()
    server.wait()
    spawned.serve()
    assert len(list(every(spawned.client().inbox))) == confirmed
    assert spawned.verify().ok


def test_a_full_disk_gives_503_until_there_is_room(spawned, tmp_path):
    spawned.home.create()
    if not shutil.which("unshare") or subprocess.run([*ON_A_SMALL_DISK, "true"]).returncode:
        assert os.environ.get("CI") != "true", "CI must be able to mount a small disk"
        pytest.skip("this system grants no mount namespace")
    server = spawned.serve(*ON_A_SMALL_DISK)
    inside = Home(Path(f"/proc/{server.pid}/root{spawned.home.path}"))
    ballast = inside.path / "ballast"
    ballast.write_bytes(bytes(4_500_000))
    with Client(inside.owner_token.read_text(), url=inside.address().url, retry_seconds=0) as owner:
        refusal, _ = fill_and_recover(owner, ballast.unlink)
    assert "is full" in refusal.detail
    for each in (inside.database, inside.path / "intentd.db-wal"):
        shutil.copy(each, tmp_path)
    assert verify.verify(tmp_path / "intentd.db", fold, lambda *_: None).ok
