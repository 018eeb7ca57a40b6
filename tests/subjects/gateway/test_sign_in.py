"""OAuth: signing in, refreshing, stepping up, lapsing, and where the tokens go."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from intentd.client import Refusal
from intentd.text.approvals import approval_card
from tests.console.visitor import Visitor
from tests.support.gateway import judged, text_of
from tests.support.oauth_server import OAuthServer, browse, log_in

PINS = {"whoami": "READ_ONLY", "publish": "READ_ONLY"}


@pytest.fixture
def bench(gate):
    return gate


@pytest.fixture
def remote(bench):
    with OAuthServer() as server:
        assert bench.owner.add_provider("remote", url=server.url).sign_in == "needed"
        assert [each.name for each in log_in(bench.owner, "remote").tools] == sorted(PINS)
        bench.owner.pin_provider("remote", PINS)
        yield server


def queue_of(bench):
    return [(each.subject, each.title) for each in bench.owner.approvals(status="pending").items]


def sign_in_file(bench):
    return bench.broker.home.path / "providers" / "remote.sign-in"


def test_no_token_reaches_an_agent_or_the_log_even_if_the_server_quotes_it(bench, remote):
    reply = bench.alice.call_tool("remote", "whoami")

    assert text_of(reply) == "Call 1 came with [redacted: credential]."
    shown = bench.log_text() + repr(bench.owner.provider("remote"))
    assert len(remote.secrets) == 3 and not any(each in shown for each in remote.secrets)
    assert remote.secrets[-1] in sign_in_file(bench).read_text()
    assert stat.S_IMODE(sign_in_file(bench).stat().st_mode) == 0o600


def test_callers_that_meet_an_expired_token_together_refresh_it_once(bench, remote):
    agents = [bench.alice, bench.bob] * 2
    for agent in agents[:2]:
        agent.call_tool("remote", "whoami")
    remote.expire()

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda agent: agent.call_tool("remote", "whoami"), agents))

    assert [each.status for each in replies] == ["done"] * 4
    assert (len(remote.calls), remote.grants) == (6, ["authorization_code", "refresh_token"])
    assert queue_of(bench) == []


def test_a_sign_in_outlasts_the_broker_and_is_renewed_when_its_time_is_up(bench, remote):
    bench.broker.stop()
    stored = json.loads(sign_in_file(bench).read_text())
    sign_in_file(bench).write_text(json.dumps(stored | {"renew_at": 1}))
    bench.broker.start()

    assert bench.alice.call_tool("remote", "whoami").status == "done"
    assert remote.grants == ["authorization_code", "refresh_token"]


def test_a_lapsed_sign_in_is_one_item_until_the_owner_logs_in(bench, remote):
    bench.alice.call_tool("remote", "whoami")
    remote.revoke()

    for agent in (bench.alice, bench.bob, bench.alice):
        assert judged(agent.call_tool("remote", "whoami")) == ("REJECTED", "sign_in_needed", False)

    assert queue_of(bench) == [("sign_in", "remote needs you to sign in")]
    assert remote.grants.count("refresh_token") == 1
    assert log_in(bench.owner, "remote").state == "READY"
    assert queue_of(bench) == []
    assert bench.bob.call_tool("remote", "whoami").status == "done"


def test_an_outage_of_the_authorization_server_does_not_end_the_sign_in(bench, remote):
    remote.expire()
    remote.is_down = True
    reply = bench.alice.call_tool("remote", "whoami")
    assert judged(reply) == ("REJECTED", "provider_unavailable", False)
    assert queue_of(bench) == []

    remote.is_down = False
    assert bench.alice.call_tool("remote", "whoami").status == "done"


def test_a_step_up_asks_for_the_new_scope_and_keeps_the_old(bench, remote):
    assert judged(bench.alice.call_tool("remote", "publish"))[1:] == ("sign_in_needed", False)
    assert bench.alice.call_tool("remote", "whoami").status == "done"
    assert len(queue_of(bench)) == 1

    log_in(bench.owner, "remote")

    assert [set(each["scope"].split()) for each in remote.authorized] == [
        {"read"},
        {"read", "write"},
    ]
    assert bench.alice.call_tool("remote", "publish").status == "done"
    assert (remote.calls, queue_of(bench)) == (["whoami", "publish"], [])


@pytest.mark.parametrize("end", ["log_out_of", "remove_provider"])
def test_the_tokens_are_erased(bench, remote, end):
    bench.alice.call_tool("remote", "whoami")

    getattr(bench.owner, end)("remote")

    assert not sign_in_file(bench).exists()
    assert not bench.alice.call_tool("remote", "whoami").executed


def test_tokens_do_not_follow_an_edited_url(bench, remote):
    with OAuthServer() as other:
        other.access = remote.access  # it would take them, if it were sent them
        path = bench.broker.home.launch_file("remote")
        path.write_text(path.read_text().replace(remote.url, other.url))

        assert bench.alice.call_tool("remote", "whoami").code == "sign_in_needed"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda back: back.replace("state=", "state=x"), "State parameter mismatch"),
        (lambda back: back.partition("?")[0], "has no `code`"),
        (lambda back: back + "&error=access_denied", "access_denied"),
    ],
)
def test_a_login_that_fails_says_why_and_keeps_the_old_sign_in(bench, remote, change, said):
    back = browse(bench.owner.begin_login("remote", "http://127.0.0.1:9/callback"))

    with pytest.raises(Refusal, match=said):
        bench.owner.finish_login("remote", change(back))

    remote.expire()
    assert bench.alice.call_tool("remote", "whoami").status == "done"


def test_only_the_owner_signs_in_and_only_to_a_url(bench, remote):
    bench.server()
    for attempt, code in (
        (lambda: log_in(bench.alice, "remote"), "not_permitted"),
        (lambda: bench.alice.log_out_of("remote"), "not_permitted"),
        (lambda: log_in(bench.owner, "tools"), "wrong_state"),
    ):
        with pytest.raises(Refusal) as caught:
            attempt()
        assert caught.value.code == code


def test_the_item_says_what_to_do_and_dismissing_it_changes_nothing(bench, remote):
    remote.revoke()
    bench.alice.call_tool("remote", "whoami")
    (item,) = bench.owner.approvals(status="pending").items
    assert "intentd provider login remote" in approval_card(item)

    bench.owner.respond_approval(item.approval_id, "approved")

    assert bench.alice.call_tool("remote", "whoami").code == "sign_in_needed"
    assert queue_of(bench) == []


def test_the_console_shows_the_item_and_the_provider(bench, remote):
    bench.owner.pin_provider("remote", PINS, features=["elicitation"])
    remote.revoke()
    bench.alice.call_tool("remote", "whoami")
    visitor = Visitor(bench.broker, bench.owner)

    for path in ("", "/providers/remote"):
        assert '/providers/remote/sign-in"' in visitor.get(path).text
    assert "elicitation pinned" in visitor.get("/providers/remote").words.lower()
