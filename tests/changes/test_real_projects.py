"""Small real projects pass set-up and checks in the sandbox, with their toolchains under HOME.

No agent client and no worker takes part, so these may reach the package registries.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from intentd.client.check_proposal import propose
from intentd.home import Home
from intentd.protocol.changes import ProjectSettings
from intentd.repositories.git import Repository
from intentd.runner.checking import Checker, NeedsNetwork
from tests.isolation import TOOLS, require_program
from tests.support.git import commit, git, write

pytestmark = pytest.mark.registry

PYTHON = {
    "pyproject.toml": """
[project]
name = "squares"
version = "1"
requires-python = ">=3.11"

[dependency-groups]
dev = ["pytest"]
""",
    ".gitignore": ".venv\n__pycache__\n",
    "squares.py": "def square(number):\n    return number * number\n",
    "test_squares.py": """
import multiprocessing, subprocess
from squares import square

def test_in_other_processes():
    for method in ("fork", "spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            assert pool.map(square, [2, 3]) == [4, 9]

def test_git_works():
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""
""",
}
NODE = {
    "package.json": json.dumps(
        {"scripts": {"test": "node --test"}, "dependencies": {"ms": "2.1.3"}}
    ),
    ".gitignore": "node_modules\n",
    "squares.js": "module.exports = (number) => number * number;\n",
    "squares.test.js": """
const assert = require("assert"), http = require("http"), test = require("node:test");
test("over its own server", async () => {
  const server = http.createServer((_, reply) => reply.end(String(require("./squares")(3))));
  await new Promise((ready) => server.listen(0, "127.0.0.1", ready));
  const text = await (await fetch(`http://127.0.0.1:${server.address().port}`)).text();
  server.closeAllConnections();
  server.close();
  assert.equal(text, "9");
  assert.equal(require("ms")("1s"), 1000);
});
""",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """uv lies in ~/.local/bin, and node and npm where a version manager would put them."""
    require_program("bwrap")
    home, node = tmp_path / "user", tmp_path / "user/.nvm/versions/node/current"
    npm = require_program("npm").resolve()
    for folder in (home / ".local/bin", node / "bin"):
        folder.mkdir(parents=True)
    shutil.copy2(TOOLS / "uv/bin/uv", home / ".local/bin")
    shutil.copy2(require_program("node").resolve(), node / "bin/node")
    (node / "lib/node_modules").mkdir(parents=True)
    if npm.is_relative_to("/usr"):  # a distribution's own is spread over several folders
        (node / "lib/node_modules/npm").symlink_to(npm.parent.parent)
    else:
        shutil.copytree(npm.parent.parent, node / "lib/node_modules/npm", symlinks=True)
    (node / "bin/npm").symlink_to(f"../lib/node_modules/npm/bin/{npm.name}")
    folders = (home / ".local/bin", node / "bin", Path(sys.base_prefix, "bin"), os.defpath)
    if (Path.home() / ".npmrc").exists():  # it may name the mirror through which the tests install
        mirror = subprocess.check_output(["npm", "config", "get", "registry"], text=True)
        (home / ".npmrc").write_text(f"registry={mirror}")
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    git(home, "init", "--quiet", "--initial-branch=main", "project")
    git(home, "config", "--global", "user.name", "User")
    git(home, "config", "--global", "user.email", "user@example.com")
    return home / "project"


@pytest.mark.parametrize(
    ("files", "locking", "lock", "adding"),
    [
        (PYTHON, "uv lock", "uv.lock", "uv add --no-sync six"),
        (
            NODE,
            "npm install --package-lock-only",
            "package-lock.json",
            "npm install --package-lock-only isarray",
        ),
    ],
    ids=["python", "node"],
)
def test_the_proposed_check_passes_fails_and_asks_for_a_new_dependency(
    project, files, locking, lock, adding
):
    write(project, files)
    subprocess.run(locking.split(), cwd=project, check=True)
    tip = commit(project, files | {lock: (project / lock).read_text()})
    setup, check = propose(project)
    settings, home = ProjectSettings(setup=setup, checks=(check,)), Home(Path.home() / "intentd")
    checker = Checker(home, Repository(project / ".git"), settings, "t-1", tip, lambda: None)

    [green] = checker.check(commit(project, {"README.md": "Squares."}), ())
    assert green.passed, green.output

    subprocess.run(adding.split(), cwd=project, check=True)
    git(project, "commit", "--quiet", "--all", "--message", "Depend on more")
    with pytest.raises(NeedsNetwork) as need:
        checker.check(git(project, "rev-parse", "HEAD"), ())

    name = next(each for each in files if each.startswith("squares."))
    broken = commit(project, {name: files[name].replace("number * number", "number + 1")})
    [red] = checker.check(broken, [need.value.digest])
    assert (red.command, red.passed) == (check, False) and "9" in red.output
    assert checker.failure_on(tip, check) is None
