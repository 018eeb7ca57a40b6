"""`intentd runner`"""

import logging
import os
from pathlib import Path

import click

from intentd.cli.context import Invocation, refuse_agents, speaks
from intentd.client import ClientError, Refusal
from intentd.client.project import project_of
from intentd.home import Home, write_private


@click.command()
@click.option("--revoke", is_flag=True, help="Revoke the tokens of all your runners, and run none.")
@click.option("--until-idle", is_flag=True, hidden=True)
@speaks
def runner(session: Invocation, revoke: bool, until_idle: bool) -> None:
    """Run this home's runner in the foreground. It starts and watches your workers.

    On the broker's own machine, one starts by itself when there is work.
    """
    if revoke:
        session.client().revoke_runner_tokens()
        session.emit(
            {"revoked": True}, "Your runners stop. `intentd runner` starts one with a new token."
        )
        return
    from intentd.runner import environment
    from intentd.runner.main import AlreadyRunning
    from intentd.settings import SettingsError

    logging.basicConfig(format="%(asctime)s %(message)s")
    home = Home()
    try:
        if not until_idle:
            refuse_agents("run a runner")
            session.client().me()  # which starts the broker
            environment.record_shell(home)
            project_of(Path.cwd(), home)  # which makes this clone known to the runner
        _serve(session, home, until_idle=until_idle)
    except SettingsError as error:
        raise ClientError(str(error)) from None
    except AlreadyRunning:
        if not until_idle:
            raise


def _serve(session: Invocation, home: Home, *, until_idle: bool) -> None:
    from intentd.runner.main import Runner

    has_begun = False

    def announce(runner_id: str) -> None:
        nonlocal has_begun
        has_begun = True
        session.emit(
            {"runner_id": runner_id, "pid": os.getpid()}, f"The runner {runner_id} is ready."
        )

    try:
        Runner(home, until_idle=until_idle).serve(announce)
    except Refusal as refusal:
        if refusal.code != "unauthenticated" or until_idle or has_begun:
            raise
        write_private(home.runner_token, session.client(decides=True).issue_runner_token())
        Runner(home, until_idle=until_idle).serve(announce)
