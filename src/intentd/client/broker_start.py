"""Starting the broker so that it is no descendant of a bridge or a gate.

Some clients end a server's whole process tree when a window closes, even across sessions.
"""

import os
import subprocess
import sys

from intentd.agent_shell import WORKER_VARIABLE
from intentd.client.daemon import current_url, find_or_start
from intentd.home import Home
from intentd.remote import login_of


def ensure_broker() -> None:
    """If this fails, so does the client's own attempt, which then says why."""
    elsewhere = os.environ.get("INTENTD_URL", "").strip() or login_of(Home().path)
    if not (elsewhere or WORKER_VARIABLE in os.environ) and current_url(Home()) is None:
        quiet = subprocess.DEVNULL
        command = [sys.executable, "-P", "-m", __spec__.name]
        subprocess.run(command, stdin=quiet, stdout=quiet, stderr=quiet, check=False)


if __name__ == "__main__":
    find_or_start(Home())
