"""The Codex process above this one, and which window a thread of it is in."""

from itertools import pairwise, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from intentd.agents.codex import CLIENT
from intentd.agents.window import identifying, processes
from intentd.agents.window.records import Window

if TYPE_CHECKING:
    from intentd.agents.codex.app_server import AppServer


_HEADLESS = {"exec", "e", "review", "mcp", "mcp-server", "exec-server"}
_TAKE_A_WORD = {
    *("-c", "--config", "--enable", "--disable", "--remote", "--remote-auth-token-env", "--env"),
    *("-i", "--image", "-m", "--model", "--local-provider", "-p", "--profile", "-s", "--sandbox"),
    *("-C", "--cd", "--add-dir", "-a", "--ask-for-approval"),
}
# Between Codex and what it starts there may be a shell or a launcher, but not a whole session.
_MOST_BETWEEN = 3


class Host(NamedTuple):
    """A daemon has many windows. Any other host is one window, or one headless run."""

    pid: int
    is_daemon: bool
    is_headless: bool


def find_host() -> Host | None:
    for _, pid in zip(range(_MOST_BETWEEN), processes.ancestors(), strict=False):
        program, *words = processes.arguments(pid) or [""]
        if Path(program).name.startswith("codex"):
            command = _subcommand(words)
            return Host(pid, command == "app-server", command in _HEADLESS)
    return None


def _subcommand(words: list[str]) -> str:
    """The first word that is neither an option nor its value, as in `--profile review`."""
    options = takewhile(lambda word: word != "--", words)
    plain = (
        word
        for before, word in pairwise(["", *options])
        if not word.startswith("-") and before not in _TAKE_A_WORD
    )
    return next(plain, "")


def window_of(host: Host, thread_id: str, folder: str, app: "AppServer | None") -> Window:
    port = app.window_port(thread_id) if app else 0
    identifier = f"{host.pid}-{port or thread_id}" if host.is_daemon else host.pid
    attended = bool(port) if host.is_daemon else not host.is_headless
    window = identifying.describe(
        CLIENT.name, identifier, host.pid, session=thread_id, folder=folder, attended=attended
    )
    window.port = port
    return window
