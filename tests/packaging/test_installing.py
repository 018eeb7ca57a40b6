"""What a user installs runs by itself, away from the checkout and its environment."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.isolation import require_program

pytestmark = [pytest.mark.registry, pytest.mark.timeout(900)]

CHECKOUT = Path(__file__).resolve().parents[2]
# How pip reaches the index. intentd itself gets none of these.
NETWORK_SETTINGS = {"PIP_CERT", "PIP_INDEX_URL", "PIP_DEFAULT_TIMEOUT", "REQUESTS_CA_BUNDLE"}
NETWORK_SETTINGS |= {"SSL_CERT_FILE", "SSL_CERT_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}
LOAD_EVERY_COMMAND = """
from intentd.cli.main import cli
assert all(cli.get_command(None, name) for name in cli.list_commands(None))
"""


class FreshVenv:
    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "venv/bin"
        for name in ("user", "tmp"):
            (folder / name).mkdir()
        self._env = {
            "PATH": os.pathsep.join([str(require_program("git").parent), os.defpath]),
            "LANG": "C.UTF-8",
            "HOME": str(folder / "user"),
            "TMPDIR": str(folder / "tmp"),
            "INTENTD_HOME": str(folder / "home"),
        }
        self.run(sys.executable, "-m", "venv", "venv")

    def run(self, *command, env=None):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self._env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def pip(self, *arguments):
        network = {k: v for k, v in os.environ.items() if k.upper() in NETWORK_SETTINGS}
        self.run(self.bin / "pip", "--disable-pip-version-check", *arguments, env=network)

    def check_intentd(self):
        where = self.run(self.bin / "python", "-c", "import intentd; print(intentd.__file__)")
        assert Path(where).resolve().is_relative_to(self.folder.resolve())
        assert "demo" in self.run(self.bin / "intentd", "--help")
        self.run(self.bin / "python", "-c", LOAD_EVERY_COMMAND)
        self.run(self.bin / "python", "-c", "import intentd.bridge.server")
        story = self.run(self.bin / "intentd", "demo")
        assert "scripted" in story.lower()
        assert "t-1 is completed" in story


@pytest.fixture
def venv(tmp_path):
    return FreshVenv(tmp_path)


def test_a_wheel_holds_the_whole_package_and_runs_the_demo(venv):
    venv.pip("wheel", "--no-deps", "--wheel-dir", "dist", CHECKOUT)
    (wheel,) = venv.folder.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert {name.partition("/")[0] for name in packed} == {"intentd"}
    assert {"intentd/py.typed", "intentd/store/migrations/0001_log.sql"} <= packed
    venv.pip("install", wheel)
    venv.check_intentd()


def test_an_install_from_git_runs_the_demo(venv):
    venv.pip("install", f"git+{CHECKOUT.as_uri()}")
    venv.check_intentd()
