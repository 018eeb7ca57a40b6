"""An optional argument that a model has filled in with nothing is the same as one left out."""

import pytest

from intentd.bridge.server import TOOLS

BLANKS = ["", " ", 0, 0.0, [], [""], {}, None, "by type"]
BY_TYPE = {"string": "", "number": 0, "integer": 0, "array": [], "boolean": None}


def filled_in(schema, given, blank):
    """Every property at every depth, as a model that must send them all does."""
    filled = {}
    for name, wanted in schema.get("properties", {}).items():
        kind = wanted.get("type")
        if "properties" in wanted and (name in given or blank == "by type"):
            filled[name] = filled_in(wanted, given.get(name, {}), blank)
        elif name in given:
            filled[name] = given[name]
        elif blank == "by type":
            filled[name] = BY_TYPE.get(kind, {})
        elif not (kind == "boolean" and blank == 0):  # that says false
            filled[name] = blank
    return filled


def test_in_every_tool(broker, bob, ann):
    for number, blank in enumerate(BLANKS, start=1):

        def call(tool, /, blank=blank, **given):
            return bob(tool, **filled_in(TOOLS[tool].schema(), given, blank))

        call("request_task", title="Fix it", to=["ann"])
        task = ann.task(f"t-{number}")
        assert (task.status, task.assignment, task.depends_on) == ("open", "first", ())
        ann.accept_task(task.task_id)
        ann.ask_clarification(task.task_id, "Which?")
        assert "Which?" in call("inbox")
        call("answer", task_id=task.task_id, text="That one")
        assert not ann.task(task.task_id).questions
        call("ask", task_id=task.task_id, text="When?")
        call("send_message", to=["ann"], text="Hello")
        assert "Fix it" in call("show", id=task.task_id)
        call("update_task", task_id=task.task_id, action="cancel")
        assert "awaits owner" in call("approval", action="request", title="Deploy")
        call("paths", action="reserve", paths=["src/**"])
        call("paths", action="release")
        assert not broker.owner.reservations().items
        remind = {"target": "ann", "subject": "Look"}
        said = call("hook", kind="remind", params=remind, schedule={"after_seconds": 600})
        assert f"h-{number} is" in said
        call("hook", action="reschedule", hook_id=f"h-{number}", schedule={"after_seconds": 900})
        call("hook", action="cancel", hook_id=f"h-{number}")


def test_a_zero_or_a_false_that_means_something_keeps_its_meaning(bob, ann):
    ann.request_task("Fix it", to="bob")
    bob("update_task", task_id="t-1", action="accept")
    bob("update_task", task_id="t-1", action="progress", percent=40)

    bob("update_task", task_id="t-1", action="progress", percent=0)
    bob("ask", task_id="t-1", text="0", blocking=False)

    task = ann.task("t-1")
    assert (task.percent, task.status, task.questions[0].text) == (0, "in_progress", "0")


def test_an_outside_tools_arguments_stay_whole():
    from intentd.bridge.tool import as_meant

    arguments = {"limit": 0, "query": "", "tags": [""], "page": None, "options": {"deep": False}}
    params = {"provider": "web", "tool": "find", "arguments": arguments}

    meant = as_meant({"params": params | {"prompt": ""}}, TOOLS["hook"].schema())

    assert meant == {"params": params}


@pytest.mark.parametrize("given", [{"title": ""}, {"title": "Fix it", "lease_seconds": -1}])
def test_what_is_wrong_is_still_refused(bob, ann, given):
    assert list(given)[-1] in bob.refused("request_task", to=["ann"], **given)
