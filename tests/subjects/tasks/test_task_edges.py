from intentd.subjects.tasks.rules.machine import TRANSITIONS


def test_a_question_ends_when_the_only_one_asked_declines_and_the_table_says_so(story):
    bob, cat = story.join("bob"), story.join("cat")
    task = story.owner.request_task("Work", to="all").task_id
    bob.accept_task(task)
    bob.ask_clarification(task, "Which?", to="cat")
    assert story.task(task).status == "blocked"
    cat.decline_task(task)
    assert story.task(task).status == "assigned"
    assert "assigned" in TRANSITIONS["blocked"]["decline_task"]


def test_a_lease_shorter_than_a_microsecond_still_lapses(story):
    bob = story.join("bob")
    task = story.owner.request_task("Work", to="bob", lease_seconds=1e-7).task_id
    bob.accept_task(task)
    story.advance(1)
    assert story.kinds[0] == "lease_expired"
    assert story.task(task).status == "open"
