"""What befalls a change on its way: new settings, others' results, caps, news and lost runners."""

import pytest

from intentd.client import Audience
from intentd.protocol.intents import SubmitResult
from intentd.protocol.masks import REDACTED
from tests.server.team.people import invited
from tests.support.refusals import refused
from tests.support.scripted_runner import ScriptedRunner

COMMIT = "c" * 40


@pytest.mark.parametrize(
    "settings", [{"auto": False}, {"checks": []}, {"protect": ["a.py"]}, {"review": "other"}]
)
def test_what_was_to_land_by_itself_goes_to_a_person_when_the_rules_change(story, road, settings):
    road.set(auto=True)
    tasks = [road.through_checks(), road.through_checks()]
    road.set(check_seconds=60)
    assert [road.change(each).stage for each in tasks] == ["landing"] * 2
    road.set(**settings)
    assert [road.change(each).stage for each in tasks] == ["deciding"] * 2
    assert len({road.change(each).approval_id for each in tasks}) == 2


def test_a_path_that_is_protected_during_the_checks_is_flagged(story, road, runner):
    road.set(auto=True)
    road.request()
    road.submit().inspect()
    road.set(protect=["a.py"])
    runner.step("t-1").inspect("protected").check()
    assert (road.change().stage, road.change().flags) == ("deciding", ("protected",))


@pytest.mark.parametrize("first, second", [(COMMIT, None), (None, COMMIT), (COMMIT, COMMIT)])
def test_a_collaborators_result_cannot_drop_a_change(story, road, first, second):
    both = [story.join(name, "pair", project="app") for name in ("una", "vic")]
    to = Audience(roles=("pair",), project="app")
    story.owner.request_task("Work", to=to, assignment="collaborative")
    for each in both:
        each.accept_task("t-1")
    both[0].send(SubmitResult(commit=first), task_id="t-1")
    with refused("wrong_state"):
        both[1].send(SubmitResult(commit=second), task_id="t-1")


def test_a_submission_whose_runner_was_lost_mid_turn_waits_for_a_snapshot(story, road, runner):
    road.request()
    [worker] = runner.obey()
    worker.agent.submit_result("t-1")
    runner.restart()
    story.advance(200)
    assert story.owner.approvals(status="pending").items == []
    [again] = runner.obey()
    again.end_turn(files=["all-of-it.py"])
    runner.obey()
    assert runner.step("t-1").step.action == "check"


def test_news_neither_holds_a_change_back_nor_adds_to_it(story, road, runner):
    road.request()
    [worker] = runner.obey()
    worker.submit(files=["a.py"])
    story.owner.send_message("Thanks", to=worker.name)
    worker.exit("ordered")
    submitted = runner.step("t-1").step.commit
    [resumed] = runner.obey()
    resumed.end_turn(files=["a.py", "later.py"])
    runner.obey()
    runner.step("t-1").inspect().check()
    road.decide()
    runner.step("t-1").land()
    assert [each.accepted for each in runner.check_in().tidyings] == [submitted]


def helpers_change(story, road, runner):
    """t-1 asks for t-2, whose change passes its checks. Gives the worker of t-1."""
    road.request(tokens=1000)
    [parent] = runner.obey()
    road.request(by=parent.agent)
    story.owner.respond_approval("a-1", "approved")
    road.submit().inspect().check()
    return parent


def test_a_worker_reviews_its_helpers_change_and_a_person_still_decides(story, road, runner):
    parent = helpers_change(story, road, runner)
    road.decide("t-2", by=parent.agent)
    assert story.approval(road.change("t-2").approval_id).approvers == ("owner",)
    road.decide("t-2")
    runner.step("t-2").land()
    assert "change_landed" in [each.kind for each in parent.agent.inbox().items]


def test_the_review_of_a_helpers_change_counts_against_the_first_task(story, road, runner):
    road.set(review="other")
    helpers_change(story, road, runner)
    [reviewer] = runner.obey()
    reviewer.agent.report_usage(input_tokens=1000)
    assert (road.change("t-2").flags, story.task("t-3").status) == (("no_review",), "cancelled")


def test_a_review_that_is_reassigned_goes_on_and_still_counts(story, road, runner):
    road.set(review="other")
    road.through_checks(tokens=1000)
    runner.obey()
    story.owner.reassign_task("t-2", to="new:gemini")
    [second] = runner.obey()
    assert (second.order.client, road.change().stage) == ("gemini", "reviewing")
    second.agent.report_usage(input_tokens=1000)
    assert road.change().flags == ("no_review",)


def test_a_review_outlasts_a_limit_and_a_question(story, road, runner):
    road.set(review="other", auto=True)
    road.through_checks()
    runner.obey()[0].exit("limited")
    story.advance(20)
    [reviewer] = runner.obey()
    reviewer.agent.ask_clarification("t-2", "Is that meant?")
    reviewer.end_turn()
    assert (runner.obey(), road.change().stage) == ([], "reviewing")
    story.owner.answer_clarification("t-2", "Yes.")
    road.review("approve")
    assert road.change().stage == "landing"


def test_a_reviewer_sees_a_task_that_belongs_to_no_project(story, road, runner):
    road.set(review="other")
    story.owner.request_task("Work", to=story.join("loner").name)
    story.owner.reassign_task("t-1", to=Audience(workers=("claude-code",), project="app"))
    road.submit().inspect().check()
    [reviewer] = runner.obey()
    assert reviewer.agent.task("t-1").change.files == ("a.py",)


def test_a_card_says_that_its_diff_was_erased(broker, owner, road):
    road.request()
    work = road.submit().inspect()
    [inspected] = owner.replay(kind="change_inspected").items
    work.check()
    owner.redact(inspected.event_id)
    assert owner.approval(road.change().approval_id).shown["diff"] == REDACTED


def test_a_diagnosis_follows_every_stage(broker, road, runner):
    def why():
        return repr(broker.owner.diagnose("t-1"))

    road.set(review="other")
    road.request()
    [worker] = runner.obey()
    worker.agent.submit_result("t-1")
    assert "is checked once claude-w1 has exited" in why()
    worker.end_turn(files=["a.py"])
    runner.obey()
    assert "is being checked" in why()
    runner.step("t-1").inspect().check()
    assert "is being reviewed in t-2" in why()
    road.review("approve")
    assert road.change().approval_id in why()
    road.decide()
    assert "is landing" in why()
    broker.advance(3600)
    assert "runner" in why()
    runner.step("t-1").report("held", text="A rebase is under way.")
    assert "is held at landing" in why()


def test_another_persons_change_waits_until_an_earlier_leave_is_settled(broker, road, runner):
    helper = invited(broker, "dana", projects=["app"]).agent("helper", project="app")
    road.through_checks()
    road.decide()
    work = runner.step("t-1").begin_landing()
    broker.owner.reassign_task("t-1", to="dana.helper")
    helper.accept_task("t-1")
    with refused("wrong_state"):
        helper.send(SubmitResult(commit=COMMIT), task_id="t-1")
    work.report("not_landed", commit=work.commit)
    helper.send(SubmitResult(commit=COMMIT), task_id="t-1")


def test_a_newer_change_leaves_the_runner_that_settled_the_earlier_one(story, road, runner):
    una, desk = story.join("una", project="app"), ScriptedRunner(story, name="desk")
    story.owner.request_task("Work", to="una")
    una.accept_task("t-1")
    una.send(SubmitResult(commit=COMMIT), task_id="t-1")
    runner.step("t-1").inspect().check()
    road.decide()
    work = runner.step("t-1").begin_landing()
    story.owner.reassign_task("t-1", to="new:codex")
    desk.obey()[0].submit(files=["a.py"])
    desk.obey()
    work.report("not_landed", commit=work.commit)
    assert (runner.step("t-1"), desk.step("t-1").step.action) == (None, "check")


def test_a_refusal_does_not_spell_a_hidden_project(broker):
    broker.join("sam", project="Site")
    with refused("not_found") as refusal:
        broker.join("una", project="app").project("site")
    assert "Site" not in repr(vars(refusal.value))


def test_a_hook_takes_no_reviewer_that_it_would_then_ignore(story):
    order = {"title": "Later", "to": {"workers": ["codex"]}, "review": "other"}
    with refused("invalid_params"):
        story.owner.schedule_hook("request_task", order, {"after_seconds": 60})
