"""Whatever a provider does costs one typed error."""

import asyncio
import json
import tracemalloc

import pytest

from intentd.mcp_wire.client import Launch
from tests.mcp_wire.connection import alive, call, failure, recorded, text_of
from tests.support.tool_server import ToolServer

pytestmark = pytest.mark.anyio


async def test_a_crash_fails_every_call_under_way(server, connect):
    upstream = await connect()
    other = asyncio.create_task(failure(call(upstream, hang=True)))
    await recorded(server, "call")
    for error in (await failure(call(upstream, crash=3)), await other):
        assert (error.code, error.sent) == ("provider_crashed", True)
    assert len(server.calls()) == 2


async def test_a_crash_keeps_our_words_apart_from_the_providers(server, connections):
    upstream = await connections.stdio(server)
    error = await failure(call(upstream, stderr="old " * 5000 + "Out of cheese", crash=3))
    assert error.detail == "The provider's program ended with exit code 3."
    assert error.said.endswith("Out of cheese")
    assert len(error.said) <= 2000
    assert upstream.closed


@pytest.mark.parametrize(
    "junk", ['{"jsonrpc": "2.0", "id": 1', '{"jsonrpc": ' + "[" * 100_000], ids=len
)
async def test_a_broken_message(connect, junk):
    error = await failure(call(await connect(), junk=junk))
    assert (error.code, error.said) == ("provider_garbled", junk[:2000])


@pytest.mark.parametrize("junk", ["Debug: here", "[1]", '{"level": "info"}'])
async def test_junk_in_place_of_an_answer_over_http(server, connections, junk):
    error = await failure(call(await connections.http(server), junk=junk))
    assert (error.code, error.said) == ("provider_garbled", junk)


async def test_a_result_that_is_no_object(connect):
    assert (await failure(call(await connect(), result="Done"))).code == "provider_garbled"


async def test_a_banner_and_blank_lines_are_let_pass(server, connections):
    server.configure(on_start={"junk": "Server listening on stdio"})
    assert text_of(await call(await connections.stdio(server), junk="\r", text="Hi")) == "Hi"


@pytest.mark.parametrize("kind", ["stdout", "progress", "blank"])
async def test_a_flood_is_cut_off(connect, kind):
    upstream = await connect()
    assert (await failure(call(upstream, flood=kind))).code == "provider_flooding"
    assert upstream.closed


async def test_a_flood_on_stderr_is_cut_off(server, connections):
    error = await failure(call(await connections.stdio(server), flood="stderr"))
    assert error.code == "provider_flooding"


async def test_the_loop_gets_a_turn_after_every_message_of_a_flood(connect):
    upstream, loop = await connect(), asyncio.get_running_loop()
    unserved, most = [], 0

    def heard(report):
        nonlocal most
        unserved.append(report)
        most = max(most, len(unserved))
        loop.call_soon(unserved.pop)

    await failure(call(upstream, heard=heard, flood="progress"))
    assert most == 1


async def test_a_line_without_end_is_not_kept(connect):
    upstream = await connect()
    tracemalloc.start()
    try:
        error = await failure(call(upstream, flood="line"))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert error.code == "result_too_large"
    assert peak_bytes < 16 << 20


async def test_a_result_over_the_limit_costs_only_its_own_call(server, connect):
    upstream = await connect(max_bytes=100_000)
    other = asyncio.create_task(call(upstream, wait=True, huge=99_000))
    for size in (100_000, 5_000_000):
        error = await failure(call(upstream, huge=size))
        assert (error.code, error.sent) == ("result_too_large", True)
        assert "100,000 bytes" in error.detail
    server.release()
    assert len(text_of(await other)) == 99_000


async def test_an_answer_over_the_limit_is_known_by_an_id_at_its_end(old_server, connections):
    upstream = await connections.stdio(old_server, max_bytes=1000)
    answer = {"result": {"id": 7, "text": "x" * 2000}, "jsonrpc": "2.0", "id": 2}
    error = await failure(call(upstream, junk=json.dumps(answer)))
    assert (error.code, upstream.closed) == ("result_too_large", False)


@pytest.mark.usefixtures("short_grace")
async def test_a_server_that_stops_reading_is_not_written_to_for_ever(old_server, connections):
    upstream = await connections.stdio(old_server)
    frozen = asyncio.create_task(failure(call(upstream, freeze=True)))
    await recorded(old_server, "freeze")
    large = {"text": "x" * (1 << 20)}
    await asyncio.gather(*(failure(call(upstream, arguments=large)) for _ in range(20)))
    assert (await frozen).detail == "The provider has stopped reading."


@pytest.mark.parametrize(
    ("on_start", "code"), [({"hang": True}, "provider_timeout"), ({"crash": 2}, "provider_crashed")]
)
async def test_a_server_that_never_starts_leaves_nothing(old_server, connections, on_start, code):
    old_server.configure(on_start={"stderr": "API_KEY is not set"} | on_start)
    error = await failure(connections.stdio(old_server, answer_seconds=3))
    assert (error.code, error.sent, error.said) == (code, False, "API_KEY is not set")
    assert not alive(old_server.records("start")[0]["pid"])


@pytest.mark.parametrize(
    ("launch", "cause"),
    [
        (Launch(command=["no-such-server"]), "PATH"),
        (Launch(command=["./no-such-server"]), "no such program"),
        (Launch(command=["sh"], folder="gone"), "gone does not exist"),
        (Launch(command=["sh", "a\0b"]), "null byte"),
        (Launch(url="localhost/mcp"), "http://"),
        (Launch(), "http://"),
    ],
)
async def test_a_launch_that_cannot_work_names_the_cause(connections, launch, cause):
    error = await failure(connections.open(launch))
    assert (error.code, error.sent) == ("provider_unavailable", False)
    assert cause in error.detail


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_old_revisions_are_spoken_and_unknown_ones_refused(tmp_path, connections, transport):
    connect = getattr(connections, transport)
    assert (await connect(ToolServer(tmp_path / "a", "2024-11-05"))).revision == "2024-11-05"
    error = await failure(connect(ToolServer(tmp_path / "b", "2099-01-01")))
    assert (error.code, error.said) == ("discovery_failed", "2099-01-01")


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_the_server_is_offered_nothing_but_a_ping(old_server, connections, transport):
    upstream = await getattr(connections, transport)(old_server)
    assert old_server.records("hello")[0]["capabilities"] == {}
    methods = ["sampling/createMessage", "elicitation/create", "roots/list", "ping"]
    for count, method in enumerate(methods, 1):
        await call(upstream, ask=method)
        replies = await recorded(old_server, "reply", count)
    assert [reply["error"]["code"] for reply in replies[:3]] == [-32601] * 3
    assert replies[3]["result"] == {}
