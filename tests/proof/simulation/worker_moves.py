"""Workers, and two runners that do and report whatever a real one could."""

from datetime import timedelta

from tests.proof.simulation.hook_moves import schedule
from tests.proof.simulation.moves import move
from tests.proof.simulation.stage import AGENTS, HUMANS, RUNNERS
from tests.proof.simulation.task_moves import HELD, on_a_task
from tests.support.gateway import PROJECT

CLIENTS = ["claude-code", "codex"]
CAUSES = ["limited"] * 3 + ["crashed"] * 3
CAUSES += ["stalled", "out_of_time", "cannot_start", "no_worktree", "config_differs"]


def new_worker(stage):
    clients = stage.pick([["codex"], ["codex", "claude-code"], ["any"]])
    return {"workers": clients, "project": stage.pick([PROJECT, PROJECT, None])}


def as_runner(stage, runner, path, body=None):
    return stage.http("runner", "POST", f"/runners/{runner}/{path}", body).json


def report(stage, runner, order, kind, **fields):
    body = {"kind": kind, "run": order["run"], **fields}
    for _ in range(1 + stage.chance(0.1)):  # as when the first answer was lost
        as_runner(stage, runner, f"workers/{order['worker_id']}/reports", body)


def any_commit(stage):
    return f"{stage.random.getrandbits(160):040x}"


def verdict(stage, task_id):
    """What a worker submits, if its task is a review."""
    if "reviews" not in stage.ledger.tasks.terms.get(task_id, ()):
        return {}
    return {"verdict": stage.pick(["approve", "approve", "changes"]), "text": "My findings."}


def outcome(stage):
    saved = {"commit": any_commit(stage), "changed_files": 1, "files": ["a"]}
    saved = stage.pick([saved, saved, None, {"unsaved": "a nested repository"}])
    return {"saved": saved, "last_words": stage.pick([None, "Hm."]), "seconds": stage.pick([1, 50])}


def orders_of(stage, runner, claims=()):
    said = {"instance": stage.instances[runner], "places": RUNNERS[runner], "clients": CLIENTS}
    return as_runner(stage, runner, "orders", said | {"claims": claims})


def check_in(stage, runner):
    """It mostly obeys. Gives the orders of the workers that were already at work."""
    found = orders_of(stage, runner)
    if claims := [each["task_id"] for each in found["offers"]]:
        found = orders_of(stage, runner, claims)
    at_work = []
    for order in found["orders"]:
        name, process = order["worker_id"], (stage.instances[runner], order["run"])
        if order["state"] == "starting":
            report(
                stage, runner, order, "prepared", folder=order["assignment"]["key"], base="b" * 40
            )
            stage.tokens[name] = as_runner(stage, runner, f"workers/{name}/token")["token"]
            report(stage, runner, order, "began", session=name)
            stage.processes[name] = process
        elif order["wanted"] and stage.processes.get(name) == process:
            at_work.append(order)
        elif stage.chance(0.7):
            report(stage, runner, order, "exited", cause="interrupted", **outcome(stage))
    for each in found["tidyings"]:
        path = f"tasks/{each['assignment']['task_id']}/tidied"
        as_runner(stage, runner, path, {"kept": stage.pick([None, "it has a huge file"])})
    return at_work


def intend(stage, order, kind, body=None, **envelope):
    """It is never sent again later, since a worker's token ends with its process."""
    intent = {"kind": kind, "body": body or {}, **envelope}
    return stage.http(order["worker_id"], "POST", "/intents", intent).json


def take_turn(stage, runner, order):
    name, about = order["worker_id"], {"task_id": order["assignment"]["task_id"]}
    intend(stage, order, "report_usage", {"input_tokens": stage.pick([10, 10, 10, 600])})
    deed = stage.pick(["submit"] * 3 + ["prompt", "prompt", "ask", "delegate", "leave", None, None])
    if deed == "prompt":
        asked = intend(stage, order, "request_permission", {"title": "?"})
        return report(stage, runner, order, "parked", approval_id=asked.get("approval_id"))
    if deed == "submit":
        intend(stage, order, "submit_result", verdict(stage, about["task_id"]), **about)
    elif deed == "ask":
        intend(stage, order, "ask_clarification", {"text": "Which?"}, **about)
    elif deed == "delegate":
        intend(stage, order, "request_task", {"title": "Help"}, to=new_worker(stage))
    elif deed == "leave" and stage.chance(0.4):
        intend(stage, order, "decline_task", {"failed": stage.chance(0.5)}, **about)
    if stage.chance(0.7) and (items := stage.http(name, "GET", f"/inbox/{name}").json.get("items")):
        stage.http(name, "POST", f"/inbox/{name}/ack", {"event_id": items[-1]["event_id"]})
    return report(stage, runner, order, "turn_ended", turn=order["turn"], **outcome(stage))


def fail(stage, runner, order):
    reset = (stage.broker.clock.now() + timedelta(seconds=stage.pick([20, 600]))).isoformat()
    cause = stage.pick(CAUSES)
    said = {"cause": cause, "reason": "it broke", "said": "Oops", "digest": stage.new_id()}
    said["resets_at"] = stage.pick([None, reset]) if cause == "limited" else None
    report(stage, runner, order, "exited", **said, **outcome(stage))


@move(2.5)
def request_worker(stage):
    body = {"title": "Work", "tokens": stage.pick([None, None, 500]), "here": stage.chance(0.1)}
    if stage.chance(0.15):
        body["depends_on"] = [task["task_id"] for task in stage.newest("tasks", limit=1)]
    stage.intend(stage.pick([*AGENTS, *HUMANS * 4]), "request_task", body, to=new_worker(stage))


@move(0.7)
@on_a_task("open", *HELD)
def hand_to_worker(stage, task, about):
    stage.intend(
        stage.actor([task["requester"], "owner"]), "reassign_task", to=new_worker(stage), **about
    )


@move(0.4)
def schedule_worker(stage):
    params = {"title": "Later", "to": new_worker(stage), "tokens": stage.pick([None, 500])}
    body = {"kind": "request_task", "params": params, "schedule": schedule(stage)}
    stage.intend(stage.actor(), "schedule_hook", body)


@move(7)
def run_workers(stage):
    runner = stage.pick(RUNNERS)
    check_in(stage, runner)
    for order in check_in(stage, runner):
        if stage.chance(0.25):
            fail(stage, runner, order)
        elif order["state"] == "working" and stage.chance(0.7):
            take_turn(stage, runner, order)


@move(0.8)
def disturb_worker(stage):
    if worker := stage.one_of("workers", state="active"):
        name = worker["worker_id"]
        method, path, body = stage.pick(
            [
                ("POST", f"/workers/{name}/stop", None),
                ("POST", f"/participants/{name}/adopt", {"into": stage.pick(AGENTS)}),
                ("DELETE", f"/participants/{name}/tokens", None),
                ("POST", "/wakes/pause", {"participant_id": name}),
            ]
        )
        stage.http("owner", method, path, body)


@move(0.4)
def replace_runner(stage):
    if stage.chance(0.5):
        stage.instances[stage.pick(RUNNERS)] = stage.new_id()
        return
    stage.http("owner", "DELETE", "/worker-grants")
    stage.http("owner", "DELETE", "/runners/tokens")
    stage.tokens["runner"] = stage.http("owner", "POST", "/runners/tokens").json["token"]
    stage.instances = {runner: stage.new_id() for runner in RUNNERS}


@move(0.6)
def window_stops(stage):
    name = stage.pick(AGENTS)
    stage.http(
        name, "POST", "/window/signals", {"signal": "turn_failed", "limited": stage.chance(0.5)}
    )
    resumed = {"participant_id": name, "exit_code": stage.pick([None, 0])}
    as_runner(stage, stage.pick(RUNNERS), "resumptions", resumed)
