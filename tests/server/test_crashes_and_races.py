from collections import Counter

from intentd.client import every
from tests.support.spawned import start_together

WRITER = """
import sys
from intentd.client import Client
client = Client.join(sys.argv[1], retry_seconds=0, start_broker=False)
print("ready", flush=True)
input()
for number in range(int(sys.argv[2])):
    print(client.send_message("Hi", to="owner").intent_id, flush=True)
"""
ACCEPTER = """
import sys
from intentd.client import Client, Refusal
client = Client.named(sys.argv[1], retry_seconds=0, start_broker=False)
client.me()
print("ready", flush=True)
input()
try:
    client.accept_task(sys.argv[2])
    print("won")
except Refusal as refusal:
    print(refusal.code)
"""


def delivered(client):
    return Counter(item.intent_id for item in every(client.inbox))


def test_of_sixteen_writers_some_killed_every_confirmed_write_is_there_once(spawned):
    spawned.serve()
    doomed = [spawned.script(WRITER, f"doomed{n}", 10**6) for n in range(5)]
    spared = [spawned.script(WRITER, f"spared{n}", 40) for n in range(11)]
    start_together(doomed + spared)
    confirmed = []
    for writer in doomed:
        confirmed += [writer.stdout.readline().strip() for _ in range(5)]
        writer.kill()
    for writer in doomed + spared:
        confirmed += writer.stdout.read().split()
        assert writer.stderr.read() == ""
    assert [each.wait() for each in spared] == [0] * 11
    stored = delivered(spawned.client())
    assert len(confirmed) >= 11 * 40 + 5 * 5
    assert set(confirmed) <= set(stored)
    assert set(stored.values()) == {1}
    assert spawned.verify().ok


def test_of_twenty_processes_that_accept_at_once_exactly_one_wins(spawned):
    spawned.serve()
    names = [spawned.client(f"agent{number}").name for number in range(20)]
    owner = spawned.client()
    task = owner.request_task("Work", to="all").task_id
    racers = [spawned.script(ACCEPTER, name, task) for name in names]
    start_together(racers)
    outcomes = [each.communicate()[0].strip() for each in racers]
    assert Counter(outcomes) == {"won": 1, "already_assigned": 19}
    assert owner.task(task).assignees == (names[outcomes.index("won")],)
