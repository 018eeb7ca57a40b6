"""`intentd doctor`: checking the home, the broker, the service and each client."""

import os
import re
import shlex
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

import intentd
from intentd import builds
from intentd.agent_shell import AgentClient, in_words
from intentd.agents.config import client_config, programs
from intentd.agents.config.client_config import ClientConfig, Finding, Registered, config_of
from intentd.agents.config.document import InstallRecord
from intentd.agents.config.files import LeftAlone
from intentd.agents.config.launcher import this_launcher
from intentd.agents.config.programs import Misbehaved
from intentd.client import Client, ClientError, Refusal, daemon
from intentd.home import Home
from intentd.install import installer, service
from intentd.install.provider_import import checks
from intentd.install.provider_import.importing import TryServer
from intentd.install.rehearsal import Rehearsal, callback_fault_file, rehearsing
from intentd.install.sizes import check_sizes
from intentd.paths import require_file, require_reachable
from intentd.remote import login_of
from intentd.settings import SettingsError, load_settings


def examine(home: Home, clients: Sequence[AgentClient], try_server: TryServer) -> Iterator[Finding]:
    yield check_home(home)
    yield check_settings(home)
    yield (broker := check_broker(home))
    if broker.status != "fail":
        yield from check_sizes(home)
    yield from check_service(home)
    yield from check_past_callbacks(home)
    with rehearsing() as rehearsal:
        yield _round_trip(rehearsal)
        for client in clients:
            for finding in check_client(client, home, rehearsal, try_server):
                yield replace(finding, client=client.name)
    if not clients:
        fix = "Install one, or give any other MCP client `intentd mcp`."
        yield Finding("note", "clients", f"none of {in_words('program')} was found", fix)


def _round_trip(rehearsal: Rehearsal) -> Finding:
    try:
        seconds = rehearsal.round_trip()
    except (ClientError, Refusal) as error:
        fix = "Run this outside any sandbox. If it still fails, reinstall intentd."
        return Finding("fail", "round trip", str(error), fix)
    return Finding("ok", "round trip", f"join, message, wake notice ({seconds:.3f} s) and ack")


def check_home(home: Home) -> Finding:
    folder = shlex.quote(str(home.path))
    try:
        require_reachable(home.path)
        found = home.path.stat()
    except FileNotFoundError:
        return Finding("ok", "home", f"{home.path} will be created")
    except OSError as error:
        fix = "Set INTENTD_HOME to a folder of your own."
        return Finding("fail", "home", f"{home.path}: {error.strerror}", fix)
    if not stat.S_ISDIR(found.st_mode):
        fix = "Move it away, or set INTENTD_HOME."
        return Finding("fail", "home", f"{home.path} is not a folder", fix)
    if found.st_uid != os.getuid():
        fix = f'Run `sudo chown -R "$USER" {folder}`, or set INTENTD_HOME.'
        return Finding("fail", "home", f"{home.path} belongs to another user", fix)
    if (mode := found.st_mode & 0o777) != 0o700:
        detail = f"{home.path} has mode {mode:o}, and it holds tokens"
        return Finding("fail", "home", detail, f"Run `chmod 700 {folder}`.")
    try:
        home.check()
        require_file(home.database)
        for path in (*home.path.glob("providers/*.json"), *home.path.glob("tokens/*.token")):
            require_file(path)
    except OSError as error:
        return Finding("fail", "home", f"{error.filename}: {error.strerror}", "Put that right.")
    for token in (home.owner_token, home.join_token, *home.saved_token("*").parent.glob("*.token")):
        if token.exists() and token.stat().st_mode & 0o077:
            fix = f"Run `chmod 600 {shlex.quote(str(token))}`."
            return Finding("fail", "home", f"{token} is open to other users", fix)
    return Finding("ok", "home", str(home.path))


def check_settings(home: Home) -> Finding:
    try:
        load_settings(home.config)
    except SettingsError as error:
        return Finding("fail", "settings", str(error), "Correct the file, or move it away.")
    return Finding("ok", "settings", str(home.config) if home.config.exists() else "the defaults")


def check_broker(home: Home) -> Finding:
    elsewhere = "unset INTENTD_URL" if os.environ.get("INTENTD_URL", "").strip() else None
    try:
        elsewhere = elsewhere or (login_of(home.path) and "run `intentd logout`") or None
        was_outdated = None if elsewhere else daemon.why_outdated(home)
        with Client(home=home.path, retry_seconds=0) as client:
            health = client.health()
        is_outdated = None if elsewhere else daemon.why_outdated(home)
    except (ClientError, Refusal, OSError) as error:
        fix = f"Start that broker, or {elsewhere}." if elsewhere else f"See {home.server_log}."
        return Finding("fail", "broker", str(error), fix)
    restart = "Run `intentd stop`, and start it again from this installation."
    if is_outdated:
        return Finding("fail", "broker", is_outdated, restart)
    if health.version != intentd.__version__:
        detail = f"version {health.version} is running, and this is {intentd.__version__}"
        return Finding("fail", "broker", detail, "Upgrade the older.")
    running = f"version {health.version}, pid {health.pid}"
    if was_outdated:
        return Finding("ok", "broker", f"{running}; it replaced another, since {was_outdated}")
    build = None if elsewhere else builds.broker_build(home)
    if build and build.package != builds.PACKAGE:
        detail = f"{running}, from another installation ({build.package})"
        return Finding("note", "broker", detail, "Remove the one that you do not use.")
    return Finding("ok", "broker", running)


def check_past_callbacks(home: Home) -> Iterator[Finding]:
    if os.path.lexists(trace := callback_fault_file(home)):
        yield Finding("note", "callback", "one has failed here", f"Read {trace}, then delete it.")


def check_service(home: Home) -> Iterator[Finding]:
    supervisor, fix = service.supervisor_for(home), "Run `intentd service install`."
    if not os.path.lexists(supervisor.file):
        return
    try:
        if (program := supervisor.program()) and not shutil.which(program):
            yield Finding("fail", "service", f"{program} is missing or not executable", fix)
            return
        now = service.status(supervisor)
    except ClientError as error:
        yield Finding("note", "service", str(error))
        return
    if now.state == "failed":
        yield Finding("fail", "service", f"it has failed; see {supervisor.log_hint}", fix)
    elif now.state == "running" and now.enabled:
        yield Finding("ok", "service", f"running under {now.supervisor}")
    else:
        yield Finding("note", "service", "stopped" if now.enabled else "not started at login", fix)


def check_client(
    client: AgentClient, home: Home, rehearsal: Rehearsal, try_server: TryServer
) -> Iterator[Finding]:
    project = client_config.project_folder()
    folder = project or Path.cwd()
    levels = [config_of(client), *([config_of(client, project)] if project else [])]
    yield (version := _version(levels[0], folder))
    try:
        yield from checks.check(levels, home, try_server)
        installed = [(config, found) for config in levels if (found := config.registered())]
        if not installed:
            fix = f"Run {levels[0].command_line('install')}."
            yield Finding("fail", "entries", "intentd is not installed", fix)
            return
        if len(installed) > 1:
            yield Finding("fail", "entries", *installer.doubled(*levels))
        for config, found in installed:
            yield (entries := _entries(config, found, home))
            # Only this very intentd is run: a project's files may be anyone's.
            if entries.status == "ok":
                yield from _trials(config, found, rehearsal)
                if shutil.which(config.client.program):
                    yield from config.reported_findings(folder)
                if version.status != "fail" and shutil.which(config.client.program):
                    yield from _loading(config, rehearsal)
        yield from _settings(installed[-1][0], folder, can_ask=version.status != "fail")
    except LeftAlone as error:
        yield Finding("fail", "entries", f"{error.path}: {error.cause}", error.fix)


def _version(config: ClientConfig, folder: Path) -> Finding:
    if not shutil.which(config.client.program):
        return Finding("note", "version", f"`{config.client.program}` is not on the PATH")
    try:
        with programs.started([config.client.program, "--version"], folder) as program:
            found = re.search(r"\d+\.\d+\.\d+", program.output().decode(errors="replace"))
    except Misbehaved as error:
        detail = f"`{config.client.program} --version` {error}"
        return Finding("fail", "version", detail, f"Reinstall {config.client.title}.")
    if found is None:
        return Finding("note", "version", f"`{config.client.program} --version` gave no version")
    if _numbers(found[0]) < _numbers(config.client.tested_version):
        detail = (
            f"{found[0]} is older than {config.client.tested_version}, which intentd is tested with"
        )
        return Finding("note", "version", detail, "Upgrade it if its windows are not woken.")
    return Finding("ok", "version", found[0])


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _entries(config: ClientConfig, found: Registered, home: Home) -> Finding:
    fix = f"Run {config.command_line('install')}."
    for program, *_ in found.commands:
        if not shutil.which(program):
            return Finding("fail", "entries", f"{program} is missing or not executable", fix)
    due = [change for change in config.additions(this_launcher(home), InstallRecord()) if change]
    if due:
        notes = "; ".join(note for change in due for note in change.notes)
        return Finding("fail", "entries", f"out of date ({notes})", fix)
    return Finding("ok", "entries", f"current, for {config.project or 'the user'}")


def _trials(config: ClientConfig, found: Registered, rehearsal: Rehearsal) -> Iterator[Finding]:
    fix = f"Run it by hand to see more. Reinstall intentd, then {config.command_line('install')}."
    bridge = [*found.commands[0], "mcp", *found.bridge_options]
    callback = [*found.commands[0], "callback", config.client.name]
    try:
        yield Finding("ok", "bridge", f"it answers with {rehearsal.bridge(bridge)} tools")
    except Misbehaved as error:
        yield Finding("fail", "bridge", f"`{shlex.join(bridge)}` {error}", fix)
    try:
        rehearsal.callback(callback, *config.trial_callback())
        yield Finding("ok", "callback", "it runs")
    except Misbehaved as error:
        yield Finding("fail", "callback", f"`{shlex.join(callback)}` {error}", fix)


def _loading(config: ClientConfig, rehearsal: Rehearsal) -> Iterator[Finding]:
    """Entries that look right are of no use to a client, or a version, that does not read them."""
    if (inquiry := config.inquiry()) is None:
        return
    title, program = config.client.title, config.client.program
    fix = f"Open {title}, and see why in its list of MCP servers or of plugins."
    fix += " If it is newer than intentd, upgrade intentd."
    try:
        if rehearsal.is_loaded(program, inquiry, config.project):
            yield Finding("ok", "loaded", f"{title} loads intentd")
        else:
            yield Finding("fail", "loaded", f"{title} does not load intentd", fix)
    except Misbehaved:
        # Its own words are left out, since they can quote a line of the user's settings.
        asked = shlex.join([program, *inquiry.arguments])
        yield Finding("fail", "loaded", f"{title} may not load intentd: `{asked}` fails", fix)


def _settings(config: ClientConfig, folder: Path, *, can_ask: bool) -> Iterator[Finding]:
    obstacles = list(config.obstacles(folder))
    if can_ask and shutil.which(config.client.program):
        obstacles += config.reported_obstacles(folder)
    yield from (Finding("fail", "settings", *each) for each in obstacles)
    if not obstacles:
        yield Finding("ok", "settings", "none found that would switch intentd off")
