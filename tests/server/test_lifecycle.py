import json
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from intentd.client import Client, ClientError, Unreachable
from intentd.client.daemon import is_locked
from tests.support.hosted import request
from tests.support.observing import eventually
from tests.support.refusals import refused


def test_first_use_starts_a_broker_in_a_private_home_that_holds_no_token_in_the_clear(spawned):
    home = spawned.home
    home.path.mkdir(mode=0o755)
    bob = spawned.client("bob", start_broker=True)
    bob.send_message("Hi", to="owner")
    with Client(bob.token + "x") as stranger, refused("unauthenticated"):
        stranger.me()
    assert bob.health().pid == home.address().pid
    assert stat.S_IMODE(home.path.stat().st_mode) == 0o700
    token_files = (home.owner_token, home.join_token, home.saved_token("bob"))
    assert {stat.S_IMODE(each.stat().st_mode) for each in token_files} == {0o600}
    kept = b"".join(p.read_bytes() for p in (*home.path.glob("intentd.db*"), home.server_log))
    assert b"bob" in kept
    assert not [each for each in token_files if each.read_bytes().strip() in kept]


def test_a_second_broker_on_one_home_refuses_and_names_the_first(spawned):
    first = spawned.serve()
    second = spawned.command("serve", "--port", "0")
    said = second.communicate()[1]
    assert second.returncode == 1
    assert f"pid {first.pid}" in said
    assert spawned.home.address().url in said
    assert spawned.client().health().pid == first.pid


def test_ten_commands_that_start_the_broker_at_once_all_succeed_on_one(spawned):
    commands = [spawned.command("join", f"agent{number}", "--json") for number in range(10)]
    outputs = [each.communicate() for each in commands]
    assert [each.returncode for each in commands] == [0] * 10, outputs
    assert len(spawned.client().participants(kind="agent").items) == 10
    assert len(spawned.home.server_log.read_text().splitlines()) == 1


def test_a_broker_that_was_killed_is_replaced_on_the_next_use(spawned):
    first = spawned.serve()
    bob = spawned.client("bob", start_broker=True, retry_seconds=30)
    sent = bob.send_message("Before", to="bob")
    first.kill()
    first.wait()
    assert [item.event_id for item in bob.inbox().items] == [sent.event_id]
    assert bob.health().pid != first.pid


@pytest.mark.parametrize("way", ["stop", "signal"])
def test_stopping_answers_open_long_polls_and_leaves_a_clean_home(spawned, way):
    server = spawned.serve()
    owner, waiter = spawned.client(), spawned.client("bob")
    url = spawned.home.address().url
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(request, url, "GET", "/inbox/bob?wait=120", token=waiter.token)
        eventually(lambda: owner.participant("bob").presence == "online")
        if way == "stop":
            assert spawned.command("stop").wait() == 0
            assert not is_locked(spawned.home)
        else:
            server.send_signal(signal.SIGTERM)
        assert waiting.result(30).json["items"] == []
    assert (server.communicate()[1], server.returncode) == ("", 0)
    assert not spawned.home.server_file.exists()
    assert [each.name for each in spawned.home.path.glob("intentd.db*")] == ["intentd.db"]
    assert spawned.verify().ok


def test_stopping_when_none_runs_starts_none(spawned):
    assert json.loads(spawned.command("stop", "--json").communicate()[0]) == {"stopped": False}
    assert not spawned.home.database.exists()


def test_with_a_url_nothing_is_started(spawned, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("INTENTD_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(Unreachable):
            Client("token", retry_seconds=0).me()
    assert not spawned.home.path.exists()


def test_a_start_that_fails_says_why(spawned):
    spawned.home.create()
    spawned.home.config.write_text("[limits]\nnestng = 5")
    with pytest.raises(ClientError, match=r"did not start.*limits\.nestng"):
        spawned.client(start_broker=True)


def test_a_port_in_use_is_named(spawned):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = spawned.command("serve", "--port", port).communicate()[1]
    assert f"port {port}" in said
    assert "Traceback" not in said
