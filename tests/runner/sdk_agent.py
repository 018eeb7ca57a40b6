"""An agent on the protocol's official SDK, which validates all that the runner sends.

Its first turn asks for a permission and hits a limit. Its second, in the loaded session, submits.
"""

import asyncio
import os
import re
import time
from pathlib import Path

import acp
from acp import schema

from intentd.client import Client


class Agent:
    def on_connect(self, connection):
        self.runner, self.is_loaded = connection, False

    async def initialize(self, protocol_version, client_capabilities, **_):
        self.may_count = client_capabilities.session.token_usage is not None
        can = schema.AgentCapabilities(load_session=True)
        return schema.InitializeResponse(protocol_version=protocol_version, agent_capabilities=can)

    async def new_session(self, cwd, mcp_servers, **_):
        [server] = mcp_servers
        assert (Path(cwd), server.name, server.args[-1]) == (Path.cwd(), "intentd", "mcp")
        return schema.NewSessionResponse(session_id="the-session")

    async def load_session(self, session_id, **_):
        self.is_loaded = session_id == "the-session"
        await self.say(session_id, "Replayed history.")
        return schema.LoadSessionResponse()

    async def prompt(self, session_id, prompt, **_):
        if not self.is_loaded:
            Path("chosen.txt").write_text(await self.ask(session_id))
            raise acp.RequestError(-32003, "No quota is left.", {"resetsAt": time.time() + 2})
        for piece in ("完成 ", "at last."):
            await self.say(session_id, piece)
        broker = Client(os.environ["INTENTD_TOKEN"], start_broker=False)
        broker.submit_result(re.search(r"t-\d+", prompt[0].text)[0], "Done.")
        usage = schema.Usage(
            input_tokens=100, cached_read_tokens=30, output_tokens=7, total_tokens=107
        )
        if self.may_count:
            update = schema.SessionUpdateTokenUsage(session_update="token_usage", usage=usage)
            await self.runner.session_update(session_id=session_id, update=update)
        return schema.PromptResponse(stop_reason="end_turn")

    async def say(self, session_id, text):
        content = schema.TextContentBlock(type="text", text=text)
        chunk = schema.AgentMessageChunk(session_update="agent_message_chunk", content=content)
        await self.runner.session_update(session_id=session_id, update=chunk)

    async def ask(self, session_id):
        call = schema.ToolCallUpdate(
            tool_call_id="1", title="Deploy", kind="execute", raw_input={"command": "make deploy"}
        )
        kinds = ("allow_always", "allow_once", "reject_once")
        options = [schema.PermissionOption(option_id=k, name=k, kind=k) for k in kinds]
        answer = await self.runner.request_permission(
            session_id=session_id, tool_call=call, options=options
        )
        return answer.outcome.option_id


if __name__ == "__main__":
    asyncio.run(acp.run_agent(Agent()))
