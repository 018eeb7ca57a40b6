"""The gateway's events in words."""

from collections.abc import Callable

from intentd.protocol import views
from intentd.protocol.gateway import ACTION_WORDS, TOOL_CALL, action_at_verdict
from intentd.protocol.names import HOST_PREFIX
from intentd.text.outside import card_text, exact, result_text, source_of
from intentd.text.phrases import Body, awaits, names

_OUTCOMES = {
    "succeeded": "has succeeded",
    "failed": "has ended in an error",
    "not_sent": "was never sent",
    "unknown": "may or may not have happened, and is not repeated",
}


def _moved(_: views.Event, body: Body) -> str:
    reason = f": {body['reason']}" if "reason" in body else ""
    return f"{body['provider_id']} is {body['state']}{reason}"


def _quarantined(event: views.Event, body: Body) -> str:
    verdict = f" ({body['verdict']})" if "verdict" in body else ""
    return f"{body['provider_id']} is QUARANTINED{verdict}: {body['reason']}{awaits(event)}"


def _requested(event: views.Event, body: Body) -> str:
    tool = body.get("tool")
    call = f"{body.get('callee')}.{tool}" if tool else f"an unpinned tool of {body.get('callee')}"
    where = f" in {body['folder']}" if "folder" in body else ""
    if body["request_kind"] == TOOL_CALL:
        hook = f" by {body['for_hook']}" if "for_hook" in body else ""
        return f"{event.sender} calls {call}{hook} ({event.delegation_id}){where}"
    if "callee" in body:
        return f"{event.sender} suggests a call of {call} ({event.delegation_id}){where}"
    what = " ".join(filter(None, (body["request_kind"], tool)))
    return f"{event.sender} sends {what} ({event.delegation_id})"


def _judged(event: views.Event, body: Body) -> str:
    what = "the result of " * (body["phase"] == "result") + str(event.delegation_id)
    reasons = "" if body["code"] == "accepted" else f", {'; '.join(body['reasons'])}"
    held = f"; held as {body['evidence_id']}" if "evidence_id" in body else ""
    verdict = f"verdict on {what}: {body['verdict']}{reasons}{held}{awaits(event)}"
    action = action_at_verdict(body)
    return f"the call {ACTION_WORDS[action]}; {verdict}" if action else verdict


def _went_wrong(event: views.Event, body: Body) -> str:
    reason = f": {body['reason']}" if "reason" in body else ""
    call = f"{event.delegation_id} ({body['what']})"
    return (
        f"{call}, which {names(event.recipients)} approved, {ACTION_WORDS[body['action']]}{reason}"
    )


def _released(event: views.Event, body: Body) -> str:
    without = ", without its credentials" if body.get("redacted") else ""
    return f"{event.sender} releases {body['evidence_id']} of {event.delegation_id}{without}"


HEADLINES: dict[str, str | Callable[[views.Event, Body], str]] = {
    "provider_registered": "{who} adds the {provider_kind} provider {provider_id} at {tier}",
    "provider_state_changed": _moved,
    "provider_discovered": "the descriptors of {provider_id} are read",
    "provider_pinned": lambda e, b: f"{e.sender} pins {b['provider_id']}: {names(b['pins'])}",
    "provider_tier_changed": "{who} moves {provider_id} to {tier}",
    "provider_quarantined": _quarantined,
    "host_token_issued": "{who} replaces the token of {provider_id}",
    "grants_revoked": lambda e, b: (
        f"{e.sender} revokes the grants for {b.get('tool', 'every tool')} of {b['provider_id']}"
    ),
    "session_opened": "{who} opens {session_id} with {provider_id}",
    "session_ended": "{session_id} is {ending}: {reason}",
    "delegation_requested": _requested,
    "verdict_issued": _judged,
    "action_started": "the broker starts {action_id} for {request}",
    "action_finished": lambda _, b: f"{b['action_id']} {_OUTCOMES.get(b['outcome'], b['outcome'])}",
    "approved_action_failed": _went_wrong,
    "outcome_heard": lambda e, b: f"{e.sender} has read the outcome of {names(b['requests'])}",
    "delegation_cancelled": "{request} is cancelled: {reason}",
    "evidence_released": _released,
    "evidence_purged": "{who} purges {evidence_id} of {request}",
    "observation_added": "{who} adds an observation to {where}",
    "card_shown": "{who} shows a card on {task}",
    "artifact_created": "{who} stores a file of {size_bytes:,} bytes on {task}",
    "taint_handed_over": lambda _, b: (
        f"{b['participant_id']} is tainted by {source_of(b['taint'])}"
    ),
    "taint_cleared": "the taint of {participant_id} is cleared: {reason}",
}


def _asked(body: Body) -> str:
    sent = body.get("payload", body.get("arguments"))
    return exact(sent, compact=True) if sent else ""


def _answered(body: Body) -> str:
    return result_text(body["result"]) if "result" in body else _asked(body)


def _observed(body: Body) -> str:
    data = f"\ndata: {exact(body['data'], compact=True)}" if "data" in body else ""
    return f"{body.get('text', '')}{data}"


# The outside text of each kind that has some.
TEXTS: dict[str, Callable[[Body], str]] = {
    "provider_state_changed": lambda b: str(b.get("said") or ""),
    "provider_quarantined": lambda b: "\n".join([b.get("diff", ""), *b.get("warnings", ())]),
    "delegation_requested": _asked,
    "verdict_issued": _answered,
    "observation_added": _observed,
    "card_shown": lambda b: card_text(b["card"]),
    "artifact_created": lambda b: str(b["name"]),
}


def origin(event: views.Event) -> str:
    """Where an event's text came from, if that is outside."""
    taint = event.body.get("taint")
    if "result" in event.body and event.kind == "verdict_issued":
        return f"untrusted outside data from {source_of(taint)}" if taint else "outside data"
    if event.kind in ("provider_quarantined", "provider_state_changed"):
        return f"outside data from {event.body['provider_id']}"
    if taint is None:
        return ""
    if event.sender.startswith(HOST_PREFIX):
        return f"outside data from {source_of(taint)}"
    return f"may carry untrusted output from {source_of(taint)}"
