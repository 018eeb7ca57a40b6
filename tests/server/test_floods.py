"""Slow and flooding input costs others nothing."""

import resource
import socket
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest
from websockets.sync.client import connect as websocket

from intentd.server import connections
from intentd.web import bodies
from tests.console.visitor import Visitor
from tests.support.observing import eventually

HEAD = b"GET /health HTTP/1.1\r\nHost: localhost\r\n"


@pytest.fixture
def connect():
    def connect(url, sent=b""):
        address = urlsplit(url)
        opened = socket.create_connection((address.hostname, address.port), 60)
        sockets.enter_context(opened).sendall(sent)
        return opened

    with ExitStack() as sockets:
        yield connect


def until_closed(opened):
    received = b""
    with suppress(ConnectionResetError):
        while chunk := opened.recv(65536):
            received += chunk
    return received


def long_poll(token):
    head = "GET /inbox/owner?wait=600 HTTP/1.1\r\nHost: localhost\r\n"
    return f"{head}Authorization: Bearer {token}\r\n\r\n".encode()


def waiting(broker):
    return len(broker.core.waiters._listeners.get("inbox:owner", ()))


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        HEAD,
        HEAD + b"\r\n" + HEAD,
        b"POST /intents HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{",
    ],
    ids=["nothing", "half a head", "half of a second head", "half of a refused body"],
)
def test_a_request_that_stalls_is_hung_up_on_and_a_long_poll_is_not(
    broker, connect, monkeypatch, sent
):
    monkeypatch.setattr(connections, "HEAD_SECONDS", 1)
    monkeypatch.setattr(connections, "_BODY_GRACE_SECONDS", 0)
    monkeypatch.setattr(bodies, "BODY_SECONDS", 1)
    patient = connect(broker.url, long_poll(broker.owner.token))
    until_closed(connect(broker.url, sent))
    broker.join("bob").send_message("Hi", to="owner")
    assert patient.recv(65536).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("path", ["/intents", "/console/tasks"])
def test_a_client_that_leaves_before_its_body_is_no_error(broker, connect, caplog, path):
    visitor = Visitor(broker, broker.owner)
    path = path.replace("/console", visitor.home)
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nOrigin: http://localhost\r\n"
        f"Authorization: Bearer {broker.owner.token}\r\n"
        f"Cookie: {visitor.cookie}\r\n"
        "Content-Length: 9\r\nExpect: 100-continue\r\n\r\n"
    )
    with connect(broker.url, head.encode()) as leaving:
        assert leaving.recv(65536).startswith(b"HTTP/1.1 100")
    broker.stop()
    assert caplog.text == ""


def test_a_client_that_never_reads_its_replies_is_hung_up_on(broker, connect, monkeypatch):
    monkeypatch.setattr(connections, "UNREAD_REPLY_SECONDS", 0.1)
    connect(broker.url, b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * 95)
    dropped = 'intentd_connections_dropped_total{reason="unread_replies"} 1.0'
    eventually(lambda: dropped.encode() in broker.owner._get("/metrics", bytes))


def test_an_idle_connection_is_closed_but_not_one_that_waits_or_became_a_websocket(
    broker, connect, monkeypatch
):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 1)
    patient, upgraded = (connect(broker.url, HEAD + b"\r\n") for _ in range(2))
    for each in (patient, upgraded):
        assert each.recv(65536).startswith(b"HTTP/1.1 200")
    patient.sendall(long_poll(broker.owner.token))
    headers = {"Authorization": f"Bearer {broker.owner.token}"}
    with websocket("ws://localhost/ws", sock=upgraded, additional_headers=headers) as notices:
        assert until_closed(connect(broker.url, HEAD + b"\r\n")).startswith(b"HTTP/1.1 200")
        broker.join("bob").send_message("Hi", to="owner")
        assert notices.recv(30)
    assert b"Hi" in until_closed(patient)


def test_requests_sent_without_waiting_are_answered_in_order_each_by_its_own_rules(broker, connect):
    no_body = b"HEAD /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
    sent = HEAD + b"\r\n" + no_body + HEAD + b"Connection: close\r\n\r\n"
    _, first, second, last = until_closed(connect(broker.url, sent)).split(b"HTTP/1.1 ")
    assert [each.endswith(b"}") for each in (first, second, last)] == [True, False, True]
    assert [b"connection: close" in each for each in (first, second, last)] == [False, False, True]


def test_a_head_may_be_just_so_large_and_a_body_does_not_count(broker, connect):
    def head(size):
        start = HEAD + b"Connection: close\r\nFiller: "
        return start.ljust(size - 4, b"x") + b"\r\n\r\n"

    most = connections.MOST_HEAD_BYTES
    assert until_closed(connect(broker.url, head(most))).startswith(b"HTTP/1.1 200")
    assert until_closed(connect(broker.url, head(most + 1))).startswith(b"HTTP/1.1 431")
    assert broker.owner.send_message("x" * 4 * most, to="owner").event_id


def test_at_the_limit_silent_connections_give_way_and_long_polls_stay(
    start_broker, connect, monkeypatch
):
    monkeypatch.setattr(connections, "HEAD_SECONDS", 600)
    broker = start_broker("[server]\nmax_connections = 8")
    polls = [connect(broker.url, long_poll(broker.owner.token)) for _ in range(6)]
    eventually(lambda: waiting(broker) == 6)
    silent = [connect(broker.url) for _ in range(50)]
    assert broker.http("GET", "/health").status == 200
    assert until_closed(silent[0]) == b""

    for count in (7, 8):
        polls.append(connect(broker.url, long_poll(broker.owner.token)))
        eventually(lambda count=count: waiting(broker) == count)
    assert until_closed(connect(broker.url)).startswith(b"HTTP/1.1 503")
    assert waiting(broker) == 8


def test_a_thousand_long_polls_fit_whatever_the_shells_limit_on_files(spawned, connect):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    spawned.serve("sh", "-c", 'ulimit -Sn 256 && exec "$@"', "sh")
    owner, bob = spawned.client(), spawned.client("bob")
    polls = [connect(spawned.home.address().url, long_poll(owner.token)) for _ in range(1000)]
    bob.send_message("To all of you", to="owner")
    assert all(b"To all of you" in each.recv(65536) for each in polls)
