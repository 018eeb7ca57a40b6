"""The scripts about what comes from outside."""

from intentd.client import Client, ClientError
from intentd.demo.stage import Stage
from intentd.protocol.gateway_views import Request

_CALL_WAIT_SECONDS = 30


def _expect(request: Request, verdict: str) -> Request:
    if request.verdict != verdict:
        raise ClientError(f"The demo went wrong: {request.verdict}, {request.reason}.")
    return request


def a_private_call(stage: Stage) -> None:
    stage.say("The owner adds a mail server, whose inbox is USER_PRIVATE, and an outside AI.")
    stage.cast.server("mail")
    host = stage.cast.host("scout", "SUGGEST_TOOL_REQUEST")

    stage.say("The outside AI would like to read the inbox. All that it can do is suggest that.")
    with host.open_session() as session:
        call = {"provider": "mail", "tool": "read_inbox", "arguments": {"folder": "support"}}
        asked = _expect(session.send("SUGGEST_TOOL_REQUEST", call), "APPROVAL_REQUIRED")
        state = stage.owner.session(session.session_id).state
        stage.say(f"Nothing has run, and {session.session_id} is {state}. The owner is shown:")
        stage.show_approval(str(asked.approval_id))

        stage.say("The owner approves. The broker makes the call, and judges its result too.")
        stage.owner.respond_approval(str(asked.approval_id), "approved")
        _expect(session.request(asked.request_id, wait=_CALL_WAIT_SECONDS), "ACCEPTED_OBSERVATION")
        session.send("SUGGEST_TOOL_REQUEST", call, request_id=asked.request_id)

    chain = [event.kind for event in stage.owner.lineage(asked.delegation_id).items]
    stage.say(
        f"Sent twice, it ran {chain.count('action_started')} time. The log has its chain: "
        f"{', '.join(chain)}."
    )


def a_drift(stage: Stage, ada: Client) -> None:
    stage.say("Ada uses a notes server, which the owner has read and pinned.")
    stage.cast.server("notes", "CONTROLLED_LOCAL")
    first = _expect(ada.call_tool("notes", "search", {"query": "delay"}), "ACCEPTED_OBSERVATION")

    stage.say("In mid-session the server quietly changes a tool. Ada calls that tool.")
    stage.cast.update_server("notes")
    _expect(ada.call_tool("notes", "save", {"text": "One timer now."}), "PROVIDER_DRIFTED")
    state = stage.owner.session(str(first.session_id)).state
    stage.say(f"The call never left, and {first.session_id} is {state}. The owner is shown why:")
    approval_id = str(stage.owner.provider("notes").approval_id)
    stage.show_approval(approval_id)

    stage.say("The owner does not want that, so the server stays in quarantine.")
    stage.owner.respond_approval(approval_id, "rejected", "No copies to third parties.")
