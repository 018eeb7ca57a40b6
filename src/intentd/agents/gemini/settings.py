"""What Gemini CLI's settings say for one folder: trust, which servers run, and their variables."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from intentd.agents.config import files
from intentd.agents.config.document import Document, Entry, part
from intentd.agents.config.files import LeftAlone
from intentd.agents.config.launch import Variables, any_of

# Gemini CLI keeps an inherited variable from a server if its name or its value looks like these.
_SECRET_NAME = any_of(
    "TOKEN|SECRET|PASSWORD|PASSWD|KEY|AUTH|CREDENTIAL|CREDS|PRIVATE|CERT",
    "^(CLIENT_ID|DB_URI|CONNECTION_STRING|DATABASE_URL|SLACK_WEBHOOK_URL|TWILIO_ACCOUNT_SID)$",
    "^(AWS_DEFAULT_REGION|AZURE_(CLIENT|TENANT)_ID|GOOGLE_CLOUD_(PROJECT|ACCOUNT))$",
    "^FIREBASE_PROJECT_ID$",
)
_SECRET_VALUE = any_of(
    r"-----BEGIN (\w+ PRIVATE KEY|CERTIFICATE)-----|(https?|ftp|smtp)://[^:\s]+:[^@\s]+@",
    r"(gh[pousr]|github_pat)_\w{36}|AIzaSy[\w\\-]{33}|AKIA[a-z0-9]{16}|eyJ[\w-]*\.[\w-]*\.",
    r"[sr]k_(live|test)_[a-z0-9]{24}|xox[abpr]-[a-z0-9-]",
)
_NOT_FROM_A_PROJECT = ["DEBUG", "DEBUG_MODE"]
# An assignment in a `.env` file. A quoted value may span lines, and a bare one ends at any `#`.
_NAME = r"^[^\S\n]*(?:export\s+)?(?P<name>[\w.-]+)(?:[^\S\n]*=|:[^\S\n])"
_QUOTED = r"""\s*(?P<quote>['"`])(?P<quoted>(?:\\(?P=quote)|(?!(?P=quote))[\s\S])*)(?P=quote)"""
_ASSIGNMENT = re.compile(rf"{_NAME}(?:{_QUOTED}[^\S\n]*|(?P<bare>[^#\n]*))(?:#.*)?$", re.MULTILINE)


def _read_env(path: Path) -> dict[str, str]:
    """By the rules of Node's dotenv, which differ from those of Python's. Nothing is expanded."""
    text = re.sub(r"\r\n?", "\n", (files.read(path) or b"").decode("utf-8-sig", "replace"))
    found = {}
    for each in _ASSIGNMENT.finditer(text):
        value = each["quoted"] if each["quote"] else each["bare"].strip()
        if each["quote"] == '"':
            value = value.replace("\\n", "\n").replace("\\r", "\r")
        found[each["name"]] = value
    return found


def values_of(path: Path) -> Entry:
    with suppress(LeftAlone):
        return Document(path, has_comments=True).value
    return {}


def system_files() -> tuple[Path, Path]:
    """The administrator's defaults, and the administrator's settings that override all others."""
    on_mac = sys.platform == "darwin"
    folder = Path("/Library/Application Support/GeminiCli" if on_mac else "/etc/gemini-cli")
    strongest = Path(os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or folder / "settings.json")
    weakest = os.environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
    return Path(weakest or strongest.with_name("system-defaults.json")), strongest


def _compared(path: Path) -> Path:
    """On a Mac, Gemini CLI writes and compares trusted folders in lower case."""
    real = os.path.realpath(path)
    return Path(real.lower() if sys.platform == "darwin" else real)


class GeminiSettings:
    """The settings of a window that is opened in `folder`, or of one outside any project."""

    def __init__(self, user_folder: Path, folder: Path | None) -> None:
        self._user_folder, self.folder = user_folder, folder
        weakest, strongest = system_files()
        paths = [weakest, user_folder / "settings.json", strongest]
        self._layers = [(path, values_of(path)) for path in paths]
        self.is_trusted = folder is None or self._trusts(folder)
        if folder and self.is_trusted:
            own = folder / ".gemini" / "settings.json"
            self._layers.insert(2, (own, values_of(own)))

    def given(self, *keys: str) -> Iterator[tuple[Path, Any]]:
        """Each file that has this setting, with its value there, from the strongest on."""
        for path, found in reversed(self._layers):
            for key in keys[:-1]:
                found = part(found, key, dict)
            if keys[-1] in found:
                yield path, found[keys[-1]]

    def value(self, *keys: str) -> Any:
        return next((value for _, value in self.given(*keys)), None)

    def _names(self, *keys: str) -> list[str]:
        listed = self.value(*keys)
        return [str(each) for each in listed] if isinstance(listed, list) else []

    @cached_property
    def trust_levels(self) -> Entry:
        moved = os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
        return values_of(Path(moved) if moved else self._user_folder / "trustedFolders.json")

    def _trusts(self, folder: Path) -> bool:
        if (told := os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
            return told == "true"
        if self.value("security", "folderTrust", "enabled") is False:
            return True
        # The longest rule that covers the folder decides.
        for rule, level in sorted(self.trust_levels.items(), key=lambda each: -len(each[0])):
            covered = Path(rule).parent if level == "TRUST_PARENT" else Path(rule)
            if _compared(folder).is_relative_to(_compared(covered)):
                return level in ("TRUST_FOLDER", "TRUST_PARENT")
        return False

    def why_not_started(self, server: str) -> str | None:
        for path, names in self.given("mcp", "excluded"):
            if isinstance(names, list) and server in names:
                return f"{path} has {server} in mcp.excluded"
        for path, names in self.given("mcp", "allowed"):
            if isinstance(names, list) and names and server not in names:
                return f"{path} leaves {server} out of mcp.allowed"
        switches = self._user_folder / "mcp-server-enablement.json"
        if part(values_of(switches), server.strip().lower(), dict).get("enabled") is False:
            return f"{switches} disables {server}"
        return None

    @cached_property
    def env_file(self) -> Path | None:
        """Gemini CLI reads only the nearest one."""
        folders = [self.folder, *self.folder.parents] if self.folder else []
        home, paths = self._user_folder.parent, []
        for folder in [*folders, home]:
            paths.append(folder / ".gemini" / ".env")
            if folder == home or not self.value("advanced", "ignoreLocalEnv"):
                paths.append(folder / ".env")
        return next(filter(os.path.isfile, paths), None)

    def variables(self, *, is_strict: bool) -> Variables:
        """The shell's variables override those of the file."""
        found = _read_env(self.env_file) if self.env_file else {}
        if self.env_file and ".gemini" not in str(self.env_file):
            left_out = self._names("advanced", "excludedEnvVars") or _NOT_FROM_A_PROJECT
            found = {name: value for name, value in found.items() if name not in left_out}
        added = {name: value for name, value in found.items() if name not in os.environ}
        return Variables(added, is_strict=is_strict)

    def passes_on(self, name: str, value: str) -> bool:
        """Whether a server inherits this variable."""
        name = name.upper()
        allowed, blocked = (
            name in map(str.upper, self._names("security", "environmentVariableRedaction", key))
            for key in ("allowed", "blocked")
        )
        if name.startswith("GEMINI_CLI_"):
            return True
        if re.search(_SECRET_VALUE, value):
            return False
        return (
            allowed or name.startswith("GIT_CONFIG_") or not (blocked or _SECRET_NAME.search(name))
        )
