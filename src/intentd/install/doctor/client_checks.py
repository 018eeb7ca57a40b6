"""Checking one client: its version, our entries, its own settings, and our commands."""

import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from intentd.agents.codex import trust
from intentd.agents.codex.install import Codex
from intentd.agents.opencode import settings
from intentd.agents.opencode.install import OpenCode
from intentd.home import Home
from intentd.install import installer, sites
from intentd.install.doctor import gates, programs
from intentd.install.doctor.finding import Finding
from intentd.install.doctor.programs import Misbehaved
from intentd.install.doctor.rehearsal import Rehearsal
from intentd.install.files import LeftAlone
from intentd.install.launcher import this_launcher
from intentd.install.provider_import.trial import TryServer
from intentd.install.record import Record
from intentd.install.site import Registered, Site


def check(
    client: type[Site], home: Home, rehearsal: Rehearsal, try_server: TryServer
) -> Iterator[Finding]:
    project = sites.project_folder()
    folder = project or Path.cwd()
    levels = [client(), client(project)] if project else [client()]
    yield (version := _version(levels[0], folder))
    try:
        yield from gates.check(levels, home, try_server)
        installed = [(site, found) for site in levels if (found := site.registered())]
        if not installed:
            fix = f"Run {levels[0].command_line('install')}."
            yield Finding("fail", "entries", "intentd is not installed", fix)
            return
        if len(installed) > 1:
            yield Finding("fail", "entries", *installer.doubled(*levels))
        for site, found in installed:
            yield (entries := _entries(site, found, home))
            # Only this very intentd is run: a project's files may be anyone's.
            if entries.status == "ok":
                yield from _trials(site, found, rehearsal)
                if isinstance(site, Codex) and shutil.which(site.program):
                    yield trust.check(site, folder)
        yield from _settings(installed[-1][0], folder, can_ask=version.status != "fail")
    except LeftAlone as error:
        yield Finding("fail", "entries", f"{error.path}: {error.cause}", error.fix)


def _version(site: Site, folder: Path) -> Finding:
    if not shutil.which(site.program):
        return Finding("note", "version", f"`{site.program}` is not on the PATH")
    try:
        with programs.started([site.program, "--version"], folder) as program:
            found = re.search(r"\d+\.\d+\.\d+", program.output().decode(errors="replace"))
    except Misbehaved as error:
        detail = f"`{site.program} --version` {error}"
        return Finding("fail", "version", detail, f"Reinstall {site.title}.")
    if found is None:
        return Finding("note", "version", f"`{site.program} --version` gave no version")
    if _numbers(found[0]) < _numbers(site.tested_version):
        detail = f"{found[0]} is older than {site.tested_version}, which intentd is tested with"
        return Finding("note", "version", detail, "Upgrade it if its windows are not woken.")
    return Finding("ok", "version", found[0])


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _entries(site: Site, found: Registered, home: Home) -> Finding:
    fix = f"Run {site.command_line('install')}."
    for program, *_ in found.commands:
        if not shutil.which(program):
            return Finding("fail", "entries", f"{program} is missing or not executable", fix)
    due = [change for change in site.additions(this_launcher(home), Record()) if change]
    if due:
        notes = "; ".join(note for change in due for note in change.notes)
        return Finding("fail", "entries", f"out of date ({notes})", fix)
    return Finding("ok", "entries", f"current, for {site.project or 'the user'}")


def _trials(site: Site, found: Registered, rehearsal: Rehearsal) -> Iterator[Finding]:
    fix = f"Run it by hand to see more. Reinstall intentd, then {site.command_line('install')}."
    bridge = [*found.commands[0], "mcp", *found.bridge_options]
    callback = [*found.commands[0], "callback", site.name]
    try:
        yield Finding("ok", "bridge", f"it answers with {rehearsal.bridge(bridge)} tools")
    except Misbehaved as error:
        yield Finding("fail", "bridge", f"`{shlex.join(bridge)}` {error}", fix)
    try:
        rehearsal.callback(callback, site.name)
        yield Finding("ok", "callback", "it runs")
    except Misbehaved as error:
        yield Finding("fail", "callback", f"`{shlex.join(callback)}` {error}", fix)


def _settings(site: Site, folder: Path, *, can_ask: bool) -> Iterator[Finding]:
    obstacles = list(site.obstacles(folder))
    if isinstance(site, OpenCode) and can_ask and shutil.which(site.program):
        obstacles += settings.obstacles(folder)
    yield from (Finding("fail", "settings", *each) for each in obstacles)
    if not obstacles:
        yield Finding("ok", "settings", "none found that would switch intentd off")
