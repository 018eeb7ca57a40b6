"""`intentd remind`, `hook ...`, `signal` and `budget`"""

from datetime import UTC, datetime
from typing import Any

import click

from intentd.cli import parameters as p
from intentd.cli import printing, several, slow_notice, tool_calls
from intentd.cli.context import Invocation, speaks
from intentd.cli.groups import group
from intentd.cli.parameters import Words
from intentd.cli.schedule_options import schedule_options, take_changes, take_schedule
from intentd.client import Audience, Client
from intentd.client.lookup import event_by_id
from intentd.protocol.hooks import HOOK_KINDS, MAX_PREVIEW_TIMES, CommandLine, HookStatus, Remind
from intentd.protocol.intents import Reply
from intentd.text import hooks
from intentd.text.phrases import names, span
from intentd.text.quoting import one_line

_hook = click.argument("hook_id", metavar="HOOK", type=p.HOOK)
_reason = click.argument("reason", nargs=-1, type=p.TEXT)
_what = click.argument("words", metavar="TEXT...", nargs=-1, required=True, type=p.TEXT)
_task = click.option("--task", "task_id", type=p.TASK, help="Fire in it, and end with it.")
_thread = click.option("--thread", "thread_id", type=p.THREAD, help="Fire in this thread.")


def _done(session: Invocation, client: Client, reply: Reply) -> None:
    """Print the exact moment that was understood."""

    def words() -> str:
        found = client.hook(str(reply.hook_id))
        left = (found.next_run_at - datetime.now(UTC)).total_seconds() if found.next_run_at else 0
        soon = f", in {span(left)}" if left > 0 and "cron" not in found.schedule else ""
        state = hooks.state_of(found)
        return f"{found.hook_id} is {state}{soon}.{hooks.masked(reply)}"

    session.emit(reply, words)


def _add(session: Invocation, kind: str, words: Words, to: Words, options: dict[str, Any]) -> None:
    shape, schedule = HOOK_KINDS[kind], take_schedule(options)
    client = session.client_for(to, decides=shape.IS_A_TOOL_CALL)
    if shape.IS_A_TOOL_CALL:
        if to or len(words) < 2:
            raise click.UsageError(f"{kind} takes PROVIDER TOOL [ARGUMENTS], and no --to.")
        params = tool_calls.parse_call(client, words[0], words[1], words[2:])
    else:
        typed = CommandLine(
            text=" ".join(words),
            details=options.pop("text"),
            to=tuple(p.split(to)),
            own_name=lambda: client.name,
            audience=lambda: p.audience(client, to, None),
        )
        try:
            params = shape.from_command(typed)
        except ValueError as error:
            raise click.UsageError(str(error)) from None
    if isinstance(addressed := params.get("to"), Audience) and addressed.workers:
        params["tokens"] = options.pop("token_estimate", None)
    with slow_notice.if_slow(slow_notice.FIRST_SCAN):
        reply = client.schedule_hook(kind, params, schedule, **options)
    _done(session, client, reply)


@click.command()
@_what
@schedule_options
@click.option("--to", type=p.NAME, help="Default: yourself.")
@p.details_option
@_task
@_thread
@p.intent_id_option
@speaks
def remind(session: Invocation, words: Words, to: str | None, **options: Any) -> None:
    """Set a reminder. A human's also raises a desktop notification."""
    _add(session, Remind.NAME, words, (to,) if to else (), options)


@group
def hook() -> None:
    """Schedule, move and cancel future actions."""


*_TEXTS, _LAST_TEXT = (shape.TEXT_IS for shape in HOOK_KINDS.values() if shape.TEXT_IS)
_CALLS = " and ".join(kind for kind, shape in HOOK_KINDS.items() if shape.IS_A_TOOL_CALL)
_ADD_HELP = f"""Schedule a hook. TEXT is {", ".join(_TEXTS)} or {_LAST_TEXT}.

For {_CALLS} it is PROVIDER TOOL [ARGUMENTS], as `intentd request call` takes them, and the
result comes to your inbox. Without a terminal, say who calls: --as NAME.
"""


@hook.command(help=_ADD_HELP)
@click.argument("kind", type=p.Choice(HOOK_KINDS))
@_what
@schedule_options
@click.option("--to", multiple=True, type=p.TARGET, help="Whom to remind, or to offer the task.")
@p.details_option
@_task
@_thread
@click.option("--requires-approval", is_flag=True, help="It cannot fire until it is approved.")
@click.option(
    "--tokens",
    "token_estimate",
    type=click.IntRange(min=0),
    help="A run's estimate, or its worker's cap.",
)
@p.intent_id_option
@speaks
def add(session: Invocation, kind: str, words: Words, to: Words, **options: Any) -> None:
    _add(session, kind, words, to, options)


@hook.command("list")
@click.option("--status", type=p.one_of(HookStatus), help="Default: those to come.")
@click.option("--all", "everything", is_flag=True, help="Those that are over too.")
@click.option("--author", type=p.NAME)
@p.limit_option
@speaks
def list_hooks(session: Invocation, status: str | None, everything: bool, **filters: Any) -> None:
    """List the newest hooks, in the order in which they will run."""
    status = status or (None if everything else "active")
    page = session.client().hooks(status=status, order="newest", **filters)
    never = datetime.max.replace(tzinfo=UTC)
    page.items.sort(key=lambda each: (each.next_run_at or never, each.event_id))
    rows = [
        (printing.bold(h.hook_id), h.author, hooks.gist(h, 40), hooks.state_of(h))
        for h in page.items
    ]
    empty = 'No hooks. Try `intentd remind "stretch" --in 1h`.'
    session.emit(page, printing.listing(rows, page.more, empty))


@hook.command()
@_hook
@speaks
def show(session: Invocation, hook_id: str) -> None:
    """Show a hook with its history."""
    found = session.client().hook(hook_id)
    session.emit(found, lambda: hooks.hook_card(found))


@hook.command()
@_hook
@_reason
@schedule_options
@speaks
def reschedule(session: Invocation, hook_id: str, reason: Words, **options: Any) -> None:
    """Change a hook's schedule. What you leave out stays, such as its zone and the runs left."""
    client = session.client()
    schedule = take_changes(options, client.hook(hook_id))
    note = several.only_one(p.HOOK, hook_id, reason)
    _done(session, client, client.reschedule_hook(hook_id, schedule, note))


@hook.command()
@_hook
@_reason
@speaks
def cancel(session: Invocation, hook_id: str, reason: Words) -> None:
    """Cancel one hook or several, which releases the tokens reserved for them."""
    client = session.client()

    def act(each: str, note: str | None) -> tuple[Reply, str]:
        reply = client.cancel_hook(each, note)
        return reply, f"{reply.hook_id} is cancelled.{hooks.masked(reply)}"

    several.for_each(session, p.HOOK, hook_id, reason, act)


@hook.command()
@schedule_options
@click.option("--count", "-n", type=click.IntRange(1, MAX_PREVIEW_TIMES), default=5)
@speaks
def preview(session: Invocation, count: int, **options: Any) -> None:
    """Show when a schedule would run. Nothing is stored."""
    schedule = take_schedule(options)
    found = session.client().preview_schedule(schedule, count=count)
    lines = (hooks.both_ways(moment, found.timezone) for moment in found.times)
    session.emit(found, "\n".join(lines) or "It has no time that is known in advance.")


@click.command()
@click.argument("name")
@click.argument("text", nargs=-1, type=p.TEXT)
@click.option("--project", metavar="NAME", help="Default: yours, or this folder's.")
@p.intent_id_option
@speaks
def signal(session: Invocation, name: str, text: Words, **options: Any) -> None:
    """Fire the hooks that wait for a signal, as from a CI job.

    A hook waits for it with `--when signal:NAME`, and whoever the hook is for gets TEXT.
    """
    client = session.client()
    reply = client.send_signal(name, " ".join(text) or None, **options)

    def words() -> str:
        sent = event_by_id(client, str(reply.event_id))
        where = f"in {one_line(sent.project)}" if sent.project else "outside any project"
        if fired := sent.body.get("hooks"):
            return f"The signal {sent.body['name']} {where} fires {names(fired)}."
        return f"No hook waits for the signal {sent.body['name']} {where}, so nothing fires."

    session.emit(reply, words)


@click.command()
@click.argument("name", required=False, type=p.NAME)
@speaks
def budget(session: Invocation, name: str | None) -> None:
    """Show the tokens that agents have left for hooks, by day."""
    found = session.client().budgets(name)
    rows = [
        (
            "" if number else each.participant_id,
            "today" if number == 0 else str(day.day),
            f"{day.left:,} left of {each.daily_tokens:,}",
            f"{day.reserved:,} reserved",
            f"{day.spent:,} spent",
        )
        for each in found.items
        for number, day in enumerate(each.days if name else each.days[:7])
    ]
    notes = f"Days are those of {found.timezone}."
    if not name and any(len(each.days) > 7 for each in found.items):
        notes += " Name an agent to see all of its days."
    words = (
        f"{printing.table(rows)}\n{printing.dim(notes)}" if rows else "Only agents have budgets."
    )
    session.emit(found, words)
