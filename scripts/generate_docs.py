"""Write the parts of docs/ that come from the code: `make docs`."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import click
import msgspec

from intentd.cli.main import cli
from intentd.protocol.facts import FACTS, Facts
from intentd.protocol.intents import BODIES
from intentd.protocol.payloads import PAYLOADS
from intentd.protocol.problems import CODES
from intentd.server.app import ROUTES
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.gateway.rules import delegation_table, provider_table
from intentd.subjects.hooks.rules import table as hook_table
from intentd.subjects.tasks.rules import machine as tasks

DOCS = Path(__file__).resolve().parent.parent / "docs"

_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _about(thing: Any) -> str:
    return " ".join((inspect.getdoc(thing) or "").split())


def _fields(shape: Any, without: Iterable[str] = (), mark_required: bool = True) -> str:
    fields = [each for each in msgspec.structs.fields(shape) if each.encode_name not in without]
    return ", ".join(
        f"**`{each.encode_name}`**" if each.required and mark_required else f"`{each.encode_name}`"
        for each in fields
    )


def intents() -> str:
    rows = ((f"`{kind}`", _fields(body, ["text"]), _about(body)) for kind, body in BODIES.items())
    return _table(("Kind", "Body", "Meaning"), rows)


def _place_of(facts: type[Facts]) -> tuple[bool, str]:
    """The order in which modules are imported differs from one program to the next."""
    return facts.__module__ != Facts.__module__, facts.__module__


def events() -> str:
    rows = (
        (f"`{kind}`", _fields(facts, Facts.__struct_fields__, False), _about(facts))
        for kind, facts in sorted(FACTS.items(), key=lambda item: _place_of(item[1]))
    )
    return _table(("Kind", "Facts", "Meaning"), rows)


def payloads() -> str:
    suggested = "Have the broker send this intent, with an agent's rights in the project."
    rows = (
        (f"`{kind}`", _fields(shape), suggested if kind == "SUGGEST_INTENT" else _about(shape))
        for kind, shape in PAYLOADS.items()
    )
    return _table(("Kind", "Payload", "Meaning"), rows)


def routes() -> str:
    rows = []
    for route in ROUTES:
        parts = (name for name in ("query", "body") if name in route.parameters)
        takes = "; ".join(f"{name}: {_fields(route.parameters[name])}" for name in parts)
        rows.append((f"`{route.method} {route.path}`", takes, _about(route.handler)))
    return _table(("Route", "Takes", "Does"), rows)


def refusals() -> str:
    rows = ((str(each.status), f"`{code}`", each.title) for code, each in CODES.items())
    return _table(("Status", "Code", "Meaning"), rows)


def _diagram(edges: Iterable[tuple[str, str, str]]) -> str:
    labels: dict[tuple[str, str], list[str]] = {}
    for source, cause, target in edges:
        labels.setdefault((source, target), []).append(cause)
    lines = (f"    {a} --> {b}: {', '.join(causes)}\n" for (a, b), causes in labels.items())
    return f"```mermaid\nstateDiagram-v2\n{''.join(lines)}```\n"


def _edges(table: Mapping[Any, Mapping[str, Iterable[str]]]) -> Iterator[tuple[str, str, str]]:
    for source, moves in table.items():
        for cause, targets in moves.items():
            yield from ((source, cause, target) for target in targets)


def task_states() -> str:
    return _diagram((a, cause.partition("_")[0], b) for a, cause, b in _edges(tasks.TRANSITIONS))


def approval_states() -> str:
    return _diagram(_edges(approvals.TRANSITIONS))


def provider_states() -> str:
    return _diagram(_edges(provider_table.TRANSITIONS))


def request_states() -> str:
    return _diagram(_edges(delegation_table.TRANSITIONS))


def hook_states() -> str:
    """A hook's table lists the steps of one event, in order."""
    edges = (
        (before, cause, after)
        for source, moves in hook_table.TRANSITIONS.items()
        for cause, steps in moves.items()
        for before, after in zip((source, *steps), steps, strict=False)
        if before != after
    )
    return _diagram(dict.fromkeys(edges))


def commands() -> str:
    def helps(command: click.Command, context: click.Context) -> Iterator[str]:
        text = command.get_help(context)
        if context.parent:
            text = re.sub(
                r"^  (-h, --help|--json|--as NAME) .*(\n {6}.*)*\n?", "", text, flags=re.M
            )
            text = re.sub(r"\nOptions:\n+(?=Commands:|$)", "\n", text)
        yield f"### {context.command_path}\n\n```\n{text.strip()}\n```\n"
        if isinstance(command, click.Group):
            for name in command.list_commands(context):
                child = command.get_command(context, name)
                assert child
                yield from helps(child, click.Context(child, context, name))

    root = click.Context(cli, info_name="intentd", terminal_width=96, **cli.context_settings)
    return "\n".join(helps(cli, root))


BLOCKS: dict[str, Callable[[], str]] = {
    each.__name__: each
    for each in (
        intents,
        events,
        routes,
        refusals,
        task_states,
        approval_states,
        hook_states,
        provider_states,
        request_states,
        payloads,
        commands,
    )
}


def refreshed(page: str) -> str:
    return _BLOCK.sub(lambda found: found[1] + BLOCKS[found[2]]() + found[3], page)


if __name__ == "__main__":
    for path in DOCS.glob("*.md"):
        text = path.read_text(encoding="utf-8")
        if (fresh := refreshed(text)) != text:
            path.write_text(fresh, encoding="utf-8")
