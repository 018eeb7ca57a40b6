"""`intentd inbox`, `send` and `end-thread`"""

import re
from typing import Any

import click

from intentd.cli import parameters as p
from intentd.cli import printing, several
from intentd.cli.context import Invocation, speaks
from intentd.client import daemon
from intentd.protocol.intents import Reply
from intentd.protocol.names import fold
from intentd.text.phrases import delivered

# A word that can only be more of TO, as in `send @bob @cat hello`.
_TARGETS = re.compile(r"(?i)(?:(?:@|role:|cap:)\w[\w.-]*+(?:,|$))+")


@click.command()
@click.option("--wait", type=p.DURATION, help="If it is empty, wait this long for news.")
@click.option("--ack", is_flag=True, help="Mark what is shown as read.")
@click.option("--after", type=p.EVENT, help="Only items after this one.")
@p.limit_option
@click.option("--of", "participant", type=p.NAME, help="Look into another's. For the owner.")
@speaks
def inbox(session: Invocation, ack: bool, **query: Any) -> None:
    """Show unread items, oldest first.

    They stay unread until you pass --ack.
    """
    if ack and (query["participant"] or query["after"]):
        raise click.UsageError(
            "--ack marks all of your own items up to the last one shown, so it "
            "goes with neither --of nor --after."
        )
    daemon.look_only_briefly()
    client = session.client()
    unread = client.inbox(**query)

    def words() -> str:
        if not unread.items:
            return "Nothing unread."
        notes = ["There is more."] if unread.more else []
        if not ack and not query["participant"]:
            notes.append("These stay unread until you pass --ack.")
        footer = [printing.dim(" ".join(notes))] if notes else []
        return "\n".join([*map(printing.event_block, unread.items), *footer])

    session.emit(unread, words)
    if ack and unread.items:
        client.ack(unread.items[-1].event_id)


@click.command()
@click.argument("to", type=p.TARGET)
@click.argument("text", nargs=-1, required=True, type=p.TEXT)
@click.option("--wake/--no-wake", default=True, help="Whether it may wake an idle window.")
@p.project_option
@p.priority_option
@p.intent_id_option
@speaks
def send(
    session: Invocation, to: str, text: tuple[str, ...], project: str | None, **fields: Any
) -> None:
    """Send a note.

    TO is @NAME, role:ROLE, cap:SKILL or all (several with commas or spaces), or the id of a task or
    thread to write in. TEXT may be `-`, to read it from standard input.
    """
    client, words = session.client(), list(text)
    if not to.strip().startswith("@") and (found := re.fullmatch(r"(th?)-\d+", fold(to))):
        fields["task_id" if found[1] == "t" else "thread_id"] = to
    else:
        targets = [to]
        while len(words) > 1 and _TARGETS.fullmatch(words[0]):
            targets.append(words.pop(0))
        fields["to"] = p.audience(client, targets, project)
    reply = client.send_message(" ".join(words), **fields)
    session.emit(reply, f"#{reply.event_id} in {reply.thread_id} is {delivered(reply)}.")


@click.command("end-thread")
@click.argument("thread_id", metavar="THREAD", type=p.THREAD)
@click.argument("text", nargs=-1, type=p.TEXT)
@speaks
def end_thread(session: Invocation, thread_id: str, text: tuple[str, ...]) -> None:
    """End a thread that you started.

    Hooks that wait on its end then fire.
    """
    client = session.client()

    def end(each: str, note: str | None) -> tuple[Reply, str]:
        reply = client.end_thread(each, note)
        return reply, f"{reply.thread_id} has ended."

    several.for_each(session, p.THREAD, thread_id, text, end)
