"""Guessing from a repository's files how it is set up and checked. A person confirms it."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Proposal(NamedTuple):
    setup: str | None
    check: str


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""


def _of_node(root: Path) -> Proposal | None:
    with suppress(ValueError, LookupError, TypeError):
        if "no test specified" in json.loads(_text(root / "package.json"))["scripts"]["test"]:
            return None
        for lock, tool in (("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")):
            if (root / lock).exists():
                return Proposal(f"{tool} install --frozen-lockfile", f"{tool} test")
        is_locked = (root / "package-lock.json").exists()
        return Proposal("npm ci" if is_locked else "npm install --no-package-lock", "npm test")
    return None


def _of_python(root: Path) -> Proposal | None:
    if not (root / "pyproject.toml").exists():
        return None
    if (root / "uv.lock").exists():
        return Proposal("uv sync --locked", "uv run pytest -q")
    if (root / "poetry.lock").exists():
        return Proposal("poetry install", "poetry run pytest -q")
    return Proposal(None, "python3 -m pytest -q")


def propose(root: Path) -> Proposal | None:
    of_rust = Proposal("cargo fetch", "cargo test") if (root / "Cargo.toml").exists() else None
    found = _of_node(root) or _of_python(root) or of_rust
    for target in ("test", "check"):
        if re.search(rf"(?m)^{target}\s*:(?!=)", _text(root / "Makefile")):
            return Proposal(found.setup if found else None, f"make {target}")
    return found
