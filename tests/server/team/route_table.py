"""For every route: who may use it, and requests that name things by `$placeholder`."""

import http.client
import json
from contextlib import closing
from string import Template
from typing import NamedTuple

TOKENS = ("none", "unknown", "revoked", "join", "persons join", "agent", "person", "owner")
OUTSIDERS = ("host", "session", "runner")

ANYONE = {*TOKENS, *OUTSIDERS}
PARTICIPANTS = {"agent", "person", "owner"}
JOIN = {"join", "persons join"}
USERS = {"person", "owner"}
OWNER = {"owner"}


class Row(NamedTuple):
    allowed: set[str]
    requests: list[tuple[str, dict | None]]


def row(allowed, *requests):
    """A request is what follows the route's own path, a body, or both."""
    pairs = [
        each if isinstance(each, tuple) else (each, None) if isinstance(each, str) else ("", each)
        for each in requests or [""]
    ]
    return Row(allowed, pairs)


def intent(kind, body=None, **envelope):
    return {"kind": kind, "body": body or {}, **envelope}


def hook(kind, params, schedule=None, **envelope):
    body = {"kind": kind, "params": params, "schedule": schedule or {"after_seconds": 600}}
    return intent("schedule_hook", body, **envelope)


def waiting(**when):
    return hook("follow_up", {"prompt": "Look"}, {"when": when, "for_seconds": 600})


TEXT, TITLE, TO_OWNER = {"text": "Hi"}, {"title": "Do it"}, {"participants": ["owner"]}
ON_A_TASK = ("accept_task", "decline_task", "ask_clarification", "answer_clarification")
ON_A_TASK += ("report_progress", "submit_result", "cancel_task", "send_message")
INTENTS = [
    intent("send_message", TEXT, to=TO_OWNER),
    *(intent(kind, TEXT, task_id="$task_id") for kind in ON_A_TASK),
    intent("submit_result", {"commit": "c" * 40}, task_id="$task_id"),
    intent("reassign_task", task_id="$task_id", to=TO_OWNER),
    intent("drop_dependency", {"dependency": "t-776"}, task_id="$task_id"),
    intent("send_message", TEXT, thread_id="$thread_id"),
    intent("send_message", TEXT, approval_id="$approval_id", to=TO_OWNER),
    intent("send_message", TEXT, to={"participants": ["$participant"]}),
    intent("send_message", TEXT, to={"participants": ["$role"]}),
    intent("send_message", TEXT, to={"roles": ["$role"]}),
    intent("send_message", TEXT, to={"broadcast": True}),
    intent("send_message", TEXT, to={"broadcast": True, "project": "$project"}),
    intent("request_task", TITLE, to={"broadcast": True, "project": "$project", "queue": True}),
    intent("request_task", TITLE | {"depends_on": ["$task_id"]}, to=TO_OWNER),
    intent("request_task", TITLE | {"follow_up_of": "$task_id"}, to=TO_OWNER),
    intent("request_task", TITLE, to={"workers": ["codex"], "project": "$project"}),
    intent("reassign_task", task_id="$task_id", to={"workers": ["codex"]}),
    intent("request_approval", TITLE),
    intent("request_approval", TITLE, task_id="$task_id"),
    intent("request_approval", TITLE, to={"participants": ["$participant"]}),
    intent("request_permission", TITLE),
    intent("respond_approval", {"decision": "approved"}, approval_id="$approval_id"),
    intent("ask_question", {"questions": [TEXT]}, task_id="$task_id"),
    intent("ask_question", {"questions": [TEXT]}, to={"participants": ["$participant"]}),
    intent("cancel_approval", approval_id="$approval_id"),
    intent("end_thread", thread_id="$thread_id"),
    intent("reserve_paths", {"paths": ["src/**"], "project": "$project"}),
    intent("reserve_paths", {"paths": ["src/**"]}, task_id="$task_id"),
    intent("release_paths", {"holder": "$participant"}),
    intent("report_usage", {"input_tokens": 1, "output_tokens": 1}, task_id="$task_id"),
    intent("send_signal", {"name": "built", "project": "$project"}),
    intent("cancel_hook", hook_id="$hook_id"),
    intent("reschedule_hook", {"schedule": {"after_seconds": 600}}, hook_id="$hook_id"),
    hook("remind", {"target": "$participant", "subject": "Hi"}),
    hook("request_task", TITLE | {"to": {"participants": ["$participant"]}}),
    hook("request_task", TITLE | {"to": {"workers": ["codex"], "project": "$project"}}),
    hook("call_tool", {"provider": "$provider_id", "tool": "echo"}),
    hook("follow_up", {"prompt": "Look"}, task_id="$task_id"),
    waiting(task_id="$task_id"),
    waiting(approval_id="$approval_id"),
    waiting(thread_ended="$thread_id"),
    waiting(signal="built", project="$project"),
    waiting(idle="$participant", seconds=60),
]
APML = (
    '<time-hook><delay-ms>60000</delay-ms><effect kind="follow-up-turn">'
    "<prompt-text>Look</prompt-text></effect></time-hook>"
)
ANY_ID = ("task_id", "thread_id", "approval_id", "hook_id", "request_id", "evidence_id")
ANY_ID += ("event_id", "participant", "provider_id", "session_id", "worker_id")
NEW_AGENT = {"client": "codex", "project": "$project"}
WHOM = {"participant_id": "$participant"}

TABLE = {
    "POST /intents": row(PARTICIPANTS, *INTENTS),
    "GET /inbox/{participant}": row(OWNER),
    "POST /inbox/{participant}/ack": row(set(), {"event_id": 1}),
    "GET /status": row(PARTICIPANTS),
    "GET /digest": row(USERS),
    "POST /digest/seen": row(USERS, {"through": 1}),
    "GET /tasks": row(PARTICIPANTS, "", "?project=$project", "?assignee=$participant"),
    "GET /tasks/{task_id}": row(PARTICIPANTS),
    "GET /tasks/{task_id}/artifacts/{sha256}": row(PARTICIPANTS),
    "GET /tasks/{task_id}/diff": row(PARTICIPANTS),
    "GET /project-settings": row(PARTICIPANTS, "?project=$project"),
    "PATCH /project-settings": row(
        USERS, {"project": "$project"}, {"project": "$project", "accept": "owner"}
    ),
    "GET /approvals": row(PARTICIPANTS, "", "?project=$project", "?task_id=$task_id"),
    "GET /approvals/{approval_id}": row(PARTICIPANTS),
    "POST /approvals/{approval_id}/always": row(USERS, {}),
    "GET /rules": row(USERS, "", "?project=$project"),
    "POST /rules": row(
        USERS,
        {"rule": {"effect": "deny", "command": "halt"}, "project": "$project"},
        {"rule": {"effect": "deny", "tool": "$provider_id.echo"}, "everywhere": True},
    ),
    "DELETE /rules/{rule_id}": row(USERS),
    "POST /rule-tests": row(USERS, {"command": "git push", "project": "$project"}),
    "GET /threads/{thread_id}": row(PARTICIPANTS),
    "GET /events/replay": row(PARTICIPANTS, "?limit=1000", "?task_id=$task_id"),
    "POST /events/{event_id}/redact": row(OWNER),
    "POST /prunings": row(OWNER, {"before": "2020-01-01T00:00:00Z"}),
    "GET /store-size": row(OWNER),
    "GET /work/{key}": row(PARTICIPANTS),
    "GET /lineage/{id}": row(PARTICIPANTS, *(f"${name}" for name in ANY_ID)),
    "GET /diagnosis/{id}": row(PARTICIPANTS, *(f"${name}" for name in ANY_ID)),
    "GET /search": row(PARTICIPANTS, "?q=$word", "?q=$word&project=$project"),
    "POST /participants": row(JOIN | USERS, NEW_AGENT),
    "GET /participants": row(PARTICIPANTS, "?status=all", "?project=$project", "?role=$role"),
    "GET /participants/{participant}": row(PARTICIPANTS),
    "PATCH /participants/{participant}": row(OWNER, {"roles": ["lead"]}),
    "POST /participants/{participant}/tokens": row(OWNER),
    "DELETE /participants/{participant}/tokens": row(OWNER),
    "POST /participants/{participant}/adopt": row(OWNER, {"into": "owner"}),
    "DELETE /participants/{participant}/taint": row(OWNER),
    "GET /me": row(PARTICIPANTS),
    "POST /me/console-links": row(USERS),
    "GET /me/phone": row(USERS),
    # No server is named, so none is called. tests/server/notifying has who may name one.
    "PUT /me/phone": row(PARTICIPANTS, {"server": "not a server"}),
    "DELETE /me/phone": row(USERS),
    "POST /window/signals": row(PARTICIPANTS, {"signal": "edit_planned", "paths": ["src/a.py"]}),
    "POST /window/news": row(PARTICIPANTS),
    "POST /window/wake": row(PARTICIPANTS),
    "POST /wakes/pause": row(USERS, {}, WHOM),
    "POST /wakes/resume": row(USERS, {}, WHOM),
    "PUT /away": row(USERS, {"away": False}),
    "GET /reservations": row(PARTICIPANTS),
    "GET /usage": row(PARTICIPANTS, "", "?participant_id=$participant", "?task_id=$task_id"),
    "GET /workers": row(PARTICIPANTS, "", "?task_id=$task_id"),
    "GET /workers/{worker_id}": row(PARTICIPANTS),
    "POST /workers/{worker_id}/stop": row(PARTICIPANTS),
    "DELETE /worker-grants": row(USERS),
    "POST /runners/tokens": row(USERS),
    "POST /runners/{runner_id}/orders": row({"runner"}, {"instance": "1", "places": 1}),
    "POST /runners/{runner_id}/workers/{worker_id}/token": row({"runner"}),
    "POST /runners/{runner_id}/workers/{worker_id}/reports": row(
        {"runner"}, {"kind": "exited", "run": 1}, {"kind": "activity", "run": 1}
    ),
    "POST /runners/{runner_id}/tasks/{task_id}/tidied": row({"runner"}, {}),
    "POST /runners/{runner_id}/changes/{task_id}/reports": row(
        {"runner"}, {"kind": "asking", "ticket": 1}
    ),
    "POST /runners/{runner_id}/resumptions": row({"runner"}, WHOM),
    "GET /hooks": row(PARTICIPANTS, "", "?author=$participant", "?project=$project"),
    "POST /hooks/preview": row(PARTICIPANTS, {"schedule": {"after_seconds": 60}}),
    "POST /hooks/apml": row(
        PARTICIPANTS,
        {"apml": APML, "task_id": "$task_id"},
        {"apml": "<unclosed", "task_id": "$task_id"},
        {"apml": APML, "thread_id": "$thread_id"},
    ),
    "GET /hooks/{hook_id}": row(PARTICIPANTS),
    "POST /signals/{name}": row(PARTICIPANTS, {}, {"project": "$project"}),
    "GET /budget": row(PARTICIPANTS, "", "?participant_id=$participant"),
    "POST /providers": row(OWNER, {"provider_id": "$provider_id"}),
    "GET /providers": row(PARTICIPANTS),
    "GET /providers/{provider_id}": row(PARTICIPANTS),
    "GET /providers/{provider_id}/tools": row(JOIN | PARTICIPANTS),
    "PATCH /providers/{provider_id}": row(OWNER, {"enabled": False}),
    "DELETE /providers/{provider_id}": row(OWNER),
    "POST /providers/{provider_id}/discover": row(OWNER),
    "POST /providers/{provider_id}/pin": row(OWNER, {}),
    "POST /providers/{provider_id}/token": row(OWNER),
    "DELETE /providers/{provider_id}/grants": row(OWNER),
    "POST /providers/{provider_id}/calls": row(PARTICIPANTS, {"tool": "echo"}),
    "POST /providers/{provider_id}/reads": row(PARTICIPANTS, {"method": "resources/list"}),
    "GET /providers/{provider_id}/messages": row(PARTICIPANTS, "?channel=c"),
    "POST /providers/{provider_id}/answers": row(
        PARTICIPANTS, {"channel": "c", "number": 1, "replies": {}}
    ),
    "POST /providers/{provider_id}/login": row(OWNER, {"redirect_uri": "http://127.0.0.1/"}),
    "POST /providers/{provider_id}/login/finish": row(OWNER, {"redirected_to": "/"}),
    "DELETE /providers/{provider_id}/login": row(OWNER),
    "GET /requests": row(PARTICIPANTS, "", "?caller=$participant"),
    "GET /requests/{request_id}": row(PARTICIPANTS | {"session"}),
    "POST /requests/{request_id}/cancel": row(PARTICIPANTS),
    "POST /sessions": row({"host"}, {}),
    "GET /sessions": row(PARTICIPANTS, "", "?provider_id=$provider_id"),
    "GET /sessions/{session_id}": row(PARTICIPANTS),
    "DELETE /sessions/{session_id}": row(PARTICIPANTS | {"session"}),
    "POST /sessions/{session_id}/requests": row({"session"}, {"kind": "X", "descriptor_hash": "0"}),
    "POST /sessions/{session_id}/chunks": row(
        {"session"}, {"request_id": "r", "seq": 0, "data": ""}
    ),
    "GET /evidence": row(OWNER, "", "?provider_id=$provider_id"),
    "GET /evidence/{evidence_id}": row(OWNER),
    "POST /evidence/{evidence_id}/release": row(OWNER),
    "DELETE /evidence/{evidence_id}": row(OWNER),
    "POST /invitations": row(OWNER, WHOM | {"again": True}),
    "POST /login": row(set(), {"code": "$word"}),
    "POST /logout": row(PARTICIPANTS, {"tokens": ["$token"]}),
    "GET /metrics": row(PARTICIPANTS),
    "GET /health": row(ANYONE),
    "GET /ready": row(ANYONE),
    "GET /openapi.json": row(ANYONE),
    "DELETE /runners/tokens": row(USERS),
    "POST /shutdown": row(OWNER),
}

# The console's pages and forms, each with the fields to send.
CONSOLE = {
    "GET ": [{}, {"project": "$project"}, {"agent": "$participant"}, {"kept": "$event_id"}],
    "GET /approvals/{approval_id}": [{}],
    "GET /digest": [{}, {"period": "week"}, {"kept": "0 2001-01-01T00:00:00Z"}],
    "GET /rules": [{}, {"project": "$project"}, {"command": "git push", "tried_in": "$project"}],
    "GET /checks": [{"project": "$project"}],
    "GET /board": [{}, {"project": "$project"}, {"agent": "$participant"}],
    "GET /tasks/{task_id}": [{}],
    "GET /tasks/{task_id}/artifacts/{sha256}": [{}],
    "GET /tasks/{task_id}/diff": [{}],
    "GET /workers": [{}, {"project": "$project"}],
    "GET /agents": [{}, {"project": "$project"}, {"closed": "yes"}],
    "GET /schedule": [{}, {"project": "$project"}, {"agent": "$participant"}],
    "GET /hooks/{hook_id}": [{}, {"preview": "yes", "at": "2027-01-09T09:00"}],
    "GET /providers/{provider_id}/pin": [{}],
    "GET /providers/{provider_id}/signed-in": [{}],
    "GET /providers": [{}, {"provider_id": "$provider_id"}],
    "GET /providers/{provider_id}": [{}],
    "GET /evidence/{evidence_id}": [{}],
    "GET /history": [
        {},
        {"sender": "$participant"},
        *({"q": f"${name}"} for name in ("word", *ANY_ID)),
    ],
    "GET /lineage": [{"id": f"${name}"} for name in ANY_ID],
    "POST /digest/seen": [{"through": "none"}],
    "POST /rules": [{"effect": "deny", "kind": "command", "command": "ls", "where": "$project"}],
    "POST /rules/proposed": [{"rules": '[{"effect": "deny", "edit": "a"}]', "where": "$project"}],
    "POST /rules/{rule_id}/remove": [{}],
    "POST /checks": [{"project": "$project", "checks": "true"}],
    "POST /approvals/{approval_id}/decide": [
        {"decision": each, "digest": "0" * 64} for each in ("approved", "always")
    ],
    "POST /approvals/{approval_id}/answer": [{"decision": "rejected", "digest": "0" * 64}],
    "POST /tasks/{task_id}/questions/{question}/answer": [TEXT],
    "POST /threads/{thread_id}/write": [TEXT],
    "POST /inbox/read": [{"shown": "$event_id"}],
    "POST /tasks": [
        TITLE | {"to": "$participant"},
        TITLE | {"to": "role:$role"},
        TITLE | {"to": "all", "project": "$project", "queue": "on"},
        TITLE | {"to": "new:codex", "project": "$project"},
        TITLE | {"to": "owner", "depends_on": "$task_id"},
    ],
    "POST /hooks/{hook_id}/move": [{"at": "2001-01-01T09:00:00Z"}],
    "POST /hooks/{hook_id}/cancel": [{}],
    "POST /tasks/{task_id}/reassign": [{"to": "new:codex"}],
    "POST /workers/{worker_id}/stop": [{}],
    "POST /tasks/{task_id}/cancel": [{}],
    "POST /tasks/{task_id}/drop-dependency": [{"dependency": "t-776"}],
    "POST /reminders": [{"text": "Tea"}],
    "POST /adopt": [{"agent": "$participant", "into": "$participant"}],
    "POST /wakes": [{"agent": "$participant"}, {"pause": "on"}],
    "POST /away": [{"away": "on"}],
    "POST /taint/clear": [{"agent": "$participant"}],
    "POST /evidence/{evidence_id}/release": [{}],
    "POST /evidence/{evidence_id}/purge": [{}],
    "POST /providers/{provider_id}/switch": [{}],
    "POST /providers/{provider_id}/grants/revoke": [{}],
    "POST /providers/{provider_id}/discover": [{}],
    "POST /providers/{provider_id}/pin": [{"found_hash": "0" * 64}],
    "POST /providers/{provider_id}/sign-in": [{}],
    "POST /providers/{provider_id}/signed-in": [{"query": "code=1"}],
    "POST /providers/{provider_id}/remove": [{}],
}

NOTHING = {
    "task_id": "t-777",
    "thread_id": "th-777",
    "approval_id": "a-777",
    "hook_id": "h-777",
    "rule_id": "r-777",
    "key": "t-777-777777",
    "request_id": "d-777",
    "evidence_id": "ev-777",
    "session_id": "s-777",
    "worker_id": "vvvvvv-w1",
    "runner_id": "uuuuuu",
    "event_id": "777777",
    "sha256": "0" * 64,
    "participant": "qqqqqq",
    "role": "wwwwww",
    "project": "xxxxxx",
    "provider_id": "yyyyyy",
    "word": "zzzzzz",
    "name": "built",
    "token": "itd_nothing",
}


def ask(broker, route, request, names, token):
    """The status and the text of the answer."""
    method, path = route.split()
    suffix, body = request
    target = Template(path.replace("{id}", "").replace("{", "${") + suffix).substitute(names)
    payload = None if body is None else Template(json.dumps(body)).substitute(names)
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with closing(http.client.HTTPConnection(broker.url.removeprefix("http://"))) as connection:
        connection.request(method, target, payload, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
