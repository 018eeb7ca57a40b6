"""A bridge or a gate of the first release carries on after the files under it are replaced."""

import os
from uuid import uuid4

import pytest

from intentd.client.daemon import is_locked
from tests.agents.window.stand_in import StandIn
from tests.agents.window.test_subagents import read_inbox
from tests.bridge.wire import HANDSHAKE
from tests.gate.process import Gate
from tests.gate.test_import import entry_of, take, tools  # noqa: F401
from tests.install.conftest import machine  # noqa: F401
from tests.server.test_upgrades import install  # noqa: F401

# ruff: noqa: F811


@pytest.fixture
def ours(install):
    return install().with_first_release()


def test_its_bridge_works_with_the_new_callbacks_and_starts_the_new_broker(ours, machine):
    env = machine.env | {"PATH": os.defpath, "XDG_RUNTIME_DIR": os.environ["XDG_RUNTIME_DIR"]}
    window = StandIn(env, machine.project, program=[ours.script])
    window.has_old_entries = True
    try:
        name = window.greet().name
        ours.with_this_code().run("send", name, "After the upgrade")
        assert "intentd notice" in window.notices.get(timeout=30)

        window.start("clear", str(uuid4()))
        window.event("UserPromptSubmit", prompt="Go on")
        assert "After the upgrade" in read_inbox(window)[0]
        window.event("Stop")
        ours.run("stop")

        assert window.name == name
        assert is_locked(machine.broker_home)
        assert "After the upgrade" not in window("inbox")
    finally:
        window.kill()


def test_its_gate_works_whenever_a_broker_runs(ours, machine, tools):
    machine.intentd = ours.script
    machine.write(".claude.json", {"mcpServers": {"tools": entry_of(tools)}})
    take(machine)
    gate = Gate(["tools"], machine.env, machine.project, HANDSHAKE, [ours.script]).greet()
    try:
        assert gate("echo", do={"text": "Before"}) == "Before"

        ours.with_this_code().run("status")
        assert gate("echo", do={"text": "After"}) == "After"

        # It would start a broker by running a module that this version does not have.
        ours.run("stop")
        assert "broker" in gate.begin("echo").text(is_error=True)
        ours.run("status")
        assert gate("echo", do={"text": "Again"}) == "Again"
    finally:
        gate.kill()
