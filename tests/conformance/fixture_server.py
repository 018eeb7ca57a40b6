"""What the conformance suite's server scenarios describe, on the official SDK.

With no argument it serves stdio. With the number of an inherited socket it serves HTTP.
"""

import asyncio
import base64
import io
import json
import re
import struct
import sys
import warnings
import wave
import zlib

import mcp_types as types
import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import PromptsListChanged, ToolsListChanged

warnings.simplefilter("ignore")  # logging and sampling are deprecated, and still scored

bus = InMemorySubscriptionBus()
TOOLS, PROMPTS = {}, {}


def _png():
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0))
    pixel = chunk(b"IDAT", zlib.compress(b"\0\xff\0\0"))
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + header + pixel + chunk(b"IEND", b"")).decode()


def _wav():
    with wave.open(data := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16))
    return base64.b64encode(data.getvalue()).decode()


IMAGE = {"type": "image", "data": _png(), "mimeType": "image/png"}


def text(words):
    return {"type": "text", "text": words}


def embedded(uri, words, kind="text/plain"):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": kind, "text": words}}


def says(*parts):
    return {"content": [text(each) if isinstance(each, str) else each for each in parts]}


def form(message, **fields):
    typed = {
        name: {"type": kind} if isinstance(kind, str) else kind for name, kind in fields.items()
    }
    schema = {"type": "object", "properties": typed}
    return {
        "method": "elicitation/create",
        "params": {"message": message, "requestedSchema": schema},
    }


def sample(words):
    params = {"messages": [{"role": "user", "content": text(words)}], "maxTokens": 100}
    return {"method": "sampling/createMessage", "params": params}


ROOTS = {"method": "roots/list", "params": {}}
NAME = form("What is your name?", name="string")


def needs(state=None, **questions):
    wanted = {"resultType": "input_required", "inputRequests": questions}
    return wanted | ({"requestState": state} if state else {})


def given(context):
    return context.params.get("inputResponses") or {}


def tool(function):
    TOOLS[f"test_{function.__name__}"] = function
    return function


def prompt(function):
    PROMPTS[f"test_{function.__name__}"] = function
    return function


def parameters(function):
    return function.__code__.co_varnames[1 : function.__code__.co_argcount]


def constant(name, result):
    async def answer(context):
        return result

    TOOLS[f"test_{name}"] = answer


constant("simple_text", says("This is a simple text response for testing."))
constant("image_content", says(IMAGE))
constant("audio_content", says({"type": "audio", "data": _wav(), "mimeType": "audio/wav"}))
constant("embedded_resource", says(embedded("test://embedded-resource", "It is embedded.")))
constant("multiple_content_types", says("Three:", IMAGE, embedded("test://mixed", "{}")))
constant("error_handling", says("This tool always fails.") | {"isError": True})


@tool
async def tool_with_logging(context):
    for words in ("Tool execution started", "Tool processing data", "Tool execution completed"):
        await context.session.send_log_message("info", words, related_request_id=context.request_id)
        await asyncio.sleep(0.05)
    return says("Logged")


TOOLS["test_logging_tool"] = tool_with_logging


@tool
async def tool_with_progress(context):
    for done in (0, 50, 100):
        await context.session.report_progress(done, 100)
        await asyncio.sleep(0.05)
    return says("Done")


@tool
async def sampling(context, prompt):
    message = types.SamplingMessage(role="user", content=types.TextContent(text=prompt))
    reply = await context.session.create_message(
        [message], max_tokens=100, related_request_id=context.request_id
    )
    return says(f"LLM response: {reply.content.text}")


async def elicited(context, question):
    params = question["params"]
    reply = await context.session.elicit_form(
        params["message"], params["requestedSchema"], context.request_id
    )
    return says(
        f"Elicitation completed: action={reply.action}, content={json.dumps(reply.content)}"
    )


@tool
async def elicitation(context, message):
    question = form(message, username="string", email="string")
    question["params"]["requestedSchema"]["required"] = ["username", "email"]
    return await elicited(context, question)


@tool
async def elicitation_sep1034_defaults(context):
    fields = {
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {
            "type": "string",
            "enum": ["active", "inactive", "pending"],
            "default": "active",
        },
        "verified": {"type": "boolean", "default": True},
    }
    return await elicited(context, form("Check these", **fields))


@tool
async def elicitation_sep1330_enums(context):
    plain = {"type": "string", "enum": ["option1", "option2", "option3"]}
    titled = [{"const": f"value{number}", "title": f"Choice {number}"} for number in (1, 2, 3)]
    fields = {
        "untitledSingle": plain,
        "titledSingle": {"type": "string", "oneOf": titled},
        "legacyEnum": plain | {"enumNames": ["One", "Two", "Three"]},
        "untitledMulti": {"type": "array", "items": plain},
        "titledMulti": {"type": "array", "items": {"anyOf": titled}},
    }
    return await elicited(context, form("Choose", **fields))


def asks_once(name, state=None, **questions):
    async def answer(context):
        sent = context.params.get("requestState")
        if sent not in (None, state):
            raise MCPError(-32602, "The state has been changed")
        if not questions.keys() <= given(context).keys():
            return needs(state, **questions)
        return says(f"state-ok: {json.dumps(given(context))}")

    TOOLS[f"test_{name}"] = answer


asks_once("streaming_elicitation", user_name=NAME)
asks_once("input_required_result_elicitation", user_name=NAME)
asks_once("input_required_result_sampling", capital_question=sample("The capital of France?"))
asks_once("input_required_result_list_roots", client_roots=ROOTS)
asks_once("input_required_result_request_state", "asked", confirm=form("Confirm", ok="boolean"))
asks_once("input_required_result_tampered_state", "asked", confirm=form("Confirm", ok="boolean"))
asks_once(
    "input_required_result_multiple_inputs",
    "asked",
    user_name=NAME,
    greeting=sample("Generate a greeting"),
    client_roots=ROOTS,
)


@tool
async def input_required_result_multi_round(context):
    match context.params.get("requestState"):
        case "first" if "step1" in given(context):
            return needs("second", step2=form("What is your favourite colour?", color="string"))
        case "second" if "step2" in given(context):
            return says("Both are answered")
    return needs("first", step1=NAME)


@tool
async def input_required_result_capabilities(context):
    can = context.session.client_capabilities
    questions = {"user_name": NAME} if can.elicitation is not None else {}
    questions |= {"greeting": sample("Greet")} if can.sampling is not None else {}
    return needs(**questions) if questions and not given(context) else says("Done")


@tool
async def missing_capability(context):
    if context.session.client_capabilities.sampling is None:
        raise MCPError(-32021, "It needs sampling", {"requiredCapabilities": {"sampling": {}}})
    return says("Done")


@tool
async def trigger_tool_change(context):
    await bus.publish(ToolsListChanged())
    return says("Announced")


@tool
async def trigger_prompt_change(context):
    await bus.publish(PromptsListChanged())
    return says("Announced")


def from_user(*parts):
    return {"messages": [{"role": "user", "content": each} for each in says(*parts)["content"]]}


@prompt
def simple_prompt(context):
    return from_user("This is a simple prompt for testing.")


@prompt
def prompt_with_arguments(context, arg1, arg2):
    return from_user(f"Prompt with arguments: arg1='{arg1}', arg2='{arg2}'")


@prompt
def prompt_with_embedded_resource(context, resourceUri):
    return from_user(embedded(resourceUri, "It is embedded."), "Please process it.")


@prompt
def prompt_with_image(context):
    return from_user(IMAGE, "Please analyze the image above.")


@prompt
def input_required_result_prompt(context):
    if "user_context" not in given(context):
        return needs(user_context=form("What context should the prompt use?", context="string"))
    return from_user(f"Use {json.dumps(given(context))}")


RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "This is static text."},
    "test://static-binary": {"mimeType": "image/png", "blob": IMAGE["data"]},
    "test://watched-resource": {"mimeType": "text/plain", "text": "This is watched."},
}


def typed(shape, result):
    return (types.InputRequiredResult if "resultType" in result else shape).model_validate(result)


async def list_tools(context, params):
    def described(name, function):
        fields = {each: {"type": "string"} for each in parameters(function)}
        schema = {"type": "object", "properties": fields}
        return {"name": name, "description": f"For the scenario of {name}.", "inputSchema": schema}

    return typed(types.ListToolsResult, {"tools": [described(*each) for each in TOOLS.items()]})


async def call_tool(context, params):
    if params.name not in TOOLS:
        raise MCPError(-32602, "There is no such tool")
    return typed(types.CallToolResult, await TOOLS[params.name](context, **params.arguments or {}))


async def list_prompts(context, params):
    def described(name, function):
        arguments = [{"name": each, "required": True} for each in parameters(function)]
        return {"name": name, "description": f"For the scenario of {name}.", "arguments": arguments}

    return typed(types.ListPromptsResult, {"prompts": [described(*x) for x in PROMPTS.items()]})


async def get_prompt(context, params):
    return typed(types.GetPromptResult, PROMPTS[params.name](context, **params.arguments or {}))


async def list_resources(context, params):
    listed = [{"uri": uri, "name": uri[7:], "description": "For a scenario."} for uri in RESOURCES]
    return typed(types.ListResourcesResult, {"resources": listed})


async def list_templates(context, params):
    template = {"uriTemplate": "test://template/{id}/data", "name": "data"}
    return typed(types.ListResourceTemplatesResult, {"resourceTemplates": [template]})


async def read_resource(context, params):
    uri = str(params.uri)
    if found := re.fullmatch(r"test://template/(\w+)/data", uri):
        body = {"mimeType": "application/json", "text": json.dumps({"id": found[1]})}
    elif not (body := RESOURCES.get(uri)):
        raise MCPError(-32602, "Resource not found", {"uri": uri})
    return typed(types.ReadResourceResult, {"contents": [{"uri": uri} | body]})


async def complete(context, params):
    values = [each for each in ("paris", "park", "rome") if each.startswith(params.argument.value)]
    return typed(types.CompleteResult, {"completion": {"values": values}})


async def agree(context, params):
    return types.EmptyResult()


server = Server(
    "conformance-fixture",
    version="1",
    on_list_tools=list_tools,
    on_call_tool=call_tool,
    on_list_prompts=list_prompts,
    on_get_prompt=get_prompt,
    on_list_resources=list_resources,
    on_list_resource_templates=list_templates,
    on_read_resource=read_resource,
    on_subscribe_resource=agree,
    on_unsubscribe_resource=agree,
    on_set_logging_level=agree,
    on_completion=complete,
    on_subscriptions_listen=ListenHandler(bus),
)


async def serve_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if len(sys.argv) > 1:
    uvicorn.run(server.streamable_http_app(), fd=int(sys.argv[1]), log_level="error")
else:
    asyncio.run(serve_stdio())
