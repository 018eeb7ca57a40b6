"""A private PostgreSQL server, made in a temporary folder and ended with its `with` block."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

import psycopg

from intentd.server.subjects import fold
from intentd.store import schema


def programs_folder():
    """None if PostgreSQL is not installed. Debian keeps its programs off the PATH."""
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(installed, key=lambda path: float(path.parts[-3]), default=None)
    initdb = newest or shutil.which("initdb")
    return Path(initdb).parent if initdb else None


def _scratch_folder():
    """In memory if there is room, since a database is hundreds of files to make and delete."""
    memory = Path("/dev/shm")
    return memory if memory.is_dir() and shutil.disk_usage(memory).free > 2**31 else "/tmp"


class Server:
    """Unless it is `durable`, it syncs nothing, which only a crash of the machine could show."""

    def __init__(self, parent=None, *, durable=False):
        self._programs = programs_folder()
        # PostgreSQL refuses to run as root, and another user cannot enter the test's own folders.
        self._as = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        self._parent, self._durable = parent or _scratch_folder(), durable
        self._numbers = count(1)
        self._has_template = False
        self.password = secrets.token_hex(8)

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-", dir=self._parent))
        self.data = self.folder / "data"
        (self.folder / "password").write_text(self.password)
        if self._as:
            shutil.chown(self.folder, "nobody")
        initdb = [self._programs / "initdb", self.data, "--username=intentd", "--no-sync"]
        initdb += ["--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--locale=C"]
        made = subprocess.run(
            initdb, cwd=self.folder, env={}, capture_output=True, text=True, check=False, **self._as
        )
        assert made.returncode == 0, made.stderr
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        settings = {"listen_addresses": "127.0.0.1", "port": self.port}
        settings |= {"unix_socket_directories": "", "fsync": "on" if self._durable else "off"}
        command = [self._programs / "postgres", "-D", self.data]
        command += [f"--{name}={value}" for name, value in settings.items()]
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                command, cwd=self.folder, env={}, stdout=log, stderr=log, **self._as
            )
        while self._process.poll() is None:
            with suppress(psycopg.OperationalError):
                return self.sql(self.url("postgres"), "SELECT 1")
            time.sleep(0.02)
        raise AssertionError((self.folder / "log").read_text())

    def crash(self):
        """No checkpoint and no goodbye: the next start recovers from the WAL."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait(30)

    @contextmanager
    def frozen(self):
        """Connections stay open and nothing answers, as when the network is cut."""
        backends = self.sql(
            self.url("postgres"), "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
        )
        pids = [self._process.pid, *(pid for (pid,) in backends)]
        try:
            _signal_all(pids, signal.SIGSTOP)
            yield
        finally:
            _signal_all(pids, signal.SIGCONT)

    @contextmanager
    def holding(self, url, table):
        """Keep others from reading a table, until the function that it gives is called."""
        with psycopg.connect(url) as db:
            db.execute(f"LOCK TABLE {table}")
            yield db.rollback

    def url(self, database):
        return f"postgresql://intentd:{self.password}@127.0.0.1:{self.port}/{database}"

    def empty_database(self, options=""):
        """Its URL. Its language sorts otherwise than bytes do, as on most real servers."""
        options = options or "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'"
        name = f"test_{next(self._numbers)}"
        self.sql(self.url("postgres"), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def new_store(self):
        """The URL of a database with empty tables, which are quicker to copy than to make."""
        if not self._has_template:
            self._template = self.empty_database()
            with closing(schema.open_for_writing(self._template, fold)):
                self._has_template = True
        return self.empty_database(f"TEMPLATE {self._template.rpartition('/')[2]}")

    def drop(self, *stores):
        """Those of them that are on this server."""
        for url in {each for each in stores if str(each).startswith(self.url(""))}:
            self.sql(self.url("postgres"), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    @staticmethod
    def sql(url, statements):
        """Every row that they return."""
        with psycopg.connect(url, autocommit=True) as db:
            cursor, rows = db.execute(statements), []
            while True:
                rows += cursor.fetchall() if cursor.description else []
                if not cursor.nextset():
                    return rows


def _signal_all(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
