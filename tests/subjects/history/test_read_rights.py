import json

import pytest

from tests.support.refusals import problem_code, refused

SECRET = "plans-of-app"
LISTS = ("/tasks", "/approvals", "/participants", "/events/replay", "/status")
NARROWED = ("/tasks?project=app", "/tasks?assignee=bob", "/approvals?requester=bob")


@pytest.fixture
def work(ann, bob):
    task = ann.request_task(SECRET, to="bob").task_id
    bob.accept_task(task)
    bob.ask_clarification(task, SECRET)
    return bob.request_approval(SECRET, task_id=task)


def paths_of(work):
    ids = (work.task_id, work.thread_id, work.approval_id, work.event_id)
    return [
        f"/tasks/{work.task_id}",
        f"/threads/{work.thread_id}",
        f"/approvals/{work.approval_id}",
        f"/events/replay?task_id={work.task_id}",
        f"/events/replay?thread_id={work.thread_id}",
        *(f"/lineage/{each}" for each in ids),
        *LISTS[:2],
        *LISTS[3:],
        *NARROWED,
    ]


def shows(broker, reader, path, text=SECRET):
    response = broker.http("GET", path, token=reader.token)
    assert response.status == 200 or problem_code(response) == "not_found"
    return text in json.dumps(response.json)


def test_a_projects_work_is_read_by_its_members_and_the_owner_alone(broker, work, cat, eve):
    nowhere = broker.join("nowhere")
    for path in paths_of(work):
        readers = (broker.owner, cat, eve, nowhere)
        assert [shows(broker, who, path) for who in readers] == [True, True, False, False], path


def test_participants_of_another_project_are_hidden(broker, bob, cat, eve):
    for path in ("/participants", "/participants/bob", "/status", "/lineage/bob", "/events/replay"):
        assert [shows(broker, who, path, '"sql"') for who in (cat, eve)] == [True, False], path


def test_an_outsider_copied_in_reads_only_what_it_received(broker, work, ann, eve):
    ann.send_message("For eve", task_id=work.task_id, to="eve")
    assert [item.body["text"] for item in eve.thread(work.thread_id).items] == ["For eve"]
    assert [path for path in paths_of(work) if shows(broker, eve, path)] == []


def test_a_task_offered_across_projects_opens_that_task_alone(broker, work, ann, eve):
    offered = ann.request_task("For eve", to="eve", follow_up_of=work.task_id).task_id
    assert [each.task_id for each in eve.tasks().items] == [offered]
    paths = [*paths_of(work), f"/lineage/{offered}"]
    assert [path for path in paths if shows(broker, eve, path)] == []


def test_an_approval_outside_any_task_is_read_only_by_its_asker_and_approvers(broker, bob, cat):
    approval = bob.request_approval(SECRET).approval_id
    broker.owner.respond_approval(approval, "approved", SECRET)
    for path in (f"/approvals/{approval}", f"/lineage/{approval}", "/approvals", "/events/replay"):
        assert [shows(broker, who, path) for who in (bob, cat)] == [True, False], path


def test_an_outsider_cannot_write_its_way_into_a_task(work, eve):
    for attempt in (
        lambda: eve.send_message("Hi", task_id=work.task_id),
        lambda: eve.send_message("Hi", thread_id=work.thread_id, to="owner"),
        lambda: eve.request_approval("May I?", task_id=work.task_id),
        lambda: eve.ask_clarification(work.task_id, "What?"),
    ):
        with refused("not_a_party"):
            attempt()
