"""Who may set a phone up, what its buttons may do, and where its secrets do not go."""

import io
import logging

import pytest
import segno

from intentd.protocol.phone import server_url
from intentd.server import logs
from intentd.settings import Settings
from intentd.store import transfer
from tests.server.notifying.conftest import config, connect, prompt, rest
from tests.server.team.people import invited
from tests.support.ntfy import TOKEN, WITH_ACCOUNTS, App, call, labels
from tests.support.observing import eventually
from tests.support.refusals import refused

programs = pytest.mark.programs


def access(default):
    return (*WITH_ACCOUNTS, "--auth-default-access", default)


@programs
def test_the_commands(broker, ntfy, ann, intentd):
    assert intentd("phone").startswith("Off.")
    for verb in ("setup", "off"):
        assert "only on a terminal" in intentd.fails("phone", verb)

    said = intentd.on_terminal("phone", "setup", env={"NO_COLOR": "1"})

    topic = said.partition("topic   ")[2].split()[0]
    link = f"ntfy://{ntfy.url.removeprefix('http://')}/{topic}?display=intentd&secure=false"
    segno.make(link).terminal(drawn := io.StringIO(), compact=True, border=2)
    assert drawn.getvalue() in said
    assert "What leaves the broker" in said and "anyone who has the topic" in said
    app = App(ntfy, topic)
    assert app.titles() == ["intentd is connected"]
    card = app.card(prompt(ann))
    assert labels(card) == ["Reject"]
    app.press(card, "Reject")
    broker.owner.approval("a-1", wait=30)
    assert "owner rejects a-1, the permission, by phone" in intentd("log")
    standing = intentd("phone")
    assert f"On, through {ntfy.url}" in standing and "--trust-server" in standing
    assert topic not in standing + str(intentd.json("phone"))

    assert "is off" in intentd("phone", "off", "--as", "owner")
    assert intentd.json("phone")["phone"] is None


@programs
def test_a_phone_that_is_off_gets_nothing_and_decides_nothing(broker, ntfy, app, ann):
    card = app.card(prompt(ann))
    broker.owner.turn_phone_off()
    app.press(card, "Approve")
    prompt(ann, "make more")

    connect(broker.owner, ntfy).card("a-2")

    assert len(app.events()) == 2
    assert broker.owner.approval("a-1").status == "pending"


@programs
def test_access_control_gives_an_approve_button_and_no_secret_is_kept_in_the_open(
    start_broker, start_ntfy, caplog
):
    server = start_ntfy(*access("deny-all"))
    broker = start_broker(config(server))
    for token in (None, "tk_" + "x" * 29):
        with refused("ntfy_unavailable") as caught:
            connect(broker.owner, server, token)
        assert "wants a token" in caught.value.detail
    assert broker.owner.phone().phone is None

    app, ann = connect(broker.owner, server, TOKEN, trust_server=False), broker.join("ann")
    card = app.card(prompt(ann))
    button = card["actions"][0]
    assert call(button["url"], "POST", button["body"])[0] == 403
    app.press(card, "Approve")
    assert broker.owner.approval("a-1", wait=30).status == "approved"

    unused = app.card(prompt(ann, "make more"))["actions"][0]["body"]
    broker.owner.send_message(f"My topic is {app.url}", to="ann")
    server.stop()
    prompt(ann, "make it fail")
    eventually(lambda: "failed" in caplog.text and "cannot be heard" in caplog.text)
    transfer.export(broker.home.store, exported := io.BytesIO(), lambda *_: None)
    assert b"phone_set_up" in exported.getvalue()
    for secret in (TOKEN, app.topic, button["url"].rpartition("/")[2], button["body"], unused):
        assert secret not in exported.getvalue().decode() + caplog.text
    line = logging.makeLogRecord({"msg": f"GET {app.url}"})
    assert app.topic not in logs._Text().format(line)


@programs
def test_a_token_that_protects_nothing_gives_no_approve_button(start_broker, start_ntfy):
    server = start_ntfy(*access("read-write"))
    broker = start_broker(config(server))
    app = connect(broker.owner, server, TOKEN, trust_server=False)

    card = app.card(prompt(broker.join("ann")))

    assert labels(card) == ["Reject"]
    assert TOKEN not in str(app.events())


@programs
def test_a_token_is_not_put_on_a_topic_that_anyone_can_read(start_broker, start_ntfy):
    server = start_ntfy(*access("read-only"))
    with refused("ntfy_unavailable") as caught:
        connect(start_broker(config(server)).owner, server, TOKEN)
    assert "would carry your token" in caught.value.detail


@programs
def test_a_setup_that_fails_leaves_the_phone_that_was_there(broker, app, ann, start_ntfy):
    gone = start_ntfy()
    gone.stop()
    with refused("ntfy_unavailable") as caught:
        broker.owner.set_up_phone(gone.url)
    assert "cannot be reached" in caught.value.detail
    with refused("ntfy_unavailable"):
        broker.owner.set_up_phone(broker.url)
    app.card(prompt(ann))


@programs
def test_no_agent_reads_or_sets_a_phone(broker, ntfy, app):
    agent = broker.join("lead", "approver")
    for deed in (agent.phone, agent.turn_phone_off, lambda: agent.set_up_phone(ntfy.url)):
        with refused("not_permitted"):
            deed()
    assert "phone_set_up" not in [each.kind for each in agent.replay().items]


@programs
def test_each_person_has_a_phone_for_their_own_decisions(broker, ntfy, app, ann):
    dana = invited(broker, "dana")
    hers, helper = connect(dana.client, ntfy), dana.agent("helper")
    prompt(helper, "hers"), prompt(ann, "the owner's")

    hers.press(hers.card("a-1"), "Approve")

    assert broker.owner.approval("a-1", wait=30).decided_by == "dana"
    app.card("a-2")
    rest(broker)
    assert ("a-2" in hers.screen(), "a-1" in app.screen()) == (False, False)

    hers.card(prompt(helper, "later"))
    broker.owner.revoke_tokens("dana")
    assert broker.run(broker.core.readers.lookup(_people_with_phones)) == [("owner",)]


def _people_with_phones(state):
    return state.db.rows("SELECT person FROM phones")


@programs
def test_an_invited_person_uses_only_the_servers_that_the_owner_lists(broker, ntfy, start_ntfy):
    other, dana = start_ntfy(), invited(broker, "dana")
    with refused("not_permitted") as caught:
        dana.client.set_up_phone(other.url)
    assert "sends only through" in caught.value.detail
    hers, owners = connect(dana.client, ntfy), connect(broker.owner, other)

    broker.restart(config=config(other))
    prompt(dana.agent("helper"))
    owners.card(prompt(broker.join("ann")))

    assert hers.titles() == ["intentd is connected"]
    assert "phone_servers" in dana.client.phone().phone.trouble


@programs
def test_two_brokers_send_each_decision_once_and_either_hears_a_press(postgres, start_broker, ntfy):
    url = postgres.new_store()
    first = start_broker(config(ntfy), database=url)
    second = start_broker(config(ntfy), database=url, clock=first.clock)
    app = connect(first.owner, ntfy)
    asked = [prompt(each.join(f"agent-{n}")) for n, each in enumerate((first, second) * 2)]
    cards = [app.card(each) for each in asked]
    app.press(cards[0], "Approve")
    assert second.owner.approval("a-1", wait=30).status == "approved"
    rest(first)
    assert len(app.events()) == 5

    first.stop()
    app.press(cards[1], "Reject")

    assert second.owner.approval("a-2", wait=30).status == "rejected"
    app.card(prompt(second.join("late")))
    assert len(second.owner.replay(kind="respond_approval").items) == 2


def test_the_default_server_is_the_public_one():
    assert Settings().notifications.phone_servers == ("https://ntfy.sh",)


@pytest.mark.parametrize(
    "typed", ["ntfy.example", " HTTPS://Ntfy.Example/ ", "https://ntfy.example:443"]
)
def test_a_server_may_be_typed_loosely(typed):
    assert server_url(typed) == "https://ntfy.example"


@pytest.mark.parametrize(
    "typed", ["", "ftp://a.example", "a.example/topic", "https://u:hush@a.example", "a.example:0"]
)
def test_what_is_not_a_servers_address_is_refused_without_being_repeated(typed):
    with pytest.raises(ValueError, match=r"^an ntfy server is https://HOST\[:PORT\]") as caught:
        server_url(typed)
    assert "hush" not in str(caught.value)
