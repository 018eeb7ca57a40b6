"""Naming a place in a JSON value without repeating what a stranger wrote."""

from collections.abc import Container, Iterable

MAX_STEPS = 8

# A key can be a secret or an order, however much it looks like a name. These are our own words.
WIRE_KEYS = frozenset(
    {
        *("content", "structuredContent", "_meta", "text", "data", "resource", "blob", "uri"),
        *("mimeType", "annotations", "icons", "src", "type", "error", "message", "result"),
        *("tools", "name", "title", "description", "instructions", "inputSchema", "outputSchema"),
        *("properties", "items", "default", "enum", "examples", "arguments", "params", "payload"),
        *("body", "command", "args", "env", "headers", "url", "path", "query", "value"),
        *("input", "metadata", "artifacts", "constraints", "deliverables"),
    }
)


def place(steps: Iterable[str | int], known: Container[str] = WIRE_KEYS) -> str:
    """Such as `content[0].text`. A key that is not `known` is written as `*`."""
    words = [
        f"[{step}]" if isinstance(step, int) else f".{step if step in known else '*'}"
        for step in steps
    ]
    shown = "".join(words[:MAX_STEPS]).removeprefix(".")
    return (shown or "the top level") + ("…" if len(words) > MAX_STEPS else "")
