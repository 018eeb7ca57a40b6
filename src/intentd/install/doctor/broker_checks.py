"""Checking the user's own home, settings, broker and service."""

import os
import shlex
import shutil
import stat
from collections.abc import Iterator

import intentd
from intentd import builds
from intentd.client import Client, ClientError, Refusal, daemon
from intentd.home import Home
from intentd.install.doctor.finding import Finding
from intentd.install.doctor.rehearsal import callback_fault_file
from intentd.install.service import lifecycle
from intentd.paths import require_file, require_reachable
from intentd.remote import login_of
from intentd.settings import SettingsError, load_settings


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
    supervisor, fix = lifecycle.supervisor_for(home), "Run `intentd service install`."
    if not os.path.lexists(supervisor.file):
        return
    try:
        if (program := supervisor.program()) and not shutil.which(program):
            yield Finding("fail", "service", f"{program} is missing or not executable", fix)
            return
        now = lifecycle.status(supervisor)
    except ClientError as error:
        yield Finding("note", "service", str(error))
        return
    if now.state == "failed":
        yield Finding("fail", "service", f"it has failed; see {supervisor.log_hint}", fix)
    elif now.state == "running" and now.enabled:
        yield Finding("ok", "service", f"running under {now.supervisor}")
    else:
        yield Finding("note", "service", "stopped" if now.enabled else "not started at login", fix)
