"""An event in a few words: what its sender did, and what it said."""

from intentd.protocol.gateway import ACTION_WORDS, action_at_verdict
from intentd.protocol.masks import REDACTED
from intentd.protocol.names import BROKER
from intentd.protocol.views import Event

# Filled in from the event's ids and facts. A kind that is not here is shown by its name.
_DEEDS = {
    "participant_registered": "{participant_id} joined",
    "participant_retired": "{participant_id} was retired",
    "participant_returned": "{participant_id} returned",
    "participant_adopted": "{into} took over from {participant_id}",
    "request_task": "{sender} requested {task_id}",
    "task_offered": "{task_id} was offered",
    "accept_task": "{sender} accepted {task_id}",
    "decline_task": "{sender} declined {task_id}",
    "task_unclaimed": "Everyone declined {task_id}",
    "ask_clarification": "{sender} asked",
    "answer_clarification": "{sender} answered",
    "report_progress": "{sender} reported progress",
    "submit_result": "{sender} submitted a result",
    "task_completed": "{task_id} was completed",
    "task_failed": "{task_id} failed",
    "cancel_task": "{sender} cancelled {task_id}",
    "reassign_task": "{sender} reassigned {task_id}",
    "task_handed_over": "{into} took over {task_id}",
    "task_stalled": "{assignee} has gone silent on {task_id}",
    "lease_expired": "{assignee} lost the lease on {task_id}",
    "dependency_failed": "{task_id} depends on {dependency}, which is {status}",
    "request_approval": "{sender} asked for approval {approval_id}",
    "request_permission": "{sender} asked for permission {approval_id}",
    "respond_approval": "{sender} {decision} {approval_id}",
    "approval_expired": "{approval_id} expired",
    "approval_cancelled": "{approval_id} was cancelled",
    "cancel_approval": "{sender} withdrew {approval_id}",
    "send_message": "{sender} wrote",
    "inbox_acked": "{sender} read its inbox",
    "item_forwarded": "An item from {author} was forwarded",
    "event_redacted": "{sender} redacted event {event}",
    "window_nudged": "{participant_id} was nudged",
    "wakes_held": "The {brake} brake holds the wakes of {participant_id}",
    "reserve_paths": "{sender} reserved paths",
    "release_paths": "{sender} released paths",
    "report_usage": "{sender} reported its tokens",
    "schedule_hook": "{sender} scheduled {hook_id}",
    "reschedule_hook": "{sender} moved {hook_id}",
    "cancel_hook": "{sender} cancelled {hook_id}",
    "hook_fired": "{hook_id} ran for {author}",
    "hook_rearmed": "{hook_id} waits for its next run",
    "hook_rewound": "{hook_id} got its runs back",
    "hook_completed": "{hook_id} was completed",
    "hook_failed": "{hook_id} failed",
    "hook_cancelled": "{hook_id} was cancelled",
    "provider_registered": "{sender} added the provider {provider_id}",
    "provider_state_changed": "{provider_id} became {state}",
    "provider_discovered": "The descriptors of {provider_id} were read",
    "provider_pinned": "{sender} pinned {provider_id}",
    "provider_quarantined": "{provider_id} was quarantined",
    "session_opened": "{sender} opened {session_id} with {provider_id}",
    "session_ended": "{session_id} ended",
    "delegation_requested": "{sender} sent {delegation_id} to the firewall",
    "verdict_issued": "The {phase} of {delegation_id} got {verdict}",
    "action_started": "{action_id} started",
    "action_finished": "{action_id} ended: {outcome}",
    "outcome_heard": "{sender} read how its call ended",
    "evidence_released": "{sender} released {evidence_id}",
    "evidence_purged": "{evidence_id} was erased",
    "observation_added": "{sender} observed",
    "card_shown": "{sender} showed a card",
    "artifact_created": "{sender} added a file",
    "taint_handed_over": "{participant_id} was handed untrusted output",
    "taint_cleared": "The taint of {participant_id} was cleared",
}
_IDS = ("sender", "task_id", "approval_id", "hook_id", "delegation_id")
_SAID = ("title", "subject", "text", "message", "prompt", "name", "tool", "reason")
# A decision's `subject` is a kind of approval, and an offer repeats its request.
_SAID_BY_KIND = {"respond_approval": ("text",), "task_offered": ("title",)}


def deed(event: Event) -> str:
    if event.body.get("rejection"):
        return f"{event.sender} was refused for {event.hook_id}"
    if event.kind == "approved_action_failed":
        what, action = event.body["what"], ACTION_WORDS[event.body["action"]]
        return f"The approved call {event.delegation_id} ({what}) {action}"
    if words := _DEEDS.get(event.kind):
        words = words.format_map(event.body | {name: getattr(event, name) for name in _IDS})
        if event.kind == "verdict_issued" and (came_of_it := action_at_verdict(event.body)):
            return f"{words}; the call {ACTION_WORDS[came_of_it]}"
        return words
    named = event.kind.replace("_", " ")
    return named.capitalize() if event.sender == BROKER else f"{event.sender}: {named}"


def said(event: Event) -> str:
    if event.redacted:
        return REDACTED
    params = event.body.get("params")
    body = event.body | params if isinstance(params, dict) else event.body
    names = _SAID_BY_KIND.get(event.kind, _SAID)
    parts = [body[name] for name in names if isinstance(body.get(name), str)]
    parts += (", ".join(event.body[name]) for name in ("reasons", "paths") if name in event.body)
    if rejection := event.body.get("rejection"):
        parts.append(rejection["detail"])
    return "\n\n".join(filter(None, parts))
