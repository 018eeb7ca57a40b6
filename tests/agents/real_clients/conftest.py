from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.agents.harness.claude_code import ClaudeCode
from tests.agents.harness.client import Client
from tests.agents.harness.codex import Codex
from tests.agents.harness.crew import Crew
from tests.agents.harness.gemini import Gemini
from tests.agents.harness.opencode import OpenCode, OpenCode2
from tests.agents.harness.team import Team
from tests.agents.harness.workspace import Workspace


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.programs)


@pytest.fixture
def workspace() -> Iterator[Workspace]:
    workspace = Workspace()
    yield workspace
    workspace.close()


@pytest.fixture
def team(workspace: Workspace) -> Iterator[Team]:
    team = Team(workspace)
    yield team
    team.close()


@pytest.fixture
def crew(workspace: Workspace) -> Iterator[Crew]:
    """Instead of `team`, for a test with workers."""
    crew = Crew(workspace)
    yield crew
    crew.close()


@pytest.fixture
def gemini(workspace: Workspace) -> Gemini:
    return Gemini(workspace)


@pytest.fixture
def claude(workspace: Workspace) -> ClaudeCode:
    return ClaudeCode(workspace)


@pytest.fixture
def codex(workspace: Workspace) -> Codex:
    return Codex(workspace)


@pytest.fixture
def codex_in_code_mode(workspace: Workspace) -> Codex:
    """Instead of `codex`, not beside it: a home has one Codex configuration."""
    return Codex(workspace, code_mode=True)


@pytest.fixture
def opencode(workspace: Workspace) -> OpenCode:
    return OpenCode(workspace)


@pytest.fixture
def opencode2(workspace: Workspace) -> OpenCode2:
    """Instead of `opencode`."""
    return OpenCode2(workspace)


@pytest.fixture(params=["claude", "codex", "codex_in_code_mode", "opencode", "opencode2"])
def agent(request: pytest.FixtureRequest) -> Client:
    """Each client in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["claude", "codex", "opencode", "opencode2"])
def client(request: pytest.FixtureRequest) -> Client:
    """The same, for what Codex's code mode does not change."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["opencode", "opencode2"])
def either(request: pytest.FixtureRequest) -> OpenCode:
    """Each version of OpenCode in turn."""
    return request.getfixturevalue(request.param)
