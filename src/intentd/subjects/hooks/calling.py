"""Making the calls of the hooks that have fired."""

from functools import partial

from intentd.kernel import presenting
from intentd.kernel.broker import Broker
from intentd.kernel.state import StoredState
from intentd.protocol.hook_facts import HookFired
from intentd.subjects.gateway import admission
from intentd.subjects.gateway.records import HookRun
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules import calls


def watch(broker: Broker) -> None:
    def start_due(state: StoredState) -> None:
        for hook in calls.due(state):
            broker.effects.once(calls.request_id(hook), partial(_call, broker, hook))

    broker.effects.watch(
        start_due, lambda e: isinstance(e.facts, HookFired) and e.facts.kind == "call_tool"
    )


async def _call(broker: Broker, hook: Hook) -> None:
    assert hook.call
    written = await broker.readers.lookup(lambda s: presenting.content(s, hook.event_id))
    run = HookRun(
        hook_id=hook.hook_id,
        event_id=hook.last_event_id,
        request_id=calls.request_id(hook),
        author=hook.author,
        provider_id=hook.call.provider_id,
        tool=hook.call.tool,
        params=written.get("params"),
        is_current=lambda s: s.require(Hook, hook.hook_id).last_event_id == hook.last_event_id,
        taint=lambda state: calls.taint_of(state, hook),
        approval=lambda state, provider: calls.standing_approval(state, hook, provider),
    )
    await admission.call_for_hook(broker, run)
