"""The suite's server scenarios, against the fixture server directly and then through a gate."""

import os
from typing import get_args

import pytest

from intentd.protocol.gateway import Feature
from tests.conformance import suite
from tests.conformance.shim import behind_http
from tests.support.spawned import INTENTD

pytestmark = pytest.mark.programs

SCORED = {"2025-11-25": 30, "2026-07-28": 37}


@pytest.fixture(scope="module")
def fixture_url():
    suite.command()
    with suite.fixture_over_http() as url:
        yield url


@pytest.mark.parametrize("revision", SCORED)
def test_the_fixture_passes_every_scored_scenario(fixture_url, revision, tmp_path):
    assert len(suite.scored("server", revision)) == SCORED[revision]
    assert suite.server_faults(fixture_url, revision, tmp_path / "results") == {}


@pytest.mark.parametrize("revision", SCORED)
def test_so_does_it_through_the_gate(broker, fixture_url, revision, tmp_path):
    # The broker speaks the newer revision to a URL, and the older one to a process.
    launch = {"url": fixture_url} if revision == "2026-07-28" else {"command": suite.FIXTURE}
    added = broker.owner.add_provider("fixture", folder=tmp_path, **launch)
    pin = {"labels": ["binary_ok"]}
    broker.owner.pin_provider(
        "fixture",
        {tool.name: pin | {"effect": "READ_ONLY"} for tool in added.tools},
        features=dict.fromkeys(get_args(Feature), pin),
    )
    env = {name: os.environ[name] for name in ("PATH", "INTENTD_HOME", "HOME")}

    with behind_http([*INTENTD, "gate", "fixture", "--name", "ann"], env=env, cwd=tmp_path) as url:
        assert suite.server_faults(url, revision, tmp_path / "results") == {}
