"""How a provider is started or reached, as people type it."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from intentd.cli import parameters as p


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
