"""No token, and no lack of one, can lock another out."""

import asyncio
import resource
from contextlib import ExitStack, suppress

import pytest
from websockets.exceptions import WebSocketException

from tests.console.test_sign_in import live
from tests.console.visitor import Visitor
from tests.server.test_floods import (
    connect,  # noqa: F401
    until_closed,
)
from tests.support.observing import eventually, is_waiting_on

MOST = 16
UPGRADE = (
    "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
)


def head(line, client, more=""):
    token = f"Authorization: Bearer {client.token}\r\n" if client else ""
    return f"{line} HTTP/1.1\r\nHost: localhost\r\n{token}{more}\r\n".encode()


def long_poll(client):
    return head(f"GET /inbox/{client.name}?wait=600", client)


def let_it_in(broker):
    """Accepting a connection and reading its request take the broker's loop a few rounds."""
    for _ in range(3):
        broker.run(asyncio.sleep(0))


FLOODS = {
    "long-polls": long_poll,
    "WebSockets": lambda client: head("GET /ws", client, UPGRADE),
    "slow bodies": lambda client: head("POST /intents", client, "Content-Length: 9\r\n") + b"{",
    "idle connections": lambda client: head("GET /me", client),
    "no token": lambda _: head("GET /me", None),
    "silence": lambda _: b"",
}


@pytest.fixture
def broker(start_broker):
    return start_broker(f"[server]\nmax_connections = {MOST}")


@pytest.fixture
def others_carry_on(broker, connect):  # noqa: F811
    """Ann's long-poll is open before the flood."""
    waiting = connect(broker.url, long_poll(broker.join("ann")))
    eventually(lambda: is_waiting_on(broker, "inbox:ann"))

    def check():
        note = {"kind": "send_message", "to": {"participants": ["ann"]}, "body": {"text": "Hello"}}
        broker.owner.close()
        assert broker.http("POST", "/intents", note, token=broker.owner.token).status == 201
        assert b"Hello" in waiting.recv(65536)
        assert len(broker.core.waiters._listeners) <= 2 * MOST

    return check


@pytest.mark.parametrize("kind", FLOODS)
def test_one_agents_flood_costs_the_others_nothing(broker, connect, others_carry_on, kind):  # noqa: F811
    request = FLOODS[kind](broker.join("greedy"))
    broker.owner.close()
    for _ in range(5 * MOST):
        connect(broker.url, request)
        let_it_in(broker)
    others_carry_on()


def test_nor_does_a_crowd_of_agents_from_one_join_token(broker, connect, others_carry_on):  # noqa: F811
    registrar = broker.client(broker.join_token)
    tokens = [registrar.register(f"agent-{number}").token for number in range(3 * MOST)]
    for number, token in enumerate(tokens):
        connect(broker.url, head(f"GET /inbox/agent-{number}?wait=600", broker.client(token)))
        let_it_in(broker)
    others_carry_on()


def test_nor_do_one_persons_console_pages(broker, others_carry_on):
    visitor = Visitor(broker, broker.join("dana", kind="human"))
    with ExitStack() as pages:
        for _ in range(2 * MOST):
            with suppress(WebSocketException, OSError):
                pages.enter_context(live(visitor, broker.url))
        others_carry_on()


def test_a_long_poll_that_gives_way_is_told_why(broker, connect):  # noqa: F811
    request, polls = long_poll(broker.join("greedy")), []
    for count in range(1, MOST - 1):
        polls.append(connect(broker.url, request))
        eventually(lambda n=count: len(broker.core.waiters._listeners["inbox:greedy"]) == n)
    for _ in range(3):
        assert connect(broker.url, head("GET /me", broker.owner)).recv(65536)[9:12] == b"200"
    told = until_closed(polls[-1])
    assert told.startswith(b"HTTP/1.1 429")
    assert b"rate_limited" in told


@pytest.mark.parametrize(("files", "count"), [(8192, 4100), (256, 600)])
def test_the_owner_can_revoke_an_agent_that_holds_every_connection(spawned, connect, files, count):  # noqa: F811
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 8192), hard))
    spawned.serve("sh", "-c", f'ulimit -n {files} && exec "$@"', "sh")
    greedy = spawned.client("greedy")
    request, url = long_poll(greedy), spawned.home.address().url
    greedy.close()
    for _ in range(count):
        connect(url, request)
    spawned.client(retry_seconds=3).revoke_tokens("greedy")
    assert connect(url, request).recv(65536).startswith(b"HTTP/1.1 401")
