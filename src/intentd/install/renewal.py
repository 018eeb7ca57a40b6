"""Replacing a home's outdated broker with one of this installation.

It runs as a program of its own, so that it is the code on the disk that decides, and not that of
a bridge which has been open since before the upgrade.
"""

import os
import re
import sys

from intentd.agents.config.launcher import this_launcher
from intentd.agents.window import processes
from intentd.client import ClientError, Refusal, daemon
from intentd.client.patience import Patience
from intentd.home import Home
from intentd.install import service
from intentd.install.service import vacated
from intentd.install.supervisors import Supervisor
from intentd.settings import SettingsError, load_settings
from intentd.text.quoting import visible

_SERVES_OTHERS = re.compile(r" --(tls-certificate|behind-proxy)\b")
_KEPT_OPTION = re.compile(r" (--(?:port|host|log-format))[ =](\S+)")


def renew(home: Home) -> None:
    with Patience(home, 2 * daemon.START_SECONDS).holding(home.path / "renew.lock"):
        address = home.address()
        if address is None or daemon.why_outdated(home) is None:
            return
        # A broker that works is not stopped for one that could not start.
        home.check()
        server = load_settings(home.config).server
        started_with = " ".join(processes.arguments(address.pid))
        if server.tls_certificate or server.behind_proxy or _SERVES_OTHERS.search(started_with):
            raise ClientError("It serves a team, so restart it yourself when that suits them.")
        supervisor = service.supervisor_for(home)
        if os.path.lexists(supervisor.file) and _runs_under(supervisor, address.pid):
            if this_launcher(home).is_in_a_cache() and not supervisor.runs_this_intentd():
                raise ClientError("Its service would break if it ran this intentd, from a cache.")
            service.restart(supervisor)
            return
        with vacated(home):
            options = [word for option in _KEPT_OPTION.findall(started_with) for word in option]
            daemon.start(home, *options)


def _runs_under(supervisor: Supervisor, pid: int) -> bool:
    """Whether the service runs this broker. Raises if it seems to, but cannot be asked."""
    try:
        return supervisor.state().pid == pid
    except ClientError:
        if " service run" in " ".join(processes.arguments(pid)):
            raise
        return False


def main() -> None:
    home = Home()
    try:
        renew(home)
    except (ClientError, Refusal, SettingsError, OSError) as error:
        # With none left running, the command's own attempt to start one says what is wrong.
        if why := daemon.why_outdated(home):
            sys.exit(visible(f"intentd: The broker is out of date ({why}), and stays. {error}"))


if __name__ == "__main__":
    main()
