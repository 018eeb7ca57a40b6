import pytest

from tests.support.observing import drain, last_event_id, unread_kinds, unread_texts
from tests.support.refusals import problem_code, refused

RETIRE_SECONDS = 4 * 3600


def test_the_owner_is_a_human_approver_from_the_first_start(broker):
    me = broker.owner.me()
    assert (me.participant_id, me.kind, me.roles) == ("owner", "human", ("approver",))


def test_registering_gives_a_token_that_outlives_a_restart(broker):
    body = {"participant_id": " @Bob ", "kind": "agent", "roles": ["Coder "], "project": "app"}
    made = broker.http("POST", "/participants", body, token=broker.join_token)
    assert made.status == 201
    broker.restart()
    me = broker.client(made.json["token"]).me()
    assert (me.participant_id, me.roles, me.project) == ("bob", ("coder",), "app")


def test_a_name_in_use_is_refused_however_it_is_typed(story, bob):
    for name in ("bob", "@BOB ", "Owner", "intentd", "all"):
        with refused("name_taken"):
            story.owner.register(name)


def test_the_join_token_registers_no_human_and_nobody_who_may_approve(start_broker):
    broker = start_broker("[policy]\napprove_roles = ['Lead']")
    for traits in ({"kind": "human"}, {"roles": [" @Approver"]}, {"roles": ["coder", "LEAD"]}):
        with refused("not_permitted"):
            broker.client(broker.join_token).register("new", **traits)
    assert broker.owner.register("new", kind="human", roles=["lead"]).participant.kind == "human"


def test_windows_get_names_of_their_own_and_are_coders(broker):
    registrar = broker.client(broker.join_token)
    windows = [registrar.register(None, client="codex").participant for _ in range(3)]
    assert len({each.participant_id for each in windows}) == 3
    assert {each.roles for each in windows} == {("coder",)}


def test_only_the_owner_administers(broker, held, bob):
    deputy = broker.join("dana", "approver", kind="human")
    head = last_event_id(broker)
    for who in (bob, deputy):
        for attempt in (
            lambda who: who.register("new"),
            lambda who: who.change_participant("bob", roles=["approver"]),
            lambda who: who.issue_token("ann"),
            lambda who: who.revoke_tokens("ann"),
            lambda who: who.adopt("ann", into="bob"),
            lambda who: who.redact(head),
            lambda who: who.shut_down(),
        ):
            with refused("not_permitted"):
                attempt(who)
    assert last_event_id(broker) == head


def test_changed_roles_route_at_once(story, ann, bob):
    changed = story.owner.change_participant("@Bob", roles=["Tester"])
    assert (changed.roles, changed.capabilities) == (("tester",), ("python", "sql"))
    assert ann.send_message("Hi", to="role:tester").recipients == ("bob",)
    with refused("no_recipients"):
        ann.send_message("Hi", to="role:coder")


def test_the_owner_cannot_lock_itself_out(broker):
    with refused("invalid_intent"):
        broker.owner.change_participant("owner", roles=[])
    revoking = broker.http("DELETE", "/participants/owner/tokens", token=broker.owner.token)
    assert revoking.status == 409
    assert broker.owner.me().roles == ("approver",)


def test_revoking_ends_every_token_and_keeps_the_inbox(broker, ann, bob):
    second = broker.client(broker.owner.issue_token("bob").token)
    assert second.me().participant_id == "bob"
    ann.send_message("Kept", to="bob")
    broker.owner.revoke_tokens("bob")
    for client in (bob, second):
        with refused("unauthenticated"):
            client.me()
    assert unread_texts(broker.client(broker.owner.issue_token("bob").token)) == ["Kept"]


@pytest.mark.sqlite
def test_a_deleted_owner_token_is_replaced_and_the_old_one_is_void(broker):
    old = broker.owner.token
    broker.home.owner_token.unlink()
    broker.restart()
    assert broker.owner.me().participant_id == "owner"
    assert problem_code(broker.http("GET", "/me", token=old)) == "unauthenticated"


def test_a_window_long_gone_is_left_out_of_selections_until_it_returns(story, ann, bob):
    window = story.join("win", project="app", client="codex")
    window.me()
    story.advance(RETIRE_SECONDS - 1)
    assert not ann.participant("win").retired
    story.advance(1)
    [retirement] = story.owner.replay(kind="participant_retired").items
    assert retirement.body["participant_id"] == "win"
    assert ann.send_message("Missed", to="role:coder").recipients == ("bob",)
    assert [each.participant_id for each in ann.participants(status="retired").items] == ["win"]
    ann.send_message("By name", to="win")
    assert unread_texts(window) == ["By name"]
    assert ann.send_message("Back", to="role:coder").recipients == ("bob", "win")


def test_a_window_has_time_to_reconnect_after_the_broker_was_down(broker):
    broker.join("win", client="codex").me()
    broker.restart(down_seconds=10 * RETIRE_SECONDS)
    broker.advance(1)
    assert not broker.owner.participant("win").retired
    broker.advance(120)
    assert broker.owner.participant("win").retired


def test_adoption_hands_over_tasks_questions_approvals_and_unread_items(story, held, ann, bob):
    heir = story.join("heir", project="app")
    ann.send_message("Read", to="bob")
    drain(bob)
    ann.ask_clarification(held, "How far?")
    permission = bob.request_approval("May I?", task_id=held).approval_id
    delegated = bob.request_task("Help", to="cat").task_id
    ann.send_message("Ahead of the heir's cursor", to="heir")
    drain(heir)

    story.owner.adopt("bob", into="heir")

    assert ann.task(held).assignees == ("heir",)
    assert ann.task(delegated).requester == "heir"
    assert list(filter(None, unread_texts(heir))) == ["How far?"]
    assert ann.participant("bob").retired
    heir.answer_clarification(held, "Half way.")
    story.owner.respond_approval(permission, "approved")
    assert unread_kinds(heir)[-1] == "respond_approval"
    assert bob.inbox().items == []
    with refused("not_assignee"):
        bob.submit_result(held)


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("bob", "bob", "invalid_intent"),
        ("owner", "bob", "invalid_intent"),
        ("nobody", "bob", "not_found"),
        ("bob", "nobody", "not_found"),
    ],
)
def test_an_adoption_that_makes_no_sense_is_refused(story, bob, old, new, code):
    with refused(code):
        story.owner.adopt(old, into=new)


def test_a_revoked_participant_is_not_selected_until_it_is_back(broker):
    broker.join("zed", "reviewer")
    broker.owner.revoke_tokens("zed")
    with refused("no_recipients"):
        broker.owner.request_task("Review it", to="role:reviewer")
    broker.client(broker.owner.issue_token("zed").token).me()
    assert broker.owner.request_task("Review it", to="role:reviewer").recipients == ("zed",)


def test_a_window_that_joins_an_old_broker_is_not_retired_before_its_first_request(story):
    story.advance(24 * 3600)
    story.join("late", client="codex")
    story.advance(1)
    assert not story.owner.participant("late").retired
