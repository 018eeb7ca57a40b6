"""`intentd install`, `uninstall` and `doctor`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from intentd.agent_shell import CLIENT_NAMES, AgentClient, client_named, in_words
from intentd.agents.window.shell import sign_of_agent
from intentd.cli import printing
from intentd.cli.context import F, Invocation, prints
from intentd.client import ClientError
from intentd.home import Home
from intentd.text.quoting import visible

if TYPE_CHECKING:
    from intentd.agents.config.client_config import ClientConfig, Finding
    from intentd.install.installer import Outcome


def _clients(_: click.Context, __: click.Parameter, typed: tuple[str, ...]) -> list[AgentClient]:
    from intentd.agents.config.client_config import client_meant

    try:
        return list(dict.fromkeys(map(client_meant, typed)))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


_named = click.argument(
    "named",
    nargs=-1,
    metavar=f"[{'|'.join(CLIENT_NAMES)}]...",
    callback=_clients,
    shell_complete=lambda _, __, typed: [name for name in CLIENT_NAMES if name.startswith(typed)],
)


def _options(function: F) -> Any:
    project = click.option("--project", is_flag=True, help="For this project, not for the user.")
    dry_run = click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
    return _named(project(dry_run(prints(function))))


@click.command(
    help=f"""Connect {in_words("title")} to the broker.

    Without a name, every client that is found. Whatever else is in their settings stays as it is.
    """
)
@_options
def install(session: Invocation, named: list[AgentClient], project: bool, dry_run: bool) -> None:
    from intentd.agents.config.client_config import configs_of
    from intentd.install import installer
    from intentd.runner.environment import record_shell

    configs = [
        config for config in configs_of(named, project=project) if named or config.is_present()
    ]
    if not configs:
        raise ClientError(
            f"None of {in_words('program')} is on the PATH or has a settings folder. "
            f"Name one to install for it anyway, as in `intentd install {CLIENT_NAMES[1]}`."
        )
    outcomes = [installer.install(config, Home(), dry_run=dry_run) for config in configs]
    if not (dry_run or sign_of_agent()):
        record_shell(Home())
    words = {"changed": "would install" if dry_run else "installed", "unchanged": "up to date"}
    _report(session, configs, outcomes, words, dry_run, "Then `intentd doctor` tries it all.")


@click.command()
@_options
def uninstall(session: Invocation, named: list[AgentClient], project: bool, dry_run: bool) -> None:
    """Remove what `install` added. The broker's data stays."""
    from intentd.agents.config.client_config import configs_of
    from intentd.install import installer

    configs = configs_of(named, project=project)
    outcomes = [installer.uninstall(config, Home(), dry_run=dry_run) for config in configs]
    words = {"changed": "would remove" if dry_run else "removed", "unchanged": "not installed"}
    _report(session, configs, outcomes, words, dry_run, "")


@click.command()
@_named
@prints
def doctor(session: Invocation, named: list[AgentClient]) -> None:
    """Try the whole path, and name the fix for what fails.

    Trial agents join a throwaway broker, so your log stays clean.
    """
    from intentd.agents.config.client_config import configs_of
    from intentd.cli.provider_import import try_server
    from intentd.install.doctor import examine

    clients = named or [each.client for each in configs_of([], project=False) if each.is_present()]
    findings, heading = [], None
    for finding in examine(Home(), clients, try_server):
        findings.append(finding)
        if not session.json:
            title = client_named(finding.client).title if finding.client else "intentd"
            if title != heading:
                click.echo(printing.bold(heading := title))
            click.echo(_finding_lines(finding))
    failed = sum(finding.status == "fail" for finding in findings)
    verdict = f"{failed} of {len(findings)} checks failed." if failed else "No check failed."
    session.emit({"ok": not failed, "checks": findings}, verdict)
    if failed:
        raise SystemExit(1)


def _finding_lines(finding: "Finding") -> str:
    colour = {"ok": "green", "note": "yellow", "fail": "red"}[finding.status]
    status = click.style(f"{finding.status:<4}", fg=colour)
    fix = f"\n{'':<20}Fix: {finding.fix}" if finding.fix else ""
    return f"  {status}  {finding.check:<10}  {visible(finding.detail + fix)}"


def _report(
    session: Invocation,
    configs: list["ClientConfig"],
    outcomes: list["Outcome"],
    words: dict[str, str],
    dry_run: bool,
    last_step: str,
) -> None:
    def lines() -> Iterator[str]:
        for config, outcome in zip(configs, outcomes, strict=True):
            title = printing.bold(config.client.title)
            yield f"{title}: {words.get(outcome.status, 'nothing changed')}"
            yield from (f"  {visible(line)}" for line in _details(outcome))
        if dry_run:
            yield "This was a dry run: no file was changed."
        elif last_step and any(outcome.status == "changed" for outcome in outcomes):
            yield last_step

    session.emit({"dry_run": dry_run, "clients": outcomes}, "\n".join(lines()))
    errors = [outcome.error for outcome in outcomes if outcome.error]
    for error in errors:
        click.echo(f"intentd: {visible(error)}", err=True)
    if errors:
        raise SystemExit(1)


def _details(outcome: "Outcome") -> Iterator[str]:
    for file in outcome.files:
        yield f"{file.action} {file.path}"
        yield from (f"  {change}" for change in file.changes)
    yield from (f"Warning: {warning}" for warning in outcome.warnings)
    yield from (f"To do: {step}" for step in outcome.to_do)
