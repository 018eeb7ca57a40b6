"""`intentd provider ...`"""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from intentd.cli import parameters as p
from intentd.cli import pinning, printing, slow_notice
from intentd.cli.context import Invocation, on_terminal, speaks
from intentd.cli.groups import group
from intentd.cli.parameters import Words
from intentd.cli.provider_import import import_
from intentd.cli.provider_login import login, logout
from intentd.client import Client, ClientError, Refusal
from intentd.client.project import project_of
from intentd.home import Home
from intentd.protocol import gateway_views
from intentd.protocol.gateway import DEFAULT_TIER, ProviderState, RequestKind, SessionState, Tier
from intentd.protocol.gateway_views import Provider, ProviderWithToken
from intentd.text import gateway
from intentd.text.gateway import provider_card, provider_standing
from intentd.text.phrases import names, with_text
from intentd.text.quoting import one_line


def _variable(typed: str) -> tuple[str, str]:
    """No error here quotes a value, which is often a secret."""
    name, given, value = typed.partition("=")
    if not re.fullmatch(r"\w+", name := name.strip()):
        raise ValueError("Write it as NAME=VALUE, or as NAME to pass on your own.")
    if not given and name not in os.environ:
        raise ValueError("It has no `=`, and names no variable that is set here.")
    return name, value if given else os.environ[name]


def _header(typed: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"\s*([\w-]+)\s*[:=]\s*(.*?)\s*", typed)):
        raise ValueError("Write it as 'Name: value'.")
    return found[1], found[2]


def _descriptor(typed: str) -> dict[str, Any]:
    try:
        with click.open_file(os.path.expanduser(typed), encoding="utf-8-sig") as file:  # noqa: PTH111
            return p.json_object(file.read())
    except OSError as error:
        raise ValueError(f"{typed!r}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{typed!r} is not UTF-8 text; save it as UTF-8.") from None


VARIABLE = p.Typed("NAME[=VALUE]", _variable)
HEADER = p.Typed("'NAME: VALUE'", _header)
DESCRIPTOR = p.Typed("file", _descriptor)


def located(typed: Sequence[str]) -> list[str]:
    """The broker has a PATH of its own, and runs the command in each caller's project folder. So
    the program, and any file of this folder that it is given, get their whole paths.
    """
    command = list(typed)
    if len(command) == 1 and not shutil.which(command[0]):  # it may have been quoted as a whole
        try:
            command = shlex.split(command[0]) or command
        except ValueError as error:
            raise click.UsageError(f"COMMAND cannot be read: {error}.") from None
    program, *arguments = command
    found = shutil.which(program)
    return [str(Path(found).absolute()) if found else program, *map(_whole_path, arguments)]


def _whole_path(argument: str) -> str:
    is_file = re.search(r"[./]", argument) and os.path.isfile(argument)  # noqa: PTH113 (never raises)
    return str(Path(argument).absolute()) if is_file else argument


_provider = click.argument("name", type=p.PROVIDER)


@group
def provider() -> None:
    """Put MCP servers and outside AIs behind the gateway.

    Only the owner changes them. Without a terminal, say --as owner.
    """


provider.add_command(import_)
provider.add_command(login)
provider.add_command(logout)


def _next_step(found: Provider) -> str:
    name = found.provider_id
    if found.state == "REMOVED":
        return "Its sessions have ended. Its history stays in the log."
    if found.tier == "BLOCKED":
        return f"Nothing of it passes until `intentd provider tier {name} TIER`."
    if found.state == "QUARANTINED":
        return f"Let it back with `intentd approve {found.approval_id}`, pin it anew, or remove it."
    if found.state == "DISABLED":
        return f"It takes no calls until `intentd provider enable {name}`."
    if found.sign_in == "needed":
        return f"Sign in with `intentd provider login {name}`."
    if found.state == "DEGRADED":
        return "It still takes calls, and is READY again once it answers."
    if found.state == "READY":
        if found.kind == "host":
            return "It can open sessions with its token."
        return f"Agents reach it through the MCP server `intentd gate {name}`."
    if found.found_hash:
        return f"It takes no calls until you choose what it may do: `intentd provider pin {name}`."
    if found.kind == "host":
        return f"Let it connect once, to declare itself. Then: `intentd provider pin {name}`."
    return "Mend the cause, and add it again under the same name."


def _done(session: Invocation, found: Provider, *notes: str) -> None:
    lines = [provider_standing(found), *notes]
    if isinstance(found, ProviderWithToken) and found.token:
        lines.append(f"Its token, which is shown only now: {found.token}")
    session.emit(found, printing.with_next("\n".join(lines), _next_step(found)))


def print_provider(session: Invocation, found: Provider) -> None:
    session.emit(found, lambda: printing.with_next(provider_card(found), _next_step(found)))


def session_row(each: gateway_views.Session) -> Words:
    return (
        printing.bold(each.session_id),
        each.provider_id,
        each.principal.name,
        printing.coloured(each.state),
        each.tier,
        f"since {printing.local_time(each.created_at)}",
        one_line(each.reason or "", 70),
    )


class _EndsInACommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        separated = "--" in args
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if separated:
                raise
            ctx.fail(
                f"{error.format_message()} If it is the server's, put `--` before its command."
            )


@provider.command(cls=_EndsInACommand)
@click.argument("name", type=p.NEW_NAME)
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--tier", type=p.one_of(Tier), default=DEFAULT_TIER, show_default=True)
@click.option("--env", multiple=True, type=VARIABLE, help="For the command.")
@click.option(
    "--cwd",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="Always run it here. Default: in its caller's project folder.",
)
@click.option("--url", metavar="URL", help="An MCP server over HTTP, streamable or SSE.")
@click.option("--header", multiple=True, type=HEADER, help="For the URL.")
@click.option("--host", is_flag=True, help="An outside AI, which calls the broker.")
@click.option("--descriptor", type=DESCRIPTOR, help="The host's, as JSON.")
@click.option("--project", metavar="NAME", help="The host's one project. Default: this folder's.")
@click.option("--reach", multiple=True, type=p.PROVIDER, help="Keep the host to these providers.")
@click.option("--kind", metavar="KIND", help="`mcp`, the default, or `host`.")
@speaks
def add(
    session: Invocation,
    name: str,
    command: Words,
    env: tuple[tuple[str, str], ...],
    header: tuple[tuple[str, str], ...],
    host: bool,
    kind: str | None,
    reach: Words,
    **fields: Any,
) -> None:
    """Add an MCP server by its command or --url, or a --host.

    Its descriptors are read, and it takes no calls until it is pinned. What --env and --header
    give stays out of the log. `--env NAME` passes on your own value, which keeps that out of your
    shell's history too.
    """
    kind = p.spelling(kind or ("host" if host else "mcp"))
    if host and kind != "host":
        raise click.UsageError("--host is --kind host, and goes with no other kind.")
    if kind == "mcp" and not (command or fields["url"]):
        raise click.UsageError("Give its command after `--`, or --url, or --host.")
    client = session.client(decides=True)
    if kind == "host" and not fields["project"]:
        fields["project"] = project_of(Path.cwd(), Home())
        if fields["project"] is None:
            raise click.UsageError("This folder is in no project, so the host needs --project.")
    # A script finds its interpreter, such as node, on the PATH.
    search_path = {"PATH": os.environ["PATH"]} if command and "PATH" in os.environ else {}
    with slow_notice.if_slow(f"Reading what it offers. {slow_notice.FIRST_SCAN}"):
        added = client.add_provider(
            name,
            kind=kind,
            command=located(command) if command else None,
            env=search_path | dict(env),
            headers=dict(header),
            folder=Path.cwd(),
            reach=p.split(reach) if reach else None,
            **fields | {"url": fields["url"] and fields["url"].strip()},
        )
    is_unread = added.kind == "mcp" and added.found_hash is None and added.tier != "BLOCKED"
    if is_unread and added.sign_in != "needed":
        session.emit(added, "")
        failure = (
            f"intentd: {added.provider_id} was not discovered: {one_line(added.reason or '')}."
        )
        click.echo(f"{with_text(failure, added.said)}\n{_next_step(added)}", err=True)
        raise SystemExit(1)
    offered = names(one_line(each.name) for each in added.tools)
    warnings = [f"{tool.name}: {each}" for tool in added.tools for each in tool.warnings]
    offers = [f"It offers {offered}."] if added.tools else []
    _done(session, added, *offers, *gateway.warning_lines([*added.warnings, *warnings]))


@provider.command("list")
@click.option("--state", type=p.one_of(ProviderState), help="Default: all but REMOVED.")
@p.limit_option
@speaks
def list_providers(session: Invocation, **filters: Any) -> None:
    """List providers, with their states and tiers."""
    page = session.client().providers(order="newest", **filters)
    page.items.reverse()
    rows = [
        (
            printing.bold(each.provider_id),
            each.kind,
            printing.coloured(each.state),
            each.tier,
            f"{sum(tool.pinned for tool in each.tools)} of {len(each.tools)} pinned",
            one_line(each.reason or "", 70),
        )
        for each in page.items
    ]
    empty = "No providers. Try `intentd provider add NAME -- COMMAND`, or `provider import`."
    session.emit(page, printing.listing(rows, page.more, empty))


@provider.command()
@_provider
@speaks
def show(session: Invocation, name: str) -> None:
    """Show its descriptors, warnings and grants, and the diff after a drift."""
    print_provider(session, session.client().provider(name))


@provider.command()
@_provider
@click.option(
    "--tool", "tools", multiple=True, type=pinning.TOOL_PIN, help="Allow this tool; see above."
)
@click.option(
    "--feature", "features", multiple=True, type=pinning.FEATURE_PIN, help="Allow this; see above."
)
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    type=p.one_of(RequestKind),
    metavar="KIND",
    help="Allow this kind of a host's requests. Default: all that it declares.",
)
@click.option("--accept-warnings", is_flag=True, help="You have read them, and they are harmless.")
@speaks
def pin(
    session: Invocation,
    name: str,
    tools: tuple[tuple[str, pinning.Pin], ...],
    features: tuple[tuple[str, pinning.Pin], ...],
    kinds: Words,
    accept_warnings: bool,
) -> None:
    """Choose what it may do. Without --tool or --feature, it asks about each.

    The pin replaces the whole allowlist. EFFECT is READ_ONLY, LOCAL_SIDE_EFFECT or
    EXTERNAL_SIDE_EFFECT. After commas come any labels (untrusted, binary_ok, instructions_ok) and
    a class (USER_PRIVATE or ORG_PRIVATE). The features are resources, prompts, logging, roots,
    elicitation and sampling, and they take labels and a class too:

    \b
        intentd provider pin web --tool fetch=READ_ONLY,untrusted --feature prompts
    """
    client = session.client(decides=True)
    known = client.provider(name)
    is_stale = known.kind == "mcp" and (known.descriptor_hash or not known.found_hash)
    found = client.discover_provider(name) if is_stale else known
    if tools or features or kinds or (found.kind == "host" and not (found.tools and on_terminal())):
        if found.approval_id != known.approval_id:
            raise ClientError(
                f"{found.provider_id} has changed since it was pinned, so nothing is pinned now.\n"
                f"Read the diff with `intentd provider show {found.provider_id}`, then pin again."
            )
        allowed = pinning.allowlist(found, tools)
        pinned = _pin(client, found, allowed, dict(features), kinds, accept_warnings)
    elif (pinned := pinning.walk_through(client, found)) is found:
        return _done(session, found, "Nothing is changed.")
    rows = [(one_line(each.name), gateway.pin_of(each) or "hidden") for each in pinned.tools]
    rows += [(f"feature {x.name}", gateway.feature_pin_of(x)) for x in pinned.features if x.pinned]
    return _done(session, pinned, printing.table(rows, "  "))


def _pin(
    client: Client,
    found: Provider,
    tools: dict[str, pinning.Pin],
    features: dict[str, pinning.Pin],
    kinds: Words,
    accept: bool,
) -> Provider:
    name = found.provider_id
    try:
        return client.pin_provider(
            name,
            tools,
            features=features,
            kinds=kinds or None,
            found_hash=found.found_hash,
            accept_warnings=accept,
        )
    except Refusal as refusal:
        if refusal.code == "descriptor_suspect":
            refusal.hint = (
                f"Read `intentd provider show {name}`. If they are harmless, add --accept-warnings."
            )
        raise


@provider.command()
@_provider
@speaks
def disable(session: Invocation, name: str) -> None:
    """Stop it at once, and end its sessions. Its pins are kept."""
    _done(session, session.client(decides=True).change_provider(name, enabled=False))


@provider.command()
@_provider
@speaks
def enable(session: Invocation, name: str) -> None:
    """Put a disabled provider back in service."""
    _done(session, session.client(decides=True).change_provider(name, enabled=True))


@provider.command()
@_provider
@click.argument("tier", type=p.one_of(Tier))
@speaks
def tier(session: Invocation, name: str, tier: str) -> None:
    """Move it to another trust tier."""
    moved = session.client(decides=True).change_provider(name, tier=tier)
    kept = "Sessions that are open keep the policy that they began with."
    _done(session, moved, "Its sessions have ended." if tier == "BLOCKED" else kept)


@provider.command()
@_provider
@speaks
def remove(session: Invocation, name: str) -> None:
    """Remove it, and erase its command, URL and credentials."""
    _done(session, session.client(decides=True).remove_provider(name))


@provider.command()
@_provider
@speaks
def token(session: Invocation, name: str) -> None:
    """Give a host a new token."""
    issued = session.client(decides=True).issue_host_token(name)
    _done(session, issued, "Its earlier token and its sessions have ended.")


@provider.command("revoke-grants")
@_provider
@click.argument("tool", required=False)
@speaks
def revoke_grants(session: Invocation, name: str, tool: str | None) -> None:
    """Take back the grants for one tool, or for all."""
    client = session.client(decides=True)
    before = client.provider(name)
    after = client.revoke_grants(name, tool and pinning.tool_named(before, tool))
    gone = sorted({one_line(each.tool) for each in before.grants if each not in after.grants})
    asks = f"{names(gone)} will ask for approval again."
    session.emit(after, f"Revoked: {asks}" if gone else "There was no such grant.")


@provider.command()
@click.argument("name", required=False, type=p.PROVIDER)
@click.option("--state", type=p.one_of(SessionState), help="Default: those not over.")
@click.option("--all", "everything", is_flag=True, help="Those that are over too.")
@click.option("--close", "closed", type=p.SESSION, help="End this one, and cancel what it awaits.")
@p.limit_option
@speaks
def sessions(
    session: Invocation,
    name: str | None,
    state: str | None,
    everything: bool,
    closed: str | None,
    limit: int,
) -> None:
    """List the newest sessions, or close one."""
    if closed:
        ended = session.client(decides=True).close_session(closed)
        return session.emit(ended, f"{ended.session_id} is {ended.state}.")
    state = state or (None if everything else "live")
    page = session.client().sessions(provider=name, state=state, order="newest", limit=limit)
    page.items.reverse()
    rows = [session_row(each) for each in page.items]
    empty = "No sessions. One opens with an agent's first call, or when a host connects."
    return session.emit(page, printing.listing(rows, page.more, empty))
