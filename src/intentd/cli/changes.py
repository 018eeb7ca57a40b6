"""`intentd project ...` and `diff`"""

from pathlib import Path
from typing import Any

import click

from intentd.agents.window.shell import sign_of_agent
from intentd.cli import parameters as p
from intentd.cli import printing
from intentd.cli.context import Invocation, on_terminal, speaks
from intentd.cli.groups import group
from intentd.client import Client, ClientError
from intentd.client.check_proposal import propose
from intentd.client.project import commit_named, project_of, worktree_of
from intentd.home import Home
from intentd.protocol.changes import Landing, Project
from intentd.text.changes import settings_rows
from intentd.text.quoting import one_line, visible

_project = click.option("--project", "name", type=p.TEXT, help="Default: this folder's.")
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@group
def project() -> None:
    """Say how changes to a project are checked, reviewed and landed."""


def _named(name: str | None) -> str:
    if found := name or project_of(Path.cwd(), Home()):
        return found
    raise ClientError("This folder is in no git repository. Go into one, or give --project.")


def _in_words(found: Project) -> str:
    lines = [
        printing.bold(one_line(found.project)),
        printing.table(settings_rows(found.settings), "  "),
    ]
    for person, settings in found.others.items():
        if settings != found.settings:
            lines.append(
                f"Those of {person} differ. `intentd project set --accept {person}` takes them:"
            )
            lines.append(printing.table(settings_rows(settings), "  "))
    return "\n".join(lines)


@project.command()
@_project
@speaks
def show(session: Invocation, name: str | None) -> None:
    """Print your settings for a project."""
    found = session.client().project(_named(name))
    session.emit(found, _in_words(found))


@project.command("set")
@click.option(
    "--target", metavar="BRANCH", type=p.TEXT, help="Changes start from it and land on it."
)
@click.option("--setup", metavar="COMMAND", type=p.TEXT, help="Prepares a worktree.")
@click.option(
    "--check", "checks", metavar="COMMAND", multiple=True, type=p.TEXT, help="Must exit with 0."
)
@click.option("--check-timeout", "check_seconds", type=p.DURATION, help="For each. Default: 30m.")
@click.option("--review", metavar="other|CLIENT|none", type=p.TEXT, help="Which worker reviews.")
@click.option("--land", type=p.one_of(Landing), help="On the target, or on a branch of its own.")
@click.option("--auto/--no-auto", default=None, help="Land what passes, with no decision.")
@click.option(
    "--protect", metavar="GLOB", multiple=True, type=p.TEXT, help="Always needs a person."
)
@click.option(
    "--sandbox/--no-sandbox", default=None, help="Without it, checks have all your rights."
)
@click.option("--accept", metavar="PERSON", type=p.NAME, help="Start from this person's settings.")
@_project
@speaks
def set_project(session: Invocation, name: str | None, **given: Any) -> None:
    """Change your settings for a project. What you leave out stays.

    --check and --protect can be repeated, and replace the earlier ones. An empty value, as in
    --check '', clears a setting. Without a terminal, say --as owner.
    """
    from intentd.runner.environment import record_shell

    settings = {key: value for key, value in given.items() if value not in (None, ())}
    if not settings:
        raise click.UsageError("Name a setting, as in --check 'make test'.")
    for key in settings.keys() & {"checks", "protect"}:
        settings[key] = [each for each in settings[key] if each.strip()]
    for key in settings.keys() & {"target", "setup"}:
        settings[key] = settings[key].strip() or None
    client, target = session.client(decides=True), settings.get("target")
    branch = f"refs/heads/{str(target).removeprefix('refs/heads/')}"
    if target and not name and worktree_of(Path.cwd()) and not commit_named(Path.cwd(), branch):
        raise ClientError(f"This repository has no local branch {one_line(target, 80)}.")
    found = client.set_project(_named(name), **settings)
    record_shell(Home())  # the checks get this shell's PATH
    idle = "\nWith no check, nothing lands by itself." * (
        found.settings.auto and not found.settings.checks
    )
    session.emit(found, _in_words(found) + idle)


def offer_check(session: Invocation, client: Client) -> None:
    """Before a project's first worker. It is asked once, whatever the answer."""
    root = worktree_of(Path.cwd()) if on_terminal() and not session.json else None
    if root is None or sign_of_agent() or client.me().kind != "human":
        return
    name, proposal = _named(None), propose(root)
    if proposal is None or client.project(name).is_set:
        return
    first = f"after `{proposal.setup}`, " if proposal.setup else ""
    question = (
        f"Check each change to {one_line(name)} with `{proposal.check}`, {first}in a sandbox?"
    )
    if click.confirm(question, default=True, err=True):
        client.set_project(name, setup=proposal.setup, checks=[proposal.check])
    else:
        client.set_project(name)
    click.echo("`intentd project set` changes that.", err=True)


@click.command()
@click.argument("task_id", metavar="TASK", type=p.TASK)
@click.option("--since", is_flag=True, help="Only what is new since the last round.")
@speaks
def diff(session: Invocation, task_id: str, since: bool) -> None:
    """Print the diff of a task's change, with credentials masked."""
    found = session.client().diff(task_id)
    text = (found.since or "") if since else found.diff
    lines = [_coloured(line) for line in text.removesuffix("\n").split("\n")] if text else []
    left_out = [one_line(each.path) for each in found.files if each.note == "too large"]
    if found.changed_files > len(found.files):
        left_out.append(f"{found.changed_files - len(found.files)} more files")
    session.emit(found, "\n".join(lines) or ("Nothing is new." if since else "No lines differ."))
    if left_out and not session.json:
        click.echo(f"Too large to show: {one_line(', '.join(left_out), 2000)}", err=True)


def _coloured(line: str) -> str:
    shown = "\t".join(map(visible, line.removesuffix("\r").split("\t")))
    if line.startswith("diff --git "):
        return printing.bold(shown)
    return click.style(shown, fg=_COLOURS[line[0]]) if line[:1] in _COLOURS else shown
