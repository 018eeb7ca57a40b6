"""The OpenAI chat-completions format, as OpenCode speaks it."""

import json
from typing import Any
from uuid import uuid4

from tests.agents.harness.request import INPUT_TOKENS, OUTPUT_TOKENS, Message, Request, text_of
from tests.agents.harness.steps import Limit, Say, Tool


def read(body: dict[str, Any]) -> Request:
    messages = [Message(entry["role"], text_of(entry.get("content"))) for entry in body["messages"]]
    tools = [tool["function"]["name"] for tool in body.get("tools", [])]
    return Request(messages, tools, is_side_request=not tools, body=body)


def stream(reply: Say | Tool, request: Request) -> list[dict[str, Any] | str]:
    if isinstance(reply, Say):
        delta: dict[str, Any] = {"content": reply.text}
    else:
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": f"call_{uuid4().hex}", "type": "function", "function": function}
        delta = {"tool_calls": [call]}
    finish_reason = "stop" if isinstance(reply, Say) else "tool_calls"
    return [
        {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {
            "choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}],
            "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
        },
        "[DONE]",
    ]


def refusal(limit: Limit) -> tuple[dict[str, object], dict[str, Any]]:
    """The headers and the body."""
    error = {"code": "rate_limit_exceeded", "message": "Rate limit reached."}
    return {"retry-after": limit.seconds_left}, {"error": error}
