"""What a runner's token may do, alone and on a team."""

import pytest

from intentd.protocol import workers as wire
from tests.server.team.people import invited
from tests.subjects.workers.working import (
    HOUR,
    MINUTE,
    ask_for,
    at_work,
    names,
    standing,
)
from tests.support.observing import eventually
from tests.support.refusals import refused
from tests.support.scripted_runner import ScriptedRunner


def is_known(broker, token):
    return broker.http("GET", "/me", token=token).status != 401


def test_a_runners_token_decides_nothing(broker, ann, runner):
    ask_for(ann)
    as_runner = broker.client(runner.broker.token)
    with refused("not_permitted"):
        as_runner.respond_approval("a-1", "approved")
    with refused("not_permitted"):
        ask_for(as_runner)
    assert runner.check_in(claims=["t-1"]).orders == []


def test_a_workers_token_is_given_only_at_its_start_and_ends_with_its_process(broker, runner):
    worker = at_work(runner)
    assert worker.agent.me().participant_id == worker.name
    with refused("wrong_state"):
        runner.broker.worker_token(worker.name)
    for other in ("owner", "codex-w2"):
        with refused("not_found"):
            runner.broker.worker_token(other)
    worker.exit("crashed")
    assert not is_known(broker, worker.token)


def test_the_tokens_of_a_lost_runners_workers_end_too(broker, runner):
    worker = at_work(runner)
    broker.advance(MINUTE)
    assert not is_known(broker, worker.token)


def test_revoking_ends_the_runners_tokens_and_their_workers_but_not_the_work(broker, owner, runner):
    worker = at_work(runner)
    owner.revoke_runner_tokens()
    with refused("unauthenticated"):
        runner.check_in()
    assert not is_known(broker, worker.token)
    renewed = ScriptedRunner(broker)
    broker.restart()  # which makes a new token for the home's own runner
    assert names(renewed.obey()) == [worker.name]


def test_a_waiting_check_in_is_answered_when_there_is_work(broker, owner, runner, long_poll):
    said = wire.CheckIn(instance="first", places=3, seen=runner.check_in().seen)
    waiting = long_poll("workers", lambda: runner.broker.check_in(said, 600))
    task = ask_for(owner)
    assert [each.task_id for each in waiting.result(60).offers] == [task]


def test_two_runners_of_one_name_do_not_take_turns_for_ever(broker, owner, runner, long_poll):
    said = wire.CheckIn(instance="first", places=3, seen=runner.check_in().seen)
    waiting = long_poll("workers", lambda: runner.broker.check_in(said, 600))
    runner.restart()
    runner.check_in()
    with refused("name_taken"):
        waiting.result(60)
    assert len(owner.replay(kind="runner_started").items) == 2


def test_news_resumes_a_worker_after_the_brokers_restart(broker, owner, runner):
    review = at_work(runner).hand_in()
    runner.obey()
    broker.restart(down_seconds=HOUR)
    owner.respond_approval(review, "rejected")
    assert names(eventually(runner.obey)) == ["codex-w1"]


def test_activity_is_for_the_workers_person_and_is_not_logged(broker, owner, ann, runner):
    worker = at_work(runner, by=ann)
    worker.report("activity", lines=("does: make",))
    assert (owner.worker("t-1").activity, ann.worker("t-1").activity) == (("does: make",), ())
    assert "does: make" not in str(owner.replay().items)


@pytest.fixture
def dana(broker):
    return invited(broker, "dana", projects=["app"])


@pytest.fixture
def hers(broker, dana):
    return ScriptedRunner(broker, dana.client, name="danas")


def test_a_runner_takes_only_its_own_persons_tasks(broker, owner, runner, dana, hers):
    both = [ask_for(owner), ask_for(dana.client)]
    assert [each.task_id for each in hers.check_in(()).offers] == both[1:]
    assert [each.worker_id for each in hers.check_in(both).orders] == ["dana.codex-w1"]
    assert [each.worker_id for each in runner.check_in(both).orders] == ["codex-w1"]
    assert owner.participant("dana.codex-w1").confined_to == ("app",)


def test_a_runner_cannot_speak_for_another_persons(broker, runner, dana):
    worker, posing = at_work(runner), ScriptedRunner(broker, dana.client, name="laptop")
    with refused("not_permitted"):
        posing.check_in()
    for kind in ("exited", "activity"):
        with refused("not_found"):
            posing.broker.report(worker.name, wire.Report(kind=kind, run=1))
    with refused("not_found"):
        posing.broker.report_tidied(worker.task_id, wire.Tidied())
    with refused("not_found"):
        posing.broker.report_resumption(worker.name)
    with refused("not_permitted"):
        dana.client.stop_worker(worker.name)


def test_a_person_decides_for_her_own_agents_and_her_grant_is_for_them(broker, ann, dana, hers):
    agent, erin = dana.agent("bob", project="app"), invited(broker, "erin", roles=["approver"])
    ask_for(agent)
    with refused("not_an_approver"):
        erin.client.respond_approval("a-1", "approved")
    dana.client.respond_approval("a-1", "approved", grant="project")
    [worker] = hers.obey()
    dana.client.respond_approval(worker.prompt(), "approved")
    assert standing(agent, ask_for(agent)) == "queued runner"
    assert standing(ann, ask_for(ann)) == "queued approval"


def test_a_persons_pause_and_daily_tokens_are_her_own(start_broker):
    broker = start_broker("[workers]\ndaily_tokens = 10")
    dana = invited(broker, "dana").client
    hers = ScriptedRunner(broker, dana, name="danas")
    at_work(hers, by=dana).agent.report_usage(input_tokens=10)
    assert standing(dana, ask_for(dana)) == "queued budget"
    dana.pause()
    assert standing(dana, "t-2") == "queued pause"
    assert names([at_work(ScriptedRunner(broker))]) == ["codex-w1"]


def test_revoking_a_person_stops_her_workers_and_her_runner(broker, owner, dana, hers):
    worker = at_work(hers, by=dana.client)
    owner.revoke_tokens("dana")
    assert standing(owner, worker.name) == "ended stopped"
    assert not is_known(broker, worker.token)
    with refused("unauthenticated"):
        hers.check_in()


def test_a_task_that_moves_to_another_person_takes_no_folder_along(
    broker, owner, runner, dana, hers
):
    worker = at_work(hers, by=dana.client)
    owner.reassign_task(worker.task_id, to="new:codex")
    worker.report("prepared", folder="/on/her/machine", base="c" * 40)
    worker.exit("ordered", files=("hers.py",))
    [order] = runner.check_in().orders
    assert (order.assignment.folder, owner.worker("t-1").snapshot) == (None, None)
