"""A restore gives out event ids again. Nothing is skipped, acked unseen or done twice."""

import json
import shutil

import pytest
from websockets.sync.client import connect as websocket

from intentd.client import Client
from tests.agents.window.conftest import (
    env,  # noqa: F401
    git,  # noqa: F401
    launch,  # noqa: F401
    open_window,  # noqa: F401
    project,  # noqa: F401
)
from tests.bridge.wire import TIMEOUT_SECONDS
from tests.support.gateway import Bench
from tests.support.observing import eventually, unread_texts

HOUR = 3600
NEW = ["new 0", "new 1", "new 2"]


class Backup:
    """Made now, and put back in one of the ways in which people do that."""

    def __init__(self, way, broker, intentd, folder, database):
        self.way, self.broker, self.intentd, self.folder = way, broker, intentd, folder
        self.database = database
        if way in ("import", "postgres", "backup as the home"):
            intentd("backup", str(folder))
        else:
            broker.stop()
            shutil.copytree(broker.home.path, folder)
            broker.start()

    def restore(self, down_seconds=0):
        home = self.broker.home
        self.broker.stop()
        if self.way == "cp of the store":
            shutil.copyfile(self.folder / "intentd.db", home.database)
        elif self.way == "cp over the home":
            shutil.copytree(self.folder, home.path, dirs_exist_ok=True)
        else:
            shutil.rmtree(home.path)
            if self.way in ("import", "postgres"):
                self.intentd("import", str(self.folder), "--database", self.database())
            else:
                shutil.copytree(self.folder, home.path)
        self.broker.clock.sleep(down_seconds)
        self.broker.start()


WAYS = ["import", "backup as the home", "cp of the home", "cp over the home", "cp of the store"]
every_way = pytest.mark.parametrize(
    "back_up", [*WAYS, pytest.param("postgres", marks=pytest.mark.programs)], indirect=True
)


@pytest.fixture
def back_up(request, broker, intentd, tmp_path):
    way, database = getattr(request, "param", "import"), lambda: "sqlite"
    if way == "postgres":
        database = request.getfixturevalue("postgres").empty_database
    return lambda: Backup(way, broker, intentd, tmp_path / "backup", database)


def send(broker, to, *texts):
    return [broker.owner.send_message(text, to=to).event_id for text in texts][-1]


def read_then_restore(broker, back_up, old_messages):
    """Bob has read messages that the restore takes away. Gives him and the last id that he read."""
    broker.join("bob")
    bob = Client.named("bob", start_broker=False)
    backup = back_up()
    send(broker, "bob", *["old"] * old_messages)
    last = bob.inbox().items[-1].event_id
    backup.restore()
    send(broker, "bob", *NEW)
    return bob, last


@every_way
def test_a_program_that_keeps_only_ids_loses_nothing(broker, back_up):
    bob, last = read_then_restore(broker, back_up, 2)
    broker.restart()

    def call(method, path, body=None):
        return broker.http(method, f"/inbox/bob{path}", body, token=bob.token).json

    assert call("POST", "/ack", {"event_id": last}) == {"cursor": 0}
    items = call("GET", f"?after={last}")["items"]
    assert [each["body"]["text"] for each in items] == NEW
    assert call("GET", f"?after={items[0]['event_id']}")["items"] == items[1:]
    call("POST", "/ack", {"event_id": items[-1]["event_id"]})
    assert call("GET", "")["items"] == []


@pytest.mark.parametrize("old_messages", [2, 9])
def test_a_clients_old_ids_count_for_nothing_though_another_has_read_the_new_ones(
    broker, back_up, old_messages
):
    bob, last = read_then_restore(broker, back_up, old_messages)
    other = broker.client(bob.token)
    assert unread_texts(other) == NEW
    bob.ack(last)
    assert unread_texts(other) == NEW
    items = bob.inbox(after=last).items
    assert [each.body["text"] for each in items] == NEW
    bob.ack(items[-1].event_id)
    assert unread_texts(other) == []


def test_a_follower_of_the_log_misses_nothing(broker, back_up):
    follower = Client.owner(start_broker=False)
    backup = back_up()
    send(broker, "owner", "old", "old")
    last = follower.replay().items[-1].event_id
    backup.restore()
    send(broker, "owner", *NEW)
    assert [each.body["text"] for each in follower.replay(after=last).items] == NEW


def test_a_websocket_announces_what_an_old_ack_would_have_hidden(broker, back_up):
    bob, last = read_then_restore(broker, back_up, 9)
    bob.ack(last)
    headers = {"Authorization": f"Bearer {bob.token}"}
    with websocket(f"ws{broker.url[4:]}/ws", additional_headers=headers, proxy=None) as notices:
        assert json.loads(notices.recv(30))["event_id"] == bob.inbox().items[-1].event_id


def test_an_ordinary_restart_changes_nothing_about_acks(broker):
    bob = broker.join("bob")
    broker.restart()
    sent = send(broker, "bob", "never read")
    assert bob.ack(sent) == sent


@pytest.mark.parametrize("back_up", ["import", "cp of the store"], indirect=True)
@pytest.mark.parametrize("opened", ["before the backup", "after it"])
def test_an_open_window_carries_on(broker, back_up, open_window, opened):  # noqa: F811
    if opened == "before the backup":
        window, backup = open_window(), back_up()
    else:
        backup, window = back_up(), open_window()
    send(broker, "claude-1", "old")
    first_notice = window.notices.get(timeout=TIMEOUT_SECONDS)
    send(broker, "claude-1", *["old"] * 8)
    assert "old" in window("inbox")

    backup.restore()

    if opened == "after it":
        assert window.name == "claude-1"
    send(broker, "claude-1", "do not push")
    eventually(lambda: not window.notices.empty())
    assert window.notices.get() != first_notice
    assert "do not push" in window("inbox")
    assert window("inbox") == "Nothing unread."


@pytest.fixture
def tools(broker, tmp_path):
    bench = Bench(broker, tmp_path)
    return bench, bench.server()


def approved_hook(bench, schedule):
    hook = bench.alice.schedule_hook("call_tool", {"provider": "tools", "tool": "send"}, schedule)
    bench.approve(hook)
    return hook.hook_id


def let_it_run(bench, server, count):
    bench.broker.advance(HOUR)
    server.wait_for("call", count)
    bench.until(lambda: all(each.status == "done" for each in bench.owner.requests().items))


@pytest.mark.parametrize("back_up", ["import", "cp of the home"], indirect=True)
def test_a_scheduled_side_effect_that_may_have_run_is_not_run_again(broker, back_up, tools):
    bench, server = tools
    once = approved_hook(bench, {"after_seconds": HOUR - 1})
    hourly = approved_hook(bench, {"cron": "0 * * * *", "timezone": "UTC", "max_runs": 5})
    later = approved_hook(bench, {"after_seconds": 9 * HOUR})
    backup = back_up()
    let_it_run(bench, server, 2)

    backup.restore()
    broker.advance(0)

    statuses = [bench.alice.hook(each).status for each in (once, hourly, later)]
    assert statuses == ["failed", "pending", "pending"]
    assert bench.owner.requests().items == []
    for told in (bench.alice, bench.owner):
        assert "may have run" in str(told.inbox().items)
    let_it_run(bench, server, 3)
    assert len(server.calls()) == 3


def test_a_call_that_awaited_approval_in_the_backup_cannot_be_approved_a_second_time(
    back_up, tools
):
    bench, server = tools
    asked = bench.alice.call_tool("tools", "send", {})
    backup = back_up()
    assert bench.approved(asked).status == "done"

    backup.restore()

    assert bench.owner.approval(asked.approval_id).status == "cancelled"
    assert "may have run" in str(bench.outcome(asked))
    assert len(server.calls()) == 1


def test_moving_to_another_store_calls_nothing_off(broker, intentd, tools, tmp_path):
    bench, _ = tools
    asked = bench.alice.call_tool("tools", "send", {})
    broker.stop()
    intentd("export", "all.jsonl")
    broker.home.database.rename(tmp_path / "old.db")
    intentd("import", "all.jsonl", "--database", "sqlite")
    broker.start()
    assert bench.approved(asked).status == "done"
