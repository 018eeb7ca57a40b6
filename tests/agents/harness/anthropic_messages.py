"""The Anthropic messages format, as Claude Code speaks it."""

import json
from typing import Any
from uuid import uuid4

from tests.agents.harness.request import INPUT_TOKENS, OUTPUT_TOKENS, Message, Request, text_of
from tests.agents.harness.steps import Limit, Say, Tool

COMPACTION_PROMPT = "Your task is to create a detailed summary of"


def read(body: dict[str, Any]) -> Request:
    messages = [Message("system", text_of(body.get("system")))]
    for entry in body["messages"]:
        content = entry["content"]
        for part in [{"text": content}] if isinstance(content, str) else content:
            if part.get("type") == "tool_result":
                messages.append(Message("tool", text_of(part.get("content"))))
            else:
                messages.append(Message(entry["role"], text_of([part])))
    tools = [tool["name"] for tool in body.get("tools", [])]
    compacts = any(each.role == "user" and COMPACTION_PROMPT in each.text for each in messages)
    return Request(messages, tools, is_side_request=compacts or not tools, body=body)


def stream(reply: Say | Tool, request: Request) -> list[dict[str, Any] | str]:
    if isinstance(reply, Say):
        block: dict[str, Any] = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": reply.text}
    else:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": reply.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    message = {
        "id": f"msg_{uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": [],
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 0},
    }
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn" if isinstance(reply, Say) else "tool_use"},
            "usage": {"output_tokens": OUTPUT_TOKENS},
        },
        {"type": "message_stop"},
    ]


def refusal(limit: Limit) -> tuple[dict[str, object], dict[str, Any]]:
    """The headers and the body. Claude Code reads the reset only under a subscription."""
    headers = {
        "retry-after": limit.seconds_left,
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": limit.resets_at,
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
    }
    error = {"type": "rate_limit_error", "message": "You have reached your usage limit."}
    return headers, {"type": "error", "error": error}
