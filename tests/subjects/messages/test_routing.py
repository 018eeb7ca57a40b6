import pytest

from intentd.client import Audience
from tests.support.observing import unread_kinds
from tests.support.refusals import refused

pytestmark = pytest.mark.usefixtures("bob", "cat", "eve")


@pytest.mark.parametrize(
    ("to", "recipients"),
    [
        ({"participants": ["@Bob ", "bob"]}, "bob"),
        ({"participants": ["eve"]}, "eve"),
        ({"roles": [" CODER"]}, "bob cat free"),
        ({"roles": ["lead", "approver"]}, "owner"),
        ({"capabilities": ["Python", "sql"]}, "bob"),
        ({"roles": ["coder"], "capabilities": ["python"]}, "bob cat"),
        ({"broadcast": True}, "bob cat free owner"),
        ({"roles": ["coder"], "project": "site"}, "eve free"),
        ({"participants": ["eve"], "capabilities": ["sql"]}, "bob eve"),
    ],
)
def test_an_intent_reaches_exactly_those_addressed(broker, ann, to, recipients):
    broker.join("free", "coder")
    sent = broker.http(
        "POST",
        "/intents",
        {"kind": "send_message", "to": to, "body": {"text": "Hi"}},
        token=ann.token,
    )
    assert sorted(sent.json["recipients"]) == recipients.split()
    names = ("ann", "bob", "cat", "eve", "free", "owner")
    assert [n for n in names if broker.owner.inbox(participant=n).items] == recipients.split()


def test_a_sender_without_a_project_selects_in_all(story):
    assert story.owner.send_message("Hi", to="role:coder").recipients == ("bob", "cat", "eve")


def test_a_misspelt_name_is_refused_with_the_nearest_and_nothing_is_stored(story, ann):
    story.join("engineer")
    head = len(story.log)
    with refused("unknown_recipient") as caught:
        ann.send_message("Hi", to="bob,enginer")
    assert "`engineer`" in caught.value.hint
    assert len(story.log) == head


def test_the_nearest_name_is_never_one_from_another_project(story, ann):
    with refused("unknown_recipient") as caught:
        ann.send_message("Hi", to="evee")
    assert "`eve`" not in caught.value.hint


def test_an_empty_selection_is_refused_and_only_a_task_can_queue(story, ann):
    with refused("no_recipients"):
        ann.request_task("Test it", to="role:tester")
    with refused("no_recipients"):
        ann.send_message("Hi", to=Audience(roles=("tester",), queue=True))


def test_a_queued_task_waits_for_the_first_match_to_join(broker, ann):
    sent = ann.request_task("Test it", to=Audience(roles=("tester",), queue=True))
    assert sent.recipients == ()
    broker.restart()
    assert unread_kinds(broker.join("far", "tester", project="site")) == []
    tester = broker.join("tess", "tester", project="app")
    [offer] = tester.inbox().items
    assert (offer.task_id, offer.body["title"]) == (sent.task_id, "Test it")
    tester.accept_task(sent.task_id)
    assert unread_kinds(broker.join("late", "tester", project="app")) == []


def test_a_queued_task_is_offered_to_whoever_gains_the_role(story, ann, bob):
    ann.request_task("Test it", to=Audience(roles=("tester",), queue=True))
    story.owner.change_participant("bob", roles=["tester"])
    assert unread_kinds(bob) == ["task_offered"]


def test_after_a_restart_a_role_has_the_same_members(broker, ann):
    before = ann.send_message("Hi", to="role:coder").recipients
    broker.restart(down_seconds=86400)
    assert ann.send_message("Hi", to="role:coder").recipients == before == ("bob", "cat")


def test_an_intent_about_a_task_goes_to_its_other_parties(story, held, ann, bob):
    assert bob.report_progress(held).recipients == ("ann",)
    assert ann.send_message("Hi", task_id=held).recipients == ("bob",)
    assert story.owner.send_message("Hi", task_id=held).recipients == ("ann", "bob")


def test_a_reply_in_a_thread_goes_to_its_other_members(story, ann, bob):
    thread = ann.send_message("Hi", to="bob,cat").thread_id
    assert bob.send_message("Hello", thread_id=thread).recipients == ("ann", "cat")
