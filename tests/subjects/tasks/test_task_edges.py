from intentd.subjects.tasks.rules.machine import TRANSITIONS


def test_a_question_ends_when_the_only_one_asked_declines_and_the_table_says_so(broker):
    bob, cat = broker.join("bob"), broker.join("cat")
    task = broker.owner.request_task("Work", to="all").task_id
    bob.accept_task(task)
    bob.ask_clarification(task, "Which?", to="cat")
    assert bob.task(task).status == "blocked"
    cat.decline_task(task)
    assert bob.task(task).status == "assigned"
    assert "assigned" in TRANSITIONS["blocked"]["decline_task"]


def test_a_lease_shorter_than_a_microsecond_still_lapses(broker):
    bob = broker.join("bob")
    task = broker.owner.request_task("Work", to="bob", lease_seconds=1e-7).task_id
    bob.accept_task(task)
    broker.advance(1)
    assert broker.owner.task(task).status == "open"
