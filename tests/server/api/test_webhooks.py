import json

import pytest

from intentd.settings import SettingsError, load_settings
from tests.support.observing import eventually
from tests.support.receiver import receiving


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server


def config(receiver, more="", delay_seconds=0):
    return (
        f"[notifications]\ndesktop = false\ndelay_seconds = {delay_seconds}\n"
        f'[[notifications.webhooks]]\nurl = "http://127.0.0.1:{receiver.server_port}/hush"\n{more}'
    )


def test_a_decision_is_announced_without_anything_that_was_written(start_broker, receiver):
    broker = start_broker(config(receiver, 'headers = {Authorization = "Bearer phone"}'))
    ann = broker.join("ann", project="<!channel>")
    ann.request_permission("SECRET title", input={"command": "SECRET command"})

    path, headers, body = receiver.next()

    assert (path, headers["Authorization"]) == ("/hush", "Bearer phone")
    assert "SECRET" not in body
    told = json.loads(body)
    assert (told["approval_id"], told["subject"], told["to"]) == ("a-1", "permission", ["owner"])
    assert told["text"] == "ann asks for permission (a-1, (!channel))"


def test_only_what_a_person_has_yet_to_decide_is_announced(start_broker, receiver):
    broker = start_broker(config(receiver, 'format = "text"', delay_seconds=1.5))
    ann, bob = broker.join("ann"), broker.join("bob")
    ann.cancel_approval(ann.request_approval("Soon withdrawn").approval_id)
    ann.request_task("Among agents", to="bob")
    bob.ask_clarification("t-1", "For ann")
    broker.owner.request_task("From the owner", to="bob")
    bob.ask_clarification("t-2", "For the owner")

    assert receiver.next()[2] == "bob has a question (t-2)"


def test_a_webhook_for_other_people_stays_silent(start_broker, receiver):
    broker = start_broker(config(receiver, 'people = ["Pat"]'))
    broker.join("pat", "approver", kind="human")
    ann = broker.join("ann")
    ann.request_approval("For the owner", to="owner")
    ann.request_approval("For Pat", to="pat")

    assert json.loads(receiver.next()[2])["approval_id"] == "a-2"


def test_a_failure_is_tried_again_and_its_url_is_not_logged(start_broker, receiver, caplog):
    receiver.statuses += [503, 404]
    ann = start_broker(config(receiver)).join("ann")
    ann.request_approval("One")
    ann.request_approval("Two")

    heard = [json.loads(receiver.next()[2])["approval_id"] for _ in range(3)]

    assert heard == ["a-1", "a-1", "a-2"]
    assert "The webhook at 127.0.0.1 failed: status 404" in caplog.text
    assert "hush" not in caplog.text


def test_an_announcement_that_breaks_is_logged_and_the_next_is_made(
    start_broker, receiver, caplog, monkeypatch
):
    ann = start_broker(config(receiver)).join("ann")
    with monkeypatch.context() as environment:
        environment.setenv("ALL_PROXY", "unknown://127.0.0.1")
        ann.request_approval("One")
        eventually(lambda: "A notification was lost" in caplog.text)
    ann.request_approval("Two")

    assert json.loads(receiver.next()[2])["approval_id"] == "a-2"


def test_a_url_that_is_not_http_is_refused(tmp_path):
    (tmp_path / "config.toml").write_text('[[notifications.webhooks]]\nurl = "ntfy.example/x"')
    with pytest.raises(SettingsError, match="must begin with http"):
        load_settings(tmp_path / "config.toml")
