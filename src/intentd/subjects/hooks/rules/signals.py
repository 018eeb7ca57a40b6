"""Signals: named events from outside, such as the end of a CI job, for which hooks can wait."""

from datetime import timedelta

from msgspec.structs import replace

from intentd.kernel.rules import Rules
from intentd.kernel.world import MutableState, Proposal, World, union
from intentd.protocol import hook_facts as h
from intentd.protocol.intents import SendSignal
from intentd.store.entries import Entry
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules import schedules, table

rules = Rules()

_MOST_TEXTS_KEPT = 10


@rules.decide(SendSignal)
def send(world: World, proposal: Proposal[SendSignal]) -> list[Entry]:
    sender, body = proposal.sender, proposal.body
    project = schedules.signal_project(world.state, sender, body.project)
    hooks = [
        hook
        for hook in world.state.find(Hook, watches=h.signal_key(body.name, project))
        if _is_waiting(world, hook) and not (sender.taint and (hook.call or hook.starts_workers))
    ]
    has_text = bool(body.text and body.text.strip())
    readers = [reader for hook in hooks if (reader := table.KINDS[hook.kind].reader(hook))]
    facts = h.SignalSent(name=body.name, hooks=tuple(x.hook_id for x in hooks), has_text=has_text)
    # The sender too, since a script speaks as the person or the agent that started it.
    told = union(readers) if has_text else ()
    # The run wakes its reader, who then finds the text.
    return [Entry(facts=facts, project=project, recipients=told, wakes=False)]


def _is_waiting(world: World, hook: Hook) -> bool:
    assert hook.timing
    is_on_last_run = hook.status == "running" and not hook.goes_on
    return not is_on_last_run and not (hook.timing.until and world.now > hook.timing.until)


@rules.evolve(h.SignalSent)
def _on_signal(state: MutableState, entry: Entry, facts: h.SignalSent) -> None:
    text = (h.SignalText(entry.event_id, entry.sender),) * facts.has_text
    for hook in (state.require(Hook, each) for each in facts.hooks):
        texts = (*hook.signal_texts, *text)[-_MOST_TEXTS_KEPT:]
        state.put(replace(hook, is_signalled=True, signal_texts=texts))


@rules.react(h.SignalSent, h.HookRearmed, h.HookRescheduled)
def trigger(world: World, entry: Entry) -> list[Entry]:
    """The signals that come during a run, or too soon after one, make one more run together."""
    named = entry.facts.hooks if isinstance(entry.facts, h.SignalSent) else (entry.hook_id,)
    spacing, entries = timedelta(seconds=world.settings.hooks.min_spacing_seconds), []
    for hook in (world.state.require(Hook, each) for each in named):
        timing = hook.timing
        if timing and hook.is_signalled and hook.status == "pending" and not hook.triggered:
            # A last run that lies in the future was made while the clock was wrong.
            spaced = hook.last_run_at and min(hook.last_run_at, world.now) + spacing
            due = max(world.now, spaced or world.now, timing.not_before or world.now)
            facts = h.HookTriggered(reason=f"the signal {timing.signal} came", next_run_at=due)
            entries.append(table.about(hook, facts))
    return entries
