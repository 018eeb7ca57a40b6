import pytest

from intentd.client import Audience
from tests.subjects.workers.conftest import owner, runner  # noqa: F401


class Road:
    """A project with a check, whose owner hands tasks to Claude Code."""

    def __init__(self, person, its_runner):
        self.owner, self.runner, self._edits = person, its_runner, 0
        self.set(checks=["make test"])

    def set(self, **settings):
        return self.owner.set_project("app", **settings)

    def request(self, by=None, **options):
        to = Audience(workers=("claude-code",), project="app")
        return (by or self.owner).request_task("Work", to=to, **options).task_id

    def submit(self):
        """The one worker that can start does so, submits new edits, and exits."""
        [self.worker] = self.runner.obey()
        self._edits += 1
        self.worker.submit(files=[f"edit-{self._edits}.py"])
        self.runner.obey()
        return self.runner.step(self.worker.task_id)

    def through_checks(self, *flags, **options):
        task_id = self.request(**options)
        self.submit().inspect(*flags).check()
        return task_id

    def change(self, task_id="t-1"):
        return self.owner.task(task_id).change

    def decide(self, task_id="t-1", decision="approved", text=None, by=None):
        (by or self.owner).respond_approval(self.change(task_id).approval_id, decision, text)

    def review(self, verdict, text="My findings."):
        [reviewer] = self.runner.obey()
        reviewer.agent.submit_result(reviewer.task_id, text, verdict=verdict)
        reviewer.end_turn()
        reviewer.exit("ordered")
        return reviewer


@pytest.fixture
def road(owner, runner):  # noqa: F811
    return Road(owner, runner)
