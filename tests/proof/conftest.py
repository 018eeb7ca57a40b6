from pathlib import Path

import pytest

from tests.proof import effort

SOAK_TIMEOUT_SECONDS = 3600


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="run the proofs at length, on new seeds")
    parser.addoption("--seed", type=int, help="replay the simulation that has this seed")


def pytest_configure(config):
    effort.soak = config.getoption("soak", False)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.long)
        if effort.soak:
            item.add_marker(pytest.mark.timeout(SOAK_TIMEOUT_SECONDS))


def pytest_terminal_summary(terminalreporter):
    """What a soak covered."""
    for report in terminalreporter.getreports("passed") if effort.soak else ():
        for name, value in report.user_properties:
            terminalreporter.write_line(f"{name}: {value}")
