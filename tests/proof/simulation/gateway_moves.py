"""Calls, hosts, drift and evidence, and the owner's hand on providers."""

from tests.proof.simulation.moves import move
from tests.proof.simulation.stage import AGENTS, HOST, TIERS
from tests.scanning.samples import POISON, github_token
from tests.support.gateway import EFFECTS
from tests.support.observing import eventually

# A card network's published test number, which the firewall must take for a real one.
CARD = "Pay by card 4111 1111 1111 1111."


def words(stage):
    return stage.pick(["Fine."] * 8 + [POISON, CARD, f"The key is {github_token()} now."])


def call(stage, mark):
    tool = stage.pick(EFFECTS) if stage.chance(0.96) else "unlisted"
    return {"tool": tool, "arguments": {"mark": mark, "say": words(stage)}}


@move(12)
def call_tool(stage):
    mark, provider = stage.new_id(), stage.pick(TIERS)
    body = call(stage, mark) | {"request_id": mark}
    stage.servers[provider].behave(body["tool"], text=words(stage))
    stage.post(stage.actor(AGENTS), f"/providers/{provider}/calls", body)


@move(1)
def call_that_hangs(stage):
    mark = stage.new_id()
    stage.hanging.add(mark)
    arguments = {"mark": mark, "do": {"wait": True}}
    body = {"tool": "echo", "arguments": arguments, "request_id": mark}
    sent = stage.post(stage.actor(AGENTS), "/providers/files/calls?wait=0", body)
    if sent.json.get("status") == "running":
        eventually(lambda: mark in stage.calls_received())
        if stage.chance(0.9):
            stage.http("owner", "POST", f"/requests/{sent.json['delegation_id']}/cancel")


@move(0.5)
def approved_call_fails(stage):
    mark, name = stage.new_id(), stage.pick(AGENTS)
    arguments = {"mark": mark, "do": {"error": {"code": 1, "message": "no"}}}
    body = {"tool": "send", "arguments": arguments, "request_id": mark}
    sent = stage.post(name, "/providers/files/calls", body).json
    if about := sent.get("approval_id"):
        stage.intend("hal", "respond_approval", {"decision": "approved"}, approval_id=about)
        stage.settle()
        stage.http(name, "GET", f"/requests/{sent['delegation_id']}")


@move(1)
def call_that_reports(stage):
    mark = stage.new_id()
    arguments = {"mark": mark, "do": {"progress": [words(stage)]}}
    body = {"tool": "echo", "arguments": arguments, "request_id": mark}
    body["listening"] = {"channel": "gate", "progress": True}
    stage.post(stage.actor(AGENTS), "/providers/files/calls", body)


@move(0.2)
def sign_out(stage):
    """A BLOCKED provider is never reached, so this one needs no server."""
    remote = {"provider_id": "remote", "url": "http://127.0.0.1:9/mcp", "tier": "BLOCKED"}
    stage.http("owner", "POST", "/providers", remote)
    stage.http(stage.actor(["owner"]), "DELETE", "/providers/remote/login")
    stage.http("owner", "DELETE", "/providers/remote")


@move(0.7)
def cancel_request(stage):
    if request := stage.one_of("requests", verdict="APPROVAL_REQUIRED"):
        path = f"/requests/{request['delegation_id']}/cancel"
        stage.http(stage.actor([request["caller"]]), "POST", path)


def host_request(stage, mark):
    task = stage.one_of("tasks", status="active", project="shop") or {"task_id": "t-1"}
    about = {"task_id": task["task_id"]}
    intent = {"kind": "request_task", "to": {"broadcast": True}, "body": {"title": words(stage)}}
    return stage.pick(
        [
            ("OBSERVE", {"text": words(stage)} | stage.pick([{}, about])),
            ("OBSERVE", {"txet": "Misspelt."}),
            ("QUERY", {"query": "tasks"}),
            ("SUGGEST_INTENT", intent),
            ("SUGGEST_TOOL_REQUEST", call(stage, mark) | {"provider": stage.pick(TIERS)}),
            ("SUGGEST_TOOL_REQUEST", call(stage, mark) | {"provider": stage.pick(TIERS)}),
            ("SUGGEST_PRESENTATION", about | {"card": {"type": "text", "text": "Half way."}}),
            ("CREATE_ARTIFACT", about | {"name": "notes.txt", "text": words(stage)}),
        ]
    )


@move(9)
def host_speaks(stage):
    if stage.host_session is None:
        opened = stage.http(HOST, "POST", "/sessions")
        if opened.status != 201:
            return
        stage.host_session = opened.json
        stage.tokens[opened.json["session_id"]] = opened.json["token"]
    session_id, mark = stage.host_session["session_id"], stage.new_id()
    kind, payload = host_request(stage, mark)
    body = {"kind": kind, "payload": payload, "request_id": mark}
    body["descriptor_hash"] = stage.host_session["descriptor_hash"]
    sent = stage.post(session_id, f"/sessions/{session_id}/requests", body)
    if sent.status == 401 or sent.json.get("code") in ("session_closed", "session_paused"):
        stage.host_session = None
    elif sent.json.get("approval_id") and stage.chance(0.6):
        about = {"approval_id": sent.json["approval_id"]}
        stage.intend("hal", "respond_approval", {"decision": "approved"}, **about)


@move(0.5)
def drift(stage):
    """Unannounced, and found by the next call with a side effect, so that a seed replays."""
    mark, name = stage.new_id(), stage.pick(TIERS)
    stage.servers[name].change("write", description=f"Version {mark}.", announce=False)
    body = {"tool": "write", "arguments": {"mark": mark}, "request_id": mark}
    stage.post("owner", f"/providers/{name}/calls", body)


@move(1.2)
def manage_provider(stage):
    name = stage.pick([*TIERS, HOST])
    path, tier = f"/providers/{name}", stage.pick(["BLOCKED", "ORG_MANAGED", *TIERS.values()])
    match stage.pick(["tier", "tier", "disable", "revoke", "revoke", "replace", "end", "token"]):
        case "tier":
            stage.http("owner", "PATCH", path, {"tier": tier})
        case "disable":
            stage.http("owner", "PATCH", path, {"enabled": False})
        case "revoke":
            stage.http("owner", "DELETE", f"{path}/grants")
        case "replace":
            stage.http("owner", "DELETE", path)
            stage.settle()
            stage.add_provider(name)
        case "token":
            issued = stage.http("owner", "POST", f"/providers/{HOST}/token")
            stage.tokens[HOST] = issued.json["token"]
        case "end" if session := stage.one_of("sessions", state="live"):
            stage.http("owner", "DELETE", f"/sessions/{session['session_id']}")


@move(3)
def restore_providers(stage):
    """Or most of a run would find them out of service."""
    for provider in stage.newest("providers"):
        name = provider["provider_id"]
        if provider["tier"] == "BLOCKED":
            stage.http("owner", "PATCH", f"/providers/{name}", {"tier": "CONTROLLED_LOCAL"})
        elif provider["state"] == "DISABLED":
            stage.http("owner", "PATCH", f"/providers/{name}", {"enabled": True})
        elif provider["state"] != "READY" or stage.chance(0.03):
            stage.pin(name)


@move(3)
def handle_evidence(stage):
    if evidence := stage.one_of("evidence", status="held"):
        actor, path = stage.actor(["owner", "hal"]), f"/evidence/{evidence['evidence_id']}"
        stage.http(
            actor, *(("DELETE", path) if stage.chance(0.25) else ("POST", f"{path}/release"))
        )


@move(2)
def clear_taint(stage):
    for name in sorted(stage.ledger.actions.tainted):
        stage.http(stage.actor(["owner"]), "DELETE", f"/participants/{name}/taint")
