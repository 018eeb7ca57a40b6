from tests.support.refusals import refused


def totals(reader, **query):
    return {
        (each.participant_id, each.task_id): (
            each.input_tokens,
            each.output_tokens,
            each.cached_tokens,
        )
        for each in reader.usage(**query).items
    }


def spend(window, **options):
    window.report_usage(input_tokens=100, output_tokens=10, cached_tokens=1, **options)


def test_usage_counts_for_the_task_in_hand_through_the_turn_that_ends_it(broker, ann, bob):
    task = ann.request_task("Fix it", to="bob").task_id
    spend(bob)
    bob.accept_task(task)
    spend(bob)
    ann.respond_approval(bob.submit_result(task).approval_id, "approved")
    spend(bob)
    spend(bob)
    spend(ann, task_id=task)
    broker.restart()

    assert totals(broker.owner, participant="@Bob") == {
        ("bob", None): (200, 20, 2),
        ("bob", task): (200, 20, 2),
    }
    assert totals(broker.owner, task_id=task) == {
        ("ann", task): (100, 10, 1),
        ("bob", task): (200, 20, 2),
    }


def test_a_repeated_report_counts_once(story, bob):
    for _ in range(2):
        spend(bob, intent_id="turn-1")
    assert totals(bob) == {("bob", None): (100, 10, 1)}


def test_others_see_only_the_usage_of_tasks_that_they_see(story, ann, bob, eve):
    task = ann.request_task("Fix it", to="bob").task_id
    spend(bob)
    spend(bob, task_id=task)
    assert (list(totals(ann)), totals(eve)) == ([("bob", task)], {})
    with refused("not_a_party"):
        spend(eve, task_id=task)
