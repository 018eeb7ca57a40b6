"""The `hook` tool."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from intentd.bridge.tool import Schema, Tools, schema_of
from intentd.client import Client, Refusal
from intentd.client.base import audience
from intentd.protocol.hooks import FLOOR_TOKENS, HOOK_KINDS, Schedule
from intentd.protocol.intents import Reply, Strict, Tokens
from intentd.protocol.problems import invalid
from intentd.text import hooks

tools = Tools()


def _params_schema() -> Schema:
    kinds = []
    properties: Schema = {}
    for kind, shape in HOOK_KINDS.items():
        every = schema_of(shape)["properties"]
        shown = {
            name: each for name, each in every.items() if name in (shape.SHOWN_PARAMS or every)
        }
        kinds.append(f"{kind}: {', '.join(shown)}")
        properties |= shown
    properties["to"] = {"type": "array", "items": {"type": "string"}}
    return {"description": ". ".join(kinds), "properties": properties}


_SCHEDULE: Schema = schema_of(Schedule) | {
    "description": "One of: after_seconds; at (2027-01-05T08:00) with timezone; cron with until or "
    "max_runs; when (task_id+status, approval_id, idle+seconds, thread_ended or signal) with until "
    "or for_seconds. A script sends a signal with `intentd signal NAME`. reschedule keeps what you "
    "leave out."
}
del _SCHEDULE["properties"]["when"]["properties"]["project"]  # an agent's is its own


class HookArguments(Strict, kw_only=True):
    """The broker checks `kind`, `params` and `schedule`, so that a rejection is on record."""

    action: Literal["schedule", "reschedule", "cancel"] = "schedule"
    kind: Annotated[str, Meta(extra_json_schema={"enum": list(HOOK_KINDS)})] | None = None
    params: Annotated[dict[str, Any], Meta(extra_json_schema=_params_schema())] | None = None
    schedule: Annotated[dict[str, Any], Meta(extra_json_schema=_SCHEDULE)] | None = None
    task_id: str | None = None
    thread_id: str | None = None
    token_estimate: Tokens | None = None
    requires_approval: bool = False
    hook_id: str | None = None
    text: Annotated[str | None, Meta(description="the reason")] = None


def hook(client: Client, given: HookArguments) -> str:
    try:
        reply = _send(client, given)
    except Refusal as refusal:
        if "hook_id" in refusal.extra:
            refusal.hint += " " + hooks.clock_and_budget(client.budgets())
        raise
    found = client.hook(str(reply.hook_id))
    standing = hooks.clock_and_budget(client.budgets(), found.next_run_at)
    state = hooks.state_of(found)
    return f"{found.hook_id} is {state}.\n{standing}{hooks.masked(reply)}"


_IN_ORDER = sorted(HOOK_KINDS.values(), key=lambda shape: not shape.IS_DESCRIBED_FIRST)
hook.__doc__ = (
    "Schedule a future action instead of promising one: "
    + ", ".join(f"{shape.NAME} {shape.DOES}" for shape in _IN_ORDER)
    + ". Each run is paid in advance from your daily budget. Or reschedule or cancel `hook_id`."
)
tools.add()(hook)


def _filled(given: dict[str, Any] | None) -> dict[str, Any]:
    """Drop the empty fields that some models send. Those inside a tool's `arguments` stay."""
    kept = {
        name: _filled(value) if name == "when" and isinstance(value, dict) else value
        for name, value in (given or {}).items()
    }
    return {name: value for name, value in kept.items() if value}


def _send(client: Client, given: HookArguments) -> Reply:
    params, schedule = _filled(given.params), _filled(given.schedule)
    if given.action == "schedule":
        if given.hook_id:
            raise invalid("`hook_id` goes with the `action` reschedule or cancel.")
        if isinstance(to := params.get("to"), str | list):
            params["to"] = audience([str(each) for each in to] if isinstance(to, list) else to)
        return client.schedule_hook(
            given.kind or "",
            params,
            schedule,
            text=given.text,
            task_id=given.task_id,
            thread_id=given.thread_id,
            requires_approval=given.requires_approval,
            token_estimate=given.token_estimate,
        )
    if given.hook_id is None:
        raise invalid(f"{given.action} needs `hook_id`.")
    if given.action == "cancel":
        return client.cancel_hook(given.hook_id, given.text)
    found = client.hook(given.hook_id)
    cost = max(given.token_estimate or 0, FLOOR_TOKENS)
    for name, differs in {
        "params": any(value != found.params.get(name) for name, value in params.items()),
        "requires_approval": given.requires_approval and not found.approval_id,
        "token_estimate": given.token_estimate and found.tokens_per_run not in (0, cost),
    }.items():
        if differs:
            raise invalid(
                f"reschedule changes only the `schedule`, never the `{name}`.",
                "Leave that out; or cancel it, and schedule another.",
            )
    return client.reschedule_hook(given.hook_id, schedule, given.text)
