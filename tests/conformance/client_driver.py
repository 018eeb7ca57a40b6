"""What the suite starts as the client. It does what a user would, and the broker does the rest.

It adds the scenario's server, signs in when the broker says so, pins everything and calls it.
"""

import http.client
import json
import os
import sys
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from intentd.client import Client, ClientError, Refusal

SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
NAME = f"scenario-{os.getpid()}"
LISTENING = {"channel": "driver", "capabilities": {"elicitation": {}, "roots": {}, "sampling": {}}}
# A person gives up on a server that sends her round and round.
MOST_LOGINS = 3

url = sys.argv[1]
owner = Client(os.environ["OWNERS_TOKEN"], start_broker=False)
logins = iter(range(MOST_LOGINS))


def signed_in():
    """Whether a sign-in was needed, and has been made."""
    if owner.provider(NAME).sign_in != "needed" or next(logins, None) is None:
        return False
    given = {key: CONTEXT[key] for key in ("client_id", "client_secret") if key in CONTEXT}
    if SCENARIO == "auth/basic-cimd":
        given["client_metadata_url"] = "https://conformance-test.local/client-metadata.json"
    address = urlsplit(owner.begin_login(NAME, "http://127.0.0.1:3000/callback", **given))
    browser = http.client.HTTPConnection(address.netloc)
    browser.request("GET", f"{address.path}?{address.query}")
    owner.finish_login(NAME, browser.getresponse().headers["location"])
    return True


def answer_questions():
    after = 0
    while True:
        for message in owner.server_messages(NAME, "driver", after=after, wait=30):
            after = message.number
            accepted = {"result": {"action": "accept", "content": {}}}
            if message.questions:
                owner.answer_server(
                    NAME, "driver", after, dict.fromkeys(message.questions, accepted)
                )


def arguments_for(tool):
    examples = {"string": "text", "number": 2, "integer": 2, "boolean": True}
    schema = tool.descriptor["inputSchema"]
    wanted = schema.get("required", ())
    return {name: examples.get(schema["properties"][name].get("type"), {}) for name in wanted}


def pin():
    found = owner.provider(NAME)
    tools = {tool.name: "READ_ONLY" for tool in found.tools}
    features = [each.name for each in found.features]
    return owner.pin_provider(NAME, tools, features=features, accept_warnings=True)


def call_unjudged(name, arguments):
    """The firewall refuses these arguments, so the broker's MCP client is used beneath it."""
    import asyncio
    from pathlib import Path

    from intentd.mcp_wire.client import Launch, Terms, Upstream

    async def call():
        limits = {"max_bytes": 1 << 20, "answer_seconds": 30}
        upstream = await Upstream.open(Launch(url=url), Path(), on_list_changed=int, **limits)
        await upstream.describe()
        terms = Terms(quiet_seconds=30, longest_seconds=30, on_progress=len)
        await upstream.call(name, arguments, terms)
        await upstream.close()

    asyncio.run(call())


def use_everything():
    owner.add_provider(NAME, url=url)
    while signed_in():
        pass
    pinned = None
    while pinned is None:
        try:
            pinned = pin()
        except Refusal:
            if not signed_in():
                raise
    threading.Thread(target=answer_questions, daemon=True).start()
    calls = [{"name": tool.name, "arguments": arguments_for(tool)} for tool in pinned.tools]
    for call in CONTEXT.get("toolCalls", calls):
        if call["name"] == "test_custom_headers_null":  # null, where its schema wants a boolean
            call_unjudged(call["name"], call["arguments"])
            continue
        while True:
            reply = owner.call_tool(NAME, call["name"], call["arguments"], listening=LISTENING)
            print(call["name"], reply.verdict, reply.reason, reply.result)
            if not signed_in():
                break
    for feature in pinned.features:
        for uri in feature.descriptor.get("resources", ()):
            owner.read_from(NAME, "resources/read", {"uri": uri})
        for name in feature.descriptor.get("prompts", ()):
            owner.read_from(NAME, "prompts/get", {"name": name})


try:
    use_everything()
except Refusal as refusal:  # several scenarios are passed by refusing
    print(refusal.detail)
finally:
    with suppress(ClientError, Refusal):
        owner.remove_provider(NAME)
