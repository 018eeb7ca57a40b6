"""From a submission to a card: checking, returning, and who decides."""

import pytest

from intentd.protocol.intents import SubmitResult
from tests.server.team.people import invited
from tests.subjects.changes.conftest import Road
from tests.support.refusals import refused
from tests.support.scripted_runner import ScriptedRunner, saved

COMMIT = "c" * 40


def test_a_task_is_submitted_all_the_way_and_completed_only_once_landed(story, road, runner):
    task, seen = road.request(), []

    def note():
        seen.append((story.owner.task(task).status, road.change().stage))

    work = road.submit()
    note()
    assert not story.owner.approvals().items and not story.owner.inbox().items
    work.inspect().check()
    note()
    road.decide()
    note()
    assert runner.obey() == []  # its author is not woken for nothing
    runner.step(task).land()
    note()
    stages = ("checking", "deciding", "landing")
    assert seen == [*(("submitted", each) for each in stages), ("completed", "landed")]
    assert story.owner.worker(task).outcome == "done"
    assert [each.status for each in story.owner.task(task).submissions] == ["approved"]


def test_a_workers_change_is_its_last_snapshot_and_not_the_one_at_its_submission(
    story, road, runner
):
    road.request()
    [worker] = runner.obey()
    worker.submit(files=["a.py"])
    assert runner.step("t-1") is None
    worker.exit("ordered", files=["a.py", "b.py"])
    assert runner.step("t-1").step.commit == saved(["a.py", "b.py"]).commit


def test_three_returns_ask_nobody_and_then_a_person_can_give_three_more(story, road, runner):
    road.request()
    for _ in range(3):
        road.submit().inspect().check(1, output="2 != 3")
        assert story.owner.task("t-1").status == "in_progress"
    assert not story.owner.approvals().items
    road.submit().inspect().check(1, output="Still 2 != 3")
    assert runner.step("t-1") is None and runner.obey() == []
    road.decide(text="Look at the rounding.")
    [worker] = runner.obey()
    news = " ".join(each.body.get("text", "") for each in worker.agent.inbox().items)
    assert "Still 2 != 3" in news and "Look at the rounding." in news
    worker.exit("interrupted")
    for _ in range(3):
        road.submit().inspect().check(1)
    assert not story.owner.approvals(status="pending").items


def test_a_newer_submission_voids_the_card_and_a_rejection_goes_to_the_same_session(
    story, road, runner
):
    first = road.change(road.through_checks()).approval_id
    story.owner.send_message("One more thing.", task_id="t-1")
    road.submit().inspect().check()
    with refused("approval_closed"):
        story.owner.respond_approval(first, "approved")
    road.decide(decision="rejected", text="Not like that.")
    assert (story.owner.task("t-1").status, road.change().stage) == ("in_progress", "returned")
    [worker] = runner.obey()
    assert worker.order.session == "session-of-claude-w1"
    assert worker.agent.inbox().items[-1].body["text"] == "Not like that."


def test_a_report_on_an_earlier_round_changes_nothing(story, road, runner):
    road.request()
    stale = road.submit().inspect()
    story.owner.send_message("One more thing.", task_id="t-1")
    road.submit()
    stale.check()
    assert (story.events, road.change().stage) == ([], "checking")


def test_a_runner_cannot_pass_a_change_on_other_checks_or_another_tree(story, road):
    road.request()
    work = road.submit().inspect()
    with refused("invalid_intent"):
        work.report("checked", tree=work.tree())
    with refused("invalid_intent"):
        work.check(tip="e" * 40)


@pytest.mark.parametrize(
    ("settings", "flags", "config", "stage"),
    [
        ({}, (), "", "landing"),
        ({"auto": False}, (), "", "deciding"),
        ({"checks": []}, (), "", "deciding"),
        ({}, ("protected",), "", "deciding"),
        ({}, ("deleted_tests",), "", "deciding"),
        ({}, ("credential",), "", "deciding"),
        ({}, (), "[policy.human_review]\nalways = true", "deciding"),
    ],
)
def test_auto_needs_checks_no_flag_and_no_policy_against_it(
    start_story, settings, flags, config, stage
):
    story = start_story(config)
    road = Road(story.owner, ScriptedRunner(story))
    road.set(**{"auto": True} | settings)
    assert road.change(road.through_checks(*flags)).stage == stage


def test_an_agent_requester_reviews_first_and_auto_needs_a_persons_word_for_its_worker(
    story, road, ann
):
    road.set(auto=True)
    road.request(by=ann)
    story.owner.respond_approval("a-1", "approved", grant="project")
    road.submit().inspect().check()
    assert (road.change().stage, story.approval("a-2").approvers) == ("reviewing", ("ann",))
    assert ann.inbox().items[-1].kind == "change_shown"
    road.decide(by=ann)
    assert road.change().stage == "landing"

    granted = road.through_checks(by=ann)  # nobody was asked about this one
    road.decide(granted, by=ann)
    assert road.change(granted).stage == "deciding"
    with refused("not_an_approver"):
        road.decide(granted, by=ann)


def test_a_windows_commit_is_a_change_and_without_one_nothing_is_checked(
    story, road, runner, ann, bob, held
):
    bob.send(SubmitResult(commit=COMMIT), task_id=held)
    step = runner.step(held).step
    assert (step.commit, step.base, step.project) == (COMMIT, None, "app")
    bob.submit_result(held, "Never mind the commit.")
    assert (road.change(held).stage, runner.step(held)) == ("withdrawn", None)
    ann.respond_approval("a-1", "approved")
    assert story.task(held).status == "completed"


def test_a_change_goes_with_its_holder_and_follows_an_adoption(story, road, runner, bob, cat, held):
    bob.send(SubmitResult(commit=COMMIT), task_id=held)
    story.owner.adopt("bob", into="cat")
    runner.step(held).inspect().check(1)
    assert cat.inbox().items[-1].kind == "change_returned"
    cat.send(SubmitResult(commit=COMMIT), task_id=held)
    cat.decline_task(held)
    assert (road.change(held).stage, story.task(held).status) == ("withdrawn", "open")


def test_a_change_whose_worker_was_stopped_can_land_and_a_return_leaves_the_task_open(story, road):
    road.through_checks()
    story.owner.stop_worker("t-1")
    road.decide()
    road.runner.step("t-1").check(1, tip="e" * 40)
    assert story.task("t-1").status == "open"
    assert story.owner.inbox().items[-1].kind == "task_unclaimed"


def test_the_network_is_asked_for_once_for_those_manifests(story, road, runner):
    road.request()
    road.submit().inspect().report("needs_network", digest="abc", text="No such package.")
    assert runner.step("t-1") is None
    road.decide()
    assert runner.step("t-1").step.networked == ("abc",)
    runner.step("t-1").report("needs_network", digest="other", text="Nor this one.")
    road.decide(decision="rejected", text="Do without it.")
    assert (road.change().stage, road.submit().step.networked) == ("returned", ("abc",))


def test_a_question_goes_with_its_change(story, road):
    road.request()
    road.submit().inspect().report("needs_network", digest="abc", text="No such package.")
    story.owner.send_message("Do without it.", task_id="t-1")
    road.submit().inspect().check()
    assert (story.approval("a-1").status, road.change().stage) == ("cancelled", "deciding")


def test_only_a_person_sets_a_project_and_only_a_runner_reports_a_check(broker, road, bob):
    with refused("not_permitted"):
        bob.set_project("app", checks=["true"])
    road.request()
    work = road.submit()
    said = {"kind": "checked", "ticket": work.step.ticket, "tree": work.tree()}
    for token in (bob.token, road.worker.token, broker.owner.token):
        answer = broker.http("POST", "/runners/laptop/changes/t-1/reports", said, token=token)
        assert answer.status in (401, 403)
    assert bob.project("APP ").settings.checks == ("make test",)


@pytest.mark.parametrize(
    "settings",
    [
        {"checks": [" "]},
        {"review": "codx"},
        {"land": "push"},
        {"setup": f"X=ghp_{'aB3dE9fG1h' * 3}Zx81Qw make"},
    ],
)
def test_bad_settings_are_refused_and_change_nothing(broker, road, settings):
    before = broker.owner.project("app")
    with refused("invalid_intent"):
        road.set(**settings)
    assert broker.owner.project("app") == before


def test_a_runner_has_only_the_checks_that_its_own_person_set_or_accepted(broker, road):
    pat = invited(broker, "pat").client
    theirs = Road(pat, ScriptedRunner(broker, pat, name="pats"))
    theirs.set(checks=[])
    road.set(sandbox=False)
    task = theirs.request()
    assert theirs.submit().step.settings.checks == () and road.runner.step(task) is None
    assert pat.project("app").others["owner"].checks == ("make test",)
    theirs.set(accept="owner")
    settings = theirs.runner.step(task).step.settings
    assert (settings.checks, settings.sandbox) == (("make test",), True)
