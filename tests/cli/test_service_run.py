"""The service's broker is the same one that `intentd serve` runs."""

from tests.agents.window.conftest import (
    env,  # noqa: F401
    git,  # noqa: F401
    project,  # noqa: F401
)
from tests.agents.window.test_resuming import (
    spawned,  # noqa: F401
    window_with_work,
)
from tests.support.observing import eventually


def test_it_resumes_closed_windows(spawned, project):  # noqa: F811
    spawned.command("service", "run")
    eventually(spawned.home.address)
    window_with_work(spawned, project, "closed", closed=True, script="#!/bin/sh\ntouch ran\n")
    eventually((project / "ran").exists)
