"""A real broker is killed again and again under load, and nothing confirmed is lost or doubled."""

import http.client
import random
import sqlite3
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

from intentd.client import every
from tests.proof import effort
from tests.proof.simulation.ledger import Event, Ledger
from tests.support.hosted import request
from tests.support.observing import eventually
from tests.support.tool_server import ToolServer

READERS = ("bob", "cat")
TO_READERS = {"to": {"participants": READERS}}
REMINDER = {
    "kind": "remind",
    "params": {"target": "owner", "subject": "Now"},
    "schedule": {"after_seconds": 0.05},
}
INTENTS = [
    {"kind": "request_task", "body": {"title": "Work"}} | TO_READERS,
    {"kind": "send_message", "body": {"text": "Hi"}} | TO_READERS,
    {"kind": "send_message", "body": {"text": "A long one. " * 2000}} | TO_READERS,
    {"kind": "schedule_hook", "body": REMINDER},
]


def an_intent(key):
    return "/intents", random.Random(key).choice(INTENTS) | {"intent_id": key}


def a_call(key):
    return "/providers/tools/calls", {
        "tool": "write",
        "arguments": {"mark": key},
        "request_id": key,
    }


class Load:
    """Eight streams of intents and two of tool calls, each of which ends at its first silence."""

    def __init__(self, spawned):
        self.home, self.token = spawned.home, spawned.client("ann").token
        self.confirmed, self.unanswered = {}, []
        self._keys = count()

    def send(self, url, make, key):
        response = request(url, "POST", *make(key), token=self.token)
        assert response.status in (200, 201), response.json
        self.confirmed[key] = response.json

    def until_killed(self, server, confirmations):
        url, enough = self.home.address().url, threading.Event()
        goal = len(self.confirmed) + confirmations

        def stream(make):
            try:
                while True:
                    key = f"k{next(self._keys)}"
                    self.send(url, make, key)
                    if len(self.confirmed) >= goal:
                        enough.set()
            except (OSError, http.client.HTTPException):
                self.unanswered.append((make, key))
            finally:
                enough.set()

        # A broker's first call loads its scanners, and the kill should find calls under way.
        self.send(url, a_call, f"k{next(self._keys)}")
        with ThreadPoolExecutor(10) as pool:
            streams = [pool.submit(stream, make) for make in [an_intent] * 8 + [a_call] * 2]
            enough.wait(120)
            assert server.poll() is None
            server.kill()
        for each in streams:
            each.result()
        server.communicate()

    def retry(self):
        """How many of the unanswered intents turn out to have been stored."""
        retried, self.unanswered = self.unanswered, []
        for make, key in retried:
            self.send(self.home.address().url, make, key)
        return sum(self.confirmed[key].get("duplicate", False) for _, key in retried)


def test_every_confirmed_intent_outlives_a_kill_once_and_in_its_inboxes(
    spawned, tmp_path, record_property
):
    spawned.home.create()
    spawned.home.config.write_text(
        "[limits]\nintents_per_second = 0\n[hooks]\nmax_pending = 1000000\n"
        "[notifications]\ndesktop = false\n"
    )
    rounds, stored_unanswered = effort.scaled(3, 200), 0
    chance, tools = random.Random(effort.scaled(1, None)), ToolServer(tmp_path / "tools")
    server = spawned.serve()
    with tools.http() as url:
        owner = spawned.client()
        owner.add_provider("tools", tier="CONTROLLED_LOCAL", url=url)
        owner.pin_provider("tools", {"write": "LOCAL_SIDE_EFFECT"})
        readers, load = [spawned.client(name) for name in READERS], Load(spawned)
        for _ in range(rounds):
            load.until_killed(server, chance.randint(2, 200))
            server = spawned.serve()
            stored_unanswered += load.retry()
        owner = spawned.client()
        eventually(lambda: not owner.hooks(status="active").items)

    ledger = Ledger(daily_tokens=0, workers_daily_tokens=0)
    with closing(sqlite3.connect(spawned.home.database)) as db:
        for row in db.execute(Event.query(), [0]):
            ledger.add(Event.from_row(row))
    intents = {key: reply for key, reply in load.confirmed.items() if "intent_id" in reply}
    stored = {e.intent_id: e.event_id for e in ledger.events if e.sender == "ann" and e.intent_id}
    assert stored == {key: reply["event_id"] for key, reply in intents.items()}
    for reader in readers:
        reader.close()
        owed = [r["event_id"] for r in intents.values() if reader.name in r["recipients"]]
        assert [item.event_id for item in every(reader.inbox)] == sorted(owed)
    reminded = Counter(item.hook_id for item in every(owner.inbox) if item.kind == "hook_fired")
    assert reminded == Counter(reply["hook_id"] for reply in intents.values() if reply["hook_id"])

    received = Counter(call["arguments"]["mark"] for call in tools.calls())
    ledger.actions.check_calls(received)
    outcomes = {key: r["outcome"] for key, r in load.confirmed.items() if key not in intents}
    assert set(outcomes.values()) <= {"succeeded", "unknown"}
    assert all(received[key] == 1 for key, outcome in outcomes.items() if outcome == "succeeded")
    assert spawned.verify().ok
    record_property(
        f"{rounds} kills",
        f"{len(intents)} intents, of which {stored_unanswered} were stored but unanswered; "
        f"{len(reminded)} reminders; calls {dict(Counter(outcomes.values()))}",
    )
