"""One-way notices through the real Apprise. Every request that it makes is turned to a mock."""

import json
from urllib.parse import urlsplit

import pytest
from requests.adapters import HTTPAdapter

from intentd.settings import SettingsError, load_settings
from tests.server.notifying.conftest import prompt
from tests.server.team.people import invited
from tests.support.observing import eventually
from tests.support.receiver import receiving

HUSH = "hush" * 6
# For each service: its URL, the host and path that its API documents, and where the text goes.
SERVICES = {
    "Slack": (
        f"slack://T1JJ3T3L2/A1BRTD4JD/{HUSH}",
        f"/hooks.slack.com/services/T1JJ3T3L2/A1BRTD4JD/{HUSH}",
        lambda sent: sent["attachments"][0]["text"],
    ),
    "Discord": (
        f"discord://4174216298/{HUSH}",
        f"/discord.com/api/webhooks/4174216298/{HUSH}",
        lambda sent: sent["content"],
    ),
    "Telegram": (
        f"tgram://123456789:{HUSH}/4242",
        f"/api.telegram.org/bot123456789:{HUSH}/sendMessage",
        lambda sent: sent["text"],
    ),
    "Lark": (
        f"lark://{HUSH}",
        f"/open.larksuite.com/open-apis/bot/v2/hook/{HUSH}",
        lambda sent: sent["content"]["text"],
    ),
    "DingTalk": (
        f"dingtalk://{HUSH}",
        "/oapi.dingtalk.com/robot/send",
        lambda sent: sent["text"]["content"],
    ),
}
DISCORD = SERVICES["Discord"][0]


@pytest.fixture
def mock(monkeypatch):
    def answer(path):
        return b"ok" if "slack" in path else b'{"ok": true, "code": 0, "errcode": 0}'

    def to_the_mock(adapter, request, **options):
        meant = urlsplit(request.url)
        request.url = f"http://127.0.0.1:{server.server_port}/{meant.hostname}{meant.path}"
        return send(adapter, request, **options)

    send = HTTPAdapter.send
    monkeypatch.setattr(HTTPAdapter, "send", to_the_mock)
    with receiving(answer) as server:
        yield server


def next_heard(mock):
    path, _, body = mock.next()
    return path, json.loads(body)


@pytest.fixture
def start(mock, start_broker):
    """The broker stops before the mock does."""
    heading = "[notifications]\ndesktop = false\ndelay_seconds = 0\n"
    return lambda listed: start_broker(f"{heading}apprise = {listed}")


def test_each_service_is_told_what_is_asked_as_plain_text(start, mock, caplog):
    ann = start(json.dumps([url for url, _, _ in SERVICES.values()])).join("ann")
    secret = "ghp_" + "aB3dE6gH9" * 4
    prompt(ann, f'GH_TOKEN={secret} gh release create # @everyone <!here> <at user_id="all">')

    heard = dict(next_heard(mock) for _ in SERVICES)

    for name, (_, path, text_of) in SERVICES.items():
        text = text_of(heard[path])
        assert "ann asks for permission" in text and "gh release create" in text, name
        assert "redacted" in text, name
        for unwanted in (secret, "@everyone", "<!here", "<at "):
            assert unwanted not in text, name
    assert "notifications.apprise" not in caplog.text


def test_an_invited_persons_decisions_go_only_where_they_are_named(start, mock):
    broker = start(f'["{DISCORD}", {{url = "lark://{HUSH}", people = ["Dana"]}}]')
    prompt(invited(broker, "dana").agent("helper"), "hers")
    prompt(broker.join("ann"), "the owner's")

    heard = {path.split("/")[1]: str(sent) for path, sent in (next_heard(mock), next_heard(mock))}

    assert "hers" in heard["open.larksuite.com"] and "the owner" in heard["discord.com"]


def test_a_reminder_is_sent_too(start, mock):
    broker = start(f'"{DISCORD}"')
    params = {"target": "owner", "subject": "Stretch"}
    broker.owner.schedule_hook("remind", params, {"after_seconds": 60})
    broker.advance(60)
    assert next_heard(mock)[1]["content"] == "Stretch"


def test_a_failure_is_logged_without_its_url_and_the_next_notice_is_sent(start, mock, caplog):
    mock.statuses.append(404)
    ann = start(f'["{DISCORD}", "slak://{HUSH}"]').join("ann")
    prompt(ann, "one"), prompt(ann, "two")

    assert "two" in [next_heard(mock) for _ in range(2)][1][1]["content"]

    eventually(lambda: "cannot read the slak:// URL" in caplog.text)
    assert "A notice to the discord:// URL" in caplog.text
    assert "hush" not in caplog.text


def test_what_is_no_url_is_refused(tmp_path):
    (tmp_path / "config.toml").write_text('[notifications]\napprise = ["hush/T1/B2"]')
    with pytest.raises(SettingsError, match="begins with its service") as caught:
        load_settings(tmp_path / "config.toml")
    assert "hush" not in str(caught.value)
