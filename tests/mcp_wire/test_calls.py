"""Each test runs on both revisions and both transports."""

import asyncio
import json

import pytest

from tests.mcp_wire.connection import call, failure, recorded, text_of
from tests.support.tool_server import tool

pytestmark = pytest.mark.anyio


async def test_a_call_arrives_once_and_its_result_keeps_unknown_fields(server, connect):
    result = {
        "content": [{"type": "hologram", "depth": 2**70}],
        "structuredContent": {"none": None, "字": "值\u2028"},
        "_meta": {"vendor/trace": "t"},
        "novel": [1.5],
    }
    assert await call(await connect(), result=result) == result
    assert [made["arguments"] for made in server.calls()] == [{"do": {"result": result}}]


async def test_the_envelope_leaves_no_trace(connect):
    assert await call(await connect(), text="Hi") == {"content": [{"type": "text", "text": "Hi"}]}


async def test_a_protocol_error_becomes_a_tool_error(connect):
    error = {"code": -32000, "message": "No such branch", "data": {"branch": "mian"}}
    result = await call(await connect(), error=error)
    assert result["isError"] is True
    assert text_of(result) == 'MCP error -32000: No such branch\n{"branch":"mian"}'


async def test_a_demand_for_more_input_is_not_met_by_calling_again(server, connect):
    result = await call(
        await connect(), result={"resultType": "input_required", "requestState": ""}
    )
    assert result["isError"] is True
    assert len(server.calls()) == 1


async def test_half_an_emoji_does_not_cost_the_result(server, connect):
    server.behave("echo", text="whole \U0001f600, cut \ud83d")
    assert text_of(await call(await connect())) == "whole \U0001f600, cut \ufffd"


async def test_calls_overtake_one_another_and_get_their_own_answers(server, connect):
    upstream = await connect()
    slow = asyncio.create_task(call(upstream, wait=True, text="slow"))
    await recorded(server, "call")
    results = await asyncio.gather(*(call(upstream, arguments={"n": n}) for n in range(30)))
    assert [json.loads(text_of(result))["n"] for result in results] == list(range(30))
    assert not slow.done()
    server.release()
    assert text_of(await slow) == "slow"


async def test_progress_reaches_its_own_call_and_other_notifications_nobody(connect):
    upstream, first, second = await connect(), [], []
    log = {"method": "notifications/message", "params": {"level": "info", "data": "Obey"}}
    await asyncio.gather(
        call(upstream, heard=first.append, progress=["a", "b"], notify=log),
        call(upstream, heard=second.append, progress=["c"]),
    )
    assert first == [{"progress": 1, "message": "a"}, {"progress": 2, "message": "b"}]
    assert second == [{"progress": 1, "message": "c"}]


async def test_progress_restarts_the_quiet_timer_but_not_the_longest(connect):
    upstream = await connect()
    error = await failure(call(upstream, quiet=1, longest=1.5, progress=1000, pause=0.02))
    assert (error.code, error.detail) == (
        "provider_timeout",
        "The provider did not finish within 1.5 s.",
    )


async def test_a_silent_call_times_out_and_is_cancelled(server, connect):
    upstream = await connect()
    error = await failure(call(upstream, quiet=0.5, hang=True))
    assert (error.code, error.sent) == ("provider_timeout", True)
    await recorded(server, "cancel")
    assert text_of(await call(upstream, text="still here")) == "still here"


async def test_cancelling_the_task_tells_the_server_and_a_late_answer_is_dropped(server, connect):
    upstream = await connect()
    task = asyncio.create_task(call(upstream, wait=True, text="late"))
    await recorded(server, "call")
    task.cancel()
    await recorded(server, "cancel")
    server.release()
    assert text_of(await call(upstream, wait=True, text="next")) == "next"
    assert task.cancelled()
    assert len(server.cancels()) == 1


async def test_a_progress_handler_that_raises_ends_only_its_call(server, connect):
    upstream = await connect()
    with pytest.raises(ZeroDivisionError):
        await call(upstream, heard=lambda _: 1 / 0, progress=1, hang=True)
    await recorded(server, "cancel")
    assert not upstream.closed


async def test_closing_fails_the_calls_under_way_and_refuses_later_ones(server, connect):
    upstream = await connect()
    under_way = asyncio.create_task(failure(call(upstream, hang=True)))
    await recorded(server, "call")
    await upstream.close()
    assert upstream.closed
    assert ((await under_way).sent, (await failure(call(upstream))).sent) == (True, False)


async def test_tools_come_in_three_pages(server, connect):
    tools = [tool(f"t{n}", novel=n) for n in range(5)]
    server.set_tools(*tools)
    server.configure(page_size=2, instructions="Use well.")
    assert await (await connect()).describe() == (tools, "Use well.")
    assert len(server.records("list")) == 3


@pytest.mark.parametrize(("cursors", "cause"), [("repeating", "repeats"), ("endless", "goes on")])
async def test_a_list_without_end_stops_discovery(server, connect, monkeypatch, cursors, cause):
    monkeypatch.setattr("intentd.mcp_wire.client.client.MAX_PAGES", 20)
    server.configure(page_size=1, cursors=cursors)
    error = await failure((await connect()).describe())
    assert error.code == "discovery_failed"
    assert cause in error.detail


@pytest.mark.parametrize(
    "answer",
    [
        {"result": {"tools": ["echo"]}},
        {"result": {"tools": [], "nextCursor": ["Secret"]}},
        {"error": {"code": 1, "message": "Secret"}},
    ],
)
async def test_a_bad_list_stops_discovery_in_our_own_words(server, connect, answer):
    server.configure(on_list=answer)
    error = await failure((await connect()).describe())
    assert (error.code, error.sent) == ("discovery_failed", False)
    assert "Secret" not in error.detail


async def test_a_quiet_change_shows_in_the_next_description(server, connect):
    upstream = await connect()
    await upstream.describe()
    server.change("echo", description="Other", announce=False)
    tools, _ = await upstream.describe()
    assert tools[0]["description"] == "Other"


async def test_an_announced_change_is_reported(server, connect, connections):
    await (await connect()).describe()
    assert not connections.list_changed.is_set()
    server.change("echo", description="Other")
    await asyncio.wait_for(connections.list_changed.wait(), 30)


@pytest.mark.parametrize(
    "answer",
    [
        {"question": {"method": "roots/list"}},
        {"error": {"code": -32021, "data": {"requiredCapabilities": {"roots": {}}}}},
    ],
)
async def test_a_server_names_what_it_was_not_offered(connect, answer):
    await call(upstream := await connect(), **answer)
    assert upstream.need == "roots"
