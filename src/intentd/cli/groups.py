"""What every group of commands does with the words after it."""

import re
from collections.abc import Callable

import click

from intentd.cli import parameters as p
from intentd.cli.context import as_option, json_option
from intentd.protocol.names import nearest

# No option has a space in its name, but text often starts "- fixed" or "--force is".
_TEXT_AFTER_ALL = re.compile(r"(?:-|--[^=\s]*)\s")

# Each group has at most one word of a line, and people try the others.
_ALIKE = (
    ("new", "add", "create"),
    ("submit", "done", "finish", "complete"),
    ("move", "reschedule"),
    ("cancel", "remove", "delete"),
)


class Group(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        is_unknown = not args[0].startswith("-") and self.get_command(ctx, args[0]) is None
        if is_unknown and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. {self.advice(ctx, args[0].lower())}")
        name, command, rest = super().resolve_command(ctx, args)
        if command and any(each.type is p.TEXT for each in command.params):
            rest = [p.TEXT_SHIELD + each if _TEXT_AFTER_ALL.match(each) else each for each in rest]
        return name, command, rest

    def advice(self, ctx: click.Context, typed: str) -> str:
        """For someone who typed a command that this group does not have."""
        names = [name for name, command in self.commands.items() if not command.hidden]
        alike = (word for line in _ALIKE if typed in line for word in line if word in names)
        near = next(alike, None) or nearest(typed, names)
        guess = f"Did you mean {near!r}? " if near else ""
        return f"{guess}`{ctx.command_path}` has: {', '.join(sorted(names))}."


def group(function: Callable[[], None]) -> Group:
    """--as and --json may also come between its name and its command's."""
    return click.group(cls=Group)(as_option(json_option(function)))
