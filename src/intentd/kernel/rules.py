"""How a subject declares its rules, and how the rules of all subjects are applied together.

Each rules file has one `Rules`, and marks its functions with it:

    @rules.decide(RequestTask)      turns an intent into events, or raises a Refusal
    @rules.evolve(TaskRequested)    folds an event into the subject's records
    @rules.react(TaskCompleted)     gives the events that follow from an event
    @rules.timer("silence")         says what happens when a timer comes due
"""

from collections.abc import Callable
from datetime import datetime
from enum import IntEnum
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from intentd.kernel import delivery
from intentd.kernel.records import Participant, Timer
from intentd.kernel.rights import NAMED_BY
from intentd.kernel.world import Liveness, MutableState, Proposal, State, World
from intentd.protocol.facts import FACTS, Facts, InboxAcked, ParticipantAdopted
from intentd.protocol.intents import BODIES, ENVELOPE_IDS, Body, Intent
from intentd.protocol.problems import invalid, not_found
from intentd.store.entries import Entry
from intentd.store.records import Record

Decider = Callable[[World, Proposal[Any]], list[Entry]]
Extension = Callable[[Decider, World, Proposal[Any]], list[Entry]]
Change = Callable[[MutableState, Entry, Any], None]
Reaction = Callable[[World, Entry], list[Entry]]
# It gives events that move or clear the timer, or a later moment at which to look again.
TimerRule = Callable[[World, str, Liveness], list[Entry] | datetime]

D = TypeVar("D", bound=Decider)
X = TypeVar("X", bound=Extension)
C = TypeVar("C", bound=Change)
R = TypeVar("R", bound=Reaction)
T = TypeVar("T", bound=TimerRule)


class Stage(IntEnum):
    """The reactions to one event run stage by stage, and within a stage as they were declared."""

    SETTLE = 1  # end what the event has made void
    CONTINUE = 2  # start the work that comes next
    CALL_OUT = 3  # what concerns providers and their calls


class _Evolver(NamedTuple):
    change: Change
    wants: Callable[[type[Facts]], bool]
    # It passes over an event that lacks this id.
    having: str | None


class _Reactor(NamedTuple):
    react: Reaction
    kinds: tuple[type[Facts], ...]
    stage: Stage


class Rules:
    """The rules of one file, or of the `parts` of a folder in that order."""

    def __init__(self, *parts: "Rules") -> None:
        self.deciders: list[tuple[type[Body], Decider]] = []
        self.extensions: list[tuple[type[Body], Extension]] = []
        self.evolvers: list[_Evolver] = []
        self.reactors: list[_Reactor] = []
        self.timers: list[tuple[str, TimerRule]] = []
        for part in parts:
            for name, declared in vars(part).items():
                getattr(self, name).extend(declared)

    def decide(self, kind: type[Body]) -> Callable[[D], D]:
        return _adding_to(self.deciders, lambda decider: (kind, decider))

    def extend(self, kind: type[Body]) -> Callable[[X], X]:
        """Add to an intent of an earlier subject. The function is given that subject's decider."""
        return _adding_to(self.extensions, lambda extension: (kind, extension))

    def evolve(self, *kinds: type[Facts], having: str | None = None) -> Callable[[C], C]:
        """Every evolver that names an event's kind runs. None replaces another."""
        return _adding_to(self.evolvers, lambda it: _Evolver(it, kinds.__contains__, having))

    def evolve_any(self, having: str, but: tuple[type[Facts], ...] = ()) -> Callable[[C], C]:
        """For the events of every kind that have this id."""
        return _adding_to(self.evolvers, lambda it: _Evolver(it, lambda k: k not in but, having))

    def react(self, *kinds: type[Facts], stage: Stage = Stage.CONTINUE) -> Callable[[R], R]:
        """Each reaction sees the state that those before it left."""
        return _adding_to(self.reactors, lambda reaction: _Reactor(reaction, kinds, stage))

    def timer(self, kind: str) -> Callable[[T], T]:
        return _adding_to(self.timers, lambda rule: (kind, rule))


def _adding_to(declared: list[Any], as_item: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def declare(function: Any) -> Any:
        declared.append(as_item(function))
        return function

    return declare


_inbox_rules = Rules()
_inbox_rules.evolve(InboxAcked)(delivery.on_acked)
_inbox_rules.evolve(ParticipantAdopted)(delivery.on_adopted)


class Rulebook:
    """The rules of all subjects, which are given in their order."""

    def __init__(self, *subjects: Rules) -> None:
        rules = Rules(_inbox_rules, *subjects)
        for kind in BODIES.values():
            if (count := sum(each is kind for each, _ in rules.deciders)) != 1:
                raise TypeError(f"{kind.__name__} has {count} rules that decide it, and needs one.")
        self.deciders = dict(rules.deciders)
        for kind, extension in rules.extensions:
            self.deciders[kind] = partial(extension, self.deciders[kind])
        self.evolvers = {
            kind: [(each.change, each.having) for each in rules.evolvers if each.wants(kind)]
            for kind in FACTS.values()
        }
        in_order = sorted(rules.reactors, key=attrgetter("stage"))
        self.reactions = {
            kind: [each.react for each in in_order if kind in each.kinds] for kind in FACTS.values()
        }
        self._timers = dict(rules.timers)

    def decide(self, world: World, sender: Participant, intent: Intent) -> list[Entry]:
        """The intent's own entry and any that go with it; or a `Refusal` is raised."""
        proposal = Proposal(
            sender=sender,
            body=intent.body,
            to=intent.envelope.to,
            priority=intent.envelope.priority,
            named=_named_records(world.state, intent),
            sensitive=intent.sensitive,
            unmasked=intent.unmasked,
        )
        entries = self.deciders[type(intent.body)](world, proposal)
        entries[0].sender = sender.name
        entries[0].priority = intent.envelope.priority
        if sender.taint:
            entries[0].facts = replace(entries[0].facts, taint=sender.taint)
        return entries

    def evolve(self, state: MutableState, entry: Entry) -> None:
        delivery.deliver(state, entry)
        for change, having in self.evolvers[type(entry.facts)]:
            if having is None or getattr(entry, having) is not None:
                change(state, entry, entry.facts)

    def fire(self, world: World, timer: Timer, liveness: Liveness) -> list[Entry] | datetime:
        return self._timers[timer.kind](world, timer.about, liveness)


_envelope_ids, _NO_IDS = attrgetter(*ENVELOPE_IDS), (None,) * len(ENVELOPE_IDS)


def _named_records(state: State, intent: Intent) -> dict[type[Record], Record]:
    """Those whose ids are in the envelope, and those that they imply. All share one thread."""
    found: dict[type[Record], Record] = {}
    if _envelope_ids(intent.envelope) == _NO_IDS:
        return found

    def look_up(field: str, identifier: str | None) -> None:
        named = NAMED_BY[field]
        if identifier is not None and named.shape not in found:
            if (record := state.get(named.shape, identifier)) is None:
                raise not_found(field.removesuffix("_id"), identifier)
            found[named.shape] = record

    for field in ENVELOPE_IDS:
        look_up(field, getattr(intent.envelope, field))
    if len({getattr(each, "thread_id", None) for each in found.values()}) > 1:
        raise invalid(
            "`task_id`, `thread_id`, `approval_id` and `hook_id` do not belong together.",
            "Give just one.",
        )
    for field in reversed(ENVELOPE_IDS):
        for record in list(found.values()) if NAMED_BY[field].is_implied else ():
            look_up(field, getattr(record, field, None))
    return found
