"""Invitations, and several people with their own agents."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from intentd.web.failed_logins import MOST_FAILURES
from tests.server.team.people import invited, use
from tests.support.observing import unread_kinds
from tests.support.refusals import problem_code, refused


@pytest.fixture
def dana(broker):
    return invited(broker, "dana")


@pytest.fixture
def erin(broker):
    return invited(broker, "erin", roles=["approver"])


def try_code(broker, code):
    return broker.http("POST", "/login", {"code": code})


def test_of_those_who_try_one_code_at_once_one_gets_in(broker):
    code = broker.owner.invite("dana").code
    with ThreadPoolExecutor(8) as pool:
        statuses = sorted(pool.map(lambda _: try_code(broker, code).status, range(8)))
    assert statuses == [201] + [401] * 7
    assert code not in repr(broker.owner.replay().items)


def test_a_code_expires_is_no_token_and_goes_with_a_revocation(broker):
    late = broker.owner.invite("dana", ttl_seconds=60).code
    assert problem_code(broker.http("GET", "/me", token=late)) == "unauthenticated"
    broker.advance(61)
    assert problem_code(try_code(broker, late)) == "unauthenticated"
    withdrawn = broker.owner.invite("dana", again=True).code
    broker.owner.revoke_tokens("dana")
    assert problem_code(try_code(broker, withdrawn)) == "unauthenticated"
    assert not use(broker, broker.owner.invite("dana", again=True).code).client.me().retired


def test_an_invitation_never_hands_over_a_name_by_accident(broker, dana):
    for name in ("dana", "owner"):
        with refused("name_taken"):
            broker.owner.invite(name)
    for terms in ({"projects": [" "]}, {"again": True, "projects": ["app"]}):
        with refused("invalid_intent"):
            broker.owner.invite("erin", **terms)
    with refused("invalid_intent"):
        broker.owner.invite("erin.b")


def test_wrong_codes_make_an_address_wait(broker):
    code = broker.owner.invite("dana").code
    assert {try_code(broker, "wrong").status for _ in range(MOST_FAILURES)} == {401}
    assert problem_code(try_code(broker, code)) == "rate_limited"
    broker.advance(60)
    assert try_code(broker, f" {code}\r\n").status == 201


def test_each_persons_windows_have_names_that_nobody_else_can_take(broker, dana, erin):
    windows = [each.agent(client="claude-code").me() for each in (dana, erin, dana)]
    assert [(each.participant_id, each.person) for each in windows] == [
        ("dana.claude-1", "dana"),
        ("erin.claude-1", "erin"),
        ("dana.claude-2", "dana"),
    ]
    assert erin.agent("dana.scout").name == "erin.dana.scout"
    with refused("name_taken"):
        broker.client(broker.join_token).register("dana.scout")
    with refused("name_taken"):
        use(broker, broker.owner.invite("dana", again=True).code).agent("claude-1")
    for wish in ({"kind": "human"}, {"roles": ["approver"]}):
        for registrar in (erin.registrar, erin.client):
            with refused("not_permitted"):
                registrar.register("boss", **wish)


def test_a_person_who_is_not_confined_reads_every_project_but_nothing_private(broker, dana):
    bob = broker.join("bob", project="shop")
    task = bob.request_task("Fix it", to="owner").task_id
    bob.request_permission("Run it?")
    assert [each.task_id for each in dana.client.tasks().items] == [task]
    assert dana.client.approvals().items == []
    assert "request_permission" not in [each.kind for each in dana.client.replay().items]


def test_a_prompt_goes_to_the_agents_own_person_who_decides_it(broker, dana, erin):
    helper = dana.agent("helper")
    asked = helper.request_permission("Run rm?")
    assert asked.recipients == ("dana",)
    assert broker.join("bob").request_permission("Run ls?").recipients == ("owner",)
    with refused("not_an_approver"):
        erin.client.respond_approval(asked.approval_id, "approved")
    dana.client.respond_approval(asked.approval_id, "approved")
    assert helper.approval(asked.approval_id).decided_by == "dana"


def test_being_away_is_each_persons_own(broker, dana, erin):
    hers, his = dana.agent("helper"), erin.agent("helper")
    assert dana.client.set_away().away
    assert (dana.client.status().away, broker.owner.status().away) == (True, False)
    hidden = hers.request_permission("Run it?", hides_dialog=True).approval_id
    with refused("wrong_state"):
        his.request_permission("Run it?", hides_dialog=True)
    for other in (erin.client, broker.owner):
        other.set_away(False)
    assert hers.approval(hidden).status == "pending"
    dana.client.set_away(False)
    assert hers.approval(hidden).status == "cancelled"


def test_a_person_pauses_and_resumes_only_their_own_agents(broker, dana, erin):
    hers, his = dana.agent(client="codex"), erin.agent(client="codex")
    assert dana.client.pause().all_paused
    assert not erin.client.status().all_paused
    for window in (hers, his):
        window.signal("session_started")
        broker.owner.send_message("Work", to=window.name)
    assert his.await_wake(0)
    assert hers.await_wake(0) is None
    for switch in (erin.client.pause, erin.client.resume):
        with refused("not_permitted"):
            switch(hers.name)
    erin.client.resume()
    assert hers.await_wake(0) is None
    dana.client.resume(hers.name)
    assert hers.await_wake(0)


def test_a_brake_tells_the_agents_own_person(start_broker):
    broker = start_broker("[wake]\nmax_chain = 0")
    dana = invited(broker, "dana")
    window = dana.agent(client="codex")
    window.signal("session_started")
    broker.join("bob").send_message("Work", to=window.name)
    assert window.await_wake(0) is None
    assert (unread_kinds(dana.client), unread_kinds(broker.owner)) == (["wakes_held"], [])


def test_a_person_hands_work_over_only_among_their_own_agents(broker, dana, erin):
    old, new, his = dana.agent("old"), dana.agent("new"), erin.agent("his")
    task = broker.owner.request_task("Fix it", to=old.name).task_id
    old.accept_task(task)
    for who, into in ((erin, his), (dana, his)):
        with refused("not_permitted"):
            who.client.adopt(old.name, into=into.name)
    dana.client.adopt(old.name, into=new.name)
    assert broker.owner.task(task).assignees == (new.name,)


def test_a_person_replaces_the_token_of_their_own_agent_only(broker, dana, erin):
    lost = dana.agent("scout")
    for attempt in (erin.client.issue_token, erin.client.revoke_tokens):
        with refused("not_permitted"):
            attempt("dana.scout")
    dana.client.revoke_tokens("dana.scout")
    with refused("unauthenticated"):
        lost.me()
    assert broker.client(dana.client.issue_token("dana.scout").token).me().person == "dana"


def test_revoking_a_person_cuts_off_their_agents_and_nobody_elses(broker, dana, erin):
    hers, his = dana.agent("helper"), erin.agent("helper")
    hook = hers.schedule_hook("follow_up", {"prompt": "Look"}, {"after_seconds": 60}).hook_id
    broker.owner.revoke_tokens("dana")
    for attempt in (dana.client.me, hers.me, lambda: dana.agent("another")):
        with refused("unauthenticated"):
            attempt()
    assert broker.owner.hook(hook).status == "cancelled"
    assert not his.me().retired


def test_logging_out_ends_the_waits_of_that_machines_agents(broker, dana):
    helper, elsewhere = dana.agent("helper"), dana.agent("elsewhere")
    url, headers = f"ws{broker.url[4:]}/ws", {"Authorization": f"Bearer {helper.token}"}
    with connect(url, additional_headers=headers, proxy=None) as socket:
        given = {"tokens": [helper.token, dana.registrar.token, dana.client.token]}
        assert broker.http("POST", "/logout", given, token=dana.client.token).status == 200
        with pytest.raises(ConnectionClosed) as caught:
            socket.recv(30)
    assert caught.value.rcvd.code == 1008
    assert elsewhere.me().kind == "agent"
