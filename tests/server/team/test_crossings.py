"""Ways over a confinement's wall that lead through someone or something inside it."""

import pytest

from intentd.client import Audience
from intentd.protocol.intents import ReportProgress
from tests.scanning.samples import POISON
from tests.server.team.people import invited
from tests.support.gateway import Bench
from tests.support.observing import unread_kinds
from tests.support.refusals import refused


@pytest.fixture
def dana(broker):
    return invited(broker, "dana", projects=["app"], roles=["approver"]).client


@pytest.fixture(params=["a guest from her project", "a person of both projects"])
def go_between(request, broker):
    """Someone whom Dana may meet, and who holds t-1 in the project `shop`."""
    if request.param.startswith("a guest"):
        holder = broker.join("ann", project="app")
    else:
        holder = invited(broker, "erin", projects=["app", "shop"]).client
    holder.accept_task(
        broker.join("bob", project="shop").request_task("hush", to=holder.name).task_id
    )
    return holder


def test_an_approval_on_another_projects_task_passes_her_by(dana, go_between):
    assert go_between.request_approval("May I?", task_id="t-1").recipients == ("owner",)
    with refused("not_found"):
        dana.task("t-1")


def test_only_a_human_of_no_project_brings_her_into_another_projects_work(broker, dana, go_between):
    for attempt in (
        lambda: go_between.ask_clarification("t-1", "Well?", to="dana"),
        lambda: go_between.send_message("Psst", task_id="t-1", to="dana"),
        lambda: go_between.send(ReportProgress(text="Psst"), task_id="t-1", to="dana"),
        lambda: go_between.request_approval("May I?", task_id="t-1", to="dana"),
        lambda: go_between.request_task("Do", to=Audience(participants=("dana",), project="shop")),
    ):
        with refused("not_permitted"):
            attempt()
    assert unread_kinds(dana) == []

    broker.owner.send_message("Have a look", task_id="t-1", to="dana")
    assert go_between.ask_clarification("t-1", "Well?", to="dana").recipients == ("dana",)


def test_nor_is_another_projects_task_reassigned_to_her_but_by_the_owner(broker, dana):
    erin = invited(broker, "erin", projects=["app", "shop"]).client
    broker.join("bob", project="shop")
    task = erin.request_task("hush", to="bob").task_id
    with refused("not_permitted"):
        erin.reassign_task(task, to="dana")
    broker.owner.reassign_task(task, to="dana")
    assert dana.task(task).title == "hush"


def test_she_decides_nothing_that_would_act_with_the_owners_rights(broker, tmp_path):
    bench = Bench(broker, tmp_path)
    dana = invited(broker, "dana", projects=["shop"], roles=["approver"]).client
    invited(broker, "builder", kind="agent", projects=["shop"], roles=["approver"])
    invited(broker, "erin", roles=["approver"])
    bench.server()
    alice, later = bench.alice, {"after_seconds": 600}
    held = alice.call_tool("tools", "echo", {"text": POISON}).evidence_id
    asked = {
        "call": alice.call_tool("tools", "send"),
        "hook": alice.schedule_hook("call_tool", {"provider": "tools", "tool": "send"}, later),
        "prompt": alice.request_permission("Run it?"),
        "request": alice.request_approval("May I?"),
    }
    assert {
        name: broker.owner.approval(each.approval_id).approvers for name, each in asked.items()
    } == {
        "call": ("erin", "owner"),
        "hook": ("erin", "owner"),
        "prompt": ("owner",),
        "request": ("builder", "dana", "erin", "owner"),
    }
    for attempt in (dana.evidence, dana.release_evidence, dana.purge_evidence):
        with refused("not_found"):
            attempt(held)
