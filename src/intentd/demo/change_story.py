"""The first story: a task becomes a checked and landed change, in a throwaway repository."""

from collections.abc import Callable
from pathlib import Path

from intentd.client import ClientError
from intentd.client.project import project_of
from intentd.demo.stage import Stage
from intentd.process import build_sandbox
from intentd.protocol import views
from intentd.repositories.git import GitError, Repository

_PATIENCE_SECONDS = 120
_CHECK = "for test in tests/*.sh; do sh $test || exit; done"
_FILES = {
    "greet.sh": 'echo "Hello, world!"\n',
    "tests/world.sh": 'test "$(sh greet.sh)" = "Hello, world!" || { sh greet.sh; exit 1; }\n',
}
_CONFIG = {"user.name": "Demo", "user.email": "demo@example.com", "commit.gpgsign": "false"}


def _new_repository(folder: Path) -> Repository:
    for name, text in _FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    repository = Repository(folder / ".git")
    repository.run("init", "--quiet", "--initial-branch=main", tree=folder, filters=True)
    repository.require_version()
    for setting in _CONFIG.items():
        repository.run("config", *setting)
    repository.run("add", "--force", ".", tree=folder)
    repository.run("commit", "--quiet", "--message", "Greet the world", tree=folder)
    return repository


def a_change(stage: Stage) -> None:
    folder, owner = stage.home.path.with_name("greeter"), stage.owner
    try:
        repository = _new_repository(folder)
    except GitError as error:
        stage.say(f"The story of a landed change is left out: {error}.")
        return
    project, has_sandbox = str(project_of(folder, stage.home)), build_sandbox.fault() is None
    where = "in a sandbox" if has_sandbox else "unsandboxed, as there is no sandbox here"
    stage.say(f"You name the project's check, which runs {where}, and hand over a task.")
    owner.set_project(project, checks=[_CHECK], review="other", sandbox=has_sandbox)
    owner.folder = folder

    def reach(test: Callable[[views.Task], object]) -> views.Task:
        if not test(
            task := owner.await_task(task_id, _PATIENCE_SECONDS, lambda it: bool(test(it)))
        ):
            raise ClientError(f"The demo went wrong: {task_id} has stopped at {task.change}.")
        return task

    task_id = str(owner.request_task("Greet people by name", to="new:writer").task_id)
    reach(lambda task: task.change and (task.change.round > 1 or task.change.stage == "returned"))
    stage.catch_up(through="change_returned")
    stage.remark("Its claim was false, so the change went back. Nobody had to be asked.")
    card = reach(lambda task: task.change and task.change.approval_id).change
    assert card and card.approval_id
    stage.say("It passes now, and another client has reviewed it. You get one card.")
    stage.show_approval(card.approval_id)
    owner.respond_approval(card.approval_id, "approved")
    reach(lambda task: task.status == "completed" and task.worker and not task.worker.folder)
    last = repository.text("log", "-1", "--no-show-signature", "--format=%h %s")
    stage.say(f"main now ends in one green commit: {last}")
