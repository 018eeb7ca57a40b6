"""The next command replaces a local broker that is older, changed or gone."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import intentd
from intentd.client import Client
from intentd.client.daemon import running_url
from tests.agents.window import stand_in
from tests.bridge.wire import TIMEOUT_SECONDS
from tests.install.conftest import machine  # noqa: F401
from tests.install.test_service import UNIT, supervised  # noqa: F401
from tests.server.team.conftest import free_port
from tests.support.first_release import CHECKOUT, FIRST_RELEASE, unpack
from tests.support.observing import eventually


class Installation:
    """A virtual environment of its own, which borrows this one's libraries."""

    def __init__(self, machine, name):  # noqa: F811
        self.machine, self.folder = machine, machine.root / name
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.folder], check=True)
        (self._packages / "libraries.pth").write_text(str(Path(pytest.__file__).parents[1]))
        self._write_script()

    @property
    def _packages(self):
        return next(self.folder.glob("lib/*/site-packages"))

    @property
    def package(self):
        return self._packages / "intentd"

    @property
    def script(self):
        return self.folder / "bin/intentd"

    def _write_script(self):
        source = "from intentd.__main__ import main\nmain()\n"
        self.script.write_text(f"#!{self.folder}/bin/python\n{source}")
        self.script.chmod(0o755)

    def with_this_code(self, version=intentd.__version__):
        shutil.rmtree(self.package, ignore_errors=True)
        shutil.copytree(CHECKOUT / "src/intentd", self.package)
        with (self.package / "__init__.py").open("a") as file:
            file.write(f'__version__ = "{version}"\n')
        return self

    def with_first_release(self):
        unpack(self._packages, f"{FIRST_RELEASE}:src", "intentd")
        return self

    def edit(self):
        with (self.package / "server/metrics.py").open("a") as file:
            file.write("# Another build\n")
        return self

    def move(self):
        self.folder = self.folder.rename(self.folder.with_name("moved"))
        self._write_script()

    def run(self, *arguments, **options):
        self.machine.intentd = self.script
        return self.machine.run(*arguments, **options)

    def pid_after(self, *arguments):
        self.run(*arguments or ["status"])
        return self.machine.broker_home.address().pid

    def serve(self, *options):
        process = subprocess.Popen(
            [self.script, "serve", *map(str, options)], env=self.machine.env, stdout=subprocess.PIPE
        )
        with process.stdout:
            assert b"://" in process.stdout.readline()
        return process


@pytest.fixture
def install(machine):  # noqa: F811
    return lambda name="first": Installation(machine, name)


def owner(installation):
    return Client.owner(home=installation.machine.broker_home.path, start_broker=False)


def running_version(installation):
    with owner(installation) as client:
        return client.health().version


def test_an_upgrade_from_the_first_release_replaces_its_broker_and_its_window_carries_on(
    install, monkeypatch
):
    ours = install().with_first_release()
    old_pid = ours.pid_after()
    monkeypatch.setattr(stand_in, "INTENTD", (str(ours.script),))
    env = ours.machine.env | {"PATH": os.defpath, "XDG_RUNTIME_DIR": os.environ["XDG_RUNTIME_DIR"]}
    window = stand_in.StandIn(env, ours.machine.project)
    try:
        window.start()
        name = window.greet().name
        ours.with_this_code()

        assert ours.pid_after("send", name, "After the upgrade") != old_pid

        assert running_version(ours) == intentd.__version__ != "0.1.0"
        assert "intentd notice" in window.notices.get(timeout=TIMEOUT_SECONDS)
        assert "After the upgrade" in window("inbox")
    finally:
        window.kill()


@pytest.mark.parametrize(
    ("change", "command"),
    [("with_this_code", "inbox"), ("move", "inbox"), ("edit", "status"), ("edit", "doctor")],
)
def test_a_broker_whose_files_have_changed_or_gone_is_replaced_once(install, change, command):
    ours = install().with_this_code()
    old_pid = ours.pid_after("send", "owner", "Kept")
    getattr(ours, change)()
    said = ours.run(command).stdout
    new_pid = ours.machine.broker_home.address().pid
    assert old_pid != new_pid == ours.pid_after()
    assert {"inbox": "Kept", "status": "owner", "doctor": "have changed"}[command] in said


def test_two_installations_do_not_take_turns(install):
    first, twin = install().with_this_code(), install("twin").with_this_code()
    other = install("other").with_this_code().edit()
    assert first.pid_after() == twin.pid_after() != (pid := other.pid_after())
    assert [each.pid_after() for each in (first, twin, other)] == [pid] * 3
    assert "from another installation" in first.run("doctor").stdout


def test_a_newer_broker_is_never_replaced(install):
    newer, ours = install("newer").with_this_code("0.10.0"), install().with_this_code()
    pid = newer.pid_after()
    newer.move()
    assert ours.pid_after() == pid
    assert "0.10.0 is running" in ours.run("doctor", status=1).stdout


def test_commands_at_once_replace_it_once_and_it_keeps_its_port(install):
    old, ours = install("old").with_first_release(), install().with_this_code()
    port, env = free_port(), ours.machine.env
    foreground = old.serve("--port", port)
    command = [ours.script, "send", "owner", "Hello"]
    senders = [subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [each.wait(TIMEOUT_SECONDS) for each in (*senders, foreground)] == [0] * 4
    home = ours.machine.broker_home
    assert running_url(home) == f"http://127.0.0.1:{port}"
    assert home.server_log.read_text().count("intentd serves") == 1


def test_one_that_works_stays_if_the_new_one_could_not_start(install):
    old, ours = install("old").with_first_release(), install().with_this_code()
    pid = old.pid_after()
    ours.machine.broker_home.config.write_text("[polcy]")
    assert "polcy" in ours.run("inbox").stderr
    assert ours.machine.broker_home.address().pid == pid
    ours.run("stop")


def test_a_teams_broker_is_only_reported(install):
    old, ours = install("old").with_first_release(), install().with_this_code()
    server = old.serve("--behind-proxy", "--public-url", "https://localhost", "--port", 0)
    try:
        assert "It serves a team" in ours.run("inbox").stderr
        assert "0.1.0 is running" in ours.run("doctor", status=1).stdout
        ours.machine.env["INTENTD_URL"] = running_url(ours.machine.broker_home)
        assert ours.run("inbox").stderr == ""
        assert server.poll() is None
    finally:
        server.terminate()
        server.wait()


@pytest.mark.parametrize("change", ["with_this_code", "move"])
def test_a_services_broker_is_restarted_through_its_service(supervised, install, change):  # noqa: F811
    ours = install().with_first_release() if change != "move" else install().with_this_code()
    old_pid = ours.pid_after("service", "install")
    getattr(ours, change)()
    pid = ours.pid_after()
    assert supervised.json("service", "status")["pid"] == pid != old_pid
    assert str(ours.script) in (supervised.home / UNIT).read_text()


def test_doctor_names_a_service_and_entries_whose_program_is_gone(supervised, install):  # noqa: F811
    ours = install().with_this_code()
    ours.run("install", "claude")
    ours.run("service", "install")
    ours.run("stop")
    eventually(lambda: supervised.json("service", "status")["state"] == "stopped")
    gone = ours.script
    ours.move()
    assert ours.run("doctor", "claude", status=1).stdout.count(f"{gone} is missing") == 2
