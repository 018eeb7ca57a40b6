import pytest

from intentd.settings import SettingsError
from tests.support.refusals import refused


def team(story):
    return story.join("ann", "lead", project="app"), story.join("bob", "coder", project="app")


def submitted(requester, worker, **options):
    task = requester.request_task("Work", to=worker.name, **options).task_id
    worker.accept_task(task)
    return worker.approval(worker.submit_result(task).approval_id)


def test_the_policy_gives_defaults_that_an_intent_overrides(start_story):
    config = "[policy]\nassignment = 'pick'\nlease_seconds = 50\napproval_ttl_seconds = 70"
    ann, bob = team(start_story(config))
    plain = ann.task(ann.request_task("A", to="bob").task_id)
    own = ann.task(ann.request_task("B", to="bob", assignment="first", lease_seconds=9).task_id)
    assert (plain.assignment, plain.lease_seconds) == ("pick", 50)
    assert (own.assignment, own.lease_seconds) == ("first", 9)
    for ttl_seconds, lifetime in ((None, 70), (8, 8)):
        asked = bob.approval(bob.request_approval("?", ttl_seconds=ttl_seconds).approval_id)
        assert (asked.expires_at - asked.created_at).total_seconds() == lifetime


def test_the_policy_sets_when_a_task_is_stale_and_a_window_retired(start_story):
    story = start_story("[policy]\nstale_seconds = 10\nretire_seconds = 20")
    window = story.join("win", client="codex")
    task = story.owner.request_task("Work", to="win").task_id
    window.accept_task(task)
    story.advance(10)
    assert (story.owner.task(task).stale, story.owner.participant("win").retired) == (True, False)
    story.advance(10)
    assert story.owner.participant("win").retired


def test_only_the_roles_named_accept(start_story):
    story = start_story("[policy]\naccept_roles = ['Coder']")
    ann, bob = team(story)
    assert story.owner.request_task("Work", to="all").recipients == ("bob",)
    task = story.owner.request_task("Work", to="ann,bob").task_id
    with refused("role_not_allowed"):
        ann.accept_task(task)
    bob.accept_task(task)


def test_only_the_roles_named_approve_and_only_while_they_hold_them(start_story):
    story = start_story("[policy]\napprove_roles = ['lead']")
    ann, bob = team(story)
    with refused("no_recipients"):
        ann.request_approval("May I?", to="bob")
    assert submitted(bob, ann).approvers == ("owner",)
    review = submitted(ann, bob)
    assert review.approvers == ("ann",)
    story.owner.change_participant("ann", roles=[])
    with refused("not_an_approver"):
        ann.respond_approval(review.approval_id, "approved")


@pytest.mark.parametrize(
    ("setting", "approvers"),
    [
        ("always = true", ("dana", "owner")),
        ("projects = ['app']", ("dana", "owner")),
        ("roles = ['Coder']", ("dana", "owner")),
        ("priorities = ['high']", ("dana", "owner")),
        ("projects = ['site']\nroles = ['lead']\npriorities = ['low']", ("ann",)),
    ],
)
def test_the_policy_says_which_results_need_a_human(start_story, setting, approvers):
    story = start_story(f"[policy.human_review]\n{setting}")
    story.join("dana", "approver", kind="human")
    story.join("robot", "approver")
    assert submitted(*team(story), priority="high").approvers == approvers


def test_a_humans_review_overrides_the_requester_even_on_its_own_result(start_story):
    ann, bob = team(start_story("[policy.human_review]\nalways = true"))
    for worker in (ann, bob):
        review = submitted(ann, worker)
        with refused("not_an_approver"):
            ann.respond_approval(review.approval_id, "approved")
        assert ann.task(review.task_id).status == "submitted"


def test_a_config_saved_with_crlf_and_a_bom_is_read(start_broker):
    ann, _ = team(start_broker("\ufeff[policy]\r\nassignment = 'pick'\r\n"))
    assert ann.task(ann.request_task("Work", to="bob").task_id).assignment == "pick"


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ("[policy]\nlease_second = 5", "`policy.lease_second`.*`policy.lease_seconds`"),
        ("[polcy]", "`polcy`"),
        ("nesting = 5", "`nesting`"),
        ("[policy.human_review]\nalway = true", "`policy.human_review.alway`"),
        ("[policy]\nassignment = 'best'", "policy.assignment"),
        ("[policy]\nlease_seconds = '2h'", "policy.lease_seconds"),
        ("[policy]\nstale_seconds = nan", "policy.stale_seconds"),
        ("[limits]\nintents_per_second = -1", "limits.intents_per_second"),
        ("policy = 3", "policy"),
        ("\n[policy\n", "line 2"),
    ],
)
def test_a_bad_config_stops_the_start_and_names_the_cause(start_broker, config, named):
    with pytest.raises(SettingsError, match=named):
        start_broker(config)
