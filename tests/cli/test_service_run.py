"""The service's broker is the same one that `intentd serve` runs."""

from tests.adapters.conftest import env, git, project  # noqa: F401
from tests.adapters.test_resuming import spawned, window_with_work  # noqa: F401
from tests.support.observing import eventually


def test_it_resumes_closed_windows(spawned, project):  # noqa: F811
    spawned.command("service", "run")
    eventually(spawned.home.address)
    window_with_work(spawned, project, "closed", closed=True, script="#!/bin/sh\ntouch ran\n")
    eventually((project / "ran").exists)
