"""The suite's client scenarios, with a real broker as the client."""

import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.conformance import suite

pytestmark = pytest.mark.programs

SCORED = {"2025-11-25": 18, "2026-07-28": 32}


@pytest.mark.timeout(600)
@pytest.mark.parametrize("revision", SCORED)
def test_the_broker_passes_every_scored_scenario(broker, revision, tmp_path, monkeypatch):
    monkeypatch.setenv("OWNERS_TOKEN", broker.owner.token)
    driver = [sys.executable, str(Path(__file__).with_name("client_driver.py"))]
    words = suite.command("client", "--command", shlex.join(driver), "--spec-version", revision)
    words += ["--output-dir", str(tmp_path / "results"), "--timeout", "120000"]
    scenarios = suite.scored("client", revision)

    def run(scenario):
        done = subprocess.run([*words, "--scenario", scenario], capture_output=True, text=True)
        return done.returncode and f"{scenario}: {done.stderr[-1500:]}"

    # Asked for them all, the suite starts them at once, and one of them measures time.
    with ThreadPoolExecutor(2) as pool:
        failed = list(filter(None, pool.map(run, scenarios)))

    assert len(scenarios) == SCORED[revision]
    assert suite.faults(tmp_path / "results", "client", revision) == {}
    assert failed == []
