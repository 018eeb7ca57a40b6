"""`intentd who`, `join`, `participant ...`, `adopt`, `invite`, `login` and `logout`"""

import sys
from pathlib import Path

import click

from intentd.cli import parameters as p
from intentd.cli import printing
from intentd.cli.context import CONNECTION, Invocation, on_terminal, prints, speaks
from intentd.cli.groups import group
from intentd.cli.parameters import Words
from intentd.client import Client, ClientError, Refusal, every
from intentd.client.administration import prepare_login
from intentd.client.project import project_of
from intentd.home import Home
from intentd.protocol import views
from intentd.protocol.names import APPROVER, fold
from intentd.remote import LOGIN_FILE, LOGIN_FOLDER
from intentd.text.phrases import ago
from intentd.text.quoting import one_line
from intentd.text.tasks import task_line
from intentd.text.workers import clock_time

_name = click.argument("name", type=p.NAME)
_roles = click.option("--role", "roles", multiple=True, metavar="ROLE")
_capabilities = click.option(
    "--capability", "--cap", "capabilities", multiple=True, metavar="SKILL"
)


def presence(each: views.Participant) -> str:
    state = "retired" if each.retired else each.presence
    if each.blocked and state in ("online", "idle"):
        return f"{printing.coloured('blocked')} on a prompt"
    if each.stopped == "limited":
        return printing.coloured("limited") + (
            f" until {clock_time(each.resets_at)}" if each.resets_at else ""
        )
    if each.stopped and state in ("online", "idle"):
        return f"its turn {printing.coloured('failed')}"
    if each.is_worker and not each.retired:
        return "worker"
    away = state in ("offline", "retired") and each.last_seen_at
    return printing.coloured(state + (f" (seen {ago(away)})" if away else ""))


def place(each: views.Participant) -> str:
    return one_line("@".join(filter(None, (each.project, each.branch))))


def _row(each: views.Participant) -> Words:
    only = [f"only:{','.join(each.confined_to)}"] if each.confined_to else []
    return (
        printing.bold(each.participant_id),
        each.client or each.kind,
        presence(each),
        place(each),
        one_line(" ".join([*each.roles, *(f"cap:{skill}" for skill in each.capabilities), *only])),
    )


def print_participant(session: Invocation, client: Client, who: views.Participant) -> None:
    def words() -> str:
        name = who.participant_id
        held = every(client.tasks, status="active", assignee=name)
        lines = [printing.table([_row(who)]), *(f"  {task_line(each)}" for each in held)]
        if who.taint:
            lines.append(f"{name} is tainted by {one_line(str(who.taint))}.")
        return "\n".join([*lines, one_line(client.diagnose(name).sentence)])

    session.emit(who, words)


@click.command()
@click.option("--all", "everyone", is_flag=True, help="Retired windows too.")
@p.project_filter
@speaks
def who(session: Invocation, everyone: bool, project: str | None) -> None:
    """List the participants."""
    status = "all" if everyone else None
    found = list(every(session.client().participants, status=status, project=project))
    session.emit(
        views.Page(found, more=False),
        printing.table([_row(each) for each in found]) or "Nobody matches.",
    )


@click.command()
@click.argument("name")
@_roles
@_capabilities
@click.option("--project", metavar="NAME", help="Default: this git repository; `any` for none.")
@click.option("--human", is_flag=True, help="A person. It takes the owner, as does `approver`.")
@speaks
def join(
    session: Invocation,
    name: str,
    roles: Words,
    capabilities: Words,
    project: str | None,
    human: bool,
) -> None:
    """Register NAME and save its token, for --as NAME."""
    project = p.one_project(project or project_of(Path.cwd(), Home()))
    role_list = p.split(roles)
    grants = human or APPROVER in map(fold, role_list)
    if grants or session.speak_as or Home().given_token():
        registrar = session.client(decides=True)
    else:
        registrar = Client.registrar(**CONNECTION)
    try:
        credentials = registrar.register(
            name,
            kind="human" if human else "agent",
            roles=role_list,
            capabilities=p.split(capabilities),
            project=project,
        )
    except Refusal as refusal:
        if refusal.code == "name_taken" and Home().saved_token(fold(name)).exists():
            refusal.hint = f"It joined from here: speak as it with --as {fold(name)}."
        raise
    registrar.save_token(credentials)
    joined = credentials.participant
    where = f" project {one_line(joined.project)}" if joined.project else ""
    session.emit(
        credentials,
        f"{joined.participant_id} has joined{where}. "
        f"Speak as it with `intentd --as {joined.participant_id} ...`.",
    )


@group
def participant() -> None:
    """Change roles, and issue or revoke tokens.

    These are the owner's, though a person may issue and revoke their own agents' tokens.
    Without a terminal, say --as owner.
    """


@participant.command("set")
@_name
@_roles
@_capabilities
@speaks
def set_traits(session: Invocation, name: str, roles: Words, capabilities: Words) -> None:
    """Replace roles or capabilities. An empty value clears them."""
    if not roles and not capabilities:
        raise click.UsageError("Give --role or --capability.")
    changed = session.client(decides=True).change_participant(
        name,
        roles=p.split(roles) if roles else None,
        capabilities=p.split(capabilities) if capabilities else None,
    )
    session.emit(changed, printing.table([_row(changed)]))


@participant.command()
@_name
@click.option("--save", is_flag=True, help="Keep it for --as NAME, in place of printing it.")
@speaks
def token(session: Invocation, name: str, save: bool) -> None:
    """Issue another token, for INTENTD_TOKEN."""
    client = session.client(decides=True)
    credentials = client.issue_token(name)
    if save:
        client.save_token(credentials)
    session.emit(credentials, "The new token is saved." if save else credentials.token)


@participant.command()
@_name
@speaks
def revoke(session: Invocation, name: str) -> None:
    """Revoke all of a participant's tokens. Its tasks and inbox stay.

    A person's agents and unused invitations go too.
    """
    revoked = session.client(decides=True).revoke_tokens(name)
    session.emit(revoked, f"The tokens of {revoked.participant_id} no longer work.")


@click.command()
@click.argument("old", type=p.NAME)
@click.option("--into", required=True, type=p.NAME, help="Who takes over.")
@speaks
def adopt(session: Invocation, old: str, into: str) -> None:
    """Hand a vanished window's work and unread items to another.

    Without a terminal, say --as owner.
    """
    heir = session.client(decides=True).adopt(old, into=into)
    session.emit(heir, f"{heir.participant_id} now has the work of {fold(old)}, which is retired.")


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
