"""The real rules on a store in memory, with no server and no event loop.

    def test_the_first_to_accept_gets_the_task(story):
        ann, bob, cat = map(story.join, ("ann", "bob", "cat"))
        task = ann.request_task("Work", to="all").task_id       # given
        bob.accept_task(task)                                   # when
        assert story.kinds == ["accept_task"]                   # then these events
        with refused("already_assigned"):                       # or this refusal
            cat.accept_task(task)

Each intent, signal, `story.advance` and `story.apply` is one step, and `story.events` are those of
the last step. Tokens, screening, effects, waiting and restarts need the fixture `broker`. Workers
need a `ScriptedRunner`.
"""

import re
import tomllib
from contextlib import nullcontext
from datetime import datetime
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import msgspec

from intentd.client import Client
from intentd.kernel import inboxes, presenting, submit, timer_table
from intentd.kernel.delivery import cursor_of
from intentd.kernel.effects import Watch
from intentd.kernel.holders import Holders, holder_of
from intentd.kernel.presence import Attendance
from intentd.kernel.rate_limit import RateLimit
from intentd.kernel.records import Participant, Timer
from intentd.kernel.state import StoredState
from intentd.kernel.transaction import Transaction
from intentd.kernel.waiters import Waiters
from intentd.kernel.world import World
from intentd.protocol import views
from intentd.protocol.decoding import to_intent, validate
from intentd.protocol.intents import Envelope
from intentd.protocol.names import fold as fold_name
from intentd.protocol.windows import WakeQuery
from intentd.server.subjects import RULEBOOK, declared, fold
from intentd.settings import Settings
from intentd.store import log, schema
from intentd.store.views import VIEWS
from intentd.subjects.approvals import reads as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.participants import rules as participants
from intentd.subjects.participants.commands import welcome
from intentd.subjects.tasks import reads as tasks
from intentd.subjects.tasks.records import Task
from intentd.subjects.waking import signals
from intentd.subjects.workers.dispatch import Dispatcher
from tests.support.clock import ManualClock

_ROUTES = list(chain(*declared("routes", "routes")))
_LIFECYCLES = declared("effects", "lifecycle")


class Story:
    """It stands in for a `Broker`. `config` is the text of a config file."""

    def __init__(self, config="", *, clock=None, rulebook=RULEBOOK):
        self.settings = msgspec.convert(tomllib.loads(config), Settings)
        self.clock, self.rulebook = clock or ManualClock(), rulebook
        self.attendance = Attendance(self.clock, {})
        self.db = schema.open_for_writing(Path(":memory:"), fold)
        self.state = StoredState(self.db)
        self.writer = self.readers = _Inline(self)
        self.waiters, self.rate_limit = Waiters(), RateLimit(self.settings.limits, self.clock)
        self.lifecycles, self.screens = _LIFECYCLES, ()
        self.log, self.events = [], []
        self.holders = Holders(self.readers, is_shared=False)
        self.effects, self.after_commit = _Watching(self), []
        self._parts = {Dispatcher: Dispatcher(self)}
        self.apply(lambda world: participants.found_owner(world.state))
        self.owner = Actor(self, "owner")

    # Given, and when

    def join(self, name, *roles, **traits):
        """The owner registers someone. `traits` are those of `Client.register`."""
        joined = self.owner.register(name, roles=roles, **traits)
        return Actor(self, joined.participant.participant_id)

    def client(self, token):
        return Actor(self, holder_of(self.db, token)[0])

    def change(self, name, **traits):
        self.owner.change_participant(name, **traits)

    def given(self, *entries):
        """These events happen, with all that follows from them."""
        return self.apply(lambda _: entries)

    def apply(self, rule):
        """Append the events that `rule(world)` gives: for a rule that no intent reaches."""

        def job(transaction):
            if entries := rule(transaction.world):
                transaction.append(entries)

        self.write(job)
        return self.events

    def write(self, job):
        """One step: `job(transaction)` is committed, or else it stores nothing."""
        self.events = []
        return self.commit(job)

    def advance(self, seconds):
        """Time passes, and each timer that is due fires."""
        self.clock.advance(seconds)
        return self._fire_timers()

    def sleep(self, seconds):
        """Time passes with the machine asleep, and then the timers fire."""
        self.clock.sleep(seconds)
        return self._fire_timers()

    # Then

    @property
    def kinds(self):
        return [entry.facts.KIND for entry in self.events]

    def event(self, facts_class):
        """The last step's one event of this class."""
        [found] = [entry for entry in self.events if isinstance(entry.facts, facts_class)]
        return found

    def record(self, shape, key):
        return self.state.require(shape, key)

    def task(self, task_id):
        return tasks.present(self.state, self.record(Task, task_id))

    def approval(self, approval_id):
        return approvals.present(self.state, self.record(Approval, approval_id))

    def check_replay(self):
        """Folding the log again must give the records that the steps left."""

        def records():
            return {view.table: StoredState(self.db).find(each) for each, view in VIEWS.items()}

        before = records()
        with self.db.writing():
            fold(self.db, list(log.everything(self.db)))
        assert records() == before

    # In place of the broker's own parts

    def world(self, state):
        return World(state, self.clock.now(), self.settings, self.rulebook)

    def part(self, kind):
        return self._parts[kind]

    def commit(self, job):
        transaction = Transaction(
            self.state, log.head(self.db), self.clock.now(), self.settings, self.rulebook
        )
        try:
            with self.db.writing():
                outcome = job(transaction)
                transaction.flush()
        except Exception:
            self.state = StoredState(self.db)
            raise
        self.events += transaction.entries
        self.log += transaction.entries
        for listener in (*self.after_commit, self.effects.after_commit):
            listener(transaction.entries)
        return outcome

    def _fire_timers(self):
        def fire(transaction):
            timer = self.record(Timer, (due[0].kind, due[0].about))
            outcome = timer.due_at
            if outcome <= self.clock.now():
                outcome = self.rulebook.fire(transaction.world, timer, self.attendance)
            if isinstance(outcome, datetime):
                timer_table.put_off(self.db, timer, outcome)
            else:
                transaction.append(outcome)

        self.events = []
        while due := timer_table.due(self.db, self.clock.now(), 1):
            self.commit(fire)
        self.effects.look_again()
        return self.events


class _Inline:
    """In place of the broker's writer and readers, it runs each job at once."""

    def __init__(self, story):
        self._story = story

    async def write(self, job, intent_keys=()):
        return self._story.commit(job)

    async def lookup(self, look):
        return look(self._story.state)

    scan = lookup


class _Watching:
    """In place of the broker's effects. What a watch finds is done within the same step."""

    def __init__(self, story):
        self._story, self._watches = story, []
        self.record = story.writer.write

    def watch(self, look, prompted_by):
        self._watches.append(watch := Watch(look, prompted_by))
        return watch

    def once(self, key, work):
        _finish(work())

    def after_commit(self, entries):
        for watch in self._watches:
            if any(map(watch.prompted_by, entries)):
                watch.look(self._story.state)

    def look_again(self):
        for watch in self._watches:
            watch.look(self._story.state)


def _finish(coroutine):
    """Nothing in a story waits, so its coroutines need no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise AssertionError("This waits, so it needs a broker.")


def _as_sent(value, shape):
    return validate(msgspec.json.decode(msgspec.json.encode(value)), shape)


class Actor(Client):
    """A participant of a story. Each of the client's methods calls its route's handler directly."""

    def __init__(self, story, name):
        self._story, self._name = story, name
        self._seen_hashes = {}

    def inbox(self, **_):
        self.show_up()
        state = self._story.state
        cursor = cursor_of(state, self.name).acked
        rows = list(inboxes.unread_items(state.db, self.name, cursor))
        items = [presenting.event(state, row) for row in rows]
        return views.Inbox(items=items, cursor=cursor, more=False)

    def ack(self, event_id):
        return self._story.write(lambda tx: inboxes.ack_in(self.name, event_id, tx))

    def approval(self, approval_id):
        return self._get(f"/approvals/{approval_id}", views.Approval)

    def await_wake(self, wait, route="wake"):
        assert not wait, "Waiting needs a broker."
        story, is_open = self._story, route != "resume"
        story.events = []
        caller = self._welcomed() if is_open else story.record(Participant, self.name)
        with story.attendance.watching(self.name) if is_open else nullcontext():
            reply, _ = _finish(signals.try_to_wake(story, caller, WakeQuery(route=route)))
        return reply.notice

    def show_up(self):
        """What any request does: it brings a retired window back, and it is a sign of life."""
        caller = self._welcomed()
        self._story.attendance.request_began(self.name)
        self._story.attendance.request_ended(self.name)
        return caller

    def _welcomed(self):
        return _finish(welcome(self._story, self._story.record(Participant, self.name)))

    def _folder_for_calls(self):
        return None

    def _locate(self, to, *, snapshot=False):
        return to, None

    def _call(self, method, path, reply, *, body=None, query=None, **_):
        story, caller = self._story, self.show_up()
        if method != "GET":
            story.events = []
        if path == "/intents":
            return _finish(submit.send(story, caller, to_intent(_as_sent(body, Envelope))))
        return _finish(handling(story, caller, method, path, body, query))


def handling(story, caller, method, path, body, query):
    """The coroutine of the route's handler."""
    route, in_path = _route_for(method, path)
    arguments = {"broker": story, "caller": caller, "seen_hash": None, **in_path}
    query = {name: value for name, value in (query or {}).items() if value is not None}
    for part, value in (("body", body), ("query", query)):
        if part in route.parameters:
            arguments[part] = _as_sent(value, route.parameters[part])
    return route.handler(**{name: arguments[name] for name in route.parameters})


def _route_for(method, path):
    """The route, and the values of its path's parameters."""
    for route in _ROUTES:
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", route.path)
        if route.method == method and (found := re.fullmatch(pattern, path)):
            return route, {name: fold_name(unquote(it)) for name, it in found.groupdict().items()}
    raise AssertionError(f"{method} {path} needs a broker.")
