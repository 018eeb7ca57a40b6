"""What people and agents do with tasks, approvals, inboxes and each other."""

from functools import wraps

from tests.proof.simulation.moves import move
from tests.proof.simulation.stage import AGENTS


def audience(stage):
    named = [{"participants": [name]} for name in AGENTS]
    selections = [{"broadcast": True}, {"roles": ["coder"]}, {"participants": ["bob", "cat"]}]
    return stage.pick([*named, *selections * 3])


def on_a_task(*statuses):
    """The move is given a task, most likely one in these states."""

    def wrap(play):
        @wraps(play)
        def played(stage):
            recent = stage.newest("tasks", limit=8, status="active")
            fitting = [task for task in recent if task["status"] in statuses]
            choices = fitting if fitting and stage.chance(0.85) else stage.newest("tasks", limit=4)
            if choices:
                task = stage.pick(choices)
                play(stage, task, {"task_id": task["task_id"]})

        return played

    return wrap


HELD = ("assigned", "in_progress", "blocked", "submitted")


@move(9)
def request_task(stage):
    body = {
        "title": "Work",
        "assignment": stage.pick(["first", "pick", "collaborative"]),
        "lease_seconds": stage.pick([None, None, 600]),
    }
    if stage.chance(0.25):
        body["depends_on"] = [task["task_id"] for task in stage.newest("tasks", limit=1)]
    to = audience(stage) if stage.chance(0.93) else {"roles": ["tester"], "queue": True}
    stage.intend(stage.actor(), "request_task", body, to=to)


@move(9)
@on_a_task("open")
def accept_first(stage, task, about):
    stage.intend(stage.actor(task["offered_to"]), "accept_task", **about)


@move(4)
@on_a_task(*HELD)
def accept_too(stage, task, about):
    stage.intend(stage.actor(task["offered_to"] or AGENTS), "accept_task", **about)


@move(1)
@on_a_task("open")
def decline(stage, task, about):
    stage.intend(stage.actor(task["offered_to"]), "decline_task", **about)


@move(2)
@on_a_task(*HELD)
def give_up(stage, task, about):
    body = {"failed": stage.chance(0.5)}
    stage.intend(stage.actor(task["assignees"]), "decline_task", body, **about)


@move(3)
@on_a_task(*HELD)
def ask(stage, task, about):
    body = {"text": "Which?", "blocking": stage.chance(0.8)}
    to = audience(stage) if stage.chance(0.3) else None
    stage.intend(stage.actor(task["assignees"]), "ask_clarification", body, to=to, **about)


@move(3)
@on_a_task("blocked")
def answer(stage, task, about):
    asked = [name for question in task["questions"] for name in question["to"]]
    stage.intend(stage.actor(asked), "answer_clarification", {"text": "That."}, **about)


@move(8)
@on_a_task(*HELD)
def work(stage, task, about):
    kind = stage.pick(["report_progress", "submit_result", "submit_result"])
    stage.intend(stage.actor(task["assignees"]), kind, **about)


@move(2)
@on_a_task(*HELD)
def ask_for_approval(stage, task, about):
    kind = stage.pick(["request_approval", "request_approval", "request_permission"])
    scope = about if kind == "request_approval" else {}
    stage.intend(stage.actor(task["assignees"]), kind, {"title": "?", "ttl_seconds": 600}, **scope)


@move(1)
@on_a_task(*HELD)
def offer_choices(stage, task, about):
    body = {"questions": [{"text": "Which?", "choices": ["This", "That"]}], "ttl_seconds": 600}
    scope = stage.pick([about, {}])
    body["is_dialog"] = not scope and stage.chance(0.5)
    stage.intend(stage.actor(task["assignees"]), "ask_question", body, **scope)


@move(2)
@on_a_task("open", *HELD)
def take_back(stage, task, about):
    actor = stage.actor([task["requester"]])
    if stage.chance(0.5):
        stage.intend(actor, "cancel_task", **about)
    else:
        stage.intend(actor, "reassign_task", to=audience(stage), **about)


@move(1)
def drop_dependency(stage):
    for task in stage.newest("tasks", status="open")[:5]:
        if task["depends_on"]:
            body, actor = {"dependency": task["depends_on"][0]}, stage.actor([task["requester"]])
            stage.intend(actor, "drop_dependency", body, task_id=task["task_id"])
            return


@move(1.5)
@on_a_task(*HELD)
def reserve_paths(stage, task, about):
    actor, body = stage.actor(task["assignees"]), {"paths": [stage.pick(["a/**", "a/b", "c"])]}
    if stage.chance(0.4):
        stage.intend(actor, "release_paths")
    else:
        stage.intend(actor, "reserve_paths", body, **stage.pick([about, {}]))


@move(17)
def decide(stage):
    if approval := stage.one_of("approvals", status="pending"):
        about = {"approval_id": approval["approval_id"]}
        body = {"decision": "approved" if stage.chance(0.75) else "rejected"}
        if approval["subject"] == "tool_call" and body["decision"] == "approved":
            body["grant"] = stage.pick([None, "session", "project"])
        elif approval["subject"] == "worker" and body["decision"] == "approved":
            body["grant"] = stage.pick([None, None, None, "project"])
        elif approval["subject"] == "question" and body["decision"] == "approved":
            body["answers"] = [["This"]]
        if approval["subject"] in ("request", "permission") and stage.chance(0.4):
            stage.intend(stage.actor([approval["requester"]]), "cancel_approval", **about)
        else:
            stage.intend(stage.actor(approval["approvers"]), "respond_approval", body, **about)


@move(1.5)
def chat(stage):
    actor = stage.actor()
    sent = stage.intend(actor, "send_message", {"text": "Hi"}, to=audience(stage))
    if sent.status == 201 and stage.chance(0.5):
        stage.intend(actor, "end_thread", thread_id=sent.json["thread_id"])


@move(4)
def read_inbox(stage):
    name = stage.pick(AGENTS)
    if items := stage.http(name, "GET", f"/inbox/{name}?limit=1000").json["items"]:
        stage.http(name, "POST", f"/inbox/{name}/ack", {"event_id": items[-1]["event_id"]})
    stage.intend(name, "report_usage", {"input_tokens": stage.pick([100, 9000])})


@move(2)
def end_turn(stage):
    """Its window is nudged if it has news, and then something becomes of that."""
    name = stage.pick(AGENTS)
    then = [
        {"signal": "session_started", "context_cleared": True, "branch": stage.new_id()},
        {"signal": "turn_started", "by_human": True},
        {"signal": "wake_failed"},
        {"signal": "session_ended"},
    ]
    for body in ({"signal": "turn_ended"}, stage.pick(then)):
        stage.http(name, "POST", "/window/signals", body)


@move(0.4)
def rest_with_offers_left(stage):
    name = stage.pick(AGENTS)
    to = {"participants": [name]}
    offers = [stage.intend("owner", "request_task", {"title": "Work"}, to=to) for _ in range(2)]
    stage.http(name, "POST", "/window/signals", {"signal": "turn_started", "by_human": True})
    stage.http(name, "POST", f"/inbox/{name}/ack", {"event_id": offers[-1].json["event_id"]})
    for kind in ("accept_task", "submit_result"):
        stage.intend(name, kind, task_id=offers[0].json["task_id"])
    stage.settle()
    stage.http(name, "POST", f"/inbox/{name}/ack", {"event_id": stage.ledger.events[-1].event_id})
    stage.http(name, "POST", "/window/signals", {"signal": "turn_ended"})


@move(0.4)
def replace_token(stage):
    name = stage.pick(AGENTS)
    stage.http("owner", "DELETE", f"/participants/{name}/tokens")
    stage.tokens[name] = stage.http("owner", "POST", f"/participants/{name}/tokens").json["token"]


@move(0.3)
def guest_comes_and_goes(stage):
    name = f"guest-{stage.new_id()}"
    invited = stage.http("owner", "POST", "/invitations", {"participant_id": name})
    token = stage.http("owner", "POST", "/login", {"code": invited.json["code"]}).json["token"]
    stage.tokens[name] = token
    intent = {"kind": "request_task", "body": {"title": "From afar"}, "to": audience(stage)}
    stage.http(name, "POST", "/intents", intent)
    stage.http(name, "POST", "/logout", {"tokens": [token]})


@move(0.8)
def adopt(stage):
    path = f"/participants/{stage.pick(AGENTS)}/adopt"
    stage.http("owner", "POST", path, {"into": stage.pick(AGENTS)})


@move(0.7)
def change_roles(stage):
    roles = ["coder", *stage.pick([[], ["tester"], ["approver"], ["lead"]])]
    stage.http("owner", "PATCH", f"/participants/{stage.pick(AGENTS)}", {"roles": roles})


@move(0.7)
def supervise(stage):
    verb = stage.pick(["pause", "resume", "resume"])
    whose = {"participant_id": stage.pick([None, *AGENTS])}
    stage.http("owner", "POST", f"/wakes/{verb}", whose)
    stage.http("owner", "PUT", "/away", {"away": stage.chance(0.5)})
