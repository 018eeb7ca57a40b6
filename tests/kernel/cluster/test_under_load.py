"""Three broker processes under load, through a kill and a crash of the database."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle

import pytest

from intentd.client import Refusal, Unreachable, every
from intentd.server.subjects import fold
from intentd.store import verify
from tests.support.gateway import EFFECTS
from tests.support.observing import eventually
from tests.support.tool_server import ToolServer

pytestmark = pytest.mark.programs

WRITERS, CLAIMANTS, HOOKS, ACTIONS = 6, 20, 12, 3


class Roaming:
    """A participant that, like a load balancer, takes its request to the next broker."""

    def __init__(self, brokers, running, token, first=0):
        clients = [brokers.client(each, token) for each in running]
        self._clients = cycle(clients[first % 3 :] + clients[: first % 3])
        self.failures = 0

    def do(self, attempt):
        def once():
            try:
                return [attempt(next(self._clients))]
            except (Unreachable, Refusal) as error:
                if isinstance(error, Refusal) and error.status != 503:
                    raise
                self.failures += 1
                return None

        return eventually(once, 90)[0]


def test_three_brokers_that_start_at_once_on_an_empty_database_make_one_owner(brokers):
    running = brokers.start("a", "b", "c")
    for broker in running:
        for other in running:
            events = brokers.client(broker, other.home.owner_token.read_text()).replay().items
            assert [event.kind for event in events] == ["participant_registered"]


def test_a_kill_and_a_database_crash_lose_and_double_nothing(brokers, own_postgres, tmp_path):
    running = brokers.start("a", "b", "c")
    owner, stop = brokers.client(running[0]), threading.Event()

    def joined(name, number=0, **traits):
        return Roaming(brokers, running, owner.register(name, **traits).token, number)

    reader, planner = joined("reader"), joined("planner")
    writers = [joined(f"writer-{n}", n) for n in range(WRITERS)]
    claimants = [joined(f"coder-{n}", n, roles=["coder"]) for n in range(CLAIMANTS)]
    user = Roaming(brokers, running, owner.token, 1)
    server = ToolServer(tmp_path / "server")
    owner.add_provider("tools", tier="CONTROLLED_LOCAL", command=server.command, folder=tmp_path)
    owner.pin_provider("tools", {tool: {"effect": effect} for tool, effect in EFFECTS.items()})
    confirmed, read, hooks, calls = {}, [], [], []

    def write(writer, name):
        for key in (f"{name}-{number}" for number in count()):
            sent = writer.do(lambda c, key=key: c.send_message("Hi", to="reader", intent_id=key))
            confirmed[key] = sent.event_id
            if stop.is_set():
                return

    def read_a_page(wait):
        page = reader.do(lambda c: c.inbox(after=read[-1][0] if read else 0, wait=wait))
        read.extend((item.event_id, item.intent_id) for item in page.items)
        return page.items

    def follow():
        while not stop.is_set():
            read_a_page(1)

    def let_writes_pass():
        enough = len(confirmed) + 60
        eventually(lambda: len(confirmed) >= enough, 90)

    def set_things_going():
        for number in range(len(hooks), len(hooks) + HOOKS // 3):
            params, soon = {"target": "planner", "subject": "Now"}, {"after_seconds": 1}
            made = planner.do(
                lambda c, n=number, p=params, s=soon: c.schedule_hook(
                    "remind", p, s, intent_id=f"hook-{n}"
                )
            )
            hooks.append(made.hook_id)
        key = f"call-{len(calls)}"
        calls.append(planner.do(lambda c: c.call_tool("tools", "send", {"n": key}, request_id=key)))

    def approve(call):
        key = f"yes-{call.approval_id}"
        user.do(lambda c: c.respond_approval(call.approval_id, "approved", intent_id=key))

    def claim(claimant, task):
        try:
            return claimant.do(lambda c: c.accept_task(task, intent_id=f"claim-{task}")) and "won"
        except Refusal as refusal:
            return refusal.code

    with ThreadPoolExecutor(WRITERS + CLAIMANTS + 1) as pool:
        load = [pool.submit(write, each, f"w{n}") for n, each in enumerate(writers)]
        load.append(pool.submit(follow))
        try:
            for trouble in (lambda: None, running[2].process.kill, own_postgres.crash):
                task = owner.request_task("Work", to="role:coder").task_id
                set_things_going()
                claims = [pool.submit(claim, each, task) for each in claimants]
                trouble()
                if trouble == own_postgres.crash:
                    before = sum(each.failures for each in writers)
                    eventually(lambda n=before: sum(w.failures for w in writers) > n + 30)
                    own_postgres.start()
                approve(calls[-1])
                outcomes = Counter(each.result() for each in claims)
                assert outcomes == {"won": 1, "already_assigned": CLAIMANTS - 1}
                let_writes_pass()
                done = user.do(lambda c: c.request(calls[-1].delegation_id, wait=60))
                assert done.executed
        finally:
            stop.set()
        for each in load:
            each.result()

    while read_a_page(0):
        pass
    assert read == sorted((event_id, key) for key, event_id in confirmed.items())

    def fired():
        return Counter(event.hook_id for event in every(owner.replay, kind="hook_fired"))

    eventually(lambda: len(fired()) == HOOKS)
    assert fired() == Counter(hooks)
    assert [call["arguments"]["n"] for call in server.calls()] == ["call-0", "call-1", "call-2"]
    started = owner.replay(kind="action_started").items
    assert [event.body["broker"] for event in started] == [running[0].home.broker_name()] * ACTIONS
    found = verify.verify(brokers.database, fold, lambda *_: None)
    assert found.ok, found
    assert [event.event_id for event in every(owner.replay)] == list(range(1, found.events + 1))
    for each in running:
        log = each.home.server_log.read_text()
        assert "Traceback" not in log, log
        assert own_postgres.password not in log
