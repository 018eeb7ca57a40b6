"""The link, the cookie, and who else might try to use them."""

import asyncio
import subprocess
import sys

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from intentd.client import Refusal
from intentd.console import sign_in
from intentd.server import access
from intentd.subjects.participants import routes as participants
from tests.console.visitor import Visitor
from tests.server.team.people import invited, use
from tests.support.clock import ManualClock


def live(visitor, origin):
    url = f"{visitor.broker.url.replace('http', 'ws')}{visitor.home}/live"
    return connect(url, origin=origin, additional_headers={"Cookie": visitor.cookie}, proxy=None)


def test_a_link_sets_a_cookie_and_leads_to_decisions(broker):
    visitor = Visitor(broker, broker.owner)
    assert (visitor.entered.status, visitor.home.startswith("/console/")) == (303, True)
    attributes = set(visitor.entered.headers["Set-Cookie"].split("; "))
    assert {"HttpOnly", "SameSite=lax", f"Path={visitor.home}"} <= attributes
    assert "Nothing needs you." in visitor.get().words


def test_a_link_works_once_and_a_preview_does_not_spend_it(broker):
    link, first, second = broker.owner.console_link(), Visitor(broker), Visitor(broker)
    assert "Set-Cookie" not in second.follow(link, "HEAD").headers
    assert first.follow(link).status == 303
    assert "used already" in second.follow(link).words
    assert second.get().status == 401
    assert first.get().status == 200


def test_links_and_cookies_expire(broker):
    link, visitor = broker.owner.console_link(), Visitor(broker, broker.owner)
    broker.advance(601)
    assert (Visitor(broker).follow(link).status, visitor.get().status) == (401, 200)
    broker.advance(30 * 86400)
    assert "intentd open" in visitor.get().words


def test_links_and_cookies_survive_a_restart(broker):
    path = broker.owner.console_link().removeprefix(broker.url)
    visitor = Visitor(broker, broker.owner)
    broker.restart()
    assert (visitor.get().status, Visitor(broker).follow(path).status) == (200, 303)


def test_open_prints_a_link_but_not_to_a_shell_that_may_be_an_agents(broker):
    def run(*arguments):
        command = [sys.executable, "-m", "intentd", "open", "--print", *arguments]
        return subprocess.run(command, input="", capture_output=True, text=True)

    assert Visitor(broker).follow(run("--as", "owner").stdout.strip()).status == 303
    refused = run()
    assert (refused.stdout, "not_permitted" in refused.stderr) == ("", True)


def test_a_broker_loads_no_templates_until_the_console_is_opened():
    check = "import sys, intentd.server.daemon; print({'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


def test_an_agent_gets_no_link(broker):
    with pytest.raises(Refusal, match="not_permitted"):
        broker.join("alice").console_link()


def test_a_token_opens_no_page_and_a_cookie_no_route(broker):
    visitor, token = Visitor(broker, broker.owner), broker.owner.token
    name, secret = next(iter(visitor.cookies.items()))
    assert visitor.get(Cookie="", Authorization=f"Bearer {token}").status == 401
    assert visitor.get(Cookie=f"{name}={token}").status == 401
    assert visitor.send("GET", "/me").status == 401
    assert broker.http("GET", "/me", token=secret).status == 401


def test_two_stores_on_one_host_do_not_share_a_cookie(broker, start_broker):
    clock = ManualClock()
    clock.advance(1)
    other = start_broker(clock=clock)
    one, two = (Visitor(each, each.owner).cookies.keys() for each in (broker, other))
    assert not one & two


def test_signing_out_ends_the_cookie_on_the_server(broker):
    visitor = Visitor(broker, broker.owner)
    assert visitor.post("/leave").status == 303
    assert visitor.get().status == 401


def test_revoking_tokens_ends_the_cookie_and_its_socket(broker):
    visitor = Visitor(broker, broker.join("dana", kind="human"))
    with live(visitor, broker.url) as socket:
        assert socket.recv(30) == '{"waiting":[]}'
        broker.owner.revoke_tokens("dana")
        with pytest.raises(ConnectionClosed):
            socket.recv(30)
    assert visitor.get().status == 401


def test_a_link_that_was_asked_for_just_before_a_revocation_is_refused(broker):
    tokens = broker.owner.token, invited(broker, "dana").client.token

    async def in_one_batch(core):
        owner, dana = [await access.authenticate(core, token) for token in tokens]
        revoking = participants.revoke_tokens(core, owner, "dana")
        await asyncio.gather(revoking, sign_in.issue_link(core, dana))

    with pytest.raises(Refusal, match="unauthenticated"):
        broker.run(in_one_batch(broker.core))


def test_logging_out_ends_a_persons_cookies_and_links_but_not_their_next_invitation(broker):
    dana = invited(broker, "dana")
    visitor, owner = Visitor(broker, dana.client), Visitor(broker, broker.owner)
    link, code = dana.client.console_link(), broker.owner.invite("dana", again=True).code

    def log_out(token):
        assert broker.http("POST", "/logout", {"tokens": [token]}, token=dana.client.token).json

    log_out(dana.agent("helper").token)
    with live(visitor, broker.url) as socket:
        assert socket.recv(30) == '{"waiting":[]}'
        log_out(dana.client.token)
        with pytest.raises(ConnectionClosed):
            socket.recv(30)
    assert (visitor.get().status, Visitor(broker).follow(link).status) == (401, 401)
    assert owner.get().status == 200
    assert use(broker, code).client.me().participant_id == "dana"


@pytest.mark.parametrize("origin", [None, "null", "http://127.0.0.1:1", "https://example.com"])
def test_a_change_or_a_socket_needs_the_consoles_own_origin(broker, origin):
    visitor = Visitor(broker, broker.owner)
    assert visitor.post("/wakes", {"Origin": origin} if origin else {}, pause="yes").status == 403
    assert not broker.owner.status().all_paused
    with pytest.raises(InvalidStatus, match="403"), live(visitor, origin):
        pass


def test_another_site_may_link_to_a_page_but_not_load_it(broker):
    visitor = Visitor(broker, broker.owner)
    for destination, status in (("document", 200), ("script", 403), ("iframe", 403)):
        sent = {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": destination}
        assert visitor.get(**sent).status == status
    assert visitor.get(Host="example.com").status == 403


@pytest.mark.parametrize("path", ["", "/nowhere", "/enter?code=wrong"])
def test_every_reply_has_a_strict_policy(broker, path):
    headers = Visitor(broker, broker.owner).get(path).headers
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert headers["Cache-Control"] == "no-store"
