"""`intentd demo`"""

import textwrap
from contextlib import suppress

import click

from intentd.cli import printing
from intentd.cli.console import open_console
from intentd.cli.context import Invocation, prints
from intentd.client import ClientError
from intentd.demo import busy_day, change_story, gateway_stories, stories
from intentd.demo.stage import Sight, Stage, throwaway_stage
from intentd.protocol import views
from intentd.text.approvals import approval_card
from intentd.text.events import is_bookkeeping

_SCRIPTED = "The participants are scripted: no model runs. The broker and its API are real."
_LEFT_OUT = (
    *("provider_discovered", "provider_state_changed", "participant_retired", "window_nudged"),
    *("work_saved", "worktree_made", "worktree_tidied", "change_proposed"),
)


@click.command()
@click.option("--open", "stays", is_flag=True, help="Look at a busy day in the console instead.")
@click.option("--print", "print_only", is_flag=True, help="As --open, but only print its link.")
@prints
def demo(session: Invocation, stays: bool, print_only: bool) -> None:
    """Watch scripted participants at work, in a throwaway home.

    It needs no account or network, and leaves your own broker alone. With --open it stays up until
    Ctrl-C, with decisions waiting for you.
    """
    if stays or print_only:
        _leave_open(session, print_only)
    else:
        _play(session)


def _play(session: Invocation) -> None:
    from intentd.server.subjects import fold
    from intentd.store.verify import verify

    timeline: list[views.Event] = []

    def show(sight: Sight) -> None:
        if isinstance(sight, views.Event):
            timeline.append(sight)
        if not session.json and (words := _in_words(sight)):
            click.echo(words)

    if not session.json:
        click.echo(_SCRIPTED)
    with throwaway_stage(show) as stage:
        # It compiles its rules while the first story plays, and the broker finds them cached.
        stage.run_beside("intentd.scanning.scan:warm_up")
        stage.start()
        change_story.a_change(stage)
        ada = stories.a_task(stage)
        stories.a_reminder(stage, ada)
        gateway_stories.a_private_call(stage)
        gateway_stories.a_drift(stage, ada)
        stage.catch_up()
        audit = verify(stage.home.database, fold, lambda *_: None)
    if not audit.ok:
        raise ClientError(" ".join(audit.log_faults + audit.view_faults))
    session.emit(
        {"scripted": True, "items": timeline, "verify": audit},
        f"\nAll {audit.events} events verify, and the throwaway home is gone.\n"
        "Next: `intentd demo --open` shows the console; `intentd install` connects your agents.",
    )


def _in_words(sight: Sight) -> str:
    if isinstance(sight, str):
        return f"\n{printing.bold(sight)}"
    if isinstance(sight, views.Approval):
        return textwrap.indent(approval_card(sight), "  ")
    is_left_out = (
        sight.kind in _LEFT_OUT or sight.kind.startswith("worker_") or is_bookkeeping(sight)
    )
    return "" if is_left_out else f"  {printing.event_line(sight)}"


def _leave_open(session: Invocation, print_only: bool) -> None:
    """Standard output has only the link, for a script to read."""
    click.echo(f"{_SCRIPTED}\nSetting up a busy day…", err=True)
    with suppress(KeyboardInterrupt), throwaway_stage(lambda _: None) as stage:
        stage.start()
        busy_day.populate(stage.home)
        _invite(session, stage, print_only)
        stage.wait()
    with suppress(OSError):  # the terminal may be gone
        click.echo("\nThe demo is over, and its home is gone.", err=True)


def _invite(session: Invocation, stage: Stage, print_only: bool) -> None:
    if session.json:
        link = stage.owner.console_link()
        session.emit({"scripted": True, "url": link, "home": str(stage.home.path)}, "")
    else:
        open_console(stage.owner, print_only=print_only)
    click.echo(
        f"Commands work here too: INTENTD_HOME={stage.home.path} intentd status\n"
        "Ctrl-C ends the demo, and removes its home.",
        err=True,
    )
