"""Google's generate-content format, as Gemini CLI speaks it."""

import json
from typing import Any

from tests.agents.harness.request import INPUT_TOKENS, OUTPUT_TOKENS, Message, Request, text_of
from tests.agents.harness.steps import Limit, Say, Tool


def read(body: dict[str, Any]) -> Request:
    messages = [Message("system", text_of(body.get("systemInstruction", {}).get("parts")))]
    for entry in body["contents"]:
        for part in entry["parts"]:
            if "functionResponse" in part:
                result = part["functionResponse"]["response"]
                messages.append(Message("tool", result.get("output") or json.dumps(result)))
            else:
                role = "assistant" if entry["role"] == "model" else "user"
                messages.append(Message(role, text_of([part])))
    offered = (tool.get("functionDeclarations", []) for tool in body.get("tools", []))
    tools = [function["name"] for functions in offered for function in functions]
    return Request(messages, tools, is_side_request=not tools, body=body)


def stream(reply: Say | Tool, request: Request) -> list[dict[str, Any] | str]:
    if isinstance(reply, Say):
        part: dict[str, Any] = {"text": reply.text}
    else:
        part = {"functionCall": {"name": reply.name, "args": reply.arguments}}
    usage = {
        "promptTokenCount": INPUT_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


def refusal(limit: Limit) -> tuple[dict[str, object], dict[str, Any]]:
    """The headers and the body."""
    kind = "type.googleapis.com/google.rpc."
    details = [
        {"@type": f"{kind}QuotaFailure", "violations": [{"quotaId": "RequestsPerDay"}]},
        {"@type": f"{kind}RetryInfo", "retryDelay": f"{limit.seconds_left}s"},
    ]
    error = {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Quota exceeded."}
    return {}, {"error": {**error, "details": details}}
