"""A tool call as people type it: `git git_log repo_path=. max_count=3`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from intentd import checkouts
from intentd.cli import parameters as p
from intentd.cli.pinning import tool_named
from intentd.client import Client, Refusal


def parse_call(client: Client, provider: str, tool: str, words: Sequence[str]) -> dict[str, Any]:
    """`provider`, `tool` and `arguments`. The client's calls then run where this was typed."""
    here = str(Path.cwd())
    client.folder = checkouts.worktree(here) or here
    try:
        found = client.provider(provider)
    except Refusal as refusal:
        if refusal.code == "not_found" and "." in provider:  # as the log writes a call
            refusal.hint = "Give the provider and the tool as two words."
        raise
    tool = tool_named(found, tool)
    descriptor = next((each.descriptor for each in found.tools if each.name == tool), None) or {}
    try:
        arguments = _arguments(words, descriptor.get("inputSchema", {}).get("properties"))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="ARGUMENTS") from None
    return {"provider": found.provider_id, "tool": tool, "arguments": arguments}


def _arguments(words: Sequence[str], schemas: Any) -> dict[str, Any]:
    if len(words) == 1 and words[0].lstrip().startswith(("{", "[")):
        return p.json_object(words[0])
    arguments = {}
    for word in words:
        name, given, value = word.partition("=")
        if not (name and given) or name in arguments:
            raise ValueError(f"{word[:80]!r} is not a new NAME=VALUE, or the only JSON object.")
        arguments[name] = _value(value, schemas.get(name) if isinstance(schemas, dict) else None)
    return arguments


def _value(text: str, schema: Any) -> Any:
    """`2024` stays text where the tool takes text, and is a number anywhere else."""
    if _takes_text(schema):
        return text
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return text


def _takes_text(schema: Any) -> bool:
    match schema:
        case {"type": "string"}:
            return True
        case {"type": list(types)}:
            return "string" in types
        case {"anyOf": list(options)}:
            return any(map(_takes_text, options))
    return False
