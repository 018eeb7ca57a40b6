"""The address `new:CLIENT`, and who may use it."""

import pytest

from intentd.client import Audience, Refusal
from intentd.protocol.intents import RequestTask
from intentd.protocol.rules import Rule
from intentd.subjects.workers.records import Job
from tests.subjects.workers.working import (
    HOUR,
    ask_for,
    at_work,
    heard,
    make_tainted,
    names,
    pending,
    standing,
)
from tests.support.gateway import Bench
from tests.support.refusals import refused


@pytest.mark.parametrize(
    ("typed", "clients"),
    [
        ("new:codex", ("codex",)),
        (" New:Codex , claude ,codex", ("codex", "claude-code")),
        ("new:codex,new:gemini", ("codex", "gemini")),
        ("new:any", ("any",)),
    ],
)
def test_an_address_lists_its_clients_in_order(typed, clients):
    assert Audience.parse(typed).workers == clients


@pytest.mark.parametrize("typed", ["new:", "bob,new:codex", "new:codex,role:coder"])
def test_an_address_with_no_client_or_with_others_is_refused(story, typed):
    with refused("invalid_intent"):
        story.owner.request_task("Work", to=typed)


def test_only_a_task_goes_to_a_new_worker_and_only_a_worker_takes_its_options(story, bob):
    with refused("invalid_intent"):
        story.owner.send_message("Hi", to="new:codex")
    for option in ({"tokens": 5}, {"here": True}):
        with refused("invalid_intent"):
            story.owner.request_task("Work", to="bob", **option)


@pytest.mark.parametrize("name", ["codex", "mine"])
def test_a_clients_bare_name_gets_the_address_as_its_hint(start_story, name):
    story = start_story("[workers.clients.mine]\nacp = ['mine']")
    with refused("unknown_recipient") as caught:
        story.owner.request_task("Work", to=name)
    assert f"`new:{name}`" in caught.value.hint
    story.join(name)
    assert story.owner.request_task("Work", to=name).recipients == (name,)


def test_a_persons_request_is_admitted_and_the_worker_holds_the_task(story, owner, runner):
    task = ask_for(owner)
    assert story.kinds == ["request_task", "workers_requested", "worker_queued"]
    assert names(runner.obey()) == ["codex-w1"]
    assert (story.task(task).status, story.task(task).assignees) == ("assigned", ("codex-w1",))


def test_nobody_else_can_accept_a_workers_task(story, owner, bob):
    task = ask_for(owner)
    for other in (bob, owner):
        with refused("not_offered"):
            other.accept_task(task)


def test_an_agents_request_waits_for_a_person(story, owner, ann, runner):
    task = ask_for(ann, text="All of it", tokens=500)
    [asked] = pending(owner)
    assert (asked.subject, asked.approvers) == ("worker", ("owner",))
    assert (asked.shown["text"], asked.shown["tokens"]) == ("All of it", 500)
    assert (runner.obey(), standing(ann, task)) == ([], "queued approval")
    for agent in (ann, story.join("deputy", "approver", project="app")):
        with refused("not_an_approver"):
            agent.respond_approval(asked.approval_id, "approved")
    owner.respond_approval(asked.approval_id, "approved")
    assert names(runner.obey()) == ["codex-w1"]
    assert standing(ann, ask_for(ann)) == "queued approval"


def test_a_rejected_request_starts_nothing_and_its_agent_hears(story, owner, ann, runner):
    task = ask_for(ann)
    owner.respond_approval(pending(owner)[0].approval_id, "rejected")
    assert (runner.obey(), standing(ann, task)) == ([], "ended stopped")
    assert len(heard(ann, "worker_ended")) == 1


def test_reassigning_to_a_worker_needs_approval_too(story, ann, held, runner):
    ann.reassign_task(held, to="new:codex")
    assert (runner.obey(), standing(ann, held)) == ([], "queued approval")


@pytest.mark.parametrize("end", ["cancel", "reassign", "stop"])
def test_a_request_that_is_taken_back_leaves_no_approval(story, owner, ann, bob, end):
    task = ask_for(ann)
    {
        "cancel": lambda: ann.cancel_task(task),
        "reassign": lambda: ann.reassign_task(task, to="bob"),
        "stop": lambda: ann.stop_worker(task),
    }[end]()
    assert (pending(owner), standing(ann, task)) == ([], "ended stopped")


def test_naming_a_hook_does_not_make_a_request_a_scheduled_one(story, ann):
    hook = ann.schedule_hook("follow_up", {"prompt": "Look"}, {"after_seconds": 60}).hook_id
    task = ann.send(RequestTask(title="Work"), to="new:codex", hook_id=hook).task_id
    assert standing(ann, task) == "queued approval"


@pytest.fixture
def granted(story, owner, ann):
    ask_for(ann)
    owner.respond_approval(pending(owner)[0].approval_id, "approved", grant="project")


def test_a_grant_covers_the_projects_agents_until_it_is_revoked(story, owner, granted, bob):
    assert standing(bob, ask_for(bob)) == "queued runner"
    with refused("not_permitted"):
        bob.revoke_worker_grants()
    owner.revoke_worker_grants()
    assert standing(bob, ask_for(bob)) == "queued approval"


@pytest.mark.parametrize("unusual", ["tainted", "another project", "a higher cap"])
def test_what_a_grant_does_not_cover_cannot_be_granted(story, owner, granted, bob, eve, unusual):
    if unusual == "tainted":
        make_tainted(story, "bob")
    terms = {"tokens": 2_000_001} if unusual == "a higher cap" else {}
    task = ask_for(eve if unusual == "another project" else bob, **terms)
    assert standing(owner, task) == "queued approval"
    with refused("wrong_state"):
        owner.respond_approval(pending(owner)[0].approval_id, "approved", grant="project")


def test_a_grant_in_one_project_does_not_reach_another(story, granted, eve):
    assert standing(eve, eve.request_task("Work", to="new:codex").task_id) == "queued approval"


def nightly(author, runs=3, **params):
    order = {"title": "Tidy", "to": {"workers": ["codex"], "project": "app"}, **params}
    return author.schedule_hook("request_task", order, {"cron": "0 * * * *", "max_runs": runs})


def test_an_agents_hook_needs_a_person_despite_a_grant(story, owner, granted, ann, runner):
    owner.cancel_task("t-1")
    asked = nightly(ann, tokens=1000).approval_id
    assert owner.approval(asked).shown["most_tokens"] == 3000
    story.advance(HOUR)
    assert runner.obey() == []
    owner.respond_approval(asked, "approved")
    story.advance(1)
    [worker] = runner.obey()
    worker.agent.report_usage(input_tokens=1000)
    assert standing(owner, worker.name) == "ended over_budget"


def test_a_persons_hook_starts_a_worker_unasked(story, owner, runner):
    assert nightly(owner).approval_id is None
    story.advance(HOUR)
    assert names(runner.obey()) == ["codex-w1"]


def test_hooks_reserve_their_caps_from_the_persons_daily_tokens(start_story):
    story = start_story("[workers]\ndaily_tokens = 3000")
    ann, bob = story.join("ann", project="app"), story.join("bob", project="app")
    hook = nightly(ann, tokens=1000).hook_id
    with refused("over_budget"):
        nightly(bob, runs=1, tokens=1)
    task = ask_for(story.owner)
    assert standing(story.owner, task) == "queued budget"
    ann.cancel_hook(hook)
    assert standing(story.owner, task) == "queued runner"
    assert nightly(bob, runs=1, tokens=1).approval_id


def test_a_workers_own_worker_starts_no_more_and_neither_schedules_any(story, runner):
    first = at_work(runner)
    helper = at_work(runner, "claude-code", by=first.agent)
    with refused("not_permitted"):
        ask_for(helper.agent)
    with pytest.raises(Refusal, match="nor a worker may schedule"):
        nightly(first.agent)


def test_a_workers_own_workers_end_with_its_task(story, owner, runner):
    first = at_work(runner)
    helper = at_work(runner, by=first.agent)
    owner.cancel_task(first.task_id)
    assert story.task(helper.task_id).status == "cancelled"
    assert standing(owner, helper.name) == "ended stopped"


def test_an_outside_ai_starts_none(broker, tmp_path):
    bench = Bench(broker, tmp_path)
    intent = {"kind": "request_task", "to": {"workers": ["codex"]}, "body": {"title": "Work"}}
    with bench.host().open_session() as session:
        asked = session.send("SUGGEST_INTENT", intent)
        if asked.approval_id:
            asked = bench.approved(asked)
    assert "starts no workers" in str(asked)
    assert broker.owner.workers().items == broker.owner.tasks().items == []


def test_a_worker_is_in_no_selection_but_can_be_named(story, owner, bob, runner):
    worker = at_work(runner)
    story.change(worker.name, roles=["coder"], capabilities=["python"])
    for to in ("all", "role:coder", "cap:python"):
        assert owner.send_message("Hi", to=to).recipients == ("bob",)
    assert owner.send_message("Hi", to=worker.name).recipients == (worker.name,)


def test_a_worker_takes_no_name_that_is_in_use(story, owner, runner):
    story.join("codex-w1")
    task = ask_for(owner)
    story.join("codex-w2")
    assert names(runner.obey()) == ["codex-w3"]
    assert [each.worker_id for each in owner.workers(task_id=task).items] == ["codex-w3"]


def test_a_rule_starts_workers_and_is_no_approval_by_hand(story, owner):
    ann = story.join("ann", project="app")
    waiting = ask_for(ann)
    assert owner.add_rule(Rule(effect="allow", workers=True), project="app").settled == ("a-1",)
    tasks = [waiting, ask_for(ann)]
    assert pending(owner) == []
    assert not any(story.record(Job, each).is_approved for each in tasks)
    make_tainted(story, "ann")
    ask_for(ann)
    assert [each.always for each in pending(owner)] == [()]


def test_a_rule_that_denies_workers_asks_nobody_and_tells_the_agent_why(story, owner):
    ann = story.join("ann", project="app")
    owner.add_rule(Rule(effect="deny", workers=True), project="app", text="Do it yourself")
    assert standing(owner, ask_for(ann)) == "ended stopped"
    assert heard(ann, "worker_ended")[0].body["text"] == "Do it yourself"
    assert owner.inbox().items == []
