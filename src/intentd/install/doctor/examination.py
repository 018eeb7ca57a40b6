"""All of the checks, in the order in which one failure explains the next."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from intentd.client import ClientError, Refusal
from intentd.home import Home
from intentd.install.doctor import broker_checks, client_checks
from intentd.install.doctor.finding import Finding
from intentd.install.doctor.rehearsal import Rehearsal, rehearsing
from intentd.install.provider_import.trial import TryServer
from intentd.install.site import Site


def examine(home: Home, clients: Sequence[type[Site]], try_server: TryServer) -> Iterator[Finding]:
    yield broker_checks.check_home(home)
    yield broker_checks.check_settings(home)
    yield broker_checks.check_broker(home)
    yield from broker_checks.check_service(home)
    yield from broker_checks.check_past_callbacks(home)
    with rehearsing() as rehearsal:
        yield _round_trip(rehearsal)
        for client in clients:
            for finding in client_checks.check(client, home, rehearsal, try_server):
                yield replace(finding, client=client.name)
    if not clients:
        fix = "Install one, or give any other MCP client `intentd mcp`."
        yield Finding("note", "clients", "none of claude, codex and opencode was found", fix)


def _round_trip(rehearsal: Rehearsal) -> Finding:
    try:
        seconds = rehearsal.round_trip()
    except (ClientError, Refusal) as error:
        fix = "Run this outside any sandbox. If it still fails, reinstall intentd."
        return Finding("fail", "round trip", str(error), fix)
    return Finding("ok", "round trip", f"join, message, wake notice ({seconds:.3f} s) and ack")
