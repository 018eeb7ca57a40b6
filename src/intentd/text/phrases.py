"""Lists, spans and participants' own text, in words."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from intentd.protocol.intents import Reply
from intentd.text.quoting import framed, one_line, quoted

Body = dict[str, Any]


WRITTEN_FIELDS = (
    *("title", "text", "constraints", "deliverables", "artifacts", "input", "params"),
    *("questions", "answers"),
)

_MOST_NAMED = 5
_UNLABELLED = ("title", "subject", "prompt", "message", "text")
_LISTS = ("constraints", "deliverables", "artifacts")


def names(people: Iterable[str]) -> str:
    return ", ".join(people) or "nobody"


def traits(labels: Iterable[str], separator: str = " ", width: int | None = None) -> str:
    """An agent words its own roles and capabilities, so any but plain words are quoted."""
    listed = list(labels)
    if all(re.fullmatch(r"[\w.:+#/-]+", each) for each in listed):
        return one_line(separator.join(listed), width)
    return quoted(", ".join(listed), width)


def globs(paths: Iterable[str]) -> str:
    return ", ".join(map(quoted, paths))


def span(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if abs(seconds) >= (2 if unit == "d" else 1) * size:
            return f"{round(seconds / size)}{unit}"
    return f"{max(0, round(seconds))}s"


def size(size_bytes: float) -> str:
    for unit, step in (("GB", 1e9), ("MB", 1e6), ("KB", 1e3)):
        if size_bytes >= step:
            return f"{size_bytes / step:,.{int(size_bytes < 10 * step)}f} {unit}"
    return f"{size_bytes:.0f} bytes"


def ago(moment: datetime) -> str:
    return f"{span((datetime.now(UTC) - moment).total_seconds())} ago"


def written(body: Body, fields: Iterable[str] = WRITTEN_FIELDS) -> str:
    """What a participant wrote, not yet framed."""
    lines = []
    for name in sorted(fields, key=_reading_order):
        value = body.get(name)
        if value in (None, "", [], (), {}):
            continue
        if name == "params" and isinstance(value, dict):
            lines.append(written(value, value))
        elif name == "questions" and fields is WRITTEN_FIELDS and isinstance(value, list | tuple):
            lines += map(_question, value)
        elif name == "answers" and fields is WRITTEN_FIELDS and isinstance(value, list | tuple):
            lines.append("\n".join(", ".join(each) for each in value))
        elif name in _UNLABELLED and isinstance(value, str):
            lines.append(value)
        elif name in _LISTS and isinstance(value, list | tuple):
            lines += (f"{name.removesuffix('s')}: {each}" for each in value)
        else:
            shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            lines.append(f"{name}: {shown}")
    return "\n".join(dict.fromkeys(lines))


def _question(asked: Body) -> str:
    choices = (f"  {number}. {each}" for number, each in enumerate(asked.get("choices", ()), 1))
    return "\n".join([asked["text"] + " (any number of these)" * ("multiple" in asked), *choices])


def _reading_order(name: str) -> int:
    return _UNLABELLED.index(name) if name in _UNLABELLED else len(_UNLABELLED)


def with_text(heading: str, text: str | None, indent: str = "  ") -> str:
    return f"{heading}\n{framed(text, indent)}" if text else heading


def closed_windows(closed: Sequence[str]) -> str:
    if len(closed) == 1:
        return f"the window of {closed[0]} is closed"
    more = [f"{len(closed) - _MOST_NAMED} more"] if len(closed) > _MOST_NAMED else []
    return f"the windows of {names([*closed[:_MOST_NAMED], *more])} are closed"


def delivered(reply: Reply) -> str:
    """What became of an intent, to follow "it is"."""
    parts = [f"queued for {names(reply.recipients)}"] if reply.recipients else []
    if reply.kept:
        parts.append(f"kept for whoever is offered {reply.task_id}{' later' * bool(parts)}")
    closed = f", but {closed_windows(reply.closed_windows)}" if reply.closed_windows else ""
    return (", and ".join(parts) or "recorded, but goes to nobody") + closed


def cost(tokens: int, usd: float | None) -> str:
    return f"{tokens:,} tokens" + ("" if usd is None else f", ${usd:,.2f}")
