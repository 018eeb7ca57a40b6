"""The command line by which another program starts this intentd, and knowing it again."""

import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from intentd.home import Home

HOME_VARIABLE = "INTENTD_HOME"

_AS_MODULE = ("-P", "-m", "intentd")


class Launcher(NamedTuple):
    command: tuple[str, ...]
    env: dict[str, str]

    def is_in_a_cache(self) -> bool:
        """Whether this intentd runs from a cache, as it does under `uvx` and `pipx run`."""
        return not {".cache", "Caches"}.isdisjoint(Path(self.command[0]).parts)

    def env_over(self, env: Mapping[str, Any]) -> dict[str, Any]:
        """An entry's variables, with this home in place of the one that they named."""
        return {name: value for name, value in env.items() if name != HOME_VARIABLE} | self.env

    def described(self, *arguments: str) -> str:
        home = "".join(f" (home {path})" for path in self.env.values())
        return shlex.join([*self.command, *arguments]) + home

    def shell_line(self, *arguments: str) -> str:
        # Through `env`, since not every login shell takes an assignment before a command.
        settings = [f"{name}={value}" for name, value in self.env.items()]
        return shlex.join([*["env"] * bool(settings), *settings, *self.command, *arguments])


def this_launcher(home: Home) -> Launcher:
    default = Path(platformdirs.user_data_dir("intentd", appauthor=False))
    implied = is_usual(home) and home.path == default
    return Launcher(_this_command(), {} if implied else {HOME_VARIABLE: str(home.path)})


def is_usual(home: Home) -> bool:
    """Whether a program finds this home with no variable set, not even XDG_DATA_HOME."""
    data = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    return home.path == Path.home() / data / "intentd"


def _this_command() -> tuple[str, ...]:
    for script in (Path(sys.argv[0]), Path(sysconfig.get_path("scripts"), "intentd")):
        if script.name == "intentd" and script.is_file() and os.access(script, os.X_OK):
            # One spelling however it was reached, or a client might ask for trust again.
            target = script.resolve()
            return (str(target if target.name == "intentd" else script.absolute()),)
    return (sys.executable, *_AS_MODULE)


def split(words: Sequence[object]) -> tuple[tuple[str, ...], list[str]] | None:
    """If the words start any intentd: its command, and the arguments that follow."""
    texts = [word for word in words if isinstance(word, str)]
    if not texts or len(texts) < len(words):
        return None
    if Path(texts[0]).name == "intentd":
        return (texts[0],), texts[1:]
    for flags in (_AS_MODULE, _AS_MODULE[1:]):
        if tuple(texts[1 : len(flags) + 1]) == flags:
            return (texts[0], *flags), texts[len(flags) + 1 :]
    return None


def split_line(line: object) -> tuple[tuple[str, ...], list[str]] | None:
    """Like `split`, for a shell's command line."""
    try:
        words = shlex.split(line) if isinstance(line, str) else []
    except ValueError:
        return None
    while words and re.fullmatch(rf"env|{HOME_VARIABLE}=.*", words[0], re.DOTALL):
        del words[0]
    return split(words)
