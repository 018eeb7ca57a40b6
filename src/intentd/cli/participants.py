"""`intentd who`, `join`, `participant ...` and `adopt`"""

import os
from pathlib import Path

import click

from intentd.cli import parameters as p
from intentd.cli import printing
from intentd.cli.context import CONNECTION, Invocation, speaks
from intentd.cli.groups import group
from intentd.cli.parameters import Words
from intentd.client import Client, Refusal, every
from intentd.client.project import project_of
from intentd.home import Home
from intentd.protocol import views
from intentd.protocol.names import APPROVER, fold
from intentd.text.phrases import ago
from intentd.text.quoting import one_line
from intentd.text.tasks import task_line

_name = click.argument("name", type=p.NAME)
_roles = click.option("--role", "roles", multiple=True, metavar="ROLE")
_capabilities = click.option(
    "--capability", "--cap", "capabilities", multiple=True, metavar="SKILL"
)


def presence(each: views.Participant) -> str:
    state = "retired" if each.retired else each.presence
    if each.blocked and state in ("online", "idle"):
        return f"{printing.coloured('blocked')} on a prompt"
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
    if grants or session.speak_as or os.environ.get("INTENTD_TOKEN", "").strip():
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
