"""Projects' settings, windows' commits, and runners that check and land changes on a target."""

from hashlib import sha1

from intentd.client import every
from tests.proof.simulation.ledger import STRANDED, require
from tests.proof.simulation.moves import move
from tests.proof.simulation.stage import AGENTS, RUNNERS
from tests.proof.simulation.task_moves import HELD, decide, on_a_task
from tests.proof.simulation.worker_moves import (
    CLIENTS,
    any_commit,
    as_runner,
    check_in,
    intend,
    orders_of,
    report,
    verdict,
)
from tests.support.gateway import PROJECT

_MOST_ROUNDS = 60


def named(*parts):
    return sha1(repr(parts).encode()).hexdigest()


class Work:
    """One step. With `mishaps` at 0 all goes well."""

    def __init__(self, stage, runner, step, mishaps):
        self.stage, self.runner, self.step, self.mishaps = stage, runner, step, mishaps
        self.task_id, self.book = step["task_id"], stage.ledger.changes

    def goes_wrong(self, probability):
        return self.stage.chance(probability * self.mishaps)

    def say(self, kind, **fields):
        """Whether the same step still stands."""
        body = {"kind": kind, "ticket": self.step["ticket"], **fields}
        for _ in range(1 + self.goes_wrong(0.1)):  # as when the first answer was lost
            reply = as_runner(self.stage, self.runner, f"changes/{self.task_id}/reports", body)
        now = reply.get("step") or {}
        stands = all(now.get(name) == self.step[name] for name in ("ticket", "action"))
        self.step = now if stands else self.step
        return stands

    def do(self):
        step, tip = self.step, self.stage.tips.get(self.step["project"], "0" * 40)
        tree = named(tip, step["commit"])
        if not self.say("asking"):
            return
        if (attempt := self.step["attempt"]) and self.book.landed.get(self.task_id) == attempt:
            self.say("landed", commit=attempt)
        elif step["action"] == "settle":
            self.say("not_landed", commit=attempt)
        elif self.goes_wrong(0.12):
            self.say("held", text=self.stage.pick(["A rebase is under way.", "a.py is yours."]))
        elif self.goes_wrong(0.06):
            self.say("faulted", fault="conflict", text="In a.py.")
        elif step["action"] == "check":
            if self.inspect(tip, tree) and not self.goes_wrong(0.1):
                self.check(tree)
        elif tree == self.step["passed_tree"] or self.goes_wrong(0.2) or self.check(tree):
            self.land(tip, tree)

    def inspect(self, tip, tree):
        seen = {"target": "main", "onto": tip, "candidate": tree, "tree": tree, "diff": "+pass"}
        seen |= {"changed_files": 1, "added": 1, "removed": 0}
        seen["flags"] = ["protected"] if self.step["settings"]["protect"] else []
        return self.say("inspected", inspection=seen)

    def check(self, tree):
        settings, digest = self.step["settings"], named(self.step["commit"])
        if settings["setup"] and digest not in self.step["networked"] and self.goes_wrong(0.4):
            return self.say("needs_network", digest=digest, text="No route to host.")
        results = [{"command": each, "exit_code": 0} for each in settings["checks"]]
        if results and self.goes_wrong(0.25):
            results = [results[0] | {"exit_code": 1, "output": "It failed."}]
        else:
            self.book.passed.add((tree, settings["setup"], tuple(settings["checks"])))
        clients = CLIENTS[: 1 if self.goes_wrong(0.15) else None]
        return self.say("checked", tree=tree, checks=results, clients=clients)

    def land(self, tip, tree):
        step, commit = self.step, named(tip, tree)
        if not self.say("landing", tree=tree, commit=commit):
            return
        self.stage.settle()
        self.book.judge_leave(self.task_id, step["project"], step["commit"], tree)
        if self.goes_wrong(0.3):  # it crashes before it moves the branch
            return
        self.book.landed[self.task_id] = self.stage.tips[step["project"]] = commit
        if not self.goes_wrong(0.3):  # or after
            self.say("landed", commit=commit)


def take_steps(stage, runner, mishaps=1):
    """It now and then does a step that it was given long ago."""
    steps = orders_of(stage, runner)["steps"]
    late, stage.old_steps[runner] = stage.old_steps.get(runner, []), steps
    for step in late if stage.chance(0.1 * mishaps) else steps:
        if not stage.chance(0.2 * mishaps):
            Work(stage, runner, step, mishaps).do()


@move(7)
def run_changes(stage):
    for runner in stage.random.sample(list(RUNNERS), len(RUNNERS)):
        take_steps(stage, runner)


@move(2)
def set_project(stage):
    choices = {
        "checks": [["test"], ["test"], ["lint", "test"], []],
        "setup": ["install", "install", None],
        "review": ["none", "other", "other", "codex"],
        "auto": [True, True, False],
        "protect": [[], [], ["a.py"]],
    }
    body = {name: stage.pick(each) for name, each in choices.items() if stage.chance(0.5)}
    stage.http("owner", "PATCH", "/project-settings", body | {"project": PROJECT})


@move(4)
@on_a_task(*HELD)
def submit_commit(stage, task, about):
    if windows := [name for name in task["assignees"] if name in AGENTS]:
        stage.intend(stage.pick(windows), "submit_result", {"commit": any_commit(stage)}, **about)


@move(1.5)
def window_makes_change(stage):
    name = stage.pick(["ann", "bob", "cat"])
    body = {"title": "Work", "assignment": stage.pick(["first", "collaborative"])}
    to = {"roles": ["coder"], "project": PROJECT}
    asked = stage.intend(stage.pick(["owner", "owner", "ann"]), "request_task", body, to=to)
    if task_id := asked.json.get("task_id"):
        stage.intend(name, "accept_task", task_id=task_id)
        stage.intend(name, "submit_result", {"commit": any_commit(stage)}, task_id=task_id)


@move(0.4)
def settings_change_before_landing(stage):
    window_makes_change(stage)
    take_steps(stage, stage.pick(RUNNERS), mishaps=0)
    decide(stage)
    set_project(stage)
    run_changes(stage)


@move(0.7)
def user_commits(stage):
    stage.tips[PROJECT] = any_commit(stage)


@move(1.5)
def disturb_change(stage):
    """What may befall any task, aimed at a change on its way or at its review."""
    if not (on_way := stage.ledger.changes.on_way):
        return
    task_id = stage.pick(on_way)
    change = stage.http("owner", "GET", f"/tasks/{task_id}").json["change"]
    about = {"task_id": stage.pick([task_id, change["review_task"] or task_id])}
    author, deed = on_way[task_id].author, stage.random.randrange(8)
    for path in (f"/diagnosis/{task_id}", f"/lineage/{task_id}", f"/tasks/{task_id}/diff"):
        stage.http("owner", "GET", path)
    if deed == 0:
        stage.intend("owner", "cancel_task", **about)
    elif deed == 1:
        stage.intend("owner", "reassign_task", to={"workers": [stage.pick(CLIENTS)]}, **about)
    elif deed == 2:
        stage.http("owner", "POST", f"/participants/{author}/adopt", {"into": stage.pick(AGENTS)})
    elif deed == 3:
        stage.intend("owner", "send_message", {"text": "And this."}, to={"participants": [author]})
    elif deed == 4:
        own = [each for each in stage.ledger.events if each.task_id == task_id]
        stage.http("owner", "POST", f"/events/{stage.pick(own[-6:]).event_id}/redact")
    elif deed == 5 and author in AGENTS and change["approval_id"]:
        stage.intend(author, "cancel_approval", approval_id=change["approval_id"])
    elif deed == 6 and author in AGENTS:
        stage.intend(author, "submit_result", {"commit": any_commit(stage)}, task_id=task_id)
    elif (other := stage.pick(AGENTS)) != author:
        stage.intend(other, "accept_task", task_id=task_id)
        stage.intend(other, "submit_result", task_id=task_id)


def finish_changes(stage):
    """People and runners do all that they are asked, so each change on its way must arrive."""
    book, owner = stage.ledger.changes, stage.broker.client(stage.broker.owner.token)
    left = {(task_id, each.event_id) for task_id, each in book.on_way.items()}
    for whose in {None, *(each.facts.get("participant_id") for each in _pauses(stage))}:
        stage.http("owner", "POST", "/wakes/resume", {"participant_id": whose})
    for _ in range(_MOST_ROUNDS):
        before = len(stage.ledger.events)
        left &= {(task_id, each.event_id) for task_id, each in book.on_way.items()}
        if not left:
            break
        _do_as_asked(stage, owner)
        stage.settle()
        if len(stage.ledger.events) == before:  # a limit or the day's cap may be in the way
            stage.broker.sleep(86_400)
            stage.settle()
    why = [stage.http("owner", "GET", f"/diagnosis/{task_id}").json for task_id, _ in left]
    require(not left, STRANDED, why)
    for runner in RUNNERS:
        take_steps(stage, runner, mishaps=0)
    stage.settle()
    book.check_settled()


def _pauses(stage):
    return (each for each in stage.ledger.events if each.kind == "wakes_paused")


def _do_as_asked(stage, owner):
    for each in list(every(owner.approvals, status="pending")):
        if each.subject in ("result", "change", "worker", "permission"):
            body = {"decision": "approved"}
            stage.intend("owner", "respond_approval", body, approval_id=each.approval_id)
    for task in list(every(owner.tasks, status="blocked")):
        stage.intend("owner", "answer_clarification", {"text": "That."}, task_id=task.task_id)
    for runner in RUNNERS:
        for order in check_in(stage, runner):
            if order["state"] == "working":
                task_id = order["assignment"]["task_id"]
                if task_id not in stage.ledger.changes.on_way:
                    intend(stage, order, "submit_result", verdict(stage, task_id), task_id=task_id)
                name = order["worker_id"]
                if items := stage.http(name, "GET", f"/inbox/{name}").json.get("items"):
                    last = {"event_id": items[-1]["event_id"]}
                    stage.http(name, "POST", f"/inbox/{name}/ack", last)
                report(stage, runner, order, "turn_ended", turn=order["turn"])
        take_steps(stage, runner, mishaps=0)
