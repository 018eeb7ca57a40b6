"""What tools and hosts have sent, as plain text that is not yet framed."""

import json
from typing import Any

from intentd.protocol.taint import Taint
from intentd.text.phrases import Body
from intentd.text.quoting import visible


def exact(value: Any, *, compact: bool = False) -> str:
    """`value` as JSON, so that one value cannot be read as two."""
    return json.dumps(value, ensure_ascii=False, indent=None if compact else 2)


def exact_path(path: str) -> str:
    """On one line, with every space kept."""
    return visible(path).replace("\n", "\\n")


def source_of(taint: Body) -> str:
    known = {name: taint[name] for name in Taint.__struct_fields__ if name in taint}
    return str(Taint(**known))


def result_text(result: Body) -> str:
    """An MCP result. Its structured content is left out where its text already says the same."""
    content = result.get("content")
    if content is None and isinstance(contents := result.get("contents"), list):
        content = [{"type": "resource", "resource": each} for each in contents]
    elif content is None and result.keys() & {"messages", "resources", "completion"}:
        return exact(result)
    parts = [_part(each) for each in content] if isinstance(content, list) else []
    if (structured := result.get("structuredContent")) is not None and not any(
        _says(part, structured) for part in parts
    ):
        parts.append(exact(structured, compact=bool(parts)))
    text = "\n".join(parts) or "(empty)"
    return f"error: {text}" if result.get("isError") else text


def _says(text: str, structured: Any) -> bool:
    if isinstance(structured, dict) and list(structured.values()) == [text]:
        return True
    try:
        return bool(json.loads(text) == structured)
    except (ValueError, RecursionError):
        return False


def _part(part: Any) -> str:
    match part:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "resource", "resource": {"uri": uri, "text": str(text)}}:
            return f"[resource {uri}]\n{text}"
        case {"type": "resource", "resource": {"uri": uri, "blob": str(data)}}:
            return f"[resource {uri}, {_size(data)}]"
        case {"type": "resource_link", "uri": uri}:
            return f"[link to {uri}]"
        case {"type": kind, "data": str(data)}:
            return f"[{part.get('mimeType', kind)}, {_size(data)}]"
    return exact(part, compact=True)


def _size(base64: str) -> str:
    return f"{len(base64.rstrip('=')) * 3 // 4:,} bytes"


def card_text(card: Body) -> str:
    percent = f"{card['percent']:g}%" if "percent" in card else None
    rows = [card["columns"], *card["rows"]] if "columns" in card else []
    table = (" | ".join("" if cell is None else str(cell) for cell in row) for row in rows)
    return "\n".join(filter(None, (card.get("title"), percent, card.get("text"), *table)))
