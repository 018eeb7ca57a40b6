"""`intentd invite`, `login` and `logout`"""

import sys

import click

from intentd.cli import parameters as p
from intentd.cli import printing
from intentd.cli.context import Invocation, on_terminal, prints, speaks
from intentd.client import Client, ClientError
from intentd.client.team import prepare_login
from intentd.home import Home
from intentd.protocol import views
from intentd.remote import LOGIN_FILE, LOGIN_FOLDER
from intentd.text.quoting import one_line


def _scope(who: views.Participant) -> str:
    return f", confined to {one_line(', '.join(who.confined_to))}" if who.confined_to else ""


@click.command()
@click.argument("name")
@click.option(
    "--project", "projects", multiple=True, metavar="NAME", help="Confine them to these projects."
)
@click.option("--role", "roles", multiple=True, metavar="ROLE")
@click.option("--agent", is_flag=True, help="One agent, such as a build server's, not a person.")
@click.option("--expires", "--ttl", "seconds", type=p.DURATION, help="Default: 24h. At most 30d.")
@click.option("--again", is_flag=True, help="Another code for NAME, such as for a second machine.")
@speaks
def invite(
    session: Invocation,
    name: str,
    projects: tuple[str, ...],
    roles: tuple[str, ...],
    agent: bool,
    seconds: float | None,
    again: bool,
) -> None:
    """Get a code with which NAME logs in, once, from another machine.

    It is the owner's. Without a terminal, say --as owner.
    """
    made = session.client(decides=True).invite(
        name,
        kind="agent" if agent else "human",
        roles=p.split(roles),
        # A blank is kept, for the broker to refuse: `--project "$UNSET"` must not mean "all".
        projects=[each for typed in projects for each in typed.split(",")],
        ttl_seconds=seconds,
        again=again,
    )
    who, until = made.participant, printing.local_time(made.expires_at)
    lines = [
        f"{who.participant_id} is invited{_scope(who)}. This code works once, until {until}:",
        f"  {made.code}",
        f"On their machine: intentd login {made.url or 'URL'}",
    ]
    if made.url is None:
        lines.append("This broker listens on loopback only; see `intentd serve --help`.")
    session.emit(made, "\n".join(lines))


@click.command()
@click.argument("urls", metavar="URL...", nargs=-1, required=True)
@click.option("--code", help="Default: ask for it, or read it from standard input.")
@click.option(
    "--ca",
    "ca_file",
    type=click.Path(exists=True, dir_okay=False),
    help="Trust only this CA's certificate (PEM).",
)
@prints
def login(
    session: Invocation, urls: tuple[str, ...], code: str | None, ca_file: str | None
) -> None:
    """Use a team's broker from now on, with an invitation's code.

    Give several URLs if the team has several brokers: any that answers will do.
    """
    prepare_login(Home(), urls, ca_file)
    if code is None and on_terminal():
        code = click.prompt("Code", hide_input=True, err=True)
    elif code in (None, "-"):
        code = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    if not (code and code.strip()):
        raise click.UsageError("Give the code that `intentd invite` printed.")
    with Client.log_in(urls, code, ca_file=ca_file) as client:
        me = client.me()
    session.emit(
        me,
        f"You are logged in as {me.participant_id}{_scope(me)}. "
        "Windows that you open from now on join the team.",
    )


@click.command()
@click.option("--force", is_flag=True, help="Even if the broker cannot be told.")
@prints
def logout(session: Invocation, force: bool) -> None:
    """Give up this machine's tokens, and go back to its own broker."""
    if not (Home().path / LOGIN_FOLDER / LOGIN_FILE).exists():
        session.emit({"logged_out": False, "revoked": False}, "This home is not logged in.")
        return
    try:
        revoked = Client.log_out(force=force)
    except ClientError as error:
        raise ClientError(f"{error} To log out all the same, add --force.") from None
    rest = "" if revoked else " The broker was not told, so ask its owner to revoke your tokens."
    session.emit({"logged_out": True, "revoked": revoked}, f"You are logged out.{rest}")
