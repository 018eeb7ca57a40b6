"""The folder that holds one broker's data, tokens and address."""

import errno
import json
import os
from functools import lru_cache
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from intentd.agent_shell import WORKER_VARIABLE
from intentd.paths import require_file, require_folder, require_reachable

SQLITE = "sqlite"


# Every tool call reads two of the home's files, and making a path costs more than the read.
_within = lru_cache(maxsize=1024)(Path)


@lru_cache(maxsize=1024)
def _folder_in(noted: bytes) -> Path:
    return Path(json.loads(noted))


class Address(NamedTuple):
    url: str
    pid: int


class Home:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = path or os.environ.get("INTENTD_HOME", "").strip() or _platform_default()
        try:
            self.path = Path(chosen).expanduser().absolute()
        except RuntimeError:
            raise OSError(errno.ENOENT, "INTENTD_HOME is under no user's home", chosen) from None
        self.database = self.path / "intentd.db"
        self.database_url = self.path / "database.url"
        self.config = self.path / "config.toml"
        self.owner_token = self.path / "owner.token"
        self.runner_lock = self.path / "runner.lock"
        self.runner_log = self.path / "runner.log"
        self.workers_folder = self.path / "workers"
        self.login_folder = self.path / "login"
        self.server_file = self.path / "server.json"
        self.server_lock = self.path / "server.lock"
        self.start_lock = self.path / "start.lock"
        self.server_log = self.path / "server.log"
        self.upgrade_note = self.path / "server.upgrade"
        self.history_note = self.path / "history.json"
        self.history_mark = self.path / "history.mark"
        self._database = ""

    def create(self) -> None:
        if self.path.is_symlink() or not self.path.exists():
            require_reachable(self.path)
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.path.stat().st_mode & 0o077:
            self.path.chmod(0o700)

    @property
    def store(self) -> Path | str:
        """The SQLite file, or a PostgreSQL URL, which may hold a password and is never shown."""
        named = self._database or os.environ.get("INTENTD_DATABASE", "").strip()
        url = named or read_token(self.database_url) or SQLITE
        if url.lower() != SQLITE:
            return url
        require_file(self.database)
        return self.database

    def check(self) -> None:
        """Raise an `OSError` that names whatever is in the place of a file or folder of ours."""
        files = (self.config, self.database_url, self.owner_token, self.path / "join.token")
        for path in (*files, self.path / "broker.name", self.history_note, self.server_log):
            require_file(path)
        for name in (
            "login",
            "providers",
            "tokens",
            "windows",
            "projects",
            "project-marks",
            "folders",
            "workers",
        ):
            require_folder(self.path / name)

    def use_database(self, url: str) -> None:
        """A URL, or `sqlite` for the home's own file. It lasts only if it is then remembered."""
        self._database = url.strip()

    def remember_database(self) -> None:
        """Once it has opened, so that a broker that starts by itself never opens another store."""
        if isinstance(store := self.store, Path):
            self.database_url.unlink(missing_ok=True)
        elif store != read_token(self.database_url):
            write_private(self.database_url, store)

    @property
    def _tokens_folder(self) -> Path:
        """The tokens of a team's broker are kept apart from those of the home's own."""
        return self.login_folder if (self.login_folder / "login.json").exists() else self.path

    @property
    def join_token(self) -> Path:
        return self._tokens_folder / "join.token"

    @property
    def runner_token(self) -> Path:
        return self._tokens_folder / "runner.token"

    @property
    def worktrees_folder(self) -> Path:
        """Beside the home, since a client's sandbox must write here and must not read there."""
        name = f"{self.path.name}-worktrees"
        if self.path.parent.parts[-2:] == ("Library", "Application Support"):
            # That is a Mac's usual place, but make, node-gyp and many scripts fail on its space.
            return self.path.parents[1] / name
        return self.path.with_name(name)

    def given_token(self) -> str:
        """INTENTD_TOKEN, or in a worker its own. Some clients hide variables that look secret."""
        if given := os.environ.get("INTENTD_TOKEN", "").strip():
            return given
        worker = os.environ.get(WORKER_VARIABLE)
        return (read_token(self.saved_token(worker)) or "") if worker else ""

    def saved_token(self, name: str) -> Path:
        return self._tokens_folder / "tokens" / f"{name}.token"

    def saved_names(self) -> list[str]:
        saved = self.saved_token("*").parent.glob("*.token")
        return ["owner", *sorted(path.stem for path in saved)]

    def launch_file(self, provider_id: str) -> Path:
        return _within(self.path, "providers", f"{provider_id}.json")

    def note_folder(self, name: str, folder: Path) -> None:
        """Say where a participant works, which is where its stdio providers will run."""
        if self.folder_of(name) != folder:
            write_private(_within(self.path, "folders", name), json.dumps(str(folder)))

    def folder_of(self, name: str) -> Path | None:
        try:
            return _folder_in(read_whole(_within(self.path, "folders", name)))
        except FileNotFoundError:
            return None

    def broker_name(self) -> str:
        """What this home's broker is called in the log. It outlives a change of host name."""
        import platform

        path = self.path / "broker.name"
        if (name := read_token(path)) is None:
            name = f"{platform.node().partition('.')[0] or 'broker'}-{os.urandom(2).hex()}"
            write_private(path, name)
        return name

    def address(self) -> Address | None:
        """Where the broker last said that it listens. It may have died since."""
        try:
            found = json.loads(self.server_file.read_bytes())
            return Address(str(found["url"]), int(found["pid"]))
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            return None


def _platform_default() -> str:
    import platformdirs  # slow to import, and not needed when INTENTD_HOME is set

    return platformdirs.user_data_dir("intentd", appauthor=False)


def read_whole(path: Path) -> bytes:
    """`Path.read_bytes` sets up a buffer, which costs more than reading a small file."""
    with FileIO(path) as file:
        return file.readall()


def read_token(path: Path) -> str | None:
    require_file(path)
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace").strip() or None
    except FileNotFoundError:
        return None


def write_private(path: Path, text: str) -> None:
    """Replace `path` in one step, readable by its owner alone."""
    import tempfile  # readers of the home, who are many, do not need it

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise
