"""The official client gets the same from a real server through the gate as directly."""

import random
import subprocess
from pathlib import Path

import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters

from tests.gate.process import CAPABLE, Answering
from tests.mcp_wire.test_real_servers import CALLS, ENV, launch_of
from tests.support.programs import program
from tests.support.spawned import INTENTD

pytestmark = [pytest.mark.anyio, pytest.mark.programs]

# What the protocol takes a missing hint to mean. A pin spells them out.
HINTS = {
    "readOnlyHint": False,
    "destructiveHint": True,
    "idempotentHint": False,
    "openWorldHint": True,
}
# Its arguments do not fit the schema, so the gateway refuses it before the server can.
UNFIT = "get-sum"


@pytest.fixture
def anyio_backend():
    return "asyncio"


async def described(client, mode="legacy"):
    revised = {} if mode == "legacy" else {"execution": None}  # the newer revision has none
    listed = (await client.list_tools()).tools
    tools = (each.model_dump(by_alias=True, exclude_none=True) for each in listed)
    return {
        tool["name"]: tool | {"annotations": HINTS | tool.get("annotations", {})} | revised
        for tool in tools
    }


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("name", CALLS)
async def test_the_same_tools_and_results(name, mode, broker, bridge_env, folder):
    command = launch_of(name).command
    subprocess.run([program("git"), "init", "--quiet", folder], check=True)
    (folder / "笔记.txt").write_text("你好\n")
    broker.owner.add_provider(name, command=command, env=ENV, folder=folder)
    pin = {"effect": "READ_ONLY", "labels": ["binary_ok"]}
    # This client cannot be asked anything, and some tools are listed only to one that can.
    listed = broker.owner.pin_provider(name, {CALLS[name][0][0]: pin}, accept_warnings=True).tools
    broker.owner.pin_provider(name, {tool.name: pin for tool in listed}, accept_warnings=True)

    def connect(words, env):
        started = StdioServerParameters(command=words[0], args=words[1:], env=env, cwd=folder)
        return Client(started, mode=mode)

    async with (
        connect(command, ENV) as direct,
        connect([*INTENTD, "gate", name], bridge_env) as gate,
    ):
        assert gate.protocol_version == {"auto": "2026-07-28", "legacy": "2025-11-25"}[mode]
        assert await described(gate, mode) == await described(direct, mode)
        assert gate.instructions == direct.instructions
        for tool, arguments in CALLS[name]:
            ours, theirs = [await each.call_tool(tool, arguments) for each in (gate, direct)]
            if tool == UNFIT:
                assert (ours.is_error, theirs.is_error) == (True, True)
                assert "SCHEMA_INVALID" in ours.content[0].text
            else:
                assert ours.model_dump(exclude={"meta"}) == theirs.model_dump(exclude={"meta"})


def pin_all(broker, name, command, folder):
    added = broker.owner.add_provider(name, command=command, env=ENV, folder=folder)
    pin = {"labels": ["binary_ok"]}
    features = {each.name: pin for each in added.features if each.name != "sampling"}
    tools = {tool.name: pin | {"effect": "READ_ONLY"} for tool in added.tools}
    broker.owner.pin_provider(name, tools, features=features, accept_warnings=True)


def capable_client(words, env, folder, mode, roots):
    async def list_roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=each.as_uri()) for each in roots])

    async def elicit(context, params):
        return types.ElicitResult(action="accept", content={"name": "Ann Lee"})

    started = StdioServerParameters(command=words[0], args=words[1:], env=env, cwd=folder)
    return Client(started, mode=mode, list_roots_callback=list_roots, elicitation_callback=elicit)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_everything_has_the_same_tools_resources_and_prompts(
    mode, broker, bridge_env, folder
):
    pin_all(broker, "everything", command := launch_of("everything").command, folder)
    document = "demo://resource/static/document/architecture.md"
    team = types.PromptReference(type="ref/prompt", name="completable-prompt")

    async def seen(client):
        answers = [
            await client.list_resources(),
            await client.list_resource_templates(),
            await client.list_prompts(),
            await client.read_resource(document),
            await client.get_prompt("args-prompt", {"city": "Oslo"}),
            await client.complete(team, {"name": "department", "value": "E"}),
        ]
        wrapping = {"meta", "ttl_ms", "cache_scope", "result_type"}
        return [await described(client, mode), *(x.model_dump(exclude=wrapping) for x in answers)]

    async with (
        capable_client(command, ENV, folder, mode, [folder]) as direct,
        capable_client(
            [*INTENTD, "gate", "everything"], bridge_env, folder, mode, [folder]
        ) as gate,
    ):
        ours = await seen(gate)
        assert ours == await seen(direct)
        assert {"get-roots-list", "trigger-elicitation-request"} <= ours[0].keys()
        assert ours[1]["resources"] and ours[2]["resource_templates"] and ours[3]["prompts"]
        assert "Ann Lee" in str(await gate.call_tool("trigger-elicitation-request", {}))


def test_a_tool_of_everything_that_must_be_a_task(broker, start_gate, folder):
    pin_all(broker, "everything", launch_of("everything").command, folder)
    answers = {"elicitation/create": {"action": "accept", "content": {"interpretation": "snake"}}}
    client = Answering(start_gate("everything"), CAPABLE, answers)
    wanted = {
        "name": "simulate-research-query",
        "arguments": {"topic": "python", "ambiguous": True},
    }

    task = client.result("tools/call", **wanted, task={})["task"]

    report = client.result("tasks/result", taskId=task["taskId"])["content"][0]["text"]
    assert "Research Report" in report and "snake" in report


@pytest.mark.filterwarnings("ignore:The roots capability is deprecated")
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_filesystem_server_has_the_same_reach_by_roots(mode, broker, bridge_env, folder):
    places = [folder, folder.parent / "added", folder.parent / "outside"]
    for each in places:
        each.mkdir(exist_ok=True)
        (each / "note.txt").write_text(each.name)
    pin_all(broker, "files", command := launch_of("filesystem").command, folder)
    roots = places[:2]

    async def reach(client):
        reads = [
            await client.call_tool("read_text_file", {"path": f"{x}/note.txt"}) for x in places
        ]
        return [not each.is_error for each in reads]

    async with (
        capable_client(command, ENV, folder, mode, roots) as direct,
        capable_client([*INTENTD, "gate", "files"], bridge_env, folder, mode, roots) as gate,
    ):
        assert await reach(gate) == await reach(direct) == [True, True, False]
        roots[:] = places[2:]
        if mode == "legacy":
            await gate.send_roots_list_changed()
        assert await reach(gate) == [False, False, True]


def test_the_filesystem_server_reads_a_large_file_and_a_large_image(broker, folder):
    pin_all(broker, "files", launch_of("filesystem").command, folder)
    source = Path(subprocess.__file__).read_text()
    (folder / "large.py").write_text(text := source * (2_200_000 // len(source) + 1))
    (folder / "large.png").write_bytes(b"\x89PNG\0" + random.Random(1).randbytes(1_700_000))

    def read(tool, name):
        reply = broker.owner.call_tool("files", tool, {"path": name}, folder=folder)
        return reply.result["content"][0]

    assert read("read_text_file", "large.py")["text"] == text
    assert len(read("read_media_file", "large.png")["data"]) > 2_200_000
