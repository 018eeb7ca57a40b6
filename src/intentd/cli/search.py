"""`intentd search`"""

from typing import Any

import click

from intentd.cli import parameters as p
from intentd.cli import printing
from intentd.cli.context import Invocation, speaks
from intentd.protocol import views
from intentd.text.events import event_text
from intentd.text.phrases import with_text
from intentd.text.quoting import one_line

_LEAD_CHARACTERS = 40
_EXCERPT_CELLS = 160


@click.command()
@click.argument("text", nargs=-1, required=True, type=p.TEXT)
@p.project_filter
@click.option("--task", "task_id", type=p.TASK)
@click.option("--kind", metavar="KIND", help="A kind of event, such as send_message.")
@click.option("--from", "sender", type=p.NAME)
@p.limit_option
@speaks
def search(session: Invocation, text: tuple[str, ...], **filters: Any) -> None:
    """Find events by their text, newest first.

    Each word must occur, whole or as the start of one. For a phrase, keep its quotes:
    intentd search '"flaky test"'
    """
    wanted = " ".join(text)
    page = session.client().search(wanted, **filters)
    words = wanted.replace('"', " ").lower().split()
    found = [with_text(printing.event_heading(each), _excerpt(each, words)) for each in page.items]
    if not found:
        return session.emit(page, "Nothing matches. Try fewer words, or the start of one.")
    older = " There are older ones; raise --limit." if page.more else ""
    step = f"Read one with `intentd show {page.items[0].event_id}`.{older}"
    return session.emit(page, printing.with_next("\n".join(found), step))


def _excerpt(event: views.Event, words: list[str]) -> str:
    """From just before the first match, which may be deep in a long text."""
    text = one_line(event_text(event))
    first = min((at for word in words if (at := text.lower().find(word)) >= 0), default=0)
    start = max(0, first - _LEAD_CHARACTERS)
    return "…" * bool(start) + one_line(text[start:], _EXCERPT_CELLS)
