"""`intentd install`, `uninstall` and `doctor`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from intentd.agents import wiring
from intentd.cli import printing
from intentd.cli.context import F, Invocation, prints
from intentd.client import ClientError
from intentd.home import Home
from intentd.text.quoting import visible

if TYPE_CHECKING:
    from intentd.agents.config.client_config import ClientConfig, Finding
    from intentd.install.installer import Outcome

_NAMES = (*wiring.CALLBACKS, "opencode")


def _clients(
    _: click.Context, __: click.Parameter, typed: tuple[str, ...]
) -> list[type["ClientConfig"]]:
    from intentd.install.sites import client_named

    try:
        return list(dict.fromkeys(map(client_named, typed)))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


_named = click.argument(
    "named",
    nargs=-1,
    metavar=f"[{'|'.join(_NAMES)}]...",
    callback=_clients,
    shell_complete=lambda _, __, typed: [name for name in _NAMES if name.startswith(typed)],
)


def _options(function: F) -> Any:
    project = click.option("--project", is_flag=True, help="For this project, not for the user.")
    dry_run = click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
    return _named(project(dry_run(prints(function))))


def configs_of(named: list[type["ClientConfig"]], project: bool) -> list["ClientConfig"]:
    from intentd.agents.config import client_config
    from intentd.install import sites

    folder = client_config.project_folder() if project else None
    if project and folder is None:
        raise ClientError("This is your home folder. Go to a project, or leave out --project.")
    return [client(folder) for client in named or sites.CLIENTS.values()]


@click.command()
@_options
def install(
    session: Invocation, named: list[type["ClientConfig"]], project: bool, dry_run: bool
) -> None:
    """Connect Claude Code, Codex and OpenCode to the broker.

    Without a name, every client that is found. Whatever else is in their settings stays as it is.
    """
    from intentd.install import installer

    configs = [config for config in configs_of(named, project) if named or config.is_present()]
    if not configs:
        raise ClientError(
            "None of claude, codex and opencode is on the PATH or has a settings folder. "
            "Name one to install for it anyway, as in `intentd install codex`."
        )
    outcomes = [installer.install(config, Home(), dry_run=dry_run) for config in configs]
    words = {"changed": "would install" if dry_run else "installed", "unchanged": "up to date"}
    _report(session, configs, outcomes, words, dry_run, "Then `intentd doctor` tries it all.")


@click.command()
@_options
def uninstall(
    session: Invocation, named: list[type["ClientConfig"]], project: bool, dry_run: bool
) -> None:
    """Remove what `install` added. The broker's data stays."""
    from intentd.install import installer

    configs = configs_of(named, project)
    outcomes = [installer.uninstall(config, Home(), dry_run=dry_run) for config in configs]
    words = {"changed": "would remove" if dry_run else "removed", "unchanged": "not installed"}
    _report(session, configs, outcomes, words, dry_run, "")


@click.command()
@_named
@prints
def doctor(session: Invocation, named: list[type["ClientConfig"]]) -> None:
    """Try the whole path, and name the fix for what fails.

    Trial agents join a throwaway broker, so your log stays clean.
    """
    from intentd.cli.provider_import import try_server
    from intentd.install.doctor import examine
    from intentd.install.sites import CLIENTS

    clients = named or [client for client in CLIENTS.values() if client().is_present()]
    findings, heading = [], None
    for finding in examine(Home(), clients, try_server):
        findings.append(finding)
        if not session.json:
            title = CLIENTS[finding.client].title if finding.client else "intentd"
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
            yield f"{printing.bold(config.title)}: {words.get(outcome.status, 'nothing changed')}"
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
