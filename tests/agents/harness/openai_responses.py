"""The OpenAI responses format, as Codex speaks it."""

import json
from typing import Any
from uuid import uuid4

from tests.agents.harness.request import INPUT_TOKENS, OUTPUT_TOKENS, Message, Request, text_of
from tests.agents.harness.steps import Limit, Say, Tool


def read(body: dict[str, Any]) -> Request:
    messages = [Message("system", body.get("instructions", ""))]
    offered = list(body.get("tools") or [])
    for item in body["input"]:
        kind = item.get("type", "message")
        if kind == "additional_tools":
            offered += item["tools"]
        elif kind == "message":
            role = "system" if item["role"] == "developer" else item["role"]
            messages.append(Message(role, text_of(item["content"])))
        elif kind.endswith("_output"):
            messages.append(Message("tool", text_of(item.get("output"))))
        elif kind.endswith("_call"):
            messages.append(Message("assistant", json.dumps(item)))
    turn = json.loads(body["client_metadata"]["x-codex-turn-metadata"])
    is_side_request = turn["request_kind"] != "turn" or turn.get("thread_source") == "thread_title"
    return Request(messages, _names(offered), is_side_request, body)


def _names(tools: list[dict[str, Any]]) -> list[str]:
    names = []
    for tool in tools:
        if tool["type"] == "namespace":
            names += [f"{tool['name']}__{name}" for name in _names(tool["tools"])]
        else:
            names.append(tool.get("name", tool["type"]))
    return names


def stream(reply: Say | Tool, request: Request) -> list[dict[str, Any] | str]:
    response_id = f"resp_{uuid4().hex}"
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    return [
        {"type": "response.created", "response": {"id": response_id}},
        {"type": "response.output_item.done", "item": _item(reply)},
        {"type": "response.completed", "response": {"id": response_id, "usage": usage}},
    ]


def _item(reply: Say | Tool) -> dict[str, Any]:
    if isinstance(reply, Say):
        content = [{"type": "output_text", "text": reply.text}]
        return {"type": "message", "role": "assistant", "content": content}
    call = {"call_id": f"call_{uuid4().hex}", "name": reply.name}
    if reply.namespace:
        call["namespace"] = reply.namespace
    if isinstance(reply.arguments, str):
        return {"type": "custom_tool_call", "input": reply.arguments, **call}
    return {"type": "function_call", "arguments": json.dumps(reply.arguments), **call}


def refusal(limit: Limit) -> tuple[dict[str, object], dict[str, Any]]:
    """The headers and the body."""
    headers: dict[str, object] = {
        "x-codex-primary-used-percent": 100,
        "x-codex-primary-window-minutes": 300,
        "x-codex-primary-reset-at": limit.resets_at,
    }
    error = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": limit.resets_at}
    return headers, {"error": error}
