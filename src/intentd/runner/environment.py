"""The variables that a worker gets: the person's own PATH, a few harmless ones, and `pass_env`."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase

from intentd.agent_shell import all_clients
from intentd.home import Home, write_private

# These say where things are, and hold no secret, so they are recorded from the person's shell.
_RECORDED = (
    "PATH",
    "SHELL",
    "LANG",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
)
_INHERITED = (
    *("HOME", "USER", "LOGNAME", "TMPDIR", "TZ", "LC_*", "XDG_RUNTIME_DIR"),
    "DBUS_SESSION_BUS_ADDRESS",  # a client's login may be in the keyring
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"),
)
_NEVER = ("INTENTD_", "TMUX")


def _places() -> dict[str, str]:
    names = (*_RECORDED, *filter(None, (each.folder_variable for each in all_clients())))
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def record_shell(home: Home) -> None:
    """Call this only in a person's own shell."""
    if (found := _places()) != _recorded(home):
        with suppress(OSError):
            write_private(home.workers_folder / "shell.json", json.dumps(found))


def _recorded(home: Home) -> dict[str, str] | None:
    try:
        return dict(json.loads((home.workers_folder / "shell.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def persons_places(home: Home) -> dict[str, str]:
    found = _recorded(home) or _places()
    # A relative entry would find programs in a worktree, where an agent writes.
    folders = found.get("PATH", os.defpath).split(os.pathsep)
    return found | {"PATH": os.pathsep.join(each for each in folders if each.startswith("/"))}


def passed_on(
    patterns: tuple[str, ...], variables: Mapping[str, str] = os.environ
) -> dict[str, str]:
    never = (*_NEVER, *(name for each in all_clients() for name in each.window_prefixes))
    return {
        name: value
        for name, value in variables.items()
        if not name.startswith(never) and any(fnmatchcase(name, each) for each in patterns)
    }


def for_worker(
    home: Home, pass_env: tuple[str, ...], lent: Mapping[str, str] = {}
) -> dict[str, str]:
    return passed_on((*_INHERITED, *pass_env)) | passed_on(pass_env, lent) | persons_places(home)
