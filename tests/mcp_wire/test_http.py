from urllib.parse import urlsplit

import pytest

from intentd.mcp_wire.client import Launch
from tests.mcp_wire.connection import call, failure, text_of
from tests.support.tool_server import STATELESS, ToolServer, tool

pytestmark = pytest.mark.anyio


async def test_headers_carry_credentials_as_people_paste_them(server, connections):
    server.configure(token="sesame")
    url = connections.url_of(server)
    error = await failure(connections.open(Launch(url=url)))
    assert (error.code, error.said) == ("provider_unavailable", "Who are you?")
    assert "401" in error.detail
    upstream = await connections.open(
        Launch(url=url, headers={"Authorization": " Bearer sesame\n"})
    )
    assert text_of(await call(upstream, text="In")) == "In"


@pytest.mark.parametrize("value", ["sesame\nx-more: 1", "sesame芝麻"])
async def test_a_header_that_cannot_be_sent_is_not_quoted(old_server, connections, value):
    launch = Launch(url=connections.url_of(old_server), headers={"x-key": value})
    error = await failure(connections.open(launch))
    assert "header" in error.detail
    assert "sesame" not in error.detail + error.said


async def test_plain_json_answers_and_their_limit(server, connections):
    upstream = await connections.http(server, max_bytes=10_000)
    server.configure(plain_json=True)
    assert text_of(await call(upstream, text="Hi")) == "Hi"
    assert (await failure(call(upstream, huge=10_000))).code == "result_too_large"


async def test_a_redirect_is_followed_only_on_the_same_host(server, old_server, connections):
    launch = Launch(url=connections.url_of(server).replace("/mcp", "/moved"))
    upstream = await connections.open(launch)
    await call(upstream)
    server.configure(moved_to=connections.url_of(old_server))
    assert "307" in (await failure(call(upstream))).detail
    assert len(server.calls()) == 1
    assert old_server.records("http") == []


@pytest.mark.parametrize(("status", "sent"), [(429, False), (500, True)])
async def test_a_status_says_whether_the_call_may_have_run(server, connections, status, sent):
    error = await failure(call(await connections.http(server), status=status))
    assert (error.code, error.sent) == ("provider_unavailable", sent)


async def test_a_server_that_is_down_and_then_has_forgotten_us(old_server, connections):
    with old_server.http() as url:
        upstream = await connections.open(Launch(url=url))
    down = await failure(call(upstream))
    with old_server.http(urlsplit(url).port):
        forgotten = await failure(call(upstream))
    for error in (down, forgotten):
        assert (error.code, error.sent) == ("provider_unavailable", False)
    assert upstream.closed
    assert old_server.calls() == []


async def test_an_interrupted_answer_is_fetched_without_calling_again(old_server, connections):
    assert text_of(await call(await connections.http(old_server), resume=True, text="Hi")) == "Hi"
    assert len(old_server.calls()) == 1


async def test_closing_ends_the_session(old_server, connections):
    await (await connections.http(old_server)).close()
    assert old_server.records("http")[-1]["verb"] == "DELETE"


async def test_the_stateless_revision_repeats_marked_arguments_in_headers(tmp_path, connections):
    server = ToolServer(tmp_path / "server", STATELESS)
    marked = {name: {"x-mcp-header": name} for name in ("city", "dry", "absent")}
    server.set_tools(tool("go", inputSchema={"type": "object", "properties": marked}))
    upstream = await connections.http(server)
    await upstream.describe()
    await call(upstream, "go", {"city": "北京", "dry": True, "other": 1})
    headers = server.records("http")[-1]["headers"]
    assert {name: value for name, value in headers.items() if name.startswith("mcp-")} == {
        "mcp-protocol-version": STATELESS,
        "mcp-method": "tools/call",
        "mcp-name": "go",
        "mcp-param-city": "=?base64?5YyX5Lqs?=",
        "mcp-param-dry": "true",
    }
