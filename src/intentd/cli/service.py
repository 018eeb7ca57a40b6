"""`intentd service ...`"""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from intentd.cli.context import Invocation, prints
from intentd.cli.daemon import run_broker
from intentd.cli.groups import group
from intentd.client import ClientError, Refusal
from intentd.home import Home
from intentd.text.quoting import visible

if TYPE_CHECKING:
    from intentd.install.service import Status, Steps

_dry_run = click.option("--dry-run", is_flag=True, help="Show the steps, and take none.")


@group
def service() -> None:
    """Keep the broker running, with systemd or launchd.

    Hooks fire only while a broker runs. Without the service, the first command starts one.
    """


@service.command()
@click.option("--linger", is_flag=True, help="Also while you are logged out (systemd).")
@_dry_run
@prints
def install(session: Invocation, linger: bool, dry_run: bool) -> None:
    """Start the broker now and at every login.

    It takes over from a broker that is already running.
    """
    from intentd.install import service as install_service

    supervisor = install_service.supervisor_for(Home())
    steps = install_service.install(supervisor, linger=linger, dry_run=dry_run)
    now = None if dry_run else install_service.status(supervisor)
    lines = [
        *_step_lines(steps, dry_run),
        *(_status_lines(now, supervisor.log_hint) if now else ()),
    ]
    session.emit({"dry_run": dry_run, "steps": steps, "status": now}, visible("\n".join(lines)))


@service.command()
@_dry_run
@prints
def uninstall(session: Invocation, dry_run: bool) -> None:
    """Stop the service and remove it. The broker's data stays."""
    from intentd.install import service as install_service

    steps = install_service.uninstall(install_service.supervisor_for(Home()), dry_run=dry_run)
    lines = list(_step_lines(steps, dry_run))
    if steps.action == "keep":
        lines = ["The service is not installed."]
    elif not dry_run:
        lines.append("The service is gone. The next command that needs a broker starts one.")
    session.emit({"dry_run": dry_run, "steps": steps}, visible("\n".join(lines)))


@service.command()
@prints
def status(session: Invocation) -> None:
    """Say whether the service is installed and running."""
    from intentd.install import service as install_service

    supervisor = install_service.supervisor_for(Home())
    now = install_service.status(supervisor)
    session.emit(now, visible("\n".join(_status_lines(now, supervisor.log_hint))))


@service.command(hidden=True)
@click.option("--fault-status", default=os.EX_CONFIG, help="For a fault that no restart mends.")
def run(fault_status: int) -> None:
    """What the service runs: `serve`, after taking over from any other broker of the home."""
    from intentd.install.service import vacated
    from intentd.settings import SettingsError, load_settings

    home = Home()
    try:
        load_settings(home.config)  # before a broker that works is stopped
        with vacated(home) as ready:
            os.chdir(home.path)
            run_broker(home, None, lambda _: ready())
    except (SettingsError, ClientError, Refusal) as error:
        click.echo(f"intentd: {visible(str(error))}", err=True)
        raise SystemExit(fault_status) from None


def _step_lines(steps: "Steps", dry_run: bool) -> Iterator[str]:
    if steps.action != "keep":
        yield f"{steps.action} {steps.file}"
    if dry_run and steps.action == "write":
        yield from (f"  {line}".rstrip() for line in (steps.definition or "").splitlines())
    yield from (f"run {command}" for command in steps.commands)
    if dry_run:
        yield "This was a dry run: nothing was changed."


def _status_lines(now: "Status", log_hint: str) -> Iterator[str]:
    yield {
        "absent": "The service is not installed; `intentd service install` sets it up.",
        "running": f"The broker runs under {now.supervisor} (pid {now.pid}).",
        "stopped": "The service is stopped; `intentd service install` starts it.",
        "failed": f"The service has failed; see {log_hint}, then `intentd service install`.",
    }[now.state]
    if now.broker_pid and now.broker_pid != now.pid:
        yield f"A broker runs outside the service (pid {now.broker_pid})."
    if now.state != "absent":
        yield "It starts at login." if now.enabled else "It is not set to start at login."
    if now.lingers is False:
        yield "It stops when you log out; `intentd service install --linger` keeps it running."
