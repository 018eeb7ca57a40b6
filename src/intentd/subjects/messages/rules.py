"""Threads, and the notes sent in them."""

from msgspec.structs import replace

from intentd.kernel import routing
from intentd.kernel.records import Participant
from intentd.kernel.rights import declare_named
from intentd.kernel.rules import Rules
from intentd.kernel.world import (
    MutableState,
    Proposal,
    State,
    World,
    next_id,
    union,
    use_id,
    without,
)
from intentd.protocol import facts as f
from intentd.protocol.intents import EndThread, SendMessage
from intentd.protocol.names import BROKER
from intentd.protocol.problems import Refusal, invalid
from intentd.store.entries import Entry
from intentd.subjects.messages.records import Thread

rules = Rules()


@rules.decide(SendMessage)
def send_message(world: World, proposal: Proposal[SendMessage]) -> list[Entry]:
    sender, to, thread = proposal.sender, proposal.to, proposal.about(Thread)
    entry = Entry(facts=f.MessageSent(wake=proposal.body.wake), wakes=proposal.body.wake)
    if thread:
        require_member(sender, thread)
        entry.thread_id, entry.task_id = thread.thread_id, thread.task_id
        entry.project, entry.caused_by = thread.project, thread.event_id
    elif to:
        entry.thread_id = next_id(world.state, "th")
    else:
        raise invalid("send_message needs `to`, `thread_id` or `task_id`.")
    if to:
        entry.recipients = routing.route(world.state, sender, to, thread)
        if thread is None:
            entry.project = routing.project_for(world.state, sender, to)
    elif thread and not thread.task_id:
        entry.recipients = _others(world.state, thread, sender)
    return [entry]


@rules.decide(EndThread)
def end(world: World, proposal: Proposal[EndThread]) -> list[Entry]:
    sender, thread = proposal.sender, proposal.about(Thread)
    if thread is None:
        raise invalid("end_thread needs `thread_id`.")
    require_member(sender, thread)
    if thread.task_id:
        raise Refusal(
            "wrong_state",
            f"{thread.thread_id} is the thread of {thread.task_id}, and ends with it.",
            "Finish or cancel the task.",
        )
    if sender.name != _last_heir(world.state, thread.started_by) and not sender.is_owner:
        raise Refusal(
            "not_permitted",
            f"Only {thread.started_by}, who started {thread.thread_id}, may end it.",
            "Just stop writing in it.",
        )
    if thread.ended:
        raise Refusal("wrong_state", f"{thread.thread_id} has ended.", "Nothing more is needed.")
    return [
        Entry(
            facts=f.ThreadEnded(),
            recipients=_others(world.state, thread, sender),
            wakes=False,
            project=thread.project,
            thread_id=thread.thread_id,
            caused_by=thread.event_id,
        )
    ]


@rules.evolve_any("thread_id")
def _on_any(state: MutableState, entry: Entry, facts: f.Facts) -> None:
    """The first event with a thread's id opens it, and later ones add their readers to it."""
    is_new = entry.thread_id == next_id(state, "th")  # which saves every new task a query
    thread = None if is_new else state.get(Thread, entry.thread_id)
    if thread is None:
        _open(state, entry)
    elif isinstance(facts, f.ThreadEnded):
        state.put(replace(thread, ended=True))
    elif not entry.private and (
        newcomers := without(_sender_and_recipients(entry), *thread.members)
    ):
        state.put(replace(thread, members=(*thread.members, *newcomers)))


def _open(state: MutableState, entry: Entry) -> None:
    assert entry.thread_id
    use_id(state, entry.thread_id)
    state.put(
        Thread(
            thread_id=entry.thread_id,
            event_id=entry.event_id,
            started_by=entry.sender,
            members=_sender_and_recipients(entry),
            project=entry.project,
            task_id=entry.task_id,
        )
    )


def _sender_and_recipients(entry: Entry) -> tuple[str, ...]:
    return without(union((entry.sender, *entry.recipients)), BROKER)


# --- Who takes part ---


def sees_thread(reader: Participant, thread: Thread) -> bool:
    """A member from another project sees the thread, but in it only what it sent or received."""
    return reader.is_owner or reader.belongs_to(thread.project) or reader.name in thread.members


declare_named(Thread, "thread_id", lambda _, reader, it: sees_thread(reader, it), is_implied=True)


def require_member(sender: Participant, thread: Thread) -> None:
    if not sees_thread(sender, thread):
        raise not_a_party(thread.task_id or thread.thread_id)


def not_a_party(identifier: str) -> Refusal:
    return Refusal(
        "not_a_party",
        f"You have no part in {identifier}.",
        "Check the id; your status lists what you have a part in.",
    )


def _others(state: State, thread: Thread, sender: Participant) -> tuple[str, ...]:
    return without(union([_last_heir(state, name) for name in thread.members]), sender.name)


def _last_heir(state: State, name: str) -> str:
    """Whoever has adopted `name`, or has adopted that one in turn; else `name` itself."""
    heirs = [name]
    while (heir := state.roster()[heirs[-1]].heir) and heir not in heirs:
        heirs.append(heir)
    return heirs[-1]
