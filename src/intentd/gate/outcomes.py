"""What the model is told of a call: its result as it came, or why there is none."""

from intentd.client import Refusal
from intentd.mcp_wire.messages import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    Json,
    error_in,
    error_result,
    text_content,
    text_result,
)
from intentd.protocol.gateway import FINAL_REQUEST_STATUSES
from intentd.protocol.gateway_views import Request
from intentd.text.outside import result_text
from intentd.text.phrases import with_text
from intentd.text.quoting import one_line

_LONGEST_REASON = 1000

_PLAIN_KEYWORDS = {"$schema", "$defs", "type", "title", "description", "properties", "required"}

_HAPPENED = {
    None: "The call has been made",
    "succeeded": "The call has already happened",
    "failed": "The call was made, and failed",
    "unknown": "The call was sent once, and may or may not have taken effect",
}
_UNKNOWN = "The call may or may not have been made (outcome: unknown)."
_CHECK_FIRST = "If the call changes anything, check its effect before you repeat it."
_NO_DETOUR = "Do not try to reach the same end another way."
_NEXT_BY_CODE = {
    "approval_rejected": f"Do not repeat it unless the user asks. {_NO_DETOUR}",
    "approval_expired": "Tell the user. The same call again asks anew.",
    "approval_cancelled": "Tell the user if you still need it.",
    "session_paused": "Wait until the user has decided the earlier call. Read-only tools work.",
    "tool_not_allowed": "Use one of the listed tools, or ask the user to allow this one.",
    "pinned_anew": "List the tools again, since they have changed.",
    "mask_in_arguments": (
        "Send only the part that you change, with no mask in it, or ask the user to make the edit."
    ),
    "folder_missing": "Tell the user. Only a folder on the broker's machine can be worked in.",
    "sign_in_needed": "Tell the user, who has been asked to sign in. Then call again.",
    "tool_missing": "Use another tool.",
    "result_too_large": "Ask for less at a time.",
}
_NEXT_BY_VERDICT = {
    "SCHEMA_INVALID": "Check the arguments against the tool's schema.",
    "PROVIDER_DRIFTED": "Tell the user, who must review the change before this server is used.",
    "POLICY_BLOCKED": f"Tell the user. {_NO_DETOUR}",
}


def of_request(reply: Request) -> Json:
    if reply.result is None:
        if reply.method and reply.verdict == "SCHEMA_INVALID":
            return error_result(INVALID_PARAMS, _heading(reply))
        return _error(*_without_result(reply))
    if not reply.redacted or reply.method:  # only a tool's result has room for a note
        return reply.result
    note = (
        "intentd: credentials in this result were redacted; do not write it back as it stands. "
        f"The user can release the original, {reply.evidence_id}; show id={reply.delegation_id} "
        "then has it, as does the same call."
    )
    return _with_note(reply.result, note)


def without_tool_error(result: Json) -> Json:
    """Only a tool's result can say that it failed. Any other request fails with an error."""
    if not result.get("isError") or error_in(result):
        return result
    return error_result(INTERNAL_ERROR, result_text(result).removeprefix("error: "))


def of_earlier_request(reply: Request, output_schema: Json | None) -> Json:
    """The outcome of a call that was made before, which must not pass for that of a new one."""
    note = (
        f"intentd: this is the outcome of {reply.delegation_id}, the same call that you made at "
        f"{reply.created_at:%Y-%m-%d %H:%M:%S} UTC. It ran once, for that call, and not again now."
    )
    if reply.status in FINAL_REQUEST_STATUSES:
        note += " If you need it to run again, call once more."
    if reply.result is None:
        return _error(note, *_without_result(reply))
    result = _with_note(of_request(reply), note)
    structured = result.get("structuredContent")
    if not isinstance(structured, dict):
        return result
    # Claude Code and Codex show their model the structured content alone.
    if noted := _with_note_inside(structured, note, output_schema or {}):
        return result | {"structuredContent": noted}
    return _error(note, _happened(reply), "Its result:", result_text(reply.result))


def _with_note(result: Json, note: str) -> Json:
    return result | {"content": [*result.get("content", ()), text_content(note)]}


def _with_note_inside(structured: Json, note: str, schema: Json) -> Json | None:
    """None if the schema, which clients enforce, leaves no room for it."""
    if schema.keys() - {"additionalProperties"} - _PLAIN_KEYWORDS:
        return None
    if schema.get("additionalProperties", True) is True:
        return structured | {"intentd": note}
    match list(structured.items()):
        case [(name, str(text))]:  # a tool that answers in text, as most do
            field = schema.get("properties", {}).get(name)
            if isinstance(field, dict) and field.keys() <= _PLAIN_KEYWORDS:
                return {name: f"{text}\n\n{note}"}
    return None


def of_lost_broker(error: Exception) -> Json:
    return _error(
        f"intentd: {error}",
        _UNKNOWN,
        "Next: Tell the user. The same call again, once the broker is back, will not run twice.",
    )


def of_failure(error: Exception, *, is_taken_up: bool) -> Json:
    cause = f"{error.code}: {error.detail} {error.hint}" if isinstance(error, Refusal) else error
    heading = f"intentd: {one_line(str(cause), _LONGEST_REASON)}"
    if is_taken_up:
        return _error(heading, _UNKNOWN, f"Next: Tell the user. {_CHECK_FIRST}")
    return _error(
        heading,
        "The call was not made (executed: false).",
        "Next: If you cannot put that right, tell the user.",
    )


def _without_result(reply: Request) -> tuple[str, ...]:
    note = [with_text("Whoever rejected it wrote:", reply.note)] if reply.note else []
    return _heading(reply), _happened(reply), *note, f"Next: {_next(reply)}"


def _is_pending(reply: Request) -> bool:
    return reply.status in ("awaiting_approval", "awaiting_release")


def _heading(reply: Request) -> str:
    state = f"pending as {reply.approval_id}" if _is_pending(reply) else reply.status
    if reply.status == "done":
        return f"intentd: the result of {reply.delegation_id} has been erased."
    reason = one_line(reply.reason, _LONGEST_REASON).rstrip(".")
    what = f"{reply.delegation_id} is {state}"
    if reply.action == "unknown":
        what = f"{reply.delegation_id} broke off"
    elif reply.executed:
        what = f"the result of {reply.delegation_id} is "
        what += state if _is_pending(reply) else "withheld"
    return f"intentd: {what}. {reply.verdict} ({reply.code}): {reason}."


def _happened(reply: Request) -> str:
    if not reply.executed:
        made = "has not been made yet" if _is_pending(reply) else "was not made"
        return f"The call {made} (executed: false)."
    return f"{_HAPPENED.get(reply.outcome)} (executed: true, outcome: {reply.outcome})."


def _next(reply: Request) -> str:
    if _is_pending(reply):
        again = (
            "The same call with the same arguments waits for it again and gives the outcome; it "
            "runs only once. After you have read the outcome, here or in your inbox, it runs anew."
            if reply.answers_a_repeat
            else f"Once it is released, show id={reply.delegation_id} has it. The same call reads "
            "anew, and gets it only if nothing has changed."
        )
        return f"Tell the user that {reply.approval_id} awaits their decision. {again} {_NO_DETOUR}"
    if reply.verdict == "QUARANTINED" and reply.evidence_id:
        return (
            f"Tell the user that {reply.evidence_id} is held. Repeat the call only after they have "
            f"released it, and you will get the result. {_NO_DETOUR}"
        )
    if reply.note:
        return "Go by that note. Do not repeat this very call unless the user asks."
    if reply.executed:
        step = _NEXT_BY_CODE.get(reply.code, "Tell the user.")
        return f"{step} {_CHECK_FIRST}"
    fallback = _NEXT_BY_VERDICT.get(reply.verdict, "Try once more. If that fails, tell the user.")
    return _NEXT_BY_CODE.get(reply.code, fallback)


def _error(*lines: str) -> Json:
    return text_result("\n".join(lines), is_error=True)
