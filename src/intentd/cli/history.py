"""`intentd log`, `why`, `redact` and `search`"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time
from pathlib import Path
from typing import Any, TypeVar

import click

from intentd.cli import parameters as p
from intentd.cli import printing
from intentd.cli.context import CONNECTION, Invocation, speaks
from intentd.client import Client, ClientError, Refusal, every
from intentd.client.lookup import diagnosis_of, id_kind
from intentd.protocol import views
from intentd.protocol.names import fold, nearest
from intentd.text import hooks
from intentd.text.approvals import approval_state
from intentd.text.events import event_text, every_kind, is_bookkeeping
from intentd.text.gateway import request_standing
from intentd.text.matching import folded, matches
from intentd.text.phrases import with_text
from intentd.text.quoting import one_line
from intentd.text.tasks import task_label

F = TypeVar("F", bound=Callable[..., Any])

_FOLLOW_SECONDS = 60


def _end_of(typed: str) -> datetime:
    """A day is included whole, as in `--since 2027-01-05 --until 2027-01-05`."""
    moment: datetime = p.PAST_MOMENT.convert(typed, None, None)
    if re.fullmatch(r"today|yesterday|\d{4}-?\d\d-?\d\d", fold(typed)):
        return datetime.combine(moment.date(), time.max).astimezone()
    return moment


def _by_sender_and_time(command: F) -> F:
    for option in (
        click.option("--until", type=p.Typed("when", _end_of), help="A date is included whole."),
        click.option("--since", type=p.PAST_MOMENT, help="Such as 8h, today or 2027-01-05."),
        click.option("--from", "sender", type=p.NAME),
    ):
        command = option(command)
    return command


@click.command()
@click.option("--follow", "-f", is_flag=True, help="Keep printing; with --json, an event a line.")
@click.option("--limit", "-n", type=click.IntRange(min=0), default=30, show_default=True)
@click.option("--task", "task_id", type=p.TASK)
@click.option("--thread", "thread_id", type=p.THREAD)
@click.option("--kind", metavar="KIND")
@_by_sender_and_time
@click.option("--all", "everything", is_flag=True, help="Bookkeeping too, such as acks.")
@speaks
def log(session: Invocation, follow: bool, limit: int, everything: bool, **filters: Any) -> None:
    """Show the newest events."""
    client = session.client()

    def is_wanted(event: views.Event) -> bool:
        return everything or bool(filters["kind"]) or not is_bookkeeping(event)

    shown: list[views.Event] = []
    newest, more = 0, False
    for event in every(client.replay, order="newest", **filters):
        newest = newest or event.event_id
        if is_wanted(event):
            if more := len(shown) == limit:
                break
            shown.append(event)
    shown.reverse()
    if not follow:
        lines = "\n".join(map(printing.event_line, shown))
        session.emit(views.Page(shown, more), lines or ("" if more else _no_match(filters["kind"])))
        return
    # Following must not bring back a broker that was stopped on purpose.
    client = Client(client.token, **CONNECTION | {"start_broker": False, "retry_seconds": 10})
    while True:
        for event in shown:
            if is_wanted(event):
                session.emit(event, printing.event_line(event))
        shown = client.replay(after=newest, wait=_FOLLOW_SECONDS, **filters).items
        newest = shown[-1].event_id if shown else newest


def _no_match(kind: str | None) -> str:
    near = kind and kind not in every_kind() and nearest(kind, every_kind())
    return "No events match." + (f" Did you mean --kind {near}?" if near else "")


@click.command()
@click.argument("identifier", metavar="ID", type=p.ANY_ID)
@speaks
def why(session: Invocation, identifier: str) -> None:
    """Show what led to an id, what came of it, and what it waits for.

    In a repository, ID may also be a commit that intentd has landed.
    """
    client = session.client()
    identifier = _task_behind(client, identifier) or identifier
    chain = list(every(client.lineage, identifier))
    diagnosis = diagnosis_of(client, identifier)

    def words() -> str:
        lines = [
            _caused(event, before) for before, event in zip([None, *chain], chain, strict=False)
        ]
        if standing := _standing(client, identifier):
            lines.append(printing.bold(standing))
        if diagnosis and (diagnosis.stuck or not standing):  # or it would only say that again
            lines.append(printing.bold(one_line(diagnosis.sentence)))
        return "\n".join(lines)

    session.emit({"items": chain, "more": False, "diagnosis": diagnosis}, words)


def _task_behind(client: Client, revision: str) -> str | None:
    """A commit that was rebased is still known by its trailer and its subject."""
    if not re.fullmatch(r"[0-9a-fA-F]{7,64}|HEAD|.*[~^]\d*", revision):
        return None
    from intentd.client.project import task_of_commit

    if (found := task_of_commit(Path.cwd(), revision)) is None:
        return None
    commit, subject, task_id = found
    with suppress(Refusal):
        task = client.task(task_id) if id_kind(task_id) == "task" else None
        landed = task and task.change and task.change.landed
        if task and landed and (landed == commit or one_line(task.title, 200) == subject):
            return task.task_id
    if revision.isdecimal():
        return None
    cause = f"is from another broker's {one_line(task_id, 40)}" if task_id else "names no task"
    raise ClientError(f"The commit {commit[:10]} {cause}, so it was not landed from here.")


def _standing(client: Client, identifier: str) -> str | None:
    match id_kind(identifier):
        case "task":
            return task_label(client.task(identifier))
        case "hook":
            return hooks.hook_line(client.hook(identifier))
        case "request":
            return request_standing(client.request(identifier))
        case "approval":
            approval = client.approval(identifier)
            return f"{approval.approval_id} is {approval_state(approval)}"
    return None


def _caused(event: views.Event, before: views.Event | None) -> str:
    """A cause is spelt out only where it is not the line above."""
    obvious = event.caused_by is None or (before and event.caused_by == before.event_id)
    return printing.event_line(event) + ("" if obvious else printing.dim(f" ← #{event.caused_by}"))


@click.command()
@click.argument("event_id", metavar="EVENT", type=p.EVENT)
@speaks
def redact(session: Invocation, event_id: int) -> None:
    """Erase an event's text for good, from the store and the disk.

    Whoever has already read it still has it, so change a leaked secret too. Without a terminal,
    say --as owner.
    """
    done = session.client(decides=True).redact(event_id)
    session.emit(done, f"The content of #{done.event_id} is erased (#{done.redacted_by_event}).")


_LEAD_CHARACTERS = 40
_EXCERPT_CELLS = 160


@click.command()
@click.argument("text", nargs=-1, required=True, type=p.TEXT)
@p.project_filter
@click.option("--task", "task_id", type=p.TASK)
@click.option("--kind", metavar="KIND", help="A kind of event, such as send_message.")
@_by_sender_and_time
@p.limit_option
@speaks
def search(session: Invocation, text: tuple[str, ...], **filters: Any) -> None:
    """Find events by their text, newest first.

    Each word must occur, whole or as the start of one. For a phrase, keep its quotes:
    intentd search '"flaky test"'
    """
    wanted = " ".join(text)
    page = session.client().search(wanted, **filters)
    words = re.findall(r"[^\W_]+", folded(wanted))
    found = [with_text(printing.event_heading(each), _excerpt(each, words)) for each in page.items]
    if not found:
        return session.emit(page, "Nothing matches. Try fewer words, or the start of one.")
    older = " There are older ones; raise --limit." if page.more else ""
    step = f"Read one with `intentd show {page.items[0].event_id}`.{older}"
    return session.emit(page, printing.with_next("\n".join(found), step))


def _excerpt(event: views.Event, words: list[str]) -> str:
    """The excerpt starts just before the first match, which may be deep in a long text."""
    text = one_line(event_text(event))
    first, _ = next(matches(text, words), (0, 0))
    start = max(0, first - _LEAD_CHARACTERS)
    return "…" * bool(start) + one_line(text[start:], _EXCERPT_CELLS)
