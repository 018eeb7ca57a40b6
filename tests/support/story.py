"""The real rules on a store in memory, with no server and no event loop.

    def test_the_first_to_accept_gets_the_task(story):
        ann, bob, cat = map(story.join, ("ann", "bob", "cat"))
        task = ann.request_task("Work", to="all").task_id       # given
        bob.accept_task(task)                                   # when
        assert story.kinds == ["accept_task"]                   # then these events
        with refused("already_assigned"):                       # or this refusal
            cat.accept_task(task)

Each intent, `story.advance` and `story.apply` is one step, and `story.events` are those of the
last step. What needs a whole broker (routes, screening, effects, waiting) is not here.
"""

import tomllib
from datetime import datetime
from pathlib import Path

import msgspec

from intentd.client import Client
from intentd.kernel import inboxes, presenting, submit, timer_table
from intentd.kernel.delivery import cursor_of
from intentd.kernel.presence import Attendance
from intentd.kernel.records import Timer
from intentd.kernel.state import StoredState
from intentd.kernel.transaction import Transaction
from intentd.protocol import views
from intentd.protocol.decoding import to_intent, validate
from intentd.protocol.intents import Envelope
from intentd.protocol.problems import Refusal
from intentd.protocol.requests import ParticipantChange, Registration
from intentd.server.subjects import RULEBOOK, fold
from intentd.settings import Settings
from intentd.store import log, schema
from intentd.store.views import VIEWS
from intentd.subjects.approvals import reads as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.participants import rules as participants
from intentd.subjects.tasks import reads as tasks
from intentd.subjects.tasks.records import Task
from tests.support.clock import ManualClock


class Story:
    """`config` is the text of a config file."""

    def __init__(self, config="", *, clock=None, rulebook=RULEBOOK):
        self.settings = msgspec.convert(tomllib.loads(config), Settings)
        self.clock, self.rulebook = clock or ManualClock(), rulebook
        self.attendance = Attendance(self.clock, {})
        self.db = schema.open_for_writing(Path(":memory:"), fold)
        self.state = StoredState(self.db)
        self.log, self.events = [], []
        self.apply(lambda world: participants.found_owner(world.state))
        self.owner = Actor(self, "owner")

    # Given, and when

    def join(self, name, *roles, **traits):
        """The owner registers someone. `traits` are those of `Registration`."""
        wanted = validate({"participant_id": name, "roles": roles, **traits}, Registration)
        self.apply(lambda world: [participants.register(world, wanted, by_owner=True)])
        return Actor(self, self.events[0].facts.participant_id)

    def change(self, name, **traits):
        wanted = validate(traits, ParticipantChange)
        self.apply(lambda world: [participants.change(world.state, name, wanted)])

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
        return self._commit(job)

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

    def _commit(self, job):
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
            self._commit(fire)
        return self.events


class Actor(Client):
    """A participant of a story. It has the client's methods for intents, and for its inbox."""

    def __init__(self, story, name):
        self._story, self._name = story, name

    def inbox(self, **_):
        state = self._story.state
        cursor = cursor_of(state, self.name).acked
        rows = list(inboxes.unread_items(state.db, self.name, cursor))
        items = [presenting.event(state, row) for row in rows]
        return views.Inbox(items=items, cursor=cursor, more=False)

    def ack(self, event_id):
        return self._story.write(lambda tx: inboxes.ack_in(self.name, event_id, tx))

    def show_up(self):
        """What any request does: it brings a retired window back, and it is a sign of life."""
        story = self._story
        if story.state.roster()[self.name].retired:
            story.apply(lambda world: participants.come_back(world.state, self.name))
        story.attendance.request_began(self.name)
        story.attendance.request_ended(self.name)

    def _folder_for_calls(self):
        return None

    def _call(self, method, path, reply, *, body=None, **_):
        assert path == "/intents", f"{method} {path} needs a broker, and a story has none."
        story = self._story
        self.show_up()
        intent = to_intent(validate(msgspec.json.decode(msgspec.json.encode(body)), Envelope))
        story.attendance.act(self.name)
        origin = submit.origin_of(intent)
        ready = [submit._Ready(intent, origin, origin, ())]

        def admit(transaction):
            return submit._admit_all(story, self.name, ready, transaction)

        sender = story.state.roster()[self.name]
        [(event, answer)] = story.write(lambda transaction: transaction.run_confined(sender, admit))
        if event.hook_id and (rejection := presenting.rejection_in(event)):
            raise Refusal(**rejection, status=422, hook_id=event.hook_id)
        return answer
