import os
import subprocess
import tempfile

import pytest

from tests.agents.window.stand_in import StandIn
from tests.isolation import require_isolation, require_program
from tests.support.observing import eventually


@pytest.fixture
def env(tmp_path, own_home):
    require_isolation()
    # Not tmp_path, which is too long for a Unix socket.
    with tempfile.TemporaryDirectory() as sockets:
        kept = {name: os.environ[name] for name in ("PATH", "INTENTD_HOME")}
        yield kept | {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": sockets}
    failure = tmp_path / "home" / "windows" / "callback-error.txt"
    assert not failure.exists(), failure.read_text()


@pytest.fixture
def git(env):
    def git(folder, *arguments):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        command = [require_program("git"), "-C", folder, *who, *arguments]
        subprocess.run(command, env=env, check=True, capture_output=True)

    return git


@pytest.fixture
def project(tmp_path, git):
    (tmp_path / "shed").mkdir()
    git(tmp_path / "shed", "init", "--initial-branch=main")
    return tmp_path / "shed"


@pytest.fixture
def launch(broker, env, project):
    """A window whose bridge runs, and in which no callback has run yet."""
    launched = []

    def launch(*arguments, folder=project, session=None, env=env, program=None):
        launched.append(StandIn(env, folder, arguments, session, program))
        return launched[-1]

    yield launch
    for window in launched:
        window.kill()


@pytest.fixture
def open_window(broker, launch):
    def open_window(*arguments, **options):
        window = launch(*arguments, **options)
        window.start()
        name = window.greet().name
        eventually(lambda: broker.owner.participant(name).presence == "idle")
        return window

    return open_window


@pytest.fixture
def window(open_window):
    """`claude-1`, idle."""
    return open_window()
