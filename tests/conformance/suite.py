"""Running the official conformance suite, and reading what it found."""

import json
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.isolation import TOOLS, require_isolation, require_program

PACKAGE = TOOLS / "conformance/node_modules/@modelcontextprotocol/conformance"
FIXTURE = [sys.executable, str(Path(__file__).with_name("fixture_server.py"))]


def command(*arguments):
    require_isolation()
    node = require_program(str(TOOLS / "node22/bin/node"))
    return [str(node), str(PACKAGE / "dist/index.js"), *arguments]


def scored(side, revision):
    """The names of the scenarios that a revision requires of a client or a server."""
    text = (PACKAGE / f"requirements/{revision}.yaml").read_text()
    listed = re.search(rf"^{side}:\n((?:(?:  - .*|\s*#.*)?\n)+)", text, re.MULTILINE)[1]
    return re.findall(r"^  - (\S+)", listed, re.MULTILINE)


def faults(folder, side, revision):
    """For each scored scenario that did not pass cleanly, what failed or drew a warning."""
    checks = {}
    for path in folder.rglob("checks.json"):
        name = str(path.parent.relative_to(folder)).removeprefix("server-")
        checks[re.sub(r"-\d{4}-\d\d-\d\dT.*", "", name)] = json.loads(path.read_text())
    found = {}
    for name in scored(side, revision):
        made = checks.get(name, [])
        bad = [each for each in made if each["status"] in ("FAILURE", "WARNING")]
        if bad or not any(each["status"] == "SUCCESS" for each in made):
            found[name] = [f"{each['id']}: {each.get('errorMessage')}" for each in bad]
    return found


def server_faults(url, revision, folder):
    words = command("server", "--url", url, "--requirements", revision, "--output-dir", str(folder))
    subprocess.run(words, stdout=subprocess.DEVNULL, check=False, timeout=170)
    return faults(folder, "server", revision)


@contextmanager
def fixture_over_http():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        number = listener.fileno()
        with subprocess.Popen([*FIXTURE, str(number)], pass_fds=[number]) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            finally:
                process.kill()
