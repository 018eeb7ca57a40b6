"""`intentd service`, against stand-ins for systemctl and launchctl."""

import os
import plistlib
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from intentd.client.daemon import is_locked
from intentd.install import service as install_service
from intentd.install.supervisors import Launchd
from tests.install.machine import INTENTD
from tests.isolation import require_program
from tests.support.observing import eventually

UNIT = ".config/systemd/user/intentd.service"


@pytest.fixture
def supervised(machine):
    for name in ("systemctl", "loginctl", "launchctl"):
        machine.add_program(name, Path(__file__).with_name("fake_supervisor.py").read_text())
    return machine


def service_run(machine, *options):
    command = [machine.intentd, "service", "run", *options]
    return subprocess.Popen(command, env=machine.env, stderr=subprocess.PIPE, text=True)


def test_the_service_takes_over_a_running_broker_and_is_removed_again(supervised):
    supervised.run("join", "bob")
    on_demand = supervised.broker_home.address().pid
    assert supervised.json("service", "status")["state"] == "absent"

    assert "--linger" in supervised.run("service", "install").stdout
    now = supervised.json("service", "status")
    assert (now["state"], now["enabled"]) == ("running", True)
    assert now["pid"] == supervised.broker_home.address().pid != on_demand
    assert "bob" in supervised.run("who").stdout
    assert "running under systemd" in supervised.run("doctor").stdout

    again = supervised.json("service", "install", "--linger")
    assert (again["steps"]["action"], again["status"]) == ("keep", now | {"lingers": True})

    supervised.run("service", "uninstall")
    assert not is_locked(supervised.broker_home)
    assert not (supervised.home / UNIT).exists()
    assert "not installed" in supervised.run("service", "uninstall").stdout


def test_after_a_stop_install_takes_the_broker_back(supervised):
    supervised.run("service", "install")
    supervised.run("stop")
    eventually(lambda: supervised.json("service", "status")["state"] == "stopped")
    supervised.run("status")
    assert "outside the service" in supervised.run("service", "status").stdout
    now = supervised.json("service", "install")["status"]
    assert now["pid"] == now["broker_pid"] is not None


def test_a_stop_ends_the_service_with_success_so_that_it_is_not_restarted(machine):
    with service_run(machine) as service:
        eventually(machine.broker_home.address)
        machine.run("stop")
        assert service.wait() == 0


def test_commands_that_would_start_a_broker_never_win_against_the_service(machine):
    machine.run("status")
    with service_run(machine) as service:
        commands = [
            subprocess.Popen([INTENTD, "who"], env=machine.env, stdout=subprocess.DEVNULL)
            for _ in range(6)
        ]
        assert [command.wait() for command in commands] == [0] * 6
        eventually(lambda: (machine.broker_home.address() or (None, None))[1] == service.pid)
        service.terminate()
        assert service.wait() == 0


@pytest.mark.parametrize(("options", "status"), [([], 78), (["--fault-status", "0"], 0)])
def test_bad_settings_are_not_retried_and_cost_no_running_broker(machine, options, status):
    machine.run("status")
    machine.write(machine.broker_home.config, "[polcy]")
    with service_run(machine, *options) as service:
        assert "polcy" in service.stderr.read()
        assert service.wait() == status
    assert is_locked(machine.broker_home)
    assert "polcy" in machine.run("service", "install", status=1).stderr


def test_a_dry_run_shows_the_unit_and_does_nothing(supervised):
    said = supervised.run("service", "install", "--dry-run").stdout
    assert f"ExecStart={INTENTD} service run" in said
    assert "Restart=on-failure" in said
    assert "RestartPreventExitStatus=78" in said
    assert list(supervised.home.iterdir()) == []
    assert not (supervised.bin / "supervisor.json").exists()


def test_without_a_user_service_manager_the_error_says_so(machine):
    said = machine.run("service", "install", status=1).stderr
    assert "No systemd runs for this user" in said
    assert "intentd serve" in said
    assert list(machine.home.iterdir()) == []


@pytest.mark.parametrize("verb", ["show", "enable", "restart"])
def test_a_refusal_by_systemd_is_passed_on_and_leaves_no_unit(supervised, verb):
    supervised.env["FAILING_VERB"] = verb
    assert "Failed to connect to bus" in supervised.run("service", "install", status=1).stderr
    assert not (supervised.home / UNIT).exists()
    assert not any(UNIT in each.read_text() for each in supervised.bin.glob("supervisor.json"))


def test_a_broker_that_cannot_start_is_reported(supervised):
    supervised.write(supervised.broker_home.database, "not a database" * 100)
    assert "journalctl" in supervised.run("service", "install", status=1).stderr


@pytest.mark.parametrize("verb", ["install", "uninstall"])
def test_a_unit_of_the_users_own_is_left_alone(supervised, verb):
    unit = supervised.write(UNIT, "[Service]\n")
    assert "did not write it" in supervised.run("service", verb, status=1).stderr
    assert unit.read_text() == "[Service]\n"


def test_each_home_has_a_service_of_its_own(machine):
    files = {machine.json("service", "status")["file"]}
    for name in ("one", "two"):
        machine.env["INTENTD_HOME"] = str(machine.root / name)
        files.add(machine.json("service", "status")["file"])
    assert len(files) == 3


@pytest.mark.programs
@pytest.mark.parametrize("odd", ["plain", "a b 100%h é;", 'Zoë\'s "$HOME" \\n'])
def test_systemd_reads_the_unit_as_it_was_meant(machine, odd):
    analyze = require_program("systemd-analyze")
    intentd = machine.move_intentd(odd)
    home = machine.env["INTENTD_HOME"] = str(machine.root / odd / "home")
    steps = machine.json("service", "install", "--dry-run")["steps"]
    unit = machine.write(steps["file"], steps["definition"])

    def verify(level):
        env = machine.env | {
            "XDG_RUNTIME_DIR": os.environ["XDG_RUNTIME_DIR"],  # short enough for its sockets
            "SYSTEMD_LOG_LEVEL": level,
        }
        command = [analyze, "--user", "verify", unit]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True)

    assert verify("warning").stderr == ""
    understood = verify("debug").stdout
    assert f"Environment: INTENTD_HOME={home}\n" in understood
    # It shows a `$` still doubled and escaped: that is undone only when the command starts.
    line = re.search("Command Line: (.*)", understood)[1].replace("\\$\\$", "$")
    assert shlex.split(line)[-3:] == [str(intentd), "service", "run"]


def test_the_launchd_agent_runs_the_broker_and_is_removed_again(supervised, inside, monkeypatch):
    inside.env["INTENTD_HOME"] = str(inside.root / "R&D <Zoë's>")
    home = inside.broker_home
    launchd = Launchd(home)
    install_service.install(launchd)
    agent = plistlib.loads(launchd.file.read_bytes())
    assert launchd.file == inside.home / "Library/LaunchAgents" / f"{agent['Label']}.plist"
    assert agent["ProgramArguments"] == [str(INTENTD), "service", "run", "--fault-status", "0"]
    assert agent["EnvironmentVariables"]["INTENTD_HOME"] == str(home.path)
    assert (agent["RunAtLoad"], agent["KeepAlive"]) == (True, {"SuccessfulExit": False})
    first = install_service.status(launchd).pid
    assert first == home.address().pid
    assert install_service.install(launchd).commands == []

    monkeypatch.setenv("PATH", f"{inside.bin}{os.pathsep}{inside.root}")
    install_service.install(Launchd(home))
    assert install_service.status(launchd).pid == home.address().pid != first

    install_service.uninstall(launchd)
    assert not is_locked(home)
    assert install_service.status(launchd).state == "absent"
