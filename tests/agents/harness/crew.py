"""Real clients as workers, and the user who starts them."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from intentd.protocol.views import Worker
from tests.agents.harness.client import Client
from tests.agents.harness.team import Team
from tests.agents.harness.workspace import Workspace
from tests.support.process_handles import handle_on, kill

# A worker gets these without being told.
USUAL_VARIABLES = {"PATH", "HOME", "TMPDIR", "XDG_RUNTIME_DIR", "LANG", "SHELL"}


class Crew(Team):
    """Call `client.script_workers(script)` for each client, then `set_up`, and then `start`."""

    # One wait may span the starts of the runner, a client and its bridge.
    patience_seconds = 180

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.git("config", "--global", "user.name", "User")
        self.git("config", "--global", "user.email", "user@example.com")
        self.commit({"README.md": "A project.\n"})

    def git(self, *arguments: str) -> str:
        return self.workspace.run("git", *arguments).strip()

    def commit(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.workspace.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.workspace.project / name).write_text(text)
        self.git("add", "--", *files)
        self.git("commit", "--quiet", "--message", "A change")

    def set_up(self, workers: str = "") -> None:
        """Pass on the variables that the clients need. `workers` is more text for that table."""
        names = json.dumps(sorted(set(self.workspace.env) - USUAL_VARIABLES))
        quiet = "[notifications]\ndesktop = false"
        self.configure(f"{quiet}\n[workers]\npass_env = {names}\n{workers}\n")

    def as_owner(self, *arguments: str) -> str:
        return self.run("--as", "owner", *arguments)

    def start(self, title: str, clients: str, *arguments: str) -> str:
        """Returns the task's id."""
        opened = self.as_owner("run", title, "--with", clients, *arguments, "--json")
        return json.loads(opened)["task_id"]

    def folder(self, task_id: str = "t-1") -> Path:
        """The task's worktree. A script may ask too."""
        return Path(self.until(lambda: self.owner.worker(task_id).folder))

    def await_worker(self, task_id: str = "t-1", **wanted: object) -> Worker:
        """The task's latest worker, once it has these values."""

        def look() -> Worker | None:
            worker = self.owner.worker(task_id)
            return worker if all(getattr(worker, k) == v for k, v in wanted.items()) else None

        return self.until(look)

    def worker_processes(self) -> list[int]:
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                variables = b"\0" + (process / "environ").read_bytes()
                is_ours = f"\0HOME={self.workspace.home}\0".encode() in variables
                if is_ours and b"\0INTENTD_WORKER=" in variables:
                    found.append(int(process.name))
        return found

    def kill_client(self, client: Client) -> None:
        """As `kill -9` of the client's own program does."""
        for pid in self.worker_processes():
            with suppress(OSError), handle_on(pid) as handle:
                if Path(f"/proc/{pid}/exe").resolve().stem == client.program:
                    kill(handle)

    def until(self, condition: Any) -> Any:
        """A script's failed assertion ends the wait."""

        def look() -> Any:
            for conversation in self.workspace.conversations:
                conversation.raise_failure()
            return condition()

        return super().until(look)

    def close(self) -> None:
        for log in (*self.home.workers_folder.rglob("*.log"), *self.home.path.glob("runner.log")):
            print(log.read_text())
        super().close()
