"""Laying text out for a terminal."""

import sys
from collections.abc import Sequence
from datetime import datetime

import click

from intentd.protocol import views
from intentd.text.events import event_text, headline
from intentd.text.phrases import with_text
from intentd.text.quoting import FRAME, cells, one_line

_COLOURS = {
    "online": "green",
    "completed": "green",
    "in_progress": "cyan",
    "assigned": "cyan",
    "idle": "cyan",
    "working": "cyan",
    "blocked": "yellow",
    "limited": "yellow",
    "waiting": "yellow",
    "submitted": "yellow",
    "failed": "red",
    "READY": "green",
    "OPEN": "green",
    "DEGRADED": "yellow",
    "PAUSED_FOR_APPROVAL": "yellow",
    "APPROVAL_REQUIRED": "yellow",
    "held": "yellow",
    "QUARANTINED": "red",
    "PROVIDER_DRIFTED": "red",
    "FAILED": "red",
}


def bold(text: str) -> str:
    return click.style(text, bold=True)


def dim(text: str) -> str:
    return click.style(text, dim=True)


def coloured(state: str) -> str:
    return click.style(state, fg=_COLOURS.get(state.partition(" ")[0]))


def screen_width() -> int | None:
    """None when the output is not a terminal, and lines need no cutting."""
    if not sys.stdout.isatty():
        return None
    import shutil  # it loads three compression libraries, which a pipe need not wait for

    return shutil.get_terminal_size().columns


def _cells(text: str) -> int:
    return cells(click.unstyle(text))


def table(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    """Columns are aligned, and one that is empty in every row is left out."""
    widths = [max(map(_cells, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        indent
        + "  ".join(
            cell + " " * (width - _cells(cell))
            for cell, width in zip(row, widths, strict=True)
            if width
        ).rstrip()
        for row in rows
    )


def listing(rows: Sequence[Sequence[str]], more: bool, empty: str) -> str:
    """The newest of something, or what to do when there is none."""
    return (table(rows) or empty) + ("\nThere are older ones; raise --limit." if more else "")


def with_next(text: str, step: str) -> str:
    """`text`, and under it what to do next, if anything."""
    return f"{text}\n{dim(step)}" if step else text


def local_time(moment: datetime) -> str:
    local = moment.astimezone()
    today = local.date() == datetime.now().astimezone().date()
    return local.strftime("%H:%M:%S" if today else "%Y-%m-%d %H:%M")


def event_line(event: views.Event) -> str:
    """One line, with as much of the sender's text as fits."""
    line = f"{dim(f'#{event.event_id:<3} {local_time(event.created_at)}')} "
    line += headline(event)
    if text := event_text(event):
        columns = screen_width()
        room = max(24, columns - _cells(line) - 3) if columns else 200
        line += f" {dim(FRAME)}{one_line(text.replace(chr(10), ' · '), room)}"
    return line


def event_heading(event: views.Event, note: str = "") -> str:
    stamp = dim(f"#{event.event_id} {local_time(event.created_at)}")
    return f"{stamp} {headline(event)}{dim(note) if note else ''}"


def event_block(event: views.Event, note: str = "") -> str:
    """The event with all of its text."""
    return with_text(event_heading(event, note), event_text(event))


def receipts(event: views.ThreadEvent) -> str:
    listed = ", ".join(f"{name}: {receipt}" for name, receipt in event.receipts.items())
    return f" ({listed})" if listed else ""


def event_with_receipts(event: views.ThreadEvent) -> str:
    return event_block(event, receipts(event))
