"""A throwaway home and git project, with the model and the terminals that its clients use."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.agents.harness.conversation import PATIENCE_SECONDS, Conversation
from tests.agents.harness.model_server import ModelServer
from tests.isolation import TOOLS, require_isolation, require_program
from tests.support.process_handles import ends_within, handle_on, kill


class Workspace:
    def __init__(self) -> None:
        require_isolation()
        git = require_program("git")
        # Not pytest's tmp_path, which is too long for the Unix sockets that clients put below it.
        self.root = Path(tempfile.mkdtemp(prefix="w"))
        self.home = self.root / "home"
        self.project = self.root / "project"
        for name in ("home", "project", "tmp", "run"):
            (self.root / name).mkdir(mode=0o700)
        folders = [str(TOOLS / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
        # Every program started here gets this; a test adds to it before it starts one.
        self.env = {
            "PATH": os.pathsep.join(folders),
            "HOME": str(self.home),
            "TMPDIR": str(self.root / "tmp"),
            "XDG_RUNTIME_DIR": str(self.root / "run"),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
        }
        self.model = ModelServer()
        self.conversations: list[Conversation] = []
        self.run(git, "init", "--quiet", "--initial-branch=main")

    def run(self, *command: str | Path) -> str:
        """Run a command in the project, as the user would. Returns what it printed."""
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=3 * PATIENCE_SECONDS,  # `doctor` starts a client several times
        )
        assert done.returncode == 0, f"{command} exited with {done.returncode}: {done.stderr}"
        return done.stdout

    def close(self) -> None:
        """End what was started here, and raise any failure that the test has not yet seen."""
        while self._kill_processes():
            pass
        self.model.close()
        shutil.rmtree(self.root)
        for conversation in self.conversations:
            if not conversation.failure_was_raised:
                conversation.raise_failure()
        if self.model.failures:
            raise self.model.failures[0]

    def _kill_processes(self) -> bool:
        # Daemons leave the process tree, but they keep this home in their environment.
        mark = f"HOME={self.home}".encode()
        found = False
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError), handle_on(int(process.name)) as handle:
                if mark in (process / "environ").read_bytes().split(b"\0"):
                    kill(handle)
                    ends_within(handle, PATIENCE_SECONDS)
                    found = True
        return found
