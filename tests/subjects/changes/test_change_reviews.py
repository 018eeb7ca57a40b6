"""A worker's review of a change, and its loop."""

import pytest

from tests.support.refusals import refused


@pytest.fixture(autouse=True)
def reviewed(story, road):
    road.set(review="other", auto=True)


def card(story, road):
    return story.approval(road.change().approval_id).shown


def test_another_client_reviews_each_round_and_its_findings_go_to_the_author(story, road, runner):
    road.through_checks()
    assert (road.change().stage, road.change().review_task) == ("reviewing", "t-2")
    reviewer = road.review("changes", "Handle the empty list.")
    assert reviewer.order.client == "codex"
    [author] = runner.obey()
    assert (author.name, author.agent.inbox().items[-1].body["text"]) == (
        "claude-w1",
        "Handle the empty list.",
    )
    author.exit("interrupted")
    road.submit().inspect().check()
    road.review("approve")
    assert road.change().stage == "landing"
    assert [each.verdict for each in road.change().reviews] == ["changes", "approve"]
    assert all(each.is_scrap for each in runner.check_in().tidyings)


def test_a_reviewer_starts_from_what_would_land_and_must_give_a_verdict(story, road, runner):
    road.request()
    work = road.submit().inspect().check()
    assert runner.check_in().orders[0].assignment.base == work.tree()
    [reviewer] = runner.obey()
    for fields in ({}, {"verdict": "changes"}):
        with refused("invalid_intent"):
            reviewer.agent.submit_result("t-2", **fields)


def test_with_no_other_client_a_person_decides_and_is_told_so(story, road, runner):
    runner.clients = ("claude-code",)
    road.through_checks()
    assert card(story, road)["flags"] == ["no_review"]
    assert "wrote some of it" in card(story, road)["reviews"][0]["text"]


def test_a_client_that_wrote_an_earlier_part_does_not_review(story, road, runner):
    road.request()
    [first] = runner.obey()
    first.exit("interrupted", files=["half.py"])
    story.owner.reassign_task("t-1", to="new:codex")
    road.submit().inspect().check()
    assert card(story, road)["flags"] == ["no_review"]


@pytest.mark.parametrize("end", ["cannot_start", "stopped", "cancelled", "declined", "at_cap"])
def test_a_reviewer_that_gives_no_verdict_leaves_it_to_a_person(story, road, runner, end):
    road.through_checks(tokens=1000)
    [reviewer] = runner.obey()
    {
        "cannot_start": lambda: reviewer.exit("cannot_start", reason="Codex is not logged in"),
        "stopped": lambda: story.owner.stop_worker("t-2"),
        "cancelled": lambda: story.owner.cancel_task("t-2"),
        "declined": lambda: reviewer.agent.decline_task("t-2"),
        "at_cap": lambda: reviewer.agent.report_usage(input_tokens=1000),
    }[end]()
    assert (card(story, road)["flags"], story.task("t-2").status) == (["no_review"], "cancelled")
    assert len(story.owner.approvals(status="pending").items) == 1
    assert runner.obey() == []


def test_after_three_returns_the_person_gets_the_change_with_the_objection(story, road):
    road.request()
    for _ in range(4):
        road.submit().inspect().check()
        road.review("changes")
    assert (card(story, road)["flags"], card(story, road)["round"]) == (["objection"], 4)


def test_a_review_ends_with_its_change(story, road, runner):
    road.through_checks()
    runner.obey()
    story.owner.cancel_task("t-1")
    assert story.task("t-2").status == "cancelled"


def test_a_person_can_choose_the_reviewer_for_one_task_and_an_agent_cannot(story, road, ann):
    assert road.change(road.through_checks(review="none")).stage == "landing"
    with refused("not_permitted"):
        road.request(by=ann, review="none")
