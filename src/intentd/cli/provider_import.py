"""`intentd provider import`"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from intentd.agent_shell import CLIENT_NAMES, client_named, in_words
from intentd.cli import parameters as p
from intentd.cli import pinning, printing, provider_login
from intentd.cli.context import Invocation, on_terminal, refuse_agents, speaks
from intentd.client import Client, ClientError, Refusal
from intentd.home import Home
from intentd.protocol.gateway import DEFAULT_TIER, Tier
from intentd.protocol.names import OWNER, fold, nearest
from intentd.text.quoting import one_line

if TYPE_CHECKING:
    from intentd.agents.config.client_config import ClientConfig
    from intentd.agents.config.launch import Launch, OAuth
    from intentd.install.provider_import.editing import Outcome
    from intentd.install.provider_import.importing import Importer, Trial
    from intentd.protocol.gateway_views import Provider

_DONE = {"moved": "moved behind the gate", "restored": "put back", "forgotten": "forgotten"}
_OTHERWISE = {"unchanged": "already behind the gate", "left": "left as it is", "failed": "failed"}


_HOW_MANY = {3: "three", 4: "four", 5: "five"}.get(len(CLIENT_NAMES), len(CLIENT_NAMES))
_HELP = f"""Move a client's MCP servers behind the gate.

CLIENT is {in_words("name", "or")}. Default: all servers of all {_HOW_MANY}. Each server is
started, you pin its tools, and only then does its entry change. One that would behave
differently behind the gate is left in place, with the reason.
"""


@click.command("import", help=_HELP)
@click.argument("client", required=False)
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--project", is_flag=True, help="This project's servers, not the user's.")
@click.option("--tier", type=p.one_of(Tier), default=DEFAULT_TIER, show_default=True)
@click.option("--as-proposed", is_flag=True, help="Pin all, with the proposed effects and labels.")
@click.option("--dry-run", is_flag=True, help="Try each server, but change nothing.")
@click.option("--undo", is_flag=True, help="Put the servers back as they were.")
@click.option("--provider", metavar="NAME", help="With --undo: its entries, wherever they are.")
@speaks
def import_(
    session: Invocation,
    client: str | None,
    names: tuple[str, ...],
    project: bool,
    tier: str,
    as_proposed: bool,
    dry_run: bool,
    undo: bool,
    provider: str | None,
) -> None:
    from intentd.agents.config.client_config import client_meant, configs_of
    from intentd.install.provider_import import editing, importing

    try:
        configs = configs_of([client_meant(client)] if client else [], project=project)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="CLIENT") from None
    if provider is not None and (not undo or client or project):
        raise click.UsageError("--provider goes with --undo, and with no CLIENT or --project.")
    if tier == "BLOCKED":
        raise click.BadParameter("a BLOCKED server is never started.", param_hint="--tier")
    if not (undo or dry_run or as_proposed or on_terminal()):
        raise click.UsageError("Without a terminal to choose the tools on, give --as-proposed.")
    home, wanted = Home(), p.split(names)
    owner = None if dry_run else _owner(session, may_be_away=undo)
    pin = importing.pin_as_proposed if as_proposed else pinning.walk_through
    with editing.alone(home):
        if provider is not None:
            steps = _restored_provider(fold(provider), home, owner, dry_run)
        elif undo:
            steps = _restored(configs, wanted, home, owner, dry_run)
        else:
            importer = importing.Importer(
                home, owner, tier, pin, try_server, _sign_in if on_terminal() else None
            )
            steps = _imported(configs, wanted, importer, is_client_named=bool(client))
        outcomes = []
        for outcome in steps:
            outcomes.append(outcome)
            if not session.json:
                click.echo(_lines(outcome, dry_run))
    ending = _ending(outcomes, project=project, dry_run=dry_run, undo=undo)
    session.emit({"dry_run": dry_run, "servers": outcomes}, ending)
    if any(each.status == "failed" or (wanted and each.status == "left") for each in outcomes):
        raise SystemExit(1)


def try_server(
    launch: "Launch", folder: Path, capabilities: dict[str, Any], *, scans: bool = False
) -> "Trial":
    """In this process, so that a dry run needs no broker and leaves nothing in the log."""
    import asyncio

    from intentd.install.provider_import.importing import Trial
    from intentd.install.provider_import.records import gateway_settings
    from intentd.mcp_wire import client as mcp_wire_client
    from intentd.subjects.gateway import trial

    wanted = mcp_wire_client.Launch(
        command=launch.command,
        url=launch.url,
        env=launch.whole_env,
        headers=launch.headers,
        folder=launch.cwd,
        start_seconds=launch.start_seconds,
        quiet_seconds=launch.quiet_seconds,
    )
    settings = gateway_settings(Home())
    found = asyncio.run(trial.run(wanted, folder, capabilities, settings))
    catalog = found.catalog

    def is_release_of(provider: "Provider") -> bool:
        known = {tool.name: tool.descriptor or {} for tool in provider.tools}
        return catalog is not None and trial.is_same_release(catalog, known, provider.instructions)

    return Trial(
        found.loss,
        found.failure,
        list(catalog["tools"]) if catalog else [],
        trial.suspected(catalog) if catalog and scans else [],
        found.needs_sign_in,
        found.asks_for_roots,
        trial.served(catalog) if catalog else [],
        is_release_of,
    )


def _sign_in(owner: Client, provider: "Provider", given: "OAuth") -> "Provider":
    return provider_login.sign_in(
        owner,
        provider.provider_id,
        port=given.port,
        client_id=given.client_id,
        client_secret=given.client_secret,
        scopes=given.scopes,
    )


def _owner(session: Invocation, *, may_be_away: bool) -> Client | None:
    refuse_agents("move servers")
    try:
        client = session.client(decides=True)
        if client.me().participant_id == OWNER:
            return client
    except ClientError:
        if may_be_away:
            return None
        raise
    raise Refusal("not_permitted", "Only the owner moves servers.", "Leave this to the user.")


def _require_known(wanted: Sequence[str], known: Sequence[str], kind: str) -> None:
    for name in wanted:
        if fold(name) not in map(fold, known):
            near = nearest(name, known)
            advice = f"Did you mean {near}?" if near else "With --project, a project's are meant."
            raise ClientError(f"There is no {kind} called {name!r}. {advice}")


def _is_among(name: str, wanted: Sequence[str]) -> bool:
    return fold(name) in map(fold, wanted)


def _imported(
    configs: list["ClientConfig"],
    wanted: Sequence[str],
    importer: "Importer",
    *,
    is_client_named: bool,
) -> Iterator["Outcome"]:
    from intentd.agents.config.dialect import dialect_of
    from intentd.agents.config.files import LeftAlone
    from intentd.install.provider_import.editing import Outcome

    for dialect in (dialect_of(config, is_named=is_client_named) for config in configs):
        try:
            servers = [each for each in dialect.servers() if not dialect.is_bridge(each.entry)]
        except LeftAlone as error:
            reason = f"{error.cause}. {error.fix}"
            yield Outcome(dialect.client.name, None, str(error.path), "failed", reason=reason)
            continue
        _require_known(wanted, [each.name for each in servers], f"{dialect.client.title} server")
        for server in servers:
            if not wanted or _is_among(server.name, wanted):
                yield importer.take(dialect, server, is_named=bool(wanted))


def _restored(
    configs: list["ClientConfig"],
    wanted: Sequence[str],
    home: Home,
    owner: Client | None,
    dry_run: bool,
) -> Iterator["Outcome"]:
    from intentd.agents.config.dialect import dialect_of
    from intentd.install.provider_import import editing, records

    for config in configs:
        dialect = dialect_of(config)
        # A server that was imported in one worktree may be that of the others too.
        moved = [e for e in records.load(home) if e.is_at(config) or dialect.reads(e.path, e.keys)]
        _require_known(wanted, [each.server for each in moved], "imported server")
        for move in reversed(moved):
            if not wanted or _is_among(move.server, wanted):
                yield editing.restore(
                    home, owner, dialect, move, is_named=bool(wanted), dry_run=dry_run
                )


def _restored_provider(
    provider: str, home: Home, owner: Client | None, dry_run: bool
) -> Iterator["Outcome"]:
    from intentd.agents.config.client_config import config_of
    from intentd.agents.config.dialect import dialect_of
    from intentd.install.provider_import import editing, records

    recorded = records.load(home)
    if provider not in (known := [each.provider for each in recorded]):
        advice = f" Did you mean {near}?" if (near := nearest(provider, known)) else ""
        raise ClientError(f"No server was imported as the provider {provider!r}.{advice}")
    for move in reversed(recorded):
        if move.provider == provider:
            config = config_of(
                client_named(move.client), Path(move.project) if move.project else None
            )
            yield editing.restore(
                home, owner, dialect_of(config), move, is_named=False, dry_run=dry_run
            )


def _lines(outcome: "Outcome", dry_run: bool) -> str:
    state = _OTHERWISE.get(outcome.status) or "would be " * dry_run + _DONE[outcome.status]
    if outcome.status == "moved" and outcome.provider:
        state += f" as the provider {outcome.provider}"
    heading = printing.bold(one_line(outcome.server or outcome.client))
    details = [outcome.reason[0].upper() + outcome.reason[1:]] if outcome.reason else outcome.notes
    lines = (f"  {one_line(line).rstrip('.')}." for line in details)
    return "\n".join([f"{heading} ({one_line(outcome.path)}): {state}", *lines])


def _ending(outcomes: list["Outcome"], *, project: bool, dry_run: bool, undo: bool) -> str:
    if not outcomes:
        level = "this project" if project else "the user; try --project"
        return f"No {'imported' if undo else 'MCP'} server was found for {level}."
    if dry_run:
        return "This was a dry run: no tool was called, and no file was changed."
    if not any(each.status in _DONE for each in outcomes):
        return "Nothing was changed."
    lines = [] if undo else ["`--undo` puts a server back."]
    if project and not undo:
        lines.append("A project's entries now name paths on this machine: do not commit them.")
    return "\n".join([*lines, "Restart the windows that are open."])
