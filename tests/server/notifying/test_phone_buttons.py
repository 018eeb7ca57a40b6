"""A decision arrives, its button works once, and nothing else on the topic does anything."""

import shutil

import pytest

from intentd.protocol.intents import Question
from tests.server.notifying.conftest import config, connect, prompt, rest
from tests.support.ntfy import call, labels
from tests.support.observing import eventually, last_event_id

pytestmark = pytest.mark.programs

DAY = 24 * 3600


def decided(broker, approval_id):
    return broker.owner.approval(approval_id, wait=30)


def kinds_after(broker, event_id):
    return [each.kind for each in broker.owner.replay(after=event_id).items]


def all_was_heard(broker, app, agent):
    """Presses are heard in order, so one that works shows that those before it are over."""
    last = prompt(agent, "true")
    app.press(app.card(last), "Reject")
    assert decided(broker, last).status == "rejected"
    return ["request_permission", "respond_approval"]


def test_a_decision_arrives_and_its_button_approves_it_once(broker, app, ann):
    card = app.card(prompt(ann))
    assert card["title"] == "ann asks for permission (a-1, pay)"
    assert card["message"] == "Bash\ncommand: make test"
    assert labels(card) == ["Approve", "Reject"]

    app.press(card, "Approve")

    approval = decided(broker, "a-1")
    assert (approval.status, approval.decided_by, approval.via) == ("approved", "owner", "phone")
    before = last_event_id(broker)
    app.press(card, "Approve")
    app.press(card, "Reject")
    assert all_was_heard(broker, app, ann) == kinds_after(broker, before)


def test_junk_and_the_codes_of_another_phone_do_nothing(broker, ntfy, ann):
    old = connect(broker.owner, ntfy).card(prompt(ann))["actions"][0]["body"]
    app = connect(broker.owner, ntfy)
    button = app.card("a-1")["actions"][0]
    before, code = last_event_id(broker), button["body"]
    for junk in (
        old,
        "approve a-1",
        "",
        code[:-1],
        code + "x",
        code.upper(),
        '{"id": 1}',
        "é" * 99,
    ):
        assert call(button["url"], "POST", junk.encode())[0] == 200
    call(app.url, "POST", code)  # the right code, on the wrong topic

    assert all_was_heard(broker, app, ann) == kinds_after(broker, before)
    assert broker.owner.approval("a-1").status == "pending"


def test_a_decision_that_is_settled_elsewhere_is_cleared_and_its_code_is_stale(broker, app, ann):
    cards = [app.card(prompt(ann, each)) for each in ("one", "two")]
    cards.append(app.card(ann.request_approval("Three", ttl_seconds=60).approval_id))
    broker.owner.respond_approval("a-1", "rejected")
    ann.cancel_approval("a-2")
    broker.advance(60)

    eventually(lambda: not {"a-1", "a-2", "a-3"} & app.screen().keys())

    before = last_event_id(broker)
    for card in cards:
        app.press(card, "Approve")
    assert all_was_heard(broker, app, ann) == kinds_after(broker, before)


def test_a_code_expires_after_a_day_and_the_decision_comes_again(broker, app, ann):
    first = app.card(ann.request_approval("Ship it?", ttl_seconds=3 * DAY).approval_id)
    rest(broker)
    broker.advance(DAY)
    app.press(first, "Approve")
    all_was_heard(broker, app, ann)
    assert broker.owner.approval("a-1").status == "pending"

    eventually(lambda: app.card("a-1")["id"] != first["id"])
    app.press(app.card("a-1"), "Approve")
    assert decided(broker, "a-1").status == "approved"


def test_a_restart_of_the_broker_repeats_nothing_and_catches_up(broker, app, ann):
    app.press(app.card(prompt(ann, "one")), "Approve")
    decided(broker, "a-1")
    card = app.card(prompt(ann, "two"))
    rest(broker)
    before = last_event_id(broker)

    broker.stop()
    app.press(card, "Reject")
    broker.start()

    assert decided(broker, "a-2").status == "rejected"
    assert ["respond_approval", *all_was_heard(broker, app, ann)] == kinds_after(broker, before)
    assert len(app.titles()) == 4  # the test, and each of the three decisions once


def test_a_restart_of_the_server_loses_nothing_and_holds_nobody_up(start_broker, start_ntfy):
    server = start_ntfy()
    broker = start_broker(config(server))
    app, ann = connect(broker.owner, server), broker.join("ann")
    first = app.card(prompt(ann, "one"))
    rest(broker)

    server.stop()
    for command in ("settled meanwhile", "three"):
        prompt(ann, command)
    trouble = eventually(lambda: broker.owner.phone().phone.trouble)
    eventually(lambda: not broker.owner.phone().phone.is_listening)
    broker.owner.respond_approval("a-2", "approved")
    server.start()
    app.press(first, "Approve")
    broker.advance(60)

    assert "server" in trouble
    assert decided(broker, "a-1").status == "approved"
    app.card("a-3")
    rest(broker)
    assert [each[-5:] for each in app.titles()[1:]] == ["(a-1)", "(a-3)"]
    standing = broker.owner.phone().phone
    assert (standing.trouble, standing.is_listening) == (None, True)


@pytest.mark.sqlite
def test_a_press_from_before_a_restore_is_not_heard_again(broker, app, ann, tmp_path):
    card = app.card(prompt(ann, "./deploy"))
    rest(broker)
    broker.stop()
    shutil.copy(broker.home.database, tmp_path / "backup.db")
    broker.start()
    app.press(card, "Approve")
    decided(broker, "a-1")
    broker.stop()

    shutil.copy(tmp_path / "backup.db", broker.home.database)
    broker.start()

    all_was_heard(broker, app, ann)
    assert broker.owner.approval("a-1").status == "pending"
    assert app.card("a-1")["id"] != card["id"]


def test_only_what_is_still_pending_after_a_moment_is_sent(start_broker, ntfy):
    broker = start_broker(config(ntfy, delay_seconds=5))
    app, ann = connect(broker.owner, ntfy), broker.join("ann")
    prompt(ann, "answered at the desk"), prompt(ann, "left waiting")
    broker.advance(4)
    rest(broker)
    broker.owner.respond_approval("a-1", "approved")
    broker.advance(1)

    app.card("a-2")
    assert len(app.events()) == 2


def ask(agent, *choices, more=(), **traits):
    question = Question(text="Which database?", choices=choices, **traits)
    return agent.ask_question(question, *more).approval_id


def test_a_question_is_answered_with_a_choice(broker, app, ann):
    card = app.card(ask(ann, "SQLite", "PostgreSQL, with a replica in each region"))
    assert card["message"].splitlines()[1:] == [
        "1. SQLite",
        "2. PostgreSQL, with a replica in each region",
    ]
    assert labels(card) == ["1. SQLite", "2. PostgreSQL, with a r…", "Decline"]

    app.press(card, labels(card)[1])

    assert decided(broker, "a-1").answers == (("PostgreSQL, with a replica in each region",),)


def test_a_fourth_choice_comes_in_a_second_notification(broker, app, ann):
    first, second = app.card(ask(ann, "a", "b", "c", "d")), app.card("a-1-2")
    assert labels(first) + labels(second) == ["1. a", "2. b", "3. c", "4. d", "Decline"]

    app.press(second, "4. d")

    assert decided(broker, "a-1").answers == (("d",),)
    eventually(lambda: not {"a-1", "a-1-2"} & app.screen().keys())


def test_a_question_that_one_button_cannot_answer_can_only_be_declined(app, ann):
    asked = [
        ask(ann),
        ask(ann, "a", "b", multiple=True),
        ask(ann, "a", "b", more=["And why?"]),
        ask(ann, *"abcdefg"),
    ]
    assert [labels(app.card(each)) for each in asked] == [["Decline"]] * 4


def test_a_question_on_a_task_is_shown_until_it_is_answered(broker, app, ann):
    broker.owner.request_task("Migrate", to="ann")
    key = f"q-{ann.ask_clarification('t-1', 'Which table first?').event_id}"
    assert app.card(key)["message"].startswith("Which table first?")

    broker.owner.answer_clarification("t-1", "Users")

    eventually(lambda: key not in app.screen())


def test_what_cannot_be_shown_whole_has_no_approve_button(app, ann):
    secret = "ghp_" + "aB3dE6gH9" * 4
    asked = [
        prompt(ann, "ls" + " " * 600 + "; ./deploy"),
        prompt(ann, "ls" + "\n" * 12 + "./deploy"),
        prompt(ann, f"GITHUB_TOKEN={secret} gh release create"),
        ann.request_approval("界" * 5000).approval_id,
    ]
    for card in map(app.card, asked):
        assert labels(card) == ["Reject"]
        assert "cannot be shown whole" in card["message"]
    assert secret not in str(app.events())
    assert "gh release create" in app.card("a-3")["message"]
