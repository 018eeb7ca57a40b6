"""A runner with no processes and no git, for a story or a hosted broker. The test plays the agents.

    runner = ScriptedRunner(story)
    task = story.owner.request_task("Work", to="new:codex").task_id
    [codex] = runner.obey()                     # those whose processes have just begun
    codex.agent.submit_result(task)             # `agent` is the worker's own client
    codex.end_turn("Done.", files=["a.py"])
    runner.obey()                               # which ends the process, as it is no longer wanted

Each report is one step of a story.
"""

import asyncio
from hashlib import sha1

from intentd.client.runner import RunnerClient
from intentd.kernel.identity import RunnerOf
from intentd.kernel.records import Participant
from intentd.protocol import changes
from intentd.protocol import workers as wire
from tests.support.story import Story, handling

BASE = "b" * 40


class ScriptedRunner:
    """It is the owner's, or else that of the client `person`."""

    def __init__(self, place, person=None, *, name="laptop", places=3, clients=None):
        self.place, self.places, self.instance = place, places, "first"
        self.clients = ("claude-code", "codex") if clients is None else clients
        person = person or place.owner
        if isinstance(place, Story):
            self.broker = _InStory(place, person.name, name)
        else:
            self.broker = _Hosted(place, person.issue_runner_token(), name)
        self.processes, self._offered = {}, []

    def check_in(self, claims=None):
        """Unless `claims` are given, it claims all that is on offer."""
        if claims is None:
            claims = self._offered = [each.task_id for each in self.check_in(self._offered).offers]
        said = wire.CheckIn(
            instance=self.instance, places=self.places, clients=self.clients, claims=tuple(claims)
        )
        return self.broker.check_in(said, 0)

    def obey(self):
        """End the processes that are not wanted, and begin those that are. Gives the new ones."""
        begun = []
        while due := [each for each in self.check_in().orders if self._is_due(each)]:
            for order in due:
                process = self.processes.setdefault(order.worker_id, Process(self, order))
                if order.wanted and order.state == "starting":
                    begun.append(process.begin())
                else:
                    process.exit("interrupted")
        return begun

    def _is_due(self, order):
        if process := self.processes.get(order.worker_id):
            process.order = order
        return process is None or not order.wanted

    def restart(self):
        """Its processes die with it, and it reports nothing."""
        self.instance, self.processes = f"after {self.instance}", {}

    def tidy(self, **said):
        """Report on the worktree of each completed task, and give their ids."""
        task_ids = [each.assignment.task_id for each in self.check_in(()).tidyings]
        for task_id in task_ids:
            self.broker.report_tidied(task_id, wire.Tidied(**said))
        return task_ids

    def step(self, task_id):
        """What it is to do for that task's change, if anything."""
        steps = (each for each in self.check_in(()).steps if each.task_id == task_id)
        return next((Work(self, each) for each in steps), None)


class Work:
    """One step of a change. The target is at `tip`, and each tree is named after what it has."""

    def __init__(self, runner, step):
        self._runner, self.step, self.task_id = runner, step, step.task_id

    def tree(self, tip=BASE):
        return sha1(f"{tip} {self.step.commit}".encode()).hexdigest()

    def inspect(self, *flags, tip=BASE, diff="diff --git a/a.py b/a.py\n@@ -0,0 +1 @@\n+pass\n"):
        added = diff.count("\n+")
        seen = changes.Inspection(
            target="main",
            onto=tip,
            candidate=self.tree(tip),
            tree=self.tree(tip),
            changed_files=1,
            added=added,
            removed=0,
            flags=flags,
            files=(changes.ChangedFile(path="a.py", status="added", added=added, flags=flags[:1]),),
            diff=diff,
        )
        return self.report("inspected", inspection=seen)

    def check(self, exit_code=0, *, tip=BASE, output="The output."):
        commands = self.step.settings.checks[: 1 if exit_code else None]
        checks = [
            changes.CheckResult(command=c, exit_code=exit_code, output=output) for c in commands
        ]
        return self.report(
            "checked", tree=self.tree(tip), checks=checks, clients=self._runner.clients
        )

    def begin_landing(self, *, tip=BASE):
        self.commit = sha1(self.tree(tip).encode()).hexdigest()
        return self.report("landing", tree=self.tree(tip), commit=self.commit)

    def land(self, *, tip=BASE, branch=None):
        return self.begin_landing(tip=tip).report("landed", commit=self.commit, branch=branch)

    def report(self, kind, **fields):
        said = changes.StepReport(kind=kind, ticket=self.step.ticket, **fields)
        self.step = self._runner.broker.report_step(self.task_id, said) or self.step
        return self


class Process:
    """One run of one worker. `order` is the last that the broker gave for it."""

    def __init__(self, runner, order):
        self._runner, self.order, self.agent = runner, order, None
        self.name, self.task_id = order.worker_id, order.assignment.task_id

    def begin(self):
        runner, assignment = self._runner, self.order.assignment
        self.report("prepared", folder=f"/worktrees/{assignment.key}", base=BASE, target="main")
        self.token = runner.broker.worker_token(self.name)
        self.agent = runner.place.client(self.token)
        self.report("began", session=self.order.session or f"session-of-{self.name}")
        return self

    def end_turn(self, last_words=None, *, files=(), **fields):
        """The agent has read its inbox in that turn."""
        if items := self.agent.inbox().items:
            self.agent.ack(items[-1].event_id)
        fields.setdefault("saved", saved(files))
        self.report("turn_ended", turn=self.order.turn, last_words=last_words, **fields)

    def submit(self, text="Done.", **turn):
        """It submits and ends its turn. Gives the reply to the submission."""
        reply = self.agent.submit_result(self.task_id, text)
        self.end_turn(text, **turn)
        return reply

    def hand_in(self, **turn):
        """It submits and exits, and any change passes its checks. Gives the approval's id."""
        self.submit(**turn)
        self.exit("ordered")
        if work := self._runner.step(self.task_id):
            work.inspect().check()
        return self._runner.place.owner.task(self.task_id).submissions[-1].approval_id

    def prompt(self, title="Run make"):
        """It stops at a permission prompt. Gives the approval's id."""
        approval_id = self.agent.request_permission(title).approval_id
        self.report("parked", approval_id=approval_id)
        return approval_id

    def exit(self, cause, *, files=(), **fields):
        self._runner.processes.pop(self.name, None)
        fields.setdefault("saved", saved(files))
        self.report("exited", cause=cause, **fields)

    def report(self, kind, **fields):
        said = wire.Report(kind=kind, run=self.order.run, **fields)
        self.order = self._runner.broker.report(self.name, said) or self.order


def saved(files):
    """A snapshot in which these files have changed."""
    commit = sha1(repr(files).encode()).hexdigest()
    return wire.Saved(commit=commit, changed_files=len(files), files=files) if files else None


class _InStory(RunnerClient):
    def __init__(self, story, person, runner_id):
        self._story, self._person = story, person
        self.runner_id, self._root = runner_id, f"/runners/{runner_id}"

    def _call(self, method, path, reply, *, body=None, query=None, **_):
        story = self._story
        story.events = []
        caller = RunnerOf(story.record(Participant, self._person))
        return asyncio.run(handling(story, caller, method, path, body, query))


class _Hosted(RunnerClient):
    def __init__(self, broker, token, runner_id):
        self.token, self._call = token, broker.client(token)._call
        self.runner_id, self._root = runner_id, f"/runners/{runner_id}"
